"""Time, memory and arithmetic, counted the same way for both trainers."""

import gc
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from typing import TypeVar

import torch
from transformers import PreTrainedConfig

T = TypeVar("T")

# Dense bf16 rates from the makers' data sheets, by the name that the card reports.
_PEAK_TFLOPS = {"NVIDIA H100 80GB HBM3": 989, "NVIDIA H200": 989, "NVIDIA A100-SXM4-80GB": 312}


@dataclass(frozen=True)
class Result:
    rows: int
    seconds: float
    flops: float
    peak_bytes: int

    @property
    def rows_per_second(self) -> float:
        return self.rows / self.seconds


def in_own_process(work: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def reset_memory(device: torch.device) -> None:
    gc.collect()
    if device.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def peak_memory(device: torch.device) -> int:
    """On a CPU, the most that this process has ever held."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU, {torch.get_num_threads()} threads"


def peak_flops(device: torch.device, dtype: torch.dtype) -> float:
    """The data sheet's rate if it is known, or else the best of a few large matrix products."""
    if tflops := _PEAK_TFLOPS.get(device_name(device)):
        return tflops * 1e12
    size = 8192 if device.type == "cuda" else 1024
    matrix, seconds = torch.randn(size, size, device=device, dtype=dtype), []
    for _ in range(10):
        start = now()
        torch.mm(matrix, matrix)
        seconds.append(now() - start)
    return 2 * size**3 / min(seconds)


def pass_flops(
    config: PreTrainedConfig, depths: list[int], finished: list[int], logits: int, trains_weights: bool
) -> tuple[int, int]:
    """The arithmetic of a forward pass, and of a backward pass.

    `depths` has each token's count of earlier tokens, and `finished` those that go through all of the last
    layer. Padding, recomputation, masked pairs and the adapters count for nothing.
    """
    width, layers = config.hidden_size, config.num_hidden_layers
    key_width = width * config.num_key_value_heads // config.num_attention_heads
    whole_passes = (layers - 1) * len(depths) + len(finished)
    products = 2 * width * (2 * key_width * layers * len(depths) + config.vocab_size * logits)
    products += 2 * width * (2 * width + 3 * config.intermediate_size) * whole_passes
    attention = 4 * width * ((layers - 1) * sum(depths) + sum(finished) + whole_passes)
    return products + attention, (1 + trains_weights) * products + 2 * attention
