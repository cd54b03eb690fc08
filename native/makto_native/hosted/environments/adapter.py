"""What the host asks of an environment, whichever library's conventions it follows."""

from dataclasses import dataclass, field
from random import Random
from typing import Any, Literal, Protocol


@dataclass(frozen=True)
class Turn:
    player: int
    observation: str
    actions: list[str]
    """The legal actions if `exhaustive`, and otherwise examples."""
    exhaustive: bool = False
    placing: Literal["new_message", "continuation", "replacement"] = "new_message"
    """Where the observation goes in the player's last prompt."""


@dataclass(frozen=True)
class Ending:
    rewards: list[float]
    observations: list[str]
    """What each player is told last."""
    solved: bool = False
    """For a game of one player: whether that player won."""
    reason: str = ""


@dataclass(frozen=True)
class Setup:
    """Which environment to host, as a config's `game` section says."""

    library: str
    name: str
    players: int
    network: bool
    arguments: dict[str, Any] = field(default_factory=dict)


class Adapter(Protocol):
    environment: Any
    """Without any wrappers."""
    roles: list[str]

    def reset(self, seed: int) -> Turn | Ending: ...

    def step(self, action: str) -> Turn | Ending: ...

    def random_action(self, random: Random) -> str:
        """A legal action if one can be found. It must leave the game as it is."""
