"""Tree attention on a CPU: a plain mask for each tile of queries, over just the keys that the tile sees.

One mask over a whole pack would cost the square of its size, though a node sees only its own path.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from ..tree import Visibility

_TILE = 128

# The kernels behind scaled_dot_product_attention. Through it, autograd would keep every tile's keys.
_forward = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
_backward = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward


class _Tile(NamedTuple):
    queries: slice
    keys: Tensor
    visible: Tensor  # [query, key]

    def inputs(self, queries: Tensor, keys: Tensor, values: Tensor) -> list[Tensor]:
        chosen = queries[self.queries], keys.index_select(0, self.keys), values.index_select(0, self.keys)
        return [_heads_first(each) for each in chosen]

    def bias(self, dtype: torch.dtype) -> Tensor:
        return torch.where(self.visible, 0.0, -torch.inf).to(dtype)


class TiledTreeAttention:
    def __init__(self, visibility: Visibility) -> None:
        first, stop = visibility.first.astype(np.int32), visibility.stop.astype(np.int32)
        self._tiles = []
        for start in range(0, visibility.queries, _TILE):
            end = min(start + _TILE, visibility.queries)
            seen, window = np.maximum(first, start) < np.minimum(stop, end), visibility.window
            keys = np.flatnonzero(seen & (window.depths[start:end].min() < window.expiry) if window else seen)
            queries = np.arange(start, end, dtype=np.int32)[:, None]
            visible = (first[keys] <= queries) & (queries < stop[keys])
            if window:
                visible &= window.depths[queries] < window.expiry[keys]
            self._tiles.append(_Tile(slice(start, end), torch.from_numpy(keys), torch.from_numpy(visible)))

    def __call__(
        self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        scale: float,
        softcap: float | None = None,
        sinks: Tensor | None = None,
    ) -> Tensor:
        if softcap is None and sinks is None:
            return _Tiled.apply(queries, keys, values, scale, self._tiles)  # type: ignore[no-any-return]
        arguments = (queries, keys, values, scale, softcap, sinks)
        return torch.cat(
            [checkpoint(_unfused, tile, *arguments, use_reentrant=False) for tile in self._tiles]
        )


def _unfused(
    tile: _Tile,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    scale: float,
    softcap: float | None,
    sinks: Tensor | None,
) -> Tensor:
    """One tile, with what the fused kernels cannot do."""
    queries, keys, values = (each[0] for each in tile.inputs(queries, keys, values))
    keys, values = (each.repeat_interleave(len(queries) // len(each), 0) for each in (keys, values))
    scores = (queries @ keys.mT).float() * scale
    if softcap is not None:
        scores = softcap * torch.tanh(scores / softcap)
    scores = scores + tile.bias(torch.float32)
    normaliser = scores.logsumexp(-1, keepdim=True)
    if sinks is not None:
        normaliser = torch.logaddexp(normaliser, sinks.float()[:, None, None])
    return ((scores - normaliser).exp().to(values.dtype) @ values).transpose(0, 1)


def _heads_first(tensor: Tensor) -> Tensor:
    return tensor.transpose(0, 1)[None]


def _tokens_first(tensor: Tensor) -> Tensor:
    return tensor[0].transpose(0, 1)


class _Tiled(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, keys: Tensor, values: Tensor, scale: float, tiles: list[_Tile]
    ) -> Tensor:
        output, normalisers = torch.empty_like(queries), torch.empty(queries.shape[:2])
        for tile in tiles:
            inputs = tile.inputs(queries, keys, values)
            attended, normaliser = _forward(*inputs, attn_mask=tile.bias(queries.dtype), scale=scale)
            output[tile.queries] = _tokens_first(attended)
            normalisers[tile.queries] = _tokens_first(normaliser)
        ctx.scale, ctx.tiles = scale, tiles
        ctx.save_for_backward(queries, keys, values, output, normalisers)
        return output

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        queries, keys, values, output, normalisers = ctx.saved_tensors
        d_queries = torch.empty_like(queries)
        # The root's keys gather a gradient from every tile, and a sum of so many would drown in bf16.
        d_keys, d_values = (torch.zeros_like(each, dtype=torch.float32) for each in (keys, values))
        for tile in ctx.tiles:
            gradients = _backward(
                _heads_first(d_output[tile.queries]),
                *tile.inputs(queries, keys, values),
                _heads_first(output[tile.queries]),
                _heads_first(normalisers[tile.queries]),
                dropout_p=0.0,
                is_causal=False,
                attn_mask=tile.bias(queries.dtype),
                scale=ctx.scale,
            )
            d_tile_queries, d_tile_keys, d_tile_values = map(_tokens_first, gradients)
            d_queries[tile.queries] = d_tile_queries
            d_keys.index_add_(0, tile.keys, d_tile_keys.float())
            d_values.index_add_(0, tile.keys, d_tile_values.float())
        return d_queries, d_keys.to(keys.dtype), d_values.to(values.dtype), None, None
