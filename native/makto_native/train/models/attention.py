"""Attention in which every node of a tree sees only itself and its ancestors."""

from typing import Protocol

import torch
from torch import Tensor
from transformers import PreTrainedConfig

from ..tree import Ints, Tree, Visibility
from .flex_attention import BLOCK, FlexTreeAttention
from .tiled_attention import TiledTreeAttention


class Attention(Protocol):
    def __call__(
        self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        scale: float,
        softcap: float | None = None,
        sinks: Tensor | None = None,
    ) -> Tensor:
        """Queries, keys and values are [token, head, width], and keys may have fewer heads than queries.

        `softcap` bounds the scores, as in Gemma 2. `sinks` has a score for each head that takes its share
        of the softmax and adds no value, as in gpt-oss.
        """


def tree_attention(visibility: Visibility, device: torch.device) -> Attention:
    return FlexTreeAttention(visibility, device) if device.type == "cuda" else TiledTreeAttention(visibility)


def attention_of_layers(
    tree: Tree, queries: Ints, keys: Ints, windows: list[int | None], device: torch.device
) -> list[Attention]:
    """One for each of `windows`. Layers with the same window share its mask."""
    made = {window: tree_attention(tree.visibility(queries, keys, window), device) for window in set(windows)}
    return [made[window] for window in windows]


def sliding_windows(config: PreTrainedConfig, longest: int) -> list[int | None]:
    """For each layer, how many tokens a query sees, or None if rows of `longest` tokens are seen whole."""
    window = getattr(config, "sliding_window", None)
    kinds = getattr(config, "layer_types", None) or ["sliding_attention"] * config.num_hidden_layers
    return [window if kind == "sliding_attention" and window and window < longest else None for kind in kinds]


def padding_multiple(device: torch.device) -> int:
    """Queries and keys must come in multiples of this."""
    return 2 * BLOCK if device.type == "cuda" else 1  # An axis of one block would be compiled separately.
