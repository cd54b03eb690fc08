"""KTO's and DPO's losses and gradients are those of TRL's trainers, with their micro-batch as our step."""

import numpy as np
import pytest
import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import TrainerCallback
from trl import DPOConfig, DPOTrainer, KTOConfig, KTOTrainer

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
    nudge,
    random_pairs,
    random_rows,
    take_gradients,
    tiny_model,
    write_records,
)

# TRL would also train on the line break after the end of a turn.
TOKENIZER = byte_tokenizer(CHATML.replace("<|end|>\n", "<|end|>"))
ONE_STEP = {
    "max_steps": 1,
    "max_length": None,
    "max_grad_norm": 0,
    "gradient_checkpointing": False,
    "bf16": False,
    "use_cpu": True,
    "save_strategy": "no",
    "report_to": "none",
}


def as_text(tokens):
    return "".join("abcdef"[token] for token in tokens)


def as_reply(text):
    return [{"role": "assistant", "content": text}]


def as_record(index, row):
    """TRL does pair a prompt with an equal reply, so replies are made to differ at their end."""
    return {
        "row_id": str(index),
        "group": row.group,
        "prompt": [{"role": "user", "content": as_text(row.sequence.prompt)}],
        "completion": f"{as_text(row.sequence.reply)}{index}",
        "rejected": row.rejected and as_text(row.rejected.reply),
        "label": row.label,
        "copies": 1,
    }


def models_for_trl(architecture, lora, seed):
    return {
        "model": tiny_model(architecture, seed),
        "ref_model": None if lora else tiny_model(architecture, seed),
        "processing_class": TOKENIZER,
        "peft_config": LoraConfig(r=4, lora_alpha=8, target_modules="all-linear") if lora else None,
    }


def step_in_trl(trl, model):
    """Its loss, metrics and gradients."""
    gradients = {}

    class KeepGradients(TrainerCallback):
        def on_pre_optimizer_step(self, *_, **__):
            gradients.update(take_gradients(model))

    trl.add_callback(KeepGradients())
    return trl.train().training_loss, trl.state.log_history[-1], gradients


def make_kto_trainer(architecture, lora, seed, records, folder):
    config = KTOConfig(folder, per_device_train_batch_size=len(records), desirable_weight=0.7, **ONE_STEP)
    rows = [
        {
            "prompt": record["prompt"],
            "completion": as_reply(record["completion"]),
            "label": record["label"],
        }
        for record in records
    ]
    # TRL shuffles once by its seed, so the rows go in shuffled the other way.
    shuffled = list(Dataset.from_dict({"row": range(len(rows))}).shuffle(seed=config.seed)["row"])
    return KTOTrainer(
        args=config,
        train_dataset=Dataset.from_list([rows[index] for index in np.argsort(shuffled)]),
        **models_for_trl(architecture, lora, seed),
    )


@pytest.mark.parametrize(("lora", "seed"), [(True, 0), (True, 1), (False, 2)])
@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3"])
def test_a_kto_step_on_a_random_tree_matches_trl(architecture, lora, seed, tmp_path):
    records = [as_record(index, row) for index, row in enumerate(random_rows(seed, count=8))]
    rows = read_dataset(
        write_records(tmp_path / "rows.arrow", records), ChatEncoder(TOKENIZER), 1024, True
    ).rows
    objective = make_objective("kto", rows)
    step = BatchPlan(rows, objective.settings).batch(0)
    trl = make_kto_trainer(architecture, lora, seed, [records[row] for row in step.rows], tmp_path)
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
    our_gradients = take_gradients(model)
    loss, theirs, trl_gradients = step_in_trl(trl, model)

    assert theirs["kl"] > 0.1
    assert ours["loss"] == pytest.approx(loss, abs=1e-5)
    for name in ("kl", "rewards/chosen", "rewards/rejected", "rewards/margins", "logps/chosen"):
        assert ours[name] == pytest.approx(theirs[name], abs=1e-4)
    assert_same_tensors(our_gradients, trl_gradients)


def make_dpo_trainer(architecture, lora, seed, records, folder, beta, sft_weight):
    losses = {"loss_type": ["sigmoid", "sft"], "loss_weights": [1, sft_weight]} if sft_weight else {}
    rows = [
        {
            "prompt": record["prompt"],
            "chosen": as_reply(record["completion"]),
            "rejected": as_reply(record["rejected"]),
        }
        for record in records
        for _ in range(record["copies"])
    ]
    return DPOTrainer(
        args=DPOConfig(folder, per_device_train_batch_size=len(rows), beta=beta, **losses, **ONE_STEP),
        train_dataset=Dataset.from_list(rows),
        **models_for_trl(architecture, lora, seed),
    )


@pytest.mark.parametrize(
    ("lora", "seed", "beta", "sft_weight"), [(True, 0, 0.1, 0), (True, 1, 0.5, 0.2), (False, 2, 0.1, 0)]
)
@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3"])
def test_a_dpo_step_on_a_random_tree_matches_trl(architecture, lora, seed, beta, sft_weight, tmp_path):
    pairs = random_pairs(seed, count=8)
    records = [as_record(index, row) | {"copies": row.copies} for index, row in enumerate(pairs)]
    path = write_records(tmp_path / "rows.arrow", records)
    rows = read_dataset(path, ChatEncoder(TOKENIZER), 1024, labelled=False, paired=True).rows
    objective = make_objective("dpo", rows, beta=beta, sft_weight=sft_weight)
    trl = make_dpo_trainer(architecture, lora, seed, records, tmp_path, beta, sft_weight)
    model = trl.model.get_base_model() if lora else trl.model

    engine = Engine(LlamaScorer(model, 1024, CPU), CPU, Budget(GIB, Events(None)))
    objective.reference = engine.score(objective, np.arange(len(rows)))
    nudge(model, 0.05, seed + 1)
    ours = engine.backward(objective, BatchPlan(rows, objective.settings).batch(0))
    our_gradients = take_gradients(model)
    loss, theirs, trl_gradients = step_in_trl(trl, model)

    assert 0 < theirs["rewards/accuracies"] < 1
    assert ours.pop("loss") == pytest.approx(loss, abs=1e-5)
    assert len(ours) == 6
    assert ours == pytest.approx({name: theirs[name] for name in ours}, abs=1e-4)
    assert_same_tensors(our_gradients, trl_gradients)
