"""Writing the trained model as an ordinary Hugging Face checkpoint."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

from .cluster import Cluster, whole
from .events import Metrics


def export(
    model: PreTrainedModel, adapted: Any, tokenizer: Any, end_of_turn: int, cluster: Cluster, folder: Path
) -> None:
    """`adapted` is the PEFT model around `model`, or None. Neither can be trained afterwards."""
    if cluster.sharded:
        _gather(model, keep=cluster.leads)
    if not cluster.leads:
        return
    if adapted is not None:
        adapted.save_pretrained(folder / "adapter", save_embedding_layers=False)
        layers: list[Any] = [module for module in model.modules() if hasattr(module, "lora_A")]
        for layer in layers:  # One at a time: the whole model may not fit in fp32.
            layer.float().merge()
            for parameter in layer.get_base_layer().parameters():
                _round(parameter, cluster.dtype)
        adapted.unload()
    for parameter in model.parameters():
        _round(parameter, cluster.dtype)
    _stop_at(model, end_of_turn)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def write_report(folder: Path, report: object, history: list[Metrics]) -> None:
    lines = (json.dumps({"step": step, **metrics}) + "\n" for step, metrics in enumerate(history, 1))
    (folder / "metrics.jsonl").write_text("".join(lines))
    (folder / "report.json").write_text(json.dumps(report, indent=2) + "\n")


def _round(parameter: nn.Parameter, dtype: torch.dtype) -> None:
    """Rounds fp32 to bf16 up or down at random, with the odds that keep its expected value.

    At the usual learning rates a weight moves by less than the gap between two bf16 numbers, and rounding
    to the nearest would put it back where it started.
    """
    if (parameter.dtype, dtype) == (torch.float32, torch.bfloat16):
        bits = parameter.data.view(torch.int32)  # bf16 is the upper half of fp32
        parameter.data = ((bits + torch.randint_like(bits, 2**16)) & -(2**16)).view(torch.float32).to(dtype)


def _gather(model: nn.Module, keep: bool) -> None:
    """Replaces each sharded parameter by the whole of it, in host memory. Tied parameters stay tied."""
    gathered: dict[nn.Parameter, nn.Parameter] = {}
    for module in model.modules():
        for name, shard in list(module.named_parameters(recurse=False)):
            if shard not in gathered:
                tensor = whole(shard.detach())
                gathered[shard] = nn.Parameter(tensor.cpu(), shard.requires_grad) if keep else shard
            setattr(module, name, gathered[shard])


def _stop_at(model: PreTrainedModel, token: int) -> None:
    """A base model's generation config may not know the token that its chat template ends a turn with."""
    known = model.generation_config.eos_token_id
    stops = [] if known is None else [known] if isinstance(known, int) else list(known)
    if token not in stops:
        model.generation_config.eos_token_id = [*stops, token]
