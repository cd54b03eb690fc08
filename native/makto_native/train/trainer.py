"""The training loop."""

import time
from functools import partial

import torch
from transformers import PreTrainedModel

from .batches import Batch, BatchPlan
from .checkpoints import Checkpoints
from .cluster import Cluster
from .events import Events, Metrics, require_finite
from .objectives.base import Objective, RowScores
from .optimiser import learning_rate
from .setup import set_up


class Trainer:
    def __init__(
        self,
        model: PreTrainedModel,
        objective: Objective,
        held_out: Objective | None,
        cluster: Cluster,
        checkpoints: Checkpoints,
        events: Events,
    ) -> None:
        self.objective, self._held_out, self._settings = objective, held_out, objective.settings
        self._cluster, self._checkpoints, self._events = cluster, checkpoints, events
        self.plan = BatchPlan(objective.rows, self._settings)
        longest = max(each.longest for each in (objective, held_out) if each)
        self.engine, self._optimiser = set_up(model, longest, self._settings, cluster, checkpoints, events)

    def score_starting_model(self) -> Metrics | None:
        """Gives the objectives their reference, and returns the held-out metrics before training."""
        self.engine.scorer.untrained = True
        if self.objective.needs_reference:
            self.objective.reference = self._checkpoints.remember("reference", self._score_reference)
        if self._held_out:
            self._held_out.reference = self._checkpoints.remember("held-out", self._score_held_out)
        self.engine.scorer.untrained = False
        return self._held_out_metrics(self._held_out.reference) if self._held_out else None

    def train(self) -> list[Metrics]:
        """Runs the steps that no checkpoint holds yet, and returns the metrics of every step."""
        history = self._checkpoints.restore(self._optimiser)
        if history:
            self._events.note(f"Resumed after step {len(history)} of {self.plan.steps}.")
        saved_at = time.monotonic()
        for step in range(len(history), self.plan.steps):
            history.append(self._step(step))
            # The processes' clocks differ, and all must save together.
            if self._cluster.largest(time.monotonic() - saved_at >= self._settings.checkpoint_every_s):
                self._checkpoints.save(self._optimiser, history)
                saved_at = time.monotonic()
            self._events.progress("train", step + 1, self.plan.steps, history[-1])
        return history

    def evaluate(self) -> Metrics | None:
        return self._held_out_metrics(self._score_held_out()) if self._held_out else None

    def _step(self, step: int) -> Metrics:
        batch = self.plan.batch(step)
        metrics = self.engine.backward(self.objective, batch)
        rate = learning_rate(self._settings, step, self.plan.steps)
        metrics |= {"grad_norm": self._optimiser.clip(), "learning_rate": rate}
        require_finite(metrics, f"at step {step + 1}")
        self._optimiser.step(rate)
        return metrics

    def _score_reference(self) -> RowScores:
        rows = self.plan.rows_reached()
        scores = self.engine.score(self.objective, rows, partial(self._events.progress, "reference"))
        reference = scores.replies.new_zeros(2, len(self.objective.rows))
        reference[:, rows] = torch.stack(scores)
        return RowScores(*reference)

    def _score_held_out(self) -> RowScores:
        assert self._held_out
        rows = Batch.of_all(self._held_out.rows).rows
        return self.engine.score(self._held_out, rows, partial(self._events.progress, "held_out"))

    def _held_out_metrics(self, scores: RowScores) -> Metrics:
        assert self._held_out
        metrics = self._held_out.metrics(Batch.of_all(self._held_out.rows), scores)
        require_finite(metrics, "on the held-out rows")
        return metrics
