"""Shallow models with random weights, whose attention has the shapes of real ones."""

from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel

_SHARED = {"vocab_size": 4096, "hidden_size": 512, "intermediate_size": 1024, "num_hidden_layers": 4}
_DIFFERENCES: dict[str, dict[str, Any]] = {
    "llama": {"num_attention_heads": 4, "num_key_value_heads": 2},
    "gemma2": {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 256, "sliding_window": 512},
    "gpt_oss": {"num_attention_heads": 8, "num_key_value_heads": 2, "head_dim": 64, "num_local_experts": 4},
    "qwen3_5_text": {"num_attention_heads": 4, "num_key_value_heads": 2, "linear_num_value_heads": 16},
}


def small_model(architecture: str, device: torch.device) -> PreTrainedModel:
    """The same weights at every call, large enough for attention to depend on what it sees."""
    config = AutoConfig.for_model(
        architecture, initializer_range=0.04, **_SHARED, **_DIFFERENCES[architecture]
    )
    torch.manual_seed(0)
    model: PreTrainedModel = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.to(device).eval()
    return model
