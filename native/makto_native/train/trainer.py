"""Setting a model up for training, and the training loop of the offline objectives."""

import os
import time
from functools import partial

import numpy as np
from torch import Tensor
from transformers import PreTrainedModel

from .batches import Batch, BatchPlan
from .checkpoints import Checkpoints
from .cluster import Cluster
from .engine import Engine
from .events import Events, Metrics, TrainingError, require_finite
from .memory import GIB, MEMORY_REMEDY, Budget, default_budget, free_memory, is_out_of_memory
from .models.loading import make_scorer
from .objectives.base import Objective, RowScores
from .optimiser import Optimiser, learning_rate
from .settings import Settings

_TRAINING_BYTES = 12  # of a trained parameter: its gradient and its two moments


def set_up(
    model: PreTrainedModel,
    longest: int,
    settings: Settings,
    cluster: Cluster,
    checkpoints: Checkpoints,
    events: Events,
) -> tuple[Engine, Optimiser]:
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if cluster.device.type == "cpu":  # Checked ahead, since the system would kill the process with no error.
        trained = sum(each.numel() for each in model.parameters() if each.requires_grad)
        shards = cluster.size if cluster.sharded else 1
        free_memory(cluster.device, _TRAINING_BYTES * trained // shards, processes)
    try:
        scorer = make_scorer(model, longest, cluster, events)
        optimiser = Optimiser(scorer.trained_parameters(), settings)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise TrainingError(
            f"The model and its optimiser do not fit on the device. Free its memory, or {MEMORY_REMEDY}."
        ) from error
    free = free_memory(cluster.device, cluster.extra_step_bytes(scorer, scorer.layers()), processes)
    given = settings.memory_gib
    size = min(int(given * GIB), free) if given else default_budget(cluster.device, free)
    budget = Budget(size, events, checkpoints.folder / f"budget-{cluster.rank}-{given}")
    if cluster.device.type == "cpu":
        budget.save()  # Another budget would change the rounding, which a resumed run must not.
    return Engine(scorer, cluster, budget), optimiser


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
            self.objective.reference = self._checkpoints.cached_scores("reference", self._score_reference)
        if self._held_out:
            self._held_out.reference = self._checkpoints.cached_scores("held-out", self._score_held_out)
        self.engine.scorer.untrained = False
        return _held_out_metrics(self._held_out, self._held_out.reference) if self._held_out else None

    def train(self) -> list[Metrics]:
        """Runs the steps that no checkpoint holds yet, and returns the metrics of every step."""
        history = self._checkpoints.restore(self._optimiser)
        if history:
            self._events.note(f"Resumed after step {len(history)} of {self.plan.steps}.")
        saved_at = time.monotonic()
        for step in range(len(history), self.plan.steps):
            batch, rate = self.plan.batch(step), learning_rate(self._settings, step, self.plan.steps)
            metrics = self.engine.backward(self.objective, batch)
            metrics = self._optimiser.step(rate, metrics, f"at step {step + 1}")
            history.append(metrics | {"learning_rate": rate})
            # The processes' clocks differ, and all must save together.
            if self._cluster.max(time.monotonic() - saved_at >= self._settings.checkpoint_every_s):
                self._checkpoints.save(self._optimiser, history)
                saved_at = time.monotonic()
            self._events.progress("train", step + 1, self.plan.steps, history[-1])
        return history

    def evaluate(self) -> Metrics | None:
        return _held_out_metrics(self._held_out, self._score_held_out()) if self._held_out else None

    def _score_reference(self) -> RowScores:
        rows = self.plan.rows_reached()
        scores = self.engine.score(self.objective, rows, partial(self._events.progress, "reference"))

        def for_all_rows(reached: Tensor) -> Tensor:
            table = reached.new_zeros(len(self.objective.rows), len(reached) // len(rows))
            table[rows] = reached.view(len(rows), -1)
            return table.flatten()

        return RowScores(*map(for_all_rows, scores))

    def _score_held_out(self) -> RowScores:
        assert self._held_out
        rows = np.arange(len(self._held_out.rows))
        return self.engine.score(self._held_out, rows, partial(self._events.progress, "held_out"))


def _held_out_metrics(held_out: Objective, scores: RowScores) -> Metrics:
    metrics = held_out.metrics(Batch.of_all(held_out.rows), scores)
    require_finite(metrics, "on the held-out rows")
    return metrics
