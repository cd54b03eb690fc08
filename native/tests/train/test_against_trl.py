"""KTO's loss and gradients are those of TRL's KTOTrainer, with its micro-batch as our step."""

import numpy as np
import pytest
import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import TrainerCallback
from trl import KTOConfig, KTOTrainer

from makto_native.train.batches import BatchPlan
from makto_native.train.chat import ChatEncoder
from makto_native.train.engine import Engine
from makto_native.train.events import Events
from makto_native.train.memory import GIB, Budget
from makto_native.train.models.llama import LlamaScorer
from makto_native.train.rows import read_dataset

from .support import (
    CHATML,
    CPU,
    assert_same_tensors,
    byte_tokenizer,
    make_objective,
    random_rows,
    take_gradients,
    tiny_model,
    write_records,
)

# TRL would also train on the line break after the end of a turn.
TOKENIZER = byte_tokenizer(CHATML.replace("<|end|>\n", "<|end|>"))


def as_record(index, row):
    """TRL does pair a prompt with an equal reply, so replies are made to differ at their end."""
    prompt, reply = (
        "".join("abcdef"[token] for token in part) for part in (row.sequence.prompt, row.sequence.reply)
    )
    return {
        "row_id": str(index),
        "group": row.group,
        "prompt": [{"role": "user", "content": prompt}],
        "completion": f"{reply}{index}",
        "label": row.label,
        "copies": 1,
    }


def make_trl_trainer(architecture, lora, seed, records, folder):
    config = KTOConfig(
        output_dir=folder,
        per_device_train_batch_size=len(records),
        max_steps=1,
        max_length=None,
        max_grad_norm=0,
        desirable_weight=0.7,
        gradient_checkpointing=False,
        bf16=False,
        use_cpu=True,
        save_strategy="no",
        report_to="none",
    )
    rows = [
        {
            "prompt": record["prompt"],
            "completion": [{"role": "assistant", "content": record["completion"]}],
            "label": record["label"],
        }
        for record in records
    ]
    # TRL shuffles once by its seed, so the rows go in shuffled the other way.
    shuffled = list(Dataset.from_dict({"row": range(len(rows))}).shuffle(seed=config.seed)["row"])
    return KTOTrainer(
        model=tiny_model(architecture, seed),
        ref_model=None if lora else tiny_model(architecture, seed),
        args=config,
        train_dataset=Dataset.from_list([rows[index] for index in np.argsort(shuffled)]),
        processing_class=TOKENIZER,
        peft_config=LoraConfig(r=4, lora_alpha=8, target_modules="all-linear") if lora else None,
    )


@pytest.mark.parametrize(("lora", "seed"), [(True, 0), (True, 1), (False, 2)])
@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3"])
def test_a_step_on_a_random_tree_matches_trl(architecture, lora, seed, tmp_path):
    records = [as_record(index, row) for index, row in enumerate(random_rows(seed, count=8))]
    rows = read_dataset(
        write_records(tmp_path / "rows.arrow", records), ChatEncoder(TOKENIZER), 1024, True
    ).rows
    objective = make_objective("kto", rows)
    step = BatchPlan(rows, objective.settings).batch(0)
    trl = make_trl_trainer(architecture, lora, seed, [records[row] for row in step.rows], tmp_path)
    model = trl.model.get_base_model() if lora else trl.model

    # TRL has replaced the model's forward pass, which the self-check would take for the plain one.
    engine = Engine(LlamaScorer(model, 1024, CPU), CPU, Budget(GIB, Events(None)))
    objective.reference = engine.score(objective, np.arange(len(rows)))
    # A little SFT makes any of the replies likelier, so that the KL estimate is above zero.
    optimiser = torch.optim.Adam(engine.parameters.values(), lr=3e-3)
    for _ in range(4):
        engine.backward(make_objective("sft", rows), step)
        optimiser.step()
    ours = engine.backward(objective, step)
    our_gradients, trl_gradients = take_gradients(model), {}

    class KeepGradients(TrainerCallback):
        def on_pre_optimizer_step(self, *_, **__):
            trl_gradients.update(take_gradients(model))

    trl.add_callback(KeepGradients())
    loss = trl.train().training_loss
    theirs = trl.state.log_history[-1]

    assert theirs["kl"] > 0.1
    assert ours["loss"] == pytest.approx(loss, abs=1e-5)
    for name in ("kl", "rewards/chosen", "rewards/rejected", "rewards/margins", "logps/chosen"):
        assert ours[name] == pytest.approx(theirs[name], abs=1e-4)
    assert_same_tensors(our_gradients, trl_gradients)
