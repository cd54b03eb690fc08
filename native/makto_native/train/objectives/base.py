"""What the trainer asks of an objective. An objective never sees trees, packs or processes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..batches import Batch
from ..events import Events, Metrics
from ..rows import Row
from ..settings import Settings
from ..tree import Ints, Sequence

OBJECTIVES: dict[str, type["Objective"]] = {}


@dataclass(frozen=True)
class ReplyScores:
    """The log-probability of every token of some replies, one reply after another."""

    tokens: Tensor
    lengths: Ints

    @staticmethod
    def of(sequences: list[Sequence], tokens: Tensor) -> "ReplyScores":
        return ReplyScores(tokens, np.array([len(sequence.reply) for sequence in sequences], dtype=int))

    def totals(self) -> Tensor:
        """One sum for each reply, in fp64: a ratio is a small difference of two large sums."""
        reply = torch.from_numpy(np.repeat(np.arange(len(self.lengths)), self.lengths))
        totals = self.tokens.new_zeros(len(self.lengths), dtype=torch.float64)
        return totals.index_add(0, reply.to(totals.device), self.tokens.double())


class RowScores(NamedTuple):
    """For each row, the log-probability of its reply, and of its no-grad sequence (0 if it has none).

    A pair has two places in `replies`: the chosen reply's, and then the rejected one's.
    """

    replies: Tensor
    no_grad: Tensor


class Objective(ABC):
    """A loss over one set of rows. `class Name(Objective, name="...")` registers one under that name."""

    learning_rates: ClassVar[dict[str, float]]  # the defaults, for "full" and "lora" training
    settings_class: ClassVar[type[Settings]] = Settings  # a subclass adds the objective's own settings
    needs_labels: ClassVar[bool] = False
    needs_pairs: ClassVar[bool] = False
    needs_reference: ClassVar[bool] = False

    reference: RowScores
    """The starting model's scores of every row. The trainer sets it if `needs_reference`."""

    def __init_subclass__(cls, name: str) -> None:
        OBJECTIVES[name] = cls

    def __init__(self, rows: list[Row], settings: Settings, device: torch.device) -> None:
        self.rows, self.settings, self.device = rows, settings, device
        self.reply_lengths = np.array([len(row.sequence.reply) for row in rows])
        self.no_grad_sequences: list[Sequence | None] = [None] * len(rows)
        """For each row, an optional extra sequence, scored without gradient before the step's loss."""

    @property
    def replies_per_row(self) -> int:
        return 2 if self.needs_pairs else 1

    @property
    def longest(self) -> int:
        """The most tokens in any sequence."""
        trained = (sequence for row in self.rows for sequence in row.sequences)
        return max(map(len, [*trained, *filter(None, self.no_grad_sequences)]))

    @classmethod
    def resolve_settings(cls, rows: list[Row], settings: Any, events: Events) -> Any:
        """Checks that the training rows can be learnt from, and fills in the settings that depend on them."""
        return settings

    @abstractmethod
    def loss(self, step: Batch, members: Ints, scores: ReplyScores, no_grad: Tensor) -> Tensor:
        """The part of a step's loss that comes from some of its rows. The parts must add up to the loss.

        `members` indexes those rows in `step`, and `scores` are theirs. A pair's two replies always come
        together, the chosen one first. `no_grad` covers the whole step.
        """

    @abstractmethod
    def metrics(self, step: Batch, scores: RowScores) -> Metrics:
        """What to report of a whole step, its `loss` included."""

    def tensor(self, values: object) -> Tensor:
        return torch.as_tensor(values, device=self.device)
