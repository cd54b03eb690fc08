"""Writes SmolLM2 as a GGUF file for llama.cpp. The last line is JSON: the model's folder and the dtype."""

import argparse
import json
from pathlib import Path
from typing import Any

import gguf
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

from makto_native.fetch import fetch
from makto_native.precision import cpu_dtype

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def _describe(writer: Any, config: Any) -> None:
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])


def _add_tokenizer(writer: Any, tokenizer: Any) -> None:
    special = tokenizer.added_tokens_decoder
    ids = range(len(tokenizer))
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(ids)))
    writer.add_token_types(
        [gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in ids]
    )
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)


def _interleaved(weight: Tensor, channels: int) -> Tensor:
    """llama.cpp rotates neighbouring channels of a head together, and transformers its two halves."""
    return torch.unflatten(weight, 0, (-1, 2, channels // 2)).transpose(1, 2).flatten(0, 2)


def _add_weights(writer: Any, model: Any, dtype: torch.dtype) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        weight = parameter.detach()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weight = _interleaved(weight, model.config.head_dim)
        renamed = names.get_name(name, try_suffixes=[".weight"])
        if dtype == torch.bfloat16 and weight.ndim == 2:
            raw = weight.bfloat16().view(torch.uint8).numpy()
            writer.add_tensor(renamed, raw, raw_dtype=gguf.GGMLQuantizationType.BF16)
        else:
            writer.add_tensor(renamed, weight.numpy())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("dtype", choices=["auto", "bfloat16", "float32"])
    options = parser.parse_args()
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    dtype = cpu_dtype(model.config.hidden_size) if options.dtype == "auto" else getattr(torch, options.dtype)
    writer = gguf.GGUFWriter(options.file, "llama")
    _describe(writer, model.config)
    _add_tokenizer(writer, AutoTokenizer.from_pretrained(MODEL))
    _add_weights(writer, model, dtype)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    print(json.dumps({"folder": str(fetch(MODEL)), "dtype": str(dtype).removeprefix("torch.")}))


if __name__ == "__main__":
    main()
