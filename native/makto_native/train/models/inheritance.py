"""Training an adapter in bf16 on a model that was itself trained with one.

Rounding that model's merged weights would erase much of what it learnt. So its adapter is taken out again,
and is computed beside the new one, frozen. The adapter that is saved holds both.
"""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import linear

from ...adapter import CONFIG, PREFIX, WEIGHTS_FILE, LoraUpdate, merged_adapter, read_config, read_updates


def inheritable_adapter(checkpoint: Path) -> Path | None:
    adapter = merged_adapter(checkpoint)
    # Adapters of stacked experts are not on linear layers, so they cannot be unmerged here.
    return None if adapter is None or read_config(adapter).get("target_parameters") else adapter


def inherit_adapter(model: nn.Module, checkpoint: Path) -> Path | None:
    """Must come before the new adapter is added. Returns the one that was inherited, if any."""
    adapter = inheritable_adapter(checkpoint)
    if adapter is None:
        return None
    for name, update in read_updates(adapter).items():
        layer: Any = model.get_submodule(name)
        layer.weight.data = layer.weight.data - update.delta_weight(layer)
        attach_inherited(layer, update)
    return adapter


def attach_inherited(layer: nn.Module, update: LoraUpdate) -> None:
    layer.register_buffer("inherited_down", update.down, persistent=False)
    layer.register_buffer("inherited_up", update.up, persistent=False)
    layer.register_forward_hook(_add_inherited)


def inherited_update(layer: Any) -> LoraUpdate | None:
    return LoraUpdate(layer.inherited_down, layer.inherited_up) if hasattr(layer, "inherited_up") else None


def _add_inherited(layer: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output + linear(linear(inputs[0], layer.inherited_down), layer.inherited_up)


@torch.no_grad()
def merge_inherited(model: nn.Module) -> None:
    """The model's weights must already be in fp32."""
    layer: Any
    for layer in model.modules():
        if update := inherited_update(layer):
            layer.weight += update.delta_weight(layer).to(layer.weight.device)


def prepend_adapter(inherited: Path, adapter: Path) -> None:
    """Rewrites `adapter` as the two adapters concatenated, on the inherited one's base model."""
    earlier, factors = read_updates(inherited), {}
    config, parent = read_config(adapter), read_config(inherited)
    for name, update in read_updates(adapter).items():
        # An adapter from elsewhere may leave some layers alone.
        nothing = LoraUpdate(
            torch.zeros(parent["r"], update.down.shape[1]), torch.zeros(len(update.up), parent["r"])
        )
        before = earlier.get(name, nothing)
        factors[f"{PREFIX}{name}.lora_A.weight"] = torch.cat((before.down, update.down))
        factors[f"{PREFIX}{name}.lora_B.weight"] = torch.cat((before.up, update.up), dim=1)
    rank = parent["r"] + config["r"]
    config |= {"r": rank, "lora_alpha": rank, "base_model_name_or_path": parent["base_model_name_or_path"]}
    save_file(factors, adapter / WEIGHTS_FILE, {"format": "pt"})
    (adapter / CONFIG).write_text(json.dumps(config, indent=2))
