"""Leaving a device to a server between updates."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


@contextmanager
def offloaded(tensors: Iterable[Tensor]) -> Iterator[None]:
    """Keeps the tensors' contents in the host's memory meanwhile. Every view of them is whole again after."""
    storages = {tensor.untyped_storage().data_ptr(): tensor.untyped_storage() for tensor in tensors}
    copies = [
        (each, torch.UntypedStorage(each.nbytes()).copy_(each))
        for each in storages.values()
        if each.resizable()
    ]
    for storage, _ in copies:
        storage.resize_(0)
    torch.cuda.empty_cache()
    yield
    for storage, copy in copies:
        storage.resize_(copy.nbytes()).copy_(copy)
