"""Supervised fine-tuning: the mean negative log-probability of the reply tokens of a whole step."""

from torch import Tensor

from ..batches import Batch
from ..events import Metrics
from ..tree import Ints
from .base import Objective, ReplyScores, RowScores


class Sft(Objective, name="sft"):
    learning_rates = {"full": 2e-5, "lora": 2e-4}  # TRL's default, and ten times that for LoRA

    def loss(self, step: Batch, members: Ints, scores: ReplyScores, no_grad: Tensor) -> Tensor:
        return self._loss_of(step, step[members], scores.totals())

    def metrics(self, step: Batch, scores: RowScores) -> Metrics:
        return {"loss": float(self._loss_of(step, step, scores.replies))}

    def _loss_of(self, step: Batch, part: Batch, replies: Tensor) -> Tensor:
        step_tokens = int(step.copies @ self.reply_lengths[step.rows])
        return -(self.tensor(part.copies) * replies).sum() / step_tokens


class Rft(Sft, name="rft"):
    """Rejection-sampling fine-tuning: the same loss, on a model's own good replies."""
