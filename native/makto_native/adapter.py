"""Reading LoRA adapters as PEFT saves them. The trainer and the server both keep one apart from its base."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from safetensors.torch import load_file
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
PREFIX = "base_model.model."


class Update(NamedTuple):
    """Two factors whose product is a change to a layer's weights."""

    down: Tensor
    up: Tensor

    def change_to(self, layer: nn.Module) -> Tensor:
        return (self.up @ self.down).T if isinstance(layer, Conv1D) else self.up @ self.down


def read_config(adapter: Path) -> dict[str, Any]:
    return dict(json.loads((adapter / CONFIG).read_text()))


def read_updates(adapter: Path) -> dict[str, Update]:
    """By the name of the adapted layer."""
    config, factors = read_config(adapter), load_file(adapter / WEIGHTS)
    scale = config["lora_alpha"] / config["r"] ** (0.5 if config.get("use_rslora") else 1)
    return {
        name.removeprefix(PREFIX).partition(".lora_A.")[0]: Update(
            down.float().clone(), scale * factors[name.replace(".lora_A.", ".lora_B.")].float()
        )
        for name, down in factors.items()
        if ".lora_A." in name
    }


def merged_adapter(checkpoint: Path) -> Path | None:
    """The adapter that is merged into a checkpoint in fp32, from which it can be taken out again."""
    adapter = checkpoint / "adapter"
    if not (adapter / CONFIG).exists():
        return None
    return adapter if json.loads((checkpoint / "config.json").read_text()).get("dtype") == "float32" else None
