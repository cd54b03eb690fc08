"""One forward pass over the new tokens of many sequences, with no padding."""

import copy
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AutoModelForCausalLM


class UnsupportedModelError(Exception):
    pass


@dataclass(frozen=True)
class Segment:
    """A sequence's next tokens, which follow the `start` tokens whose keys and values `memory` holds."""

    tokens: list[int]
    start: int
    memory: Tensor  # (layer, key or value, head, position, channel)


def _attend(
    module: nn.Module,
    query: Tensor,  # (1, head, token, channel), like key and value
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    segments: list[Segment],
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    sizes = [len(segment.tokens) for segment in segments]
    fresh = torch.cat([key, value]).split(sizes, dim=2)
    outputs = []
    for segment, queries, keys_values in zip(segments, query.split(sizes, dim=2), fresh, strict=True):
        end = segment.start + len(segment.tokens)
        memory = segment.memory[module.layer_idx, :, :, :end]  # type: ignore[index]
        memory[:, :, segment.start :] = keys_values
        mask = None
        if len(segment.tokens) > 1 or sliding_window:
            mask = torch.ones(len(segment.tokens), end, dtype=torch.bool).tril_(segment.start)
            if sliding_window:
                mask.triu_(segment.start - sliding_window + 1)
        outputs.append(
            scaled_dot_product_attention(
                queries, memory[:1], memory[1:], mask, scale=scaling, enable_gqa=True
            )
        )
    return torch.cat(outputs, dim=2).transpose(1, 2), None


AttentionInterface.register("segments", _attend)


class PackedModel:
    def __init__(self, folder: str) -> None:
        self._model: Any = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
        config = self._model.config.get_text_config()
        heads = getattr(config, "num_attention_heads", 1)
        self._memory_shape = (config.num_hidden_layers, 2, getattr(config, "num_key_value_heads", heads))
        self._channels: int = getattr(config, "head_dim", None) or config.hidden_size // heads
        self.context: int = getattr(config, "max_position_embeddings", 2048)
        self.vocabulary: int = config.vocab_size
        self.parameters: int = self._model.num_parameters()
        self.generation_config = self._model.generation_config
        self._switch_to_segments()

    @torch.no_grad()
    def updated(self, folder: Path) -> "PackedModel":
        """A copy with a LoRA adapter merged in, or with the weights that a full fine-tuning published."""
        twin = copy.deepcopy(self)
        parameters = dict(twin._model.named_parameters())
        if (folder / "model.safetensors").exists():
            for name, value in load_file(folder / "model.safetensors").items():
                parameters[name].copy_(value)
            return twin
        config = json.loads((folder / "adapter_config.json").read_text())
        adapter = load_file(folder / "adapter_model.safetensors")
        for name in (name for name in adapter if ".lora_A." in name):
            change = adapter[name.replace(".lora_A.", ".lora_B.")].float() @ adapter[name].float()
            weight = parameters[name.removeprefix("base_model.model.").replace(".lora_A.", ".")]
            weight += (
                config["lora_alpha"] / config["r"] * (change.T if config.get("fan_in_fan_out") else change)
            )
        return twin

    def new_memory(self, capacity: int) -> Tensor:
        return torch.empty(*self._memory_shape, capacity, self._channels)

    @torch.inference_mode()
    def next_logits(self, segments: list[Segment]) -> Tensor:
        """One row for each segment. Its keys and values are added to its memory."""
        tokens = [token for segment in segments for token in segment.tokens]
        positions = [segment.start + index for segment in segments for index in range(len(segment.tokens))]
        logits: Tensor = self._model(
            input_ids=torch.tensor([tokens]),
            position_ids=torch.tensor([positions]),
            logits_to_keep=torch.tensor([len(segment.tokens) for segment in segments]).cumsum(0) - 1,
            use_cache=False,
            segments=segments,
        ).logits[0]
        return logits

    @torch.inference_mode()
    def _switch_to_segments(self) -> None:
        """Refuses an architecture that keeps state outside plain attention, by checking its output."""
        probe = list(range(1, 9))
        expected = self._model(input_ids=torch.tensor([probe])).logits[0, -1]
        refusal = f"The CPU server cannot run {type(self._model).__name__} exactly: serve it with vLLM."
        try:
            self._model.set_attn_implementation("segments")
            memory = self.new_memory(len(probe))
            self.next_logits([Segment(probe[:5], 0, memory)])
            actual = self.next_logits([Segment(probe[5:], 5, memory)])[0]
        except (RuntimeError, TypeError, ValueError, IndexError) as error:
            raise UnsupportedModelError(refusal) from error
        if not torch.allclose(actual, expected, atol=1e-3 * float(expected.abs().max())):
            raise UnsupportedModelError(refusal)
