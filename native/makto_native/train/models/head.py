"""Log-probabilities of given tokens, a chunk of logits at a time: all of them never exist together."""

from typing import Any

import torch
from torch import Tensor, nn

from ..tree import Tree
from .constraints import Constraints
from .kernels import log_softmax_at, log_softmax_at_backward

_CHUNK_LOGITS = {"cuda": 2**28, "cpu": 2**23}


def head_bytes(device: torch.device) -> int:
    """What a chunk takes: logits and their gradient in bf16, or a few unfused copies in fp32."""
    return _CHUNK_LOGITS[device.type] * (4 if device.type == "cuda" else 16)


def log_probabilities(
    hidden: Tensor, head: nn.Linear, tree: Tree, temperature: float
) -> tuple[Tensor, Tensor]:
    """For the tree's sequences, and without gradient for its probes. The head must have no bias."""
    weight, targets = head.weight.to(hidden.dtype), torch.from_numpy(tree.targets).to(hidden.device)
    hidden = hidden if temperature == 1 else hidden / temperature
    constraints = Constraints.of(tree, hidden.device)

    def score(part: slice) -> Tensor:
        scores: Tensor = _Head.apply(
            hidden[part], weight, targets[part, None], constraints and constraints[part]
        )
        return scores

    with torch.no_grad():
        rest = score(slice(tree.trained_targets, None))
    return score(slice(tree.trained_targets)), rest


def _logits(hidden: Tensor, weight: Tensor, constraints: Constraints | None, chunk: slice) -> Tensor:
    logits = hidden[chunk] @ weight.T
    return constraints[chunk].restrict(logits) if constraints else logits


def _chunks(hidden: Tensor, weight: Tensor) -> list[slice]:
    size = max(1, _CHUNK_LOGITS[hidden.device.type] // len(weight))
    count = -(-len(hidden) // size)
    return [slice(len(hidden) * i // count, len(hidden) * (i + 1) // count) for i in range(count)]


class _Head(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, targets: Tensor, constraints: Constraints | None
    ) -> Tensor:
        scores, normalisers = (torch.empty_like(targets, dtype=torch.float32) for _ in range(2))
        for chunk in _chunks(hidden, weight):
            scores[chunk], normalisers[chunk] = log_softmax_at(
                _logits(hidden, weight, constraints, chunk), targets[chunk].clone()
            )
        ctx.constraints = constraints
        ctx.save_for_backward(hidden, weight, targets, normalisers)
        return scores[:, 0].clone()  # FSDP warns of an output that is a view

    @staticmethod
    def backward(ctx: Any, d_scores: Tensor) -> tuple[Tensor, Tensor | None, None, None]:
        hidden, weight, targets, normalisers = ctx.saved_tensors
        d_hidden = torch.empty_like(hidden)
        d_weight = torch.zeros_like(weight) if ctx.needs_input_grad[1] else None
        for chunk in _chunks(hidden, weight):
            # Cloned, because a compiled kernel would be compiled again for each offset of a view.
            columns = (column[chunk].clone() for column in (targets, normalisers, d_scores[:, None]))
            d_logits = log_softmax_at_backward(_logits(hidden, weight, ctx.constraints, chunk), *columns)
            torch.mm(d_logits, weight, out=d_hidden[chunk])
            if d_weight is not None:
                d_weight.addmm_(d_logits.T, hidden[chunk])
        return d_hidden, d_weight, None, None
