"""The games that are under way. makto has each one's actions, so a game that is lost here is played again."""

import hashlib
import json
import re
import sys
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from typing import TypedDict

from ..channel import Message
from ..user_code import LOADING_S, Unusable, deadline, describe
from .adapter import Adapter, Ending, Setup, Turn
from .isolation import GlobalRandomness, NetworkGuard, reseed_own_generators
from .libraries import load

_LIVE_GAMES = 1024
_SEEDS = 2**32  # NumPy takes no larger seed.


class Action(TypedDict):
    text: str
    new_seed: int | None
    """In a fork, for all that chance decides from here on."""


class Game:
    def __init__(self, adapter: Adapter, randomness: GlobalRandomness) -> None:
        self.adapter, self.randomness = adapter, randomness
        self._history = hashlib.sha256()

    def view(self, state: Turn | Ending) -> Message:
        """`checksum` covers all that the game has shown so far, so it tells whether a replay was exact."""
        shown = {"turn" if isinstance(state, Turn) else "ending": vars(state), "roles": self.adapter.roles}
        self._history.update(json.dumps(shown, allow_nan=False).encode())
        return shown | {"checksum": self._history.hexdigest()[:16]}


class Host:
    def __init__(self, setup: Setup, timeout_s: float) -> None:
        self._setup, self._timeout_s = setup, timeout_s
        self._network = NetworkGuard(setup.network)
        self._games: OrderedDict[int, Game] = OrderedDict()

    def load(self) -> Message:
        """Makes one instance, so that imports and downloads happen before any game's randomness is set."""
        try:
            with deadline(LOADING_S), GlobalRandomness(0).active():
                self._make = load(self._setup)
                self._make()
        except Exception as error:
            raise self._missing(error) or Unusable(describe(error) + _hint(error)) from error
        return {}

    def play(self, match: int, seed: int, actions: list[Action]) -> Message:
        randomness = GlobalRandomness(seed % _SEEDS)
        with self._guarded(), randomness.active():
            game = Game(self._make(), randomness)
            # Some try to refresh their data as they are made, and do well without.
            self._network.take_attempt()
            view = game.view(game.adapter.reset(seed % _SEEDS))
        for action in actions:
            if "ending" in view:
                break
            view = self._step(game, action)
        return self._keep(match, game, view)

    def step(self, match: int, action: Action) -> Message | None:
        game = self._games.pop(match, None)
        return self._keep(match, game, self._step(game, action)) if game else None

    def random_action(self, match: int, seed: int) -> Message | None:
        if not (game := self._games.get(match)):
            return None
        with self._guarded(), GlobalRandomness(seed).active():
            return {"action": game.adapter.random_action(Random(seed))}

    def _step(self, game: Game, action: Action) -> Message:
        if action["new_seed"] is not None:
            game.randomness = GlobalRandomness(action["new_seed"])
            reseed_own_generators(game.adapter.environment, action["new_seed"])
        with self._guarded(), game.randomness.active():
            return game.view(game.adapter.step(action["text"]))

    def _keep(self, match: int, game: Game, view: Message) -> Message:
        if "turn" in view:
            self._games[match] = game
        if len(self._games) > _LIVE_GAMES:
            self._games.popitem(last=False)
        return view

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with deadline(self._timeout_s):
                yield
        except Exception as error:
            if missing := self._missing(error):
                raise missing from error
            raise
        if missing := self._missing(None):
            raise missing

    def _missing(self, error: Exception | None) -> Unusable | None:
        if host := self._network.take_attempt():
            return Unusable(
                f"it needs the network, and tried to reach {host}. To allow that, set game.network: true"
            )
        if error and re.search(r"api.?key", str(error), re.IGNORECASE):
            return Unusable(
                f"it needs a key ({describe(error)}), to call a model outside makto's budget. "
                "Its games would fail too, unless that model always gives the same answers"
            )
        return None


def _hint(error: Exception) -> str:
    if isinstance(error, SyntaxError) and "f-string" in str(error) and sys.version_info < (3, 12):
        return ". It needs Python 3.12 or newer: put one on PATH, or name it in python.interpreter"
    if isinstance(error, ImportError):
        return f". It ran in {sys.executable}: python.interpreter names another Python"
    return ""
