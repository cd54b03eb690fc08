"""Starting a program that needs PyTorch and transformers."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


def tune_allocators() -> None:
    """Must come before PyTorch is imported. Every pass has another size, and so takes fresh memory."""
    os.environ.setdefault("PYTORCH_ALLOC_CONF", "expandable_segments:True")  # Fixed ones would fragment.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # Huge pages spare a CPU most of its page faults.


@contextmanager
def importing() -> Iterator[None]:
    """Hides what is imported from the garbage collector, whose walks over it are a third of a start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
