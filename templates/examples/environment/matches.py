"""Two players take turns to take 1 to 3 matches, and whoever takes the last one wins."""

import random
from typing import Any

Info = dict[str, Any]


class Matches:
    def __init__(self, most: int = 9) -> None:
        self.most = most

    def reset(self, seed: int) -> tuple[str, Info]:
        # The seed and the actions must decide everything, because a game is resumed by replaying it.
        self.left = random.Random(seed).randint(5, self.most)
        self.player = 0
        return self._observation(), self._info()

    def step(self, action: str) -> tuple[str, list[float], bool, bool, Info]:
        """Returns the next player's observation, each player's reward, terminated, truncated and info."""
        if action not in self._legal_actions():
            return self._end("That is not a legal move.", winner=1 - self.player)
        self.left -= int(action)
        if self.left == 0:
            return self._end("You took the last match.", winner=self.player)
        self.player = 1 - self.player
        return self._observation(), [0, 0], False, False, self._info()

    def _end(self, message: str, winner: int) -> tuple[str, list[float], bool, bool, Info]:
        return message, [float(player == winner) for player in (0, 1)], True, False, {}

    def _legal_actions(self) -> list[str]:
        return [str(take) for take in (1, 2, 3) if take <= self.left]

    def _observation(self) -> str:
        return f"Whoever takes the last match wins. Answer with a digit up to three. Left: {self.left}"

    def _info(self) -> Info:
        return {"player": self.player, "legal_actions": self._legal_actions()}
