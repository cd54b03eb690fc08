"""Preparing a network's weights for serving, and making versions of it with other weights."""

import copy
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from .layers import Projection

# A smaller matrix is multiplied fastest as it is, and costs nothing to copy.
SMALLEST_PREPACKED = 2**16


def linear_layers(network: nn.Module) -> dict[str, Any]:
    return {name: layer for name, layer in network.named_modules() if type(layer) in (nn.Linear, Conv1D)}


def install_projections(network: nn.Module, names: list[str], dtype: torch.dtype, adapter: Path) -> None:
    """Replaces the named linear layers. `adapter`, if it exists, is merged into their fp32 weights."""
    rounds = dtype != torch.float32
    updates = dict(_read_adapter(adapter)) if rounds and adapter.exists() else {}
    for name in names:
        layer: Any = network.get_submodule(name)
        weight, transposed = layer.weight, isinstance(layer, Conv1D)
        if name in updates:
            down, up = updates[name]
            projection = Projection(weight - _product(layer, down, up), layer.bias, dtype, transposed)
            projection.add(down, up)
            network.set_submodule(name, projection)
        elif rounds or weight.numel() >= SMALLEST_PREPACKED:
            network.set_submodule(name, Projection(weight, layer.bias, dtype, transposed))
    # What is left would otherwise keep the whole checkpoint's file mapped, beside the copies just made.
    for parameter in network.parameters():
        parameter.data = parameter.data.clone()


def copy_sharing_weights(owner: Any, network: nn.Module) -> Any:
    """A copy of `owner`, whose `network` has layers and parameters of its own around the same memory."""
    shared: dict[int, Any] = {id(each): nn.Parameter(each.data, False) for each in network.parameters()}
    tensors = list(network.buffers())
    for layer in network.modules():
        if isinstance(layer, Projection):
            tensors += [layer.matrix, *(factor for update in layer.updates for factor in update)]
    return copy.deepcopy(owner, shared | {id(tensor): tensor for tensor in tensors})


def load_update(network: nn.Module, folder: Path) -> None:
    """Takes a LoRA adapter, or the weights that a full fine-tuning published. It writes to no old tensor."""
    layers: dict[str, Any] = dict(network.named_modules())
    if (folder / "model.safetensors").exists():
        for name, value in load_file(folder / "model.safetensors").items():
            owner, _, field = name.rpartition(".")
            if isinstance(layers[owner], Projection) and field == "weight":
                layers[owner].replace(value)
            else:
                parameter = dict(layers[owner].named_parameters(recurse=False))[field]
                parameter.data = torch.empty_like(parameter).copy_(value)
        return
    for name, (down, up) in _read_adapter(folder):
        layer = layers[name]
        if isinstance(layer, Projection):
            layer.add(down, up)
        else:
            layer.weight.data = layer.weight + _product(layer, down, up)


def _product(layer: nn.Module, down: Tensor, up: Tensor) -> Tensor:
    return (up @ down).T if isinstance(layer, Conv1D) else up @ down


def _read_adapter(folder: Path) -> Iterator[tuple[str, tuple[Tensor, Tensor]]]:
    """Each adapted layer's name, and two factors whose product is the change to its weights."""
    config = json.loads((folder / "adapter_config.json").read_text())
    scale = config["lora_alpha"] / config["r"] ** (0.5 if config.get("use_rslora") else 1)
    factors = load_file(folder / "adapter_model.safetensors")
    for name, down in factors.items():
        layer, found, _ = name.removeprefix("base_model.model.").partition(".lora_A.")
        if found:
            yield layer, (down.float().clone(), scale * factors[name.replace(".lora_A.", ".lora_B.")].float())
