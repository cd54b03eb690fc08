"""Handing each update's weights to the servers, as a folder that appears whole."""

import json
from pathlib import Path
from typing import Any
from uuid import uuid4

from safetensors.torch import save_file
from torch import nn

from .cluster import Cluster, whole
from .events import Metrics


def publish(
    folder: Path, parameters: dict[str, nn.Parameter], adapted: Any, metrics: Metrics, cluster: Cluster
) -> None:
    """Writes a PEFT adapter or, if `adapted` is None, every trained weight."""
    if not cluster.largest(cluster.leads and not folder.exists()):
        return
    tensors = {}
    for name, parameter in parameters.items():
        gathered = whole(parameter.detach())
        if cluster.leads:
            tensors[name] = gathered.cpu().contiguous()
    if not cluster.leads:
        return
    # The trainer of a frozen worker may be publishing too.
    partial = folder.with_name(f"partial-{uuid4()}")
    partial.mkdir(parents=True)
    if adapted is None:
        save_file(tensors, partial / "model.safetensors")
    else:
        named = {f"base_model.model.{name.replace('.default.', '.')}": each for name, each in tensors.items()}
        save_file(named, partial / "adapter_model.safetensors")
        adapted.peft_config["default"].save_pretrained(str(partial))
    (partial / "metrics.json").write_text(json.dumps(metrics))
    partial.rename(folder)
