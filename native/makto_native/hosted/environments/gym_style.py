"""Environments whose `reset` and `step` return what Gymnasium's do, as GEM's and most users' own."""

from contextlib import suppress
from copy import deepcopy
from random import Random
from typing import Any

from ..user_code import Unusable
from .adapter import Ending, Turn
from .isolation import reseed_own_generators

_SAMPLER = "sample_random_action"
_RESET = "reset(seed) must return (observation, info)"
_STEP = "step(action) must return (observation, reward, terminated, truncated, info)"


class GymStyle:
    def __init__(self, environment: Any, players: int) -> None:
        self.environment, self._players = environment, players
        self._totals = [0.0] * players
        self._player = 0
        self.roles = ["player"] * players

    def reset(self, seed: int) -> Turn:
        observation, info = _unpack(self.environment.reset(seed=seed), 2, _RESET)
        self.roles = [str(role) for role in info.get("roles", self.roles)]
        return self._turn(observation, info)

    def step(self, action: str) -> Turn | Ending:
        observation, reward, terminated, truncated, info = _unpack(self.environment.step(action), 5, _STEP)
        rewards = self._rewards(reward)
        self._totals = [total + each for total, each in zip(self._totals, rewards, strict=True)]
        if not (terminated or truncated):
            return self._turn(observation, info)
        # It may hold the secrets of the player who moved last, so nobody else is shown it.
        last = [str(observation or "") if player == self._player else "" for player in range(self._players)]
        return Ending(self._totals, last, solved=bool(info.get("success", rewards[0] >= 1)))

    def random_action(self, random: Random) -> str:
        try:
            sampler = deepcopy(self.environment) if hasattr(self.environment, _SAMPLER) else None
            reseed_own_generators(sampler, random.getrandbits(31))
        except TypeError:
            # Sampling may then move a generator of its own, which the game's replay would show.
            sampler = self.environment
        with suppress(NotImplementedError):
            if sampler is not None:
                return str(getattr(sampler, _SAMPLER)())
        return "I do not know."

    def _turn(self, observation: object, info: dict[str, Any]) -> Turn:
        if not isinstance(observation, str):
            raise Unusable(f"an observation must be text, not {type(observation).__name__}")
        player: Any = info.get("player", 0 if self._players == 1 else None)
        if player not in range(self._players):
            raise Unusable(
                f'game.players is {self._players}, so info["player"] must say whose turn it is, '
                f"from 0 to {self._players - 1}, and it is {player!r}"
            )
        self._player = int(player)
        text = "\n".join(filter(None, (observation, info.get("suffix"))))
        actions = [str(action) for action in info.get("legal_actions", [])]
        return Turn(self._player, text, actions, exhaustive=bool(actions))

    def _rewards(self, reward: Any) -> list[float]:
        rewards = [float(each) for each in (reward if hasattr(reward, "__len__") else [reward])]
        if isinstance(reward, dict) or len(rewards) != self._players:
            raise Unusable(f"game.players is {self._players}, so a reward must be a list of as many numbers")
        return rewards


def _unpack(result: object, count: int, expected: str) -> tuple[Any, ...]:
    if not (isinstance(result, tuple) and len(result) == count and isinstance(result[-1], dict)):
        raise Unusable(f"{expected}, not {repr(result)[:80]}")
    return result
