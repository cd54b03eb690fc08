"""QLoRA and the 8-bit optimiser, against transformers' own 4-bit layers and the 32-bit optimiser."""

import json
import os
import shutil

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig

from makto_native.train.chat import ChatEncoder
from makto_native.train.engine import Engine
from makto_native.train.events import TrainingError
from makto_native.train.optimiser import Optimiser
from makto_native.train.rows import read_dataset
from makto_native.train.settings import Settings

from .support import (
    byte_tokenizer,
    game_records,
    metrics_of,
    plain_score,
    report_of,
    run_here,
    tiny_model,
    weights_of,
)

QLORA = {"lora": {"rank": 4, "alpha": 8}, "quantization": "nf4"}
HELD_OUT = game_records(2, seed=1)


@pytest.fixture(scope="module")
def wide_model(tmp_path_factory):
    """bitsandbytes keeps the moments of a small matrix in 32 bits."""
    folder = tmp_path_factory.mktemp("wide")
    tiny_model(hidden_size=64, intermediate_size=128, head_dim=16).bfloat16().save_pretrained(folder)
    byte_tokenizer().save_pretrained(folder)
    return folder


def load(base, adapter=None, in_4_bits=False):
    config = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True)
    options = {"quantization_config": config, "device_map": "cpu"} if in_4_bits else {}
    model = AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32, **options)
    return PeftModel.from_pretrained(model, adapter) if adapter else model


def held_out_loss(model, job):
    """With gradients on, since bitsandbytes otherwise takes a rounder kernel on some CPUs."""
    encoder = ChatEncoder(AutoTokenizer.from_pretrained(job.parent / "output"))
    rows = read_dataset(job.parent / "held-out.arrow", encoder, 999, False).rows
    total = sum(plain_score(model.train(), row.sequence).item() for row in rows)
    return -total / sum(len(row.sequence.reply) for row in rows)


def test_qlora_trains_on_4_bit_weights_and_saves_the_adapter_on_the_original_ones(write_job, wide_model):
    job = write_job(
        objective="sft", model=wide_model, held_out=HELD_OUT, epochs=4, learning_rate=1e-2, **QLORA
    )
    run_here(job)
    report, output = report_of(job), job.parent / "output"
    before, after = report["held_out_before"]["loss"], report["held_out"]["loss"]
    assert report["shares_prefixes"] and after < before - 0.5
    assert held_out_loss(load(wide_model, in_4_bits=True), job) == pytest.approx(before, abs=1e-3)
    assert held_out_loss(load(wide_model), job) != pytest.approx(before, abs=1e-3)
    assert held_out_loss(load(wide_model, output / "adapter", True), job) == pytest.approx(after, abs=1e-3)
    unrounded = held_out_loss(load(wide_model, output / "adapter"), job)
    assert held_out_loss(load(output), job) == pytest.approx(unrounded, abs=1e-4)


def test_a_second_qlora_starts_where_the_first_ended_and_keeps_one_base(write_job, wide_model):
    shared = {"objective": "sft", "held_out": HELD_OUT, "epochs": 2, "learning_rate": 1e-2} | QLORA
    first = write_job("first", model=wide_model, **shared)
    run_here(first)
    second = write_job("second", model=first.parent / "output", **shared)
    run_here(second)
    assert report_of(second)["held_out_before"]["loss"] == pytest.approx(
        report_of(first)["held_out"]["loss"], abs=1e-3
    )
    adapter = second.parent / "output" / "adapter"
    assert json.loads((adapter / "adapter_config.json").read_text())["r"] == 8
    merged, stacked = load(adapter.parent), load(wide_model, adapter)
    assert held_out_loss(merged, second) == pytest.approx(held_out_loss(stacked, second), abs=1e-4)


def test_kto_scores_its_reference_in_4_bits_too(write_job, wide_model):
    job = write_job(model=wide_model, held_out=HELD_OUT, epochs=3, learning_rate=1e-2, **QLORA)
    run_here(job)
    assert metrics_of(job)[0]["loss"] == pytest.approx(0.5, abs=1e-4)
    assert report_of(job)["held_out"]["rewards/margins"] > 0.2


def test_8_bit_moments_take_a_quarter_of_the_memory():
    def bytes_of(optimizer):
        weight = torch.nn.Parameter(torch.zeros(512, 512))
        state = Optimiser({"up": weight}, Settings(optimizer=optimizer)).state()["up"]
        return sum(tensor.nbytes for name, tensor in state.items() if name != "value")

    assert bytes_of("adamw_8bit") / bytes_of("adamw") == pytest.approx(0.25, abs=0.01)


def test_the_8_bit_optimiser_follows_the_32_bit_one_and_resumes_exactly(write_job, wide_model, monkeypatch):
    shared = {"objective": "sft", "model": wide_model, "epochs": 2, "checkpoint_every_s": 0}
    usual = write_job("usual", **shared)
    broken, unbroken = (write_job(name, optimizer="adamw_8bit", **shared) for name in ("broken", "unbroken"))
    backward, steps = Engine.backward, iter(range(4))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(Engine, "backward", lambda *args: (next(steps), backward(*args))[1])
        run_here(broken)
    assert "Resumed after step 4" in run_here(broken).notes()
    run_here(unbroken)
    run_here(usual)
    torch.testing.assert_close(weights_of(broken), weights_of(unbroken), rtol=0, atol=0)
    losses, expected = ([step["loss"] for step in metrics_of(job)] for job in (unbroken, usual))
    assert losses != expected and losses == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"quantization": "nf4"}, "quantization needs lora"),
        (QLORA | {"sharding": "fsdp"}, "takes neither"),
        ({"optimizer": "adamw_8bit", "sharding": "fsdp"}, "takes neither"),
    ],
)
def test_what_cannot_go_together_is_refused(write_job, settings, message):
    with pytest.raises(TrainingError, match=message):
        run_here(write_job(**settings))


@pytest.mark.skipif(
    not os.environ.get("MAKTO_LONG_TESTS"), reason="It downloads a model, and takes a minute."
)
def test_qlora_teaches_a_pretrained_model(write_job):
    base = "HuggingFaceTB/SmolLM2-135M-Instruct"
    rows = [record | {"completion": "I pass today."} for record in game_records(4, 2)]
    shared = {
        "batch_size": 4,
        "epochs": 3,
        "learning_rate": 2e-3,
        "optimizer": "adamw_8bit",
        "precision": "fp32",
    } | QLORA
    job = write_job(objective="sft", model=base, train=rows[:6], held_out=rows[6:], **shared)
    run_here(job)
    before, after = (report_of(job)[name]["loss"] for name in ("held_out_before", "held_out"))
    assert held_out_loss(load(base, in_4_bits=True), job) == pytest.approx(before, abs=2e-3)
    # What it learnt on 4 bits holds on the whole weights, with which it plays.
    assert max(after, held_out_loss(load(job.parent / "output"), job)) < before / 3
    shutil.rmtree(job.parent / "output")
