"""When an offline job looks at its model, which checkpoint is the best, and when to stop."""

import math

from .batches import BatchPlan
from .events import Metrics
from .settings import Validation

WIN_RATE = "validation/win_rate"
_LOSS = "validation/loss"
_LOOKS = 10


class AwaitingPlay(Exception):
    """The checkpoint of this step must play before training can go on."""

    def __init__(self, step: int) -> None:
        self.step = step


class ValidationPlan:
    def __init__(self, settings: Validation, plan: BatchPlan) -> None:
        self.settings, self._steps = settings, plan.steps
        self._judges = settings.chooses or settings.plays
        usual = math.ceil(plan.steps / _LOOKS) if self._judges else plan.steps_per_epoch
        self._every = settings.every or usual

    def is_due(self, step: int) -> bool:
        """The held-out rows are scored after the last step in any case."""
        return self._judges if step == self._steps else step % self._every == 0

    def best_step(self, history: list[Metrics]) -> int | None:
        """Of equally good steps, the earliest. None if nothing is chosen, or nothing has been looked at."""
        scores = self._scores(history)
        return max(scores, key=scores.__getitem__, default=None)

    def has_stalled(self, history: list[Metrics]) -> bool:
        best, patience = self.best_step(history), self.settings.patience
        return bool(best and patience and sum(step > best for step in self._scores(history)) >= patience)

    def _scores(self, history: list[Metrics]) -> dict[int, float]:
        if not self.settings.chooses:
            return {}
        name, sign = (WIN_RATE, 1) if self.settings.plays else (_LOSS, -1)
        return {step: sign * metrics[name] for step, metrics in enumerate(history, 1) if name in metrics}
