"""AdamW with gradient clipping, and a learning rate that depends only on the step."""

import math
import re
from typing import Any

import torch
from torch import Tensor, nn

from .cluster import full_tensor
from .eight_bit import EightBitAdamW
from .events import Metrics, require_finite
from .settings import Settings

_EMBEDDING = re.compile(r"embed|lm_head|\bw[tp]e\b")


def learning_rate(settings: Settings, step: int, steps: int) -> float:
    """The rate of a step, counted from 0. It is never 0, so that no step's rows are wasted."""
    if (warmup := settings.warmup_steps) is None:
        warmup = math.ceil(settings.warmup_ratio * steps)
    if step < warmup:
        return settings.learning_rate * (step + 1) / warmup
    elapsed = (step - warmup) / (steps - warmup)
    decay = {"constant": 1, "linear": 1 - elapsed, "cosine": (1 + math.cos(math.pi * elapsed)) / 2}
    return settings.learning_rate * decay[settings.schedule]


class Optimiser:
    def __init__(self, parameters: dict[str, nn.Parameter], settings: Settings) -> None:
        self._parameters, self._max_norm = parameters, settings.max_grad_norm
        # Embeddings have rare and large gradients, which make 8-bit moments unstable.
        in_8_bits = {
            each
            for name, each in parameters.items()
            if settings.optimizer == "adamw_8bit" and each.dim() > 1 and not _EMBEDDING.search(name)
        }
        ordered = [each for each in parameters.values() if each in in_8_bits]
        self._small = EightBitAdamW(ordered, settings.weight_decay) if ordered else None
        matrices = [each for each in parameters.values() if each.dim() > 1 and each not in in_8_bits]
        vectors = [each for each in parameters.values() if each.dim() <= 1]
        groups: list[dict[str, Any]] = [{"params": matrices}, {"params": vectors, "weight_decay": 0}]
        self._adam = torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)
        # Made now, not at the first step: a checkpoint loads into them, and free memory is measured after.
        for parameter in (*matrices, *vectors):
            self._adam.state[parameter] = {
                "step": torch.zeros((), device=parameter.device),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }

    def step(self, rate: float, metrics: Metrics, when: str) -> Metrics:
        """Adds `grad_norm`, from before clipping, to the metrics. Updates nothing unless all are finite."""
        norm = nn.utils.clip_grad_norm_(self._parameters.values(), self._max_norm, foreach=True)
        metrics = metrics | {"grad_norm": float(full_tensor(norm))}
        require_finite(metrics, when)
        for group in self._adam.param_groups:
            group["lr"] = rate
        self._adam.step()
        self._adam.zero_grad()
        if self._small:
            self._small.step(rate)
        return metrics

    def weights(self) -> dict[str, Tensor]:
        return {name: parameter.detach() for name, parameter in self._parameters.items()}

    def state(self) -> dict[str, dict[str, Tensor]]:
        """The live tensors of each trained parameter: its value and its moments."""
        moments = self._adam.state | (self._small.state() if self._small else {})
        return {
            name: {"value": parameter.detach(), **moments[parameter]}
            for name, parameter in self._parameters.items()
        }
