"""Loading a model, and choosing the fastest way to run it that is still exact."""

import gc
import re
import traceback
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedConfig, PreTrainedModel

from ..cluster import Cluster
from ..events import Events, TrainingError
from ..memory import is_out_of_memory
from ..settings import Lora
from . import generic, llama
from .quantization import is_quantized
from .scorer import Scorer
from .self_check import measure_errors

# Their mixers read the weights of these layers directly, past any adapter, and PEFT refuses them.
_STATE_SPACE_MODELS = frozenset({"falcon_h1", "falcon_mamba", "mamba", "mamba2", "nemotron_h"})
_READ_DIRECTLY = ["dt_proj", "out_proj"]


def load_config(name: str) -> PreTrainedConfig:
    return _load(AutoConfig, name)  # type: ignore[no-any-return]


def load_tokenizer(name: str) -> Any:
    return _load(AutoTokenizer, name)


def load_model(name: str) -> PreTrainedModel:
    """Freezes any vision or audio tower, since it would never get a gradient."""
    model: PreTrainedModel = _load(AutoModelForCausalLM, name)
    for tower in _towers(model).values():
        tower.requires_grad_(False)
    return model


def _towers(model: PreTrainedModel) -> dict[str, torch.nn.Module]:
    """The parts of a multimodal model that stand beside its language model, by name."""
    if model.config.get_text_config() is model.config:
        return {}
    parts = set(model.base_model.children())
    if model.get_decoder() not in parts:
        return {}
    return {name: each for name, each in model.named_modules() if each in parts - {model.get_decoder()}}


def _load(loader: Any, name: str) -> Any:
    try:
        return loader.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise TrainingError(
            f"Cannot load {name}. Name a folder that holds a causal language model and its tokenizer, or a "
            f"Hugging Face model that this machine can download. {loader.__name__} says: {error}"
        ) from error


def context_length(config: PreTrainedConfig) -> int | None:
    return getattr(config.get_text_config(), "max_position_embeddings", None)


def add_adapter(model: PreTrainedModel, lora: Lora, seed: int, servable: bool = False) -> Any:
    """Adapts every linear layer of the language model in place, and returns the PEFT model around it.

    vLLM silently ignores PEFT's adapters of stacked experts, so a `servable` one leaves those alone.
    """
    from peft import LoraConfig, get_peft_model  # Takes seconds, which full fine-tuning can save.

    torch.manual_seed(seed)  # Every process must draw the same adapter.
    alpha: Any = lora.alpha if lora.alpha % 1 else int(lora.alpha)  # PEFT declares an int, but takes floats.
    targets: str | list[str] = "all-linear"
    if servable and any(name.endswith(".experts") for name, _ in model.named_modules()):
        linear = [name for name, layer in model.named_modules() if isinstance(layer, torch.nn.Linear)]
        targets = [name for name in linear if "attn" in name]
    config = LoraConfig(r=lora.rank, lora_alpha=alpha, target_modules=targets, task_type="CAUSAL_LM")
    if model.config.model_type in _STATE_SPACE_MODELS:
        config.exclude_modules = _READ_DIRECTLY
    elif towers := _towers(model):
        config.exclude_modules = rf"({'|'.join(map(re.escape, towers))})(\..*)?"
    return get_peft_model(model, config)


def make_scorer(model: PreTrainedModel, longest: int, cluster: Cluster, events: Events) -> Scorer:
    """Puts the model on the cluster's devices, to score sequences of up to `longest` tokens."""
    config, fast = model.config.get_text_config(), fast_path(model)
    obstacle = _obstacle_to_sharing(config) or _failed_self_check(fast, model, longest, cluster)
    if obstacle:
        events.note(f"Rows are computed one by one, without sharing prefixes, because {obstacle}.")
    scorer = (generic.RowScorer if obstacle else fast)(model, longest, cluster)
    cluster.place(scorer, scorer.layers())
    return scorer


def fast_path(model: PreTrainedModel) -> type[Scorer]:
    like_llama = model.config.model_type in llama.ARCHITECTURES and model.config.hidden_act == "silu"
    # Its kernels read the weights themselves.
    return llama.LlamaScorer if like_llama and not is_quantized(model) else generic.TreeScorer


def _obstacle_to_sharing(config: PreTrainedConfig) -> str | None:
    if config.model_type not in llama.ARCHITECTURES | generic.ARCHITECTURES:
        return f"a tree mask is not known to be exact for the {config.model_type} architecture"
    if (getattr(config, "rope_parameters", None) or {}).get("rope_type") in ("dynamic", "longrope"):
        return "the model's position embedding changes with the length of a row"
    return None


def _failed_self_check(
    fast: type[Scorer], model: PreTrainedModel, longest: int, cluster: Cluster
) -> str | None:
    """Every process checks its own device, and all leave the fast path if one must."""
    fault = None
    try:
        if not (errors := measure_errors(fast, model, longest, cluster)).within_tolerance(cluster.dtype):
            fault = (
                "the fast path failed its self-check: it is off from the model's own forward pass by "
                f"{errors.loss:.1%} in loss and {errors.gradient:.1%} in gradients"
            )
    except RuntimeError as error:  # Such as a kernel that this machine cannot compile.
        if is_out_of_memory(error):
            raise
        traceback.print_exc()
        summary = str(error).strip().partition("\n")[0]
        fault = f"the fast path failed its self-check with {type(error).__name__}: {summary}"
    if cluster.device.type == "cuda":
        gc.collect()  # The copy that was checked refers to itself, and holds memory until it is collected.
    failed_anywhere = cluster.max(fault is not None)
    return fault or ("the fast path failed its self-check on another device" if failed_anywhere else None)
