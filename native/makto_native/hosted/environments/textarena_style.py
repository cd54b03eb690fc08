"""Environments that follow TextArena's conventions."""

import re
from contextlib import suppress
from copy import deepcopy
from random import Random
from typing import Any, NoReturn

from ..user_code import Unusable
from .adapter import Ending, Turn
from .guesses import Guesser

# Some puzzles have no turn limit, and legal moves at random would never end them.
_PATIENCE = 1000
# Some games pass over an action with no move in it, and only punish a move that is out of range.
_GIVE_UP = "I give up. [999999]"


class _Illegal(BaseException):
    """Not an Exception, which an environment might catch."""


class TextArenaStyle:
    def __init__(self, environment: Any, players: int) -> None:
        from textarena import ObservationWrapper, Wrapper
        from textarena.wrappers import LLMObservationWrapper

        self.environment, wrappers = environment, []
        while isinstance(self.environment, Wrapper):
            wrappers.append(self.environment)
            self.environment = self.environment.env
        has_text = any(isinstance(wrapper, ObservationWrapper) for wrapper in wrappers)
        self._wrapped = environment if has_text else LLMObservationWrapper(environment)
        self._players = players
        self._guesser = Guesser("", [])
        self._shown = [""] * players
        self._steps = 0
        self.roles: list[str] = []

    def reset(self, seed: int) -> Turn | Ending:
        try:
            self._wrapped.reset(num_players=self._players, seed=seed)
        except (AssertionError, ValueError) as error:
            if "player" not in str(error).lower():
                raise
            raise Unusable(f"it does not take {self._players} players ({error}): set game.players") from error
        state = self.environment.state
        self.roles = [str(state.game_info[player]["role"]) for player in range(self._players)]
        return self._ending() if state.done else self._turn()

    def step(self, action: str) -> Turn | Ending:
        if self._players > 1:
            action = self._as_speech(action)
        self._steps += 1
        done, _ = self._wrapped.step(action=action)
        return self._ending() if done else self._turn()

    def random_action(self, random: Random) -> str:
        """TextArena lists no legal actions, so guesses are tried on a copy of the game."""
        if self._steps >= _PATIENCE:
            return _GIVE_UP
        # An illegal action seldom changes anything, so one copy screens many, and a fresh one confirms.
        screen = self._copy()
        for action in self._guesser.guesses(random):
            if _accepts(screen, action):
                if _accepts(self._copy(), action):
                    return action
                screen = self._copy()
        return _GIVE_UP

    def _as_speech(self, action: str) -> str:
        """Other players read an action, in which no line may pose as the game's or another player's."""
        tags = re.compile("|".join(map(re.escape, self._tags())))
        # TextArena takes speakers' tags out once, which leaves a nested one. A plain one may be a vote.
        if "[GAME]" in action or tags.search(tags.sub("", action)):
            while tags.search(action):
                action = tags.sub("", action)
        return "\n    ".join(action.splitlines())

    def _copy(self) -> Any:
        copy = deepcopy(self.environment, {id(self.environment.state.logs): []})
        copy.state.set_invalid_move = _refuse
        return copy

    def _tags(self) -> list[str]:
        return [f"[{name}]" for name in self.environment.state.role_mapping.values()]

    def _turn(self) -> Turn:
        """An observation repeats the whole game, so only what is new in it is passed on."""
        player, observation = self._wrapped.get_observation()
        before, text = self._shown[player], observation.strip("\n")
        self._shown[player], self._guesser = text, Guesser(text, self._tags())
        examples = self._guesser.examples[-20:]
        if before and text.startswith(before):
            return Turn(player, text[len(before) :], examples, placing="continuation")
        return Turn(player, text, examples, placing="replacement")

    def _ending(self) -> Ending:
        unread = self.environment.state.observations
        rewards, info = self._wrapped.close()
        players = range(self._players)
        if not rewards or any(player not in rewards for player in players):
            raise ValueError(f"the game ended without a reward for each player: {rewards}")
        return Ending(
            [float(rewards[player]) for player in players],
            ["\n".join(str(message) for _, message, _ in unread[player]) for player in players],
            solved=bool(rewards[0] >= 1),
            reason=str(info[0].get("reason") or ""),
        )


def _refuse(*_arguments: object, **_named: object) -> NoReturn:
    raise _Illegal


def _accepts(game: Any, action: str) -> bool:
    with suppress(_Illegal, Exception):
        game.step(action=action)
        return True
    return False
