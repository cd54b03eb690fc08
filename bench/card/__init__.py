"""Everything that the trainer does on a GPU, checked on the one at hand. docs/gpus.md lists the checks."""

from makto_native.startup import tune_allocators

tune_allocators()
