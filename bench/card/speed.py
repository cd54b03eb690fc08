"""Models of real size: what fits, and how fast it trains."""

from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import torch

from makto_native.train.memory import GIB

from ..trainer.compare import compare
from ..trainer.workload import SETTINGS, Workload, make_games, make_model
from .findings import Findings

# CUDA's own context is outside PyTorch's limit, and takes the rest of 23 GiB.
_ALLOCATOR_BYTES = 22 * GIB


def check_7b_in_23_gib(findings: Findings) -> None:
    _check_in_23_gib(findings, "7b", make_games(2, seed=0))


def check_14b_in_23_gib(findings: Findings) -> None:
    settings = replace(SETTINGS, quantization="nf4", optimizer="adamw_8bit")
    _check_in_23_gib(findings, "14b", replace(make_games(1, seed=0), settings=settings))


def _check_in_23_gib(findings: Findings, size: str, workload: Workload) -> None:
    total = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction(min(1.0, _ALLOCATOR_BYTES / total))
    findings.figures |= compare(partial(make_model, size), workload, trl=None)
    taken = total - torch.cuda.mem_get_info()[0] - torch.cuda.memory_reserved()
    findings.record(reserved_gib=torch.cuda.max_memory_reserved() / GIB, outside_allocator_gib=taken / GIB)
    findings.require(torch.cuda.max_memory_reserved() + taken <= 23 * GIB, "it took more than 23 GiB")


def check_speed(findings: Findings) -> None:
    findings.figures |= compare(
        partial(make_model, "1.5b"), make_games(4, seed=0), [] if find_spec("trl") else None
    )
