"""Tiles for FlexAttention's kernels, where PyTorch's own would not fit in a card's shared memory."""

from typing import Any

import torch
from torch import Tensor

# What an A100 gives a block. An RTX 3090, an RTX 4090, an A10 or an L4 gives 99 KiB.
_AMPLE_SHARED_BYTES = 163 * 1024


def tile_options(queries: Tensor) -> dict[str, int]:
    head_bytes = queries.shape[-1] * queries.element_size()
    card: Any = torch.cuda.get_device_properties(queries.device)  # Its stub lacks this field.
    shared = card.shared_memory_per_block_optin
    if head_bytes <= (512 if shared >= _AMPLE_SHARED_BYTES else 256):
        return {}
    side = 32 if head_bytes <= 512 else 16
    sides = ("fwd_BLOCK_M", "fwd_BLOCK_N", "bwd_BLOCK_M1", "bwd_BLOCK_N1", "bwd_BLOCK_M2", "bwd_BLOCK_N2")
    return dict.fromkeys(sides, side) | {"fwd_num_stages": 2, "bwd_num_stages": 1}
