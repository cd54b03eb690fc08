"""A GRPO job: it takes each update's episodes as they arrive, and publishes the weights that follow."""

import time
from dataclasses import asdict
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from .batches import Batch
from .chat import ChatEncoder
from .checkpoints import Checkpoints, fingerprint
from .cluster import Cluster
from .engine import Engine
from .events import Events, Metrics
from .export import export
from .job import Job
from .models.loading import add_adapter, context_length, load_model, load_tokenizer, make_scorer
from .objectives.grpo import Grpo, sampling_metrics
from .offloading import offloaded
from .optimiser import learning_rate
from .policy_versions import PolicyVersions, publish
from .rollouts import Call, RolloutReader
from .settings import Online
from .trainer import set_up

_POLL_SECONDS = 0.02


def run_online(job: Job, cluster: Cluster, events: Events) -> tuple[list[Metrics], dict[str, object]]:
    """Trains and exports the model. Returns each update's metrics, and its part of the report."""
    assert job.online
    learner = Learner(job, job.online, cluster, events)
    history = learner.train()
    end_of_turn = ChatEncoder(learner.tokenizer, job.chat_template_kwargs).end_of_turn
    export(learner.model, learner.adapted, learner.tokenizer, end_of_turn, cluster, job.output)
    return history, {
        "held_out": None,
        "held_out_before": None,
        "settings": asdict(job.settings),
        "shares_prefixes": learner.engine.scorer.shares_prefixes,
    }


class Learner:
    def __init__(self, job: Job, online: Online, cluster: Cluster, events: Events) -> None:
        self._job, self._online, self._cluster, self._events = job, online, cluster, events
        settings = job.settings
        torch.manual_seed(settings.seed)
        self.model, self.tokenizer = load_model(job.model), load_tokenizer(job.model)
        self.adapted = settings.lora and add_adapter(self.model, settings.lora, settings.seed, servable=True)
        self._reader = RolloutReader(self.model, self.tokenizer)
        self._checkpoints = Checkpoints(job.work_dir / fingerprint(job, []), cluster)
        longest = context_length(self.model.config) or 0
        first = job.extends.reference if job.extends else job.model
        # The reference model is placed first, so that the memory budget accounts for it.
        frozen = load_model(first).requires_grad_(False) if online.beta else None
        reference = frozen and make_scorer(frozen, longest, cluster, Events(None))
        self.engine, self._optimiser = set_up(
            self.model, longest, settings, cluster, self._checkpoints, events
        )
        self._versions = PolicyVersions(self._checkpoints.folder / "versions", self.engine)
        self._reference = Engine(reference, cluster, self.engine.budget) if reference else None
        for engine in filter(None, (self.engine, self._reference)):
            engine.scorer.temperature = online.temperature

    def train(self) -> list[Metrics]:
        """Each update is checkpointed before it is published, so that a restart applies none twice."""
        history = self._checkpoints.restore(self._optimiser)
        if history:
            self._events.note(f"Resumed after update {len(history)} of {self._online.updates}.")
            self._publish(history)
        for update in range(len(history) + 1, self._online.updates + 1):
            episodes = self._job.train / f"{update}.arrow"
            with offloaded(self._tensors() if self._job.takes_turns else []):
                self._events.progress("update", update - 1, self._online.updates)
                while not episodes.exists():
                    time.sleep(_POLL_SECONDS)
            history.append(self._update(update, self._reader.read(episodes)))
            self._checkpoints.save(self._optimiser, history)
            self._publish(history)
        return history

    def _tensors(self) -> list[Tensor]:
        engines = filter(None, (self.engine, self._reference))
        weights = [parameter.detach() for engine in engines for parameter in engine.scorer.parameters()]
        return weights + [tensor for each in self._optimiser.state().values() for tensor in each.values()]

    def _publish(self, history: list[Metrics]) -> None:
        publish(self._online.weights / str(len(history)), self.engine, self.adapted, history[-1])

    def _update(self, update: int, calls: list[Call]) -> Metrics:
        started, online, settings = time.monotonic(), self._online, self._job.settings
        rate = learning_rate(settings, update - 1, online.updates)
        objectives = [
            Grpo(part, settings, online, self._cluster) for part in self._minibatches(update, calls)
        ]
        objectives = [objective for objective in objectives if objective.rows]
        for objective in objectives:
            sequences = [row.sequence for row in objective.rows]
            if self._reference:
                objective.reference_logprobs = self._reference.score_tokens(sequences)
            if objective is not objectives[0]:  # The first is scored by its own step.
                objective.old_logprobs = self.engine.score_tokens(sequences)
        disagreement = self._stale_disagreement(calls, update - 1)
        steps = [self._step(objective, rate, update) for objective in objectives * online.iterations]
        metrics = {}
        if steps:
            metrics = {name: fmean(step[name] for step in steps) for name in steps[0]}
            metrics |= sampling_metrics(torch.cat([objective.sampler_gaps() for objective in objectives]))
        if disagreement is None:
            disagreement = metrics.get("sampling/sampling_logp_difference/mean")
        sampled = [call.logprobs[call.loss_mask] for call in calls]
        return {
            **metrics,
            **({} if disagreement is None else {"sampling/disagreement": disagreement}),
            **({"entropy": -float(np.concatenate(sampled).mean())} if sampled else {}),
            "learning_rate": rate,
            "optimiser_steps": len(steps),
            "seconds/training": time.monotonic() - started,
        }

    def _stale_disagreement(self, calls: list[Call], current: int) -> float | None:
        """None if the current policy version sampled the calls, since the update itself scores those."""
        self._versions.save(current)
        if not calls:
            return None
        self._versions.discard_before(calls[0].policy_version)
        return self._versions.disagreement(calls, current) if calls[0].policy_version < current else None

    def _minibatches(self, update: int, calls: list[Call]) -> list[list[Call]]:
        """Each holds whole groups, whose episodes share their opening tokens."""
        groups = np.random.default_rng([self._job.settings.seed, update]).permutation(
            sorted({call.group for call in calls})
        )
        parts = [set(groups[start :: self._online.minibatches]) for start in range(self._online.minibatches)]
        return [[call for call in calls if call.group in part] for part in parts if part]

    def _step(self, objective: Grpo, rate: float, update: int) -> Metrics:
        metrics = self.engine.backward(objective, Batch.of_all(objective.rows))
        return self._optimiser.step(rate, metrics, f"in update {update}")
