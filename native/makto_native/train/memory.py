"""Fitting packs into memory: how large they may be, and what the backward pass must compute again."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import torch

from ..host_memory import available_memory
from .events import Events, TrainingError
from .files import write_atomically

GIB = 2**30
MEMORY_REMEDY = 'use LoRA, quantization, a smaller model, or several devices with sharding "fsdp"'
_CUDA_SHARE = 0.95  # the rest is for kernels, their workspaces and the allocator's slack
_CPU_CEILING = 4 * GIB
_SHRINK_FACTOR = 0.75


class Recompute(IntEnum):
    """Which activations a layer drops after the forward pass and recomputes (activation checkpointing)."""

    NOTHING = 0
    MLP = 1
    LAYER = 2


@dataclass(frozen=True)
class Footprint:
    """A model's use of memory for activations, in bytes."""

    layers: int
    kept: dict[Recompute, int]  # per token and layer, until the backward pass
    repeated: dict[Recompute, float]  # the share of a layer's forward pass that is computed again
    working: int  # per token, in the layer that is running
    fixed: int

    def capacity(self, budget: int, recompute: Recompute | None) -> int:
        """How many tokens fit if every layer recomputes this much. None means a pass without gradients."""
        kept = 0 if recompute is None else self.layers * self.kept[recompute]
        return (budget - self.fixed) // (kept + self.working)

    def peak_bytes(self, tokens: int, with_gradients: bool) -> int:
        """The memory that a pass needs if it recomputes nothing."""
        kept = self.layers * self.kept[Recompute.NOTHING] if with_gradients else 0
        return self.fixed + tokens * (kept + self.working)

    def plan(self, budget: int, tokens: int) -> list[Recompute]:
        """The least recomputation that fits. Early layers go first, as backward reaches them last."""
        plan = [Recompute.NOTHING] * self.layers
        excess = self.layers * self.kept[Recompute.NOTHING] + self.working - (budget - self.fixed) / tokens
        for level in sorted(self.kept)[1:]:
            for layer in range(self.layers):
                if excess <= 0:
                    return plan
                excess -= self.kept[plan[layer]] - self.kept[level]
                plan[layer] = level
        return plan

    def cost(self, budget: int, tokens: int) -> float:
        """What training on a pack costs, in forward passes of one token."""
        return tokens * (2 + sum(self.repeated[level] for level in self.plan(budget, tokens)) / self.layers)


def is_out_of_memory(error: RuntimeError) -> bool:
    """cuBLAS, Triton and the driver run out of memory too, but raise a plain RuntimeError."""
    signs = ("out of memory", "ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


def free_memory(device: torch.device, reserved: int, processes: int) -> int:
    """The bytes that are left for activations, after `reserved` bytes for gradients and the like."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
        free, total = torch.cuda.mem_get_info(device)
        allowed = total * torch.cuda.get_per_process_memory_fraction(device)
        free = int(min(free, allowed - torch.cuda.memory_reserved(device)))
    else:
        free = available_memory() // processes
    if free <= reserved:
        raise TrainingError(
            f"Training needs {reserved / GIB:.1f} GiB more before any activations, and "
            f"{free / GIB:.1f} GiB are free on {device}. Free its memory, or {MEMORY_REMEDY}."
        )
    return free - reserved


def default_budget(device: torch.device, free: int) -> int:
    if device.type == "cuda":
        return int(free * _CUDA_SHARE)
    # The system kills a process that takes too much, so use half. A power of two, so that small changes
    # in free memory change neither the packs nor, through their rounding, the weights.
    return min(_CPU_CEILING, 1 << (max(1, free // 2).bit_length() - 1))


class Budget:
    """The bytes that activations may take. It only ever shrinks."""

    def __init__(self, size: int, events: Events, file: Path | None = None) -> None:
        self._events, self._file = events, file
        self.size = min(size, int(file.read_text())) if file and file.exists() else size

    def save(self) -> None:
        """Saves the size, which then also limits the job after a restart."""
        if self._file:
            write_atomically(self._file, str(self.size).encode())

    def shrink(self, minimum: int, failed_at: int) -> None:
        """`failed_at` is what the failed pass needed, and `minimum` what one fully recomputed row needs."""
        if self.size <= minimum:
            raise TrainingError(
                "The device ran out of memory on a single row, with every layer recomputed. Lower "
                f"max_length, or {MEMORY_REMEDY}."
            )
        self.size = max(minimum, int(min(self.size, failed_at) * _SHRINK_FACTOR))
        self._events.note(f"Ran out of memory, so packs shrink to fit in {self.size / GIB:.2f} GiB.")
