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
from .settings import Settings, Validation
from .termination import Terminated, deferring_sigterm
from .validation import WIN_RATE, AwaitingPlay, ValidationPlan

REFERENCE = "reference"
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
        unseen: dict[str, Objective],
        cluster: Cluster,
        checkpoints: Checkpoints,
        events: Events,
        validation: Validation = Validation(),
        steps_before: int = 0,
    ) -> None:
        """`unseen` has the rows that are only scored, if there are any: `held_out` and `validation`."""
        self.objective, self._unseen, self._settings = objective, unseen, objective.settings
        self._cluster, self._checkpoints, self._events = cluster, checkpoints, events
        self.plan = BatchPlan(objective.rows, self._settings, steps_before)
        self.validation = ValidationPlan(validation, self.plan)
        longest = max(each.longest for each in (objective, *unseen.values()))
        self.engine, self._optimiser = set_up(model, longest, self._settings, cluster, checkpoints, events)
        self._saved_at = time.monotonic()

    def score_reference(self) -> None:
        """Gives the objectives their reference: this model's scores, unless another's were saved before."""
        self.engine.scorer.untrained = True
        for name, unseen in self._unseen.items():
            unseen.reference = self._checkpoints.cached_scores(name, partial(self._score, unseen))
        if self.objective.needs_reference:
            self.objective.reference = self._checkpoints.cached_scores(REFERENCE, self._score_reached)
        self.engine.scorer.untrained = False

    def evaluate_start(self, is_reference: bool) -> Metrics | None:
        """The held-out metrics before training."""
        if not (held_out := self._unseen.get("held_out")):
            return None
        if is_reference:
            return _unseen_metrics(held_out, held_out.reference)
        return _unseen_metrics(
            held_out, self._checkpoints.cached_scores("start", partial(self._score, held_out))
        )

    def train(self) -> list[Metrics]:
        """Runs the steps that no checkpoint holds yet, and returns the metrics of every step."""
        history = self._checkpoints.restore(self._optimiser)
        self._saved_at = time.monotonic()
        if history and self._awaits_play(history):
            self._conclude_step(history)
        elif history:
            self._events.note(f"Resumed after step {len(history)} of {self.plan.steps}.")
        with deferring_sigterm() as told_to_stop:
            while len(history) < self.plan.steps and not self.validation.has_stalled(history):
                history.append(self._step(len(history)))
                self._conclude_step(history)
                # One process may have been told, and all must save together.
                if self._cluster.max(told_to_stop.is_set()):
                    self._checkpoints.save(self._optimiser, history)
                    self._cluster.barrier()
                    raise Terminated(len(history))
            self._checkpoints.finish_writing()
        if best := self.validation.best_step(history):
            self._checkpoints.restore_best(self._optimiser, best)
        return history

    def evaluate(self) -> Metrics | None:
        held_out = self._unseen.get("held_out")
        return _unseen_metrics(held_out, self._score(held_out)) if held_out else None

    def _step(self, step: int) -> Metrics:
        batch, rate = self.plan.batch(step), learning_rate(self._settings, step, self.plan.steps)
        metrics = self.engine.backward(self.objective, batch)
        metrics = self._optimiser.step(rate, metrics, f"at step {step + 1}")
        looked = self._look() if self.validation.is_due(step + 1) else {}
        return metrics | {"learning_rate": rate} | looked

    def _look(self) -> Metrics:
        """Where rows choose the checkpoint, they are not the held-out ones, which a test may use later."""
        name = "validation" if "validation" in self._unseen else "held_out"
        if not (unseen := self._unseen.get(name)):
            return {}
        return {f"{name}/{key}": value for key, value in _unseen_metrics(unseen, self._score(unseen)).items()}

    def _awaits_play(self, history: list[Metrics]) -> bool:
        return (
            self.validation.settings.plays
            and self.validation.is_due(len(history))
            and WIN_RATE not in history[-1]
        )

    def _conclude_step(self, history: list[Metrics]) -> None:
        step = len(history)
        if played := self._awaits_play(history):
            win_rate = (self.validation.settings.win_rates or {}).get(step)
            if win_rate is None:
                self._checkpoints.save(self._optimiser, history)
                raise AwaitingPlay(step)
            history[-1][WIN_RATE] = win_rate
        is_best = self.validation.is_due(step) and self.validation.best_step(history) == step
        # The processes' clocks differ, and all must save together.
        interval = self._settings.checkpoint_every_s
        is_early = time.monotonic() - self._saved_at < interval
        is_time = not self._cluster.max(self._checkpoints.is_writing or is_early)
        if is_best:
            self._checkpoints.save_best(self._optimiser, history)
        elif is_time or played:
            self._checkpoints.save(self._optimiser, history, in_background=interval > 0 and not played)
        if is_best or is_time or played:
            self._saved_at = time.monotonic()
        self._events.progress("train", step, self.plan.steps, history[-1])

    def _score_reached(self) -> RowScores:
        rows = self.plan.rows_reached()
        scores = self.engine.score(self.objective, rows, partial(self._events.progress, "reference"))

        def for_all_rows(reached: Tensor) -> Tensor:
            table = reached.new_zeros(len(self.objective.rows), len(reached) // len(rows))
            table[rows] = reached.view(len(rows), -1)
            return table.flatten()

        return RowScores(*map(for_all_rows, scores))

    def _score(self, unseen: Objective) -> RowScores:
        rows = np.arange(len(unseen.rows))
        return self.engine.score(unseen, rows, partial(self._events.progress, "held_out"))


def _unseen_metrics(unseen: Objective, scores: RowScores) -> Metrics:
    metrics = unseen.metrics(Batch.of_all(unseen.rows), scores)
    require_finite(metrics, "on the held-out rows")
    return metrics
