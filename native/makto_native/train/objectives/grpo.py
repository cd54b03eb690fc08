"""GRPO (arXiv 2402.03300): a clipped policy gradient, with an episode's advantage on all its tokens.

Ratios are to the sampler's own log-probabilities, so the clip also bounds what stale weights can do.
"""

from collections import Counter

import numpy as np
import torch
from torch import Tensor

from ..batches import Batch
from ..cluster import Cluster
from ..events import Metrics
from ..job import Online, Settings
from ..rollouts import Call
from ..rows import Row
from ..tree import Ints
from .base import Objective, ReplyScores, RowScores


def token_weights(calls: list[Call], online: Online) -> list[float]:
    """What each call's tokens weigh in a step's loss. An episode is one sequence, however many its calls."""
    tokens = Counter[str]()
    for call in calls:
        tokens[call.episode] += int(call.chosen.sum())
    if online.loss_type == "grpo":
        return [1 / (len(tokens) * tokens[call.episode]) for call in calls]
    # Packs never change a result, so bnpo's micro-batch is the whole step, as dapo's is.
    divisor = len(tokens) * online.max_completion_length if online.loss_type == "dr_grpo" else tokens.total()
    return [1 / divisor for _ in calls]


class Grpo(Objective):
    """The loss of one optimiser step."""

    def __init__(self, calls: list[Call], settings: Settings, online: Online, cluster: Cluster) -> None:
        # With no KL term, a call without advantage has no gradient, and is only counted.
        weighted = [
            (call, weight)
            for call, weight in zip(calls, token_weights(calls, online), strict=True)
            if call.advantage or online.beta
        ]
        super().__init__([Row(call.sequence, call.group) for call, _ in weighted], settings, cluster.device)
        self._online, self._cluster = online, cluster
        self._starts = np.cumsum(self.reply_lengths) - self.reply_lengths

        def per_token(values: list[np.ndarray]) -> Tensor:
            return self.tensor(np.concatenate([np.zeros(0), *values]))

        self._sampled = per_token([call.logprobs for call, _ in weighted])
        self._weights = per_token([call.chosen * weight for call, weight in weighted])
        self._advantages = per_token([np.full(len(call.chosen), call.advantage) for call, _ in weighted])
        self._scores = torch.zeros_like(self._sampled)
        self.token_reference = self._sampled
        """What the starting model gives each token. The trainer sets it if beta is above 0."""

    def loss(self, step: Batch, members: Ints, scores: ReplyScores, probes: Tensor) -> Tensor:
        spans = [self._starts[row] + np.arange(self.reply_lengths[row]) for row in step.rows[members]]
        tokens = self.tensor(np.concatenate(spans))
        self._scores[tokens] = scores.tokens.detach().double()
        return self._weights[tokens] @ self._terms(scores.tokens.double(), tokens)["loss"]

    def metrics(self, step: Batch, scores: RowScores) -> Metrics:
        chosen = self._weights.nonzero()[:, 0]
        terms = self._terms(self._cluster.sum(self._scores.clone())[chosen], chosen)
        return {
            **{name: float(values.double().mean()) for name, values in terms.items()},
            "loss": float(self._weights[chosen] @ terms["loss"]),
            "sampling/sampling_logp_difference/max": float(
                terms["sampling/sampling_logp_difference/mean"].max()
            ),
        }

    def _terms(self, scores: Tensor, tokens: Tensor) -> dict[str, Tensor]:
        """For each of some tokens, its loss and what is reported of it."""
        online, advantages = self._online, self._advantages[tokens]
        low, high = 1 - online.epsilon, 1 + (online.epsilon_high or online.epsilon)
        drift = scores - self._sampled[tokens]
        ratios = drift.exp()
        below, above = (ratios < low) & (advantages < 0), (ratios > high) & (advantages > 0)
        terms = {
            "loss": -torch.minimum(ratios * advantages, ratios.clamp(low, high) * advantages),
            "clip_ratio/low_mean": below,
            "clip_ratio/high_mean": above,
            "clip_ratio/region_mean": below | above,
            "sampling/sampling_logp_difference/mean": drift.abs(),
        }
        if online.beta:
            gap = self.token_reference[tokens] - scores
            terms["kl"] = gap.exp() - gap - 1
            terms["loss"] = terms["loss"] + online.beta * terms["kl"]
        return terms
