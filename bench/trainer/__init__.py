"""The KTO trainer against TRL's, on the same rows, model and device. docs/training.md has the method."""

from makto_native.startup import tune_allocators

tune_allocators()
