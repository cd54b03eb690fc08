"""The processes that train one model together. A lone process is a cluster of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import DTensor

from ..precision import cpu_dtype
from .events import TrainingError
from .settings import Settings

_PRECISIONS = {"bf16": torch.bfloat16, "fp32": torch.float32}
_BUCKET_ELEMENTS = 2**26
_TIMEOUT = timedelta(hours=1)  # One process may finish its share of a reference pass long before another.


@dataclass(frozen=True)
class Cluster:
    device: torch.device
    dtype: torch.dtype = torch.float32  # of the arithmetic; trained weights are always kept in fp32
    rank: int = 0
    size: int = 1
    sharded: bool = False
    background: Any = (
        None  # a process group for another thread, whose collectives must not mix with training's
    )

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def sum(self, tensor: Tensor) -> Tensor:
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor

    def max(self, number: int) -> int:
        if self.size == 1:
            return number
        tensor = torch.tensor(number, device=self.device)
        dist.all_reduce(tensor, dist.ReduceOp.MAX)
        return int(tensor)

    def barrier(self) -> None:
        if self.size > 1:
            dist.barrier()

    def place(self, model: nn.Module, layers: list[nn.Module]) -> None:
        """Moves a model to the device a layer at a time, so that a sharded one need never fit there whole."""
        mesh = init_device_mesh(self.device.type, (self.size,)) if self.sharded else None
        policy = MixedPrecisionPolicy(self.dtype, torch.float32, cast_forward_inputs=False)
        for module in (*layers, model):
            placed: set[nn.Parameter] = {each for each in module.parameters() if isinstance(each, DTensor)}
            for parameter in set(module.parameters()) - placed:
                dtype = torch.float32 if parameter.requires_grad else self.dtype
                parameter.data = parameter.data.to(self.device, dtype)
            if self.sharded:
                fully_shard(
                    module, mesh=mesh, mp_policy=policy, reshard_after_forward=True, ignored_params=placed
                )
            else:
                module.to(self.device)  # its buffers

    def extra_step_bytes(self, model: nn.Module, layers: list[nn.Module]) -> int:
        """The further memory that a placed model's parameters will need during a step."""
        # A gradient in fp32, and on CUDA a copy in bf16 for the arithmetic.
        trained = [each for each in model.parameters() if each.requires_grad]
        size = 6 * sum(local_tensor(each).numel() for each in trained)
        if not self.sharded:
            return size

        def gathered(module: nn.Module) -> int:
            return sum(each.numel() * (8 if each.requires_grad else 2) for each in module.parameters())

        # FSDP holds these unsharded at once: parameters outside the layers, the current layer and the next.
        layer_sizes = [gathered(layer) for layer in layers]
        return size + gathered(model) - sum(layer_sizes) + 2 * max(layer_sizes, default=0)

    def sum_gradients(self, parameters: list[nn.Parameter]) -> None:
        if self.size == 1 or self.sharded:
            return
        for bucket in _buckets(parameters):
            total = self.sum(torch.cat([gradient.flatten() for gradient in bucket]))
            for gradient, part in zip(bucket, total.split([each.numel() for each in bucket]), strict=True):
                gradient.copy_(part.view_as(gradient))


def _buckets(parameters: list[nn.Parameter]) -> Iterator[list[Tensor]]:
    """Gradients in groups, since an adapter's hundreds of small ones would each cost a round trip."""
    bucket, elements = [], 0
    for parameter in parameters:
        if parameter.grad is None:  # This process had no rows in the step.
            parameter.grad = torch.zeros_like(parameter)
        bucket.append(parameter.grad)
        elements += parameter.numel()
        if elements >= _BUCKET_ELEMENTS or parameter is parameters[-1]:
            yield bucket
            bucket, elements = [], 0


def local_tensor(tensor: Tensor) -> Tensor:
    """This process's part of a tensor."""
    return tensor.to_local() if isinstance(tensor, DTensor) else tensor


def full_tensor(tensor: Tensor) -> Tensor:
    """Gathers a tensor if it is sharded. Every process must call this."""
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def _claim_gpu() -> torch.device:
    index, count = int(os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
    if index >= count:
        raise TrainingError(
            f"Each process needs a GPU of its own, and this machine shows {count}. Start no more than that."
        )
    if torch.cuda.get_device_capability(index) < (8, 0):
        raise TrainingError(
            f"The {torch.cuda.get_device_name(index)} cannot compute in bf16. Use a GPU of the Ampere "
            'generation or later, or set device to "cpu".'
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


@contextmanager
def join_cluster(settings: Settings, hidden_size: int = 0) -> Iterator[Cluster]:
    """Joins the processes that torchrun started, if it did. The model's width decides a CPU's precision."""
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise TrainingError('device is "cuda", but PyTorch finds no GPU. Check the driver, or use "cpu".')
    on_gpu = settings.device != "cpu" and torch.cuda.is_available()
    device = _claim_gpu() if on_gpu else torch.device("cpu")
    dtype = _PRECISIONS.get(settings.precision) or (torch.bfloat16 if on_gpu else cpu_dtype(hidden_size))
    if not dist.is_torchelastic_launched():
        yield Cluster(device, dtype)
        return
    if device.type == "cuda":
        # Given the device, NCCL takes its memory now, and not after packs have been sized to fill it.
        dist.init_process_group("nccl", timeout=_TIMEOUT, device_id=device)
    else:
        dist.init_process_group("gloo", timeout=_TIMEOUT)
    background = dist.new_group(backend="gloo", timeout=_TIMEOUT)
    sharded = settings.sharding == "fsdp"
    yield Cluster(device, dtype, dist.get_rank(), dist.get_world_size(), sharded, background)
    # Not after a failure: the others may be waiting in a collective, and torchrun ends them once we exit.
    dist.destroy_process_group()
