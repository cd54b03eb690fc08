"""Trains for one step in TRL on an exported KTO set, and prints what each exported file holds.

Run by the command line's tests, with a model's folder and then the files.
"""

import json
import sys
import tempfile
from pathlib import Path

from datasets import load_dataset
from trl import KTOConfig, KTOTrainer

model, *files = sys.argv[1:]
with tempfile.TemporaryDirectory() as folder:
    loaders = [Path(file).suffix[1:].replace("jsonl", "json") for file in files]
    sets = [
        load_dataset(loader, data_files=file, split="train", cache_dir=folder)
        for loader, file in zip(loaders, files, strict=True)
    ]
    config = KTOConfig(
        output_dir=folder,
        per_device_train_batch_size=2,
        max_steps=1,
        max_length=None,
        logging_steps=1,
        bf16=False,
        use_cpu=True,
        save_strategy="no",
        report_to="none",
    )
    trainer = KTOTrainer(model, args=config, train_dataset=sets[0])
    trainer.train()
    held = [
        {"labels": list(rows["label"]), "same_as_first": rows.to_list() == sets[0].to_list()} for rows in sets
    ]
    print(
        json.dumps({"step": trainer.state.log_history[0], "rows": len(trainer.train_dataset), "files": held})
    )
