"""DPO (arXiv 2305.18290): make the chosen reply of each pair earn more reward than the rejected one.

A reply's reward is beta times its log-probability ratio to the starting model, and a pair's loss is the
negative log-sigmoid of the margin between its two rewards.
"""

from dataclasses import dataclass

from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor
from torch.nn.functional import logsigmoid

from ..batches import Batch
from ..events import Metrics
from ..settings import Settings
from ..tree import Ints
from .base import Objective, ReplyScores, RowScores


@dataclass(frozen=True)
class DpoSettings(Settings):
    beta: PositiveFloat = 0.1
    sft_weight: NonNegativeFloat = 0


class Dpo(Objective, name="dpo"):
    learning_rates = {"full": 1e-6, "lora": 1e-5}  # TRL's default, and ten times that for LoRA
    settings_class = DpoSettings
    settings: DpoSettings
    needs_pairs = True
    needs_reference = True

    def loss(self, step: Batch, members: Ints, scores: ReplyScores, no_grad: Tensor) -> Tensor:
        return self._loss_of(step, step[members], scores.totals().view(-1, 2))

    def metrics(self, step: Batch, scores: RowScores) -> Metrics:
        replies = scores.replies.view(-1, 2)
        chosen, rejected = self._rewards(step, replies).unbind(1)
        per_pair = {
            "rewards/chosen": chosen,
            "rewards/rejected": rejected,
            "rewards/margins": chosen - rejected,
            "rewards/accuracies": (chosen > rejected).double(),
            "logps/chosen": replies[:, 0],
            "logps/rejected": replies[:, 1],
        }
        shares = self.tensor(step.copies / step.copies.sum())
        means = {name: float(shares @ values) for name, values in per_pair.items()}
        return {"loss": float(self._loss_of(step, step, replies)), **means}

    def _rewards(self, part: Batch, replies: Tensor) -> Tensor:
        """[pair, side], as `replies` is."""
        return self.settings.beta * (replies - self.reference.replies.view(-1, 2)[self.tensor(part.rows)])

    def _loss_of(self, step: Batch, part: Batch, replies: Tensor) -> Tensor:
        chosen, rejected = self._rewards(part, replies).unbind(1)
        loss = -self.tensor(part.copies / step.copies.sum()) @ logsigmoid(chosen - rejected)
        if self.settings.sft_weight:
            chosen_tokens = step.copies @ self.reply_lengths[step.rows]
            loss = loss - self.settings.sft_weight * self.tensor(part.copies / chosen_tokens) @ replies[:, 0]
        return loss
