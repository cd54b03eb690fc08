"""QLoRA (arXiv 2305.14314): the frozen layers under an adapter are held in 4 bits, by bitsandbytes.

The model that is saved is the adapter on the original weights, which are only memory-mapped meanwhile.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ...adapter import read_updates
from ..cluster import Cluster
from ..events import TrainingError
from .inheritance import attach_inherited


class QuantizedLinear(nn.Module):
    weight: Tensor
    bias: Tensor | None

    def __init__(self, weight: Tensor, bias: Tensor | None, cluster: Cluster) -> None:
        from bitsandbytes.functional import quantize_4bit  # Takes seconds, which most jobs can save.

        super().__init__()
        placed = weight.to(cluster.device, cluster.dtype)
        packed, self.state = quantize_4bit(placed, quant_type="nf4", compress_statistics=True)
        self.register_buffer("weight", packed, persistent=False)
        self.register_buffer("bias", None if bias is None else bias.detach().to(placed), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        from bitsandbytes import matmul_4bit

        output: Tensor = matmul_4bit(x.to(self.state.dtype), self.weight.t(), self.state, bias=self.bias)
        return output


def is_quantized(model: nn.Module) -> bool:
    return any(isinstance(module, QuantizedLinear) for module in model.modules())


@torch.no_grad()
def quantize(model: nn.Module, inherited: Path | None, cluster: Cluster) -> dict[str, nn.Linear]:
    """Replaces the layer under each adapter, and returns the originals.

    An `inherited` adapter is first taken out of the weights, since 4 bits would erase it.
    """
    updates = read_updates(inherited) if inherited else {}
    adapted: dict[str, Any] = {name: each for name, each in model.named_modules() if hasattr(each, "lora_A")}
    originals = {name: layer.base_layer for name, layer in adapted.items()}
    if other := next((each for each in originals.values() if not isinstance(each, nn.Linear)), None):
        raise TrainingError(
            f"quantization needs a model of plain linear layers, and this one has a {type(other).__name__}. "
            "Leave it out."
        )
    for name, original in originals.items():
        update = updates.get(name)
        weight = original.weight - update.delta_weight(original) if update else original.weight
        # The subtraction leaves noise that could tip a weight to another level than in the parent's training.
        adapted[name].base_layer = QuantizedLinear(weight.bfloat16(), original.bias, cluster)
        if update:
            attach_inherited(adapted[name].base_layer, update)
    return originals


def restore(model: nn.Module, originals: dict[str, nn.Linear]) -> None:
    """The originals still include any inherited adapter."""
    for name, original in originals.items():
        model.get_submodule(name).base_layer = original
