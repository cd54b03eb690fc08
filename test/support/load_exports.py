"""Loads exported datasets, and last a model, as their libraries do by default. Prints the datasets' sizes."""

import json
import sys
import tempfile

from datasets import load_dataset
from huggingface_hub import DatasetCard, ModelCard
from transformers import pipeline

*datasets, model = sys.argv[1:]
pipeline("text-generation", model)([{"role": "user", "content": "Hello"}], max_new_tokens=2)
assert "makto" in ModelCard.load(f"{model}/README.md").data.tags
assert all("makto" in DatasetCard.load(f"{folder}/README.md").data.tags for folder in datasets)
with tempfile.TemporaryDirectory() as cache:
    print(json.dumps([load_dataset(folder, cache_dir=cache).num_rows for folder in datasets]))
