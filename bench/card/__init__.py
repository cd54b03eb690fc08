"""Everything that the trainer does on a GPU, checked on the one at hand. docs/gpus.md lists the checks."""

import os

# As the trainer's entry point does, and like it, before any import can start CUDA.
os.environ.setdefault("PYTORCH_ALLOC_CONF", "expandable_segments:True")
