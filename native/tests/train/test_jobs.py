"""Whole jobs: what they write, what they refuse, and how they carry on after a kill."""

import json
import signal

import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from makto_native.train.chat import ChatEncoder
from makto_native.train.engine import Engine
from makto_native.train.events import TrainingError
from makto_native.train.rows import read_dataset

from .support import (
    byte_tokenizer,
    game_records,
    metrics_of,
    pair_records,
    plain_score,
    report_of,
    run_here,
    start,
    tiny_model,
    weights_of,
)


def with_vision(architecture):
    """As Gemma 3 is published: a tower for images beside the language model."""
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = AutoConfig.for_model(
        architecture,
        text_config=tiny_model(f"{architecture}_text").config.to_dict(),
        vision_config=vision | {"image_size": 28, "patch_size": 14},
        mm_tokens_per_image=4,
    )
    return AutoModelForCausalLM.from_config(config)


@pytest.mark.parametrize("lora", [None, {"rank": 4, "alpha": 8}])
@pytest.mark.parametrize("architecture", ["llama", "gemma3", "gemma4", "gpt_oss", "qwen3_5_text"])
def test_sft_writes_an_ordinary_checkpoint_of_the_model_that_it_reports_on(
    write_job, tmp_path, architecture, lora
):
    model_folder = tmp_path / "model"
    (with_vision if architecture.startswith("gemma") else tiny_model)(architecture).save_pretrained(
        model_folder
    )
    byte_tokenizer().save_pretrained(model_folder)
    job = write_job(
        objective="sft",
        model=model_folder,
        held_out=game_records(2, seed=1),
        epochs=4,
        learning_rate=1e-2,
        lora=lora,
    )
    run_here(job)
    output, report = job.parent / "output", report_of(job)
    assert report["held_out"]["loss"] < report["held_out_before"]["loss"] - 0.3
    assert report["shares_prefixes"] == (architecture != "qwen3_5_text")
    assert report["rows"] == {"given": 30, "trained": 30, "dropped": {}}
    assert [line["step"] for line in metrics_of(job)] == list(range(1, report["steps"] + 1))

    tokenizer, models = AutoTokenizer.from_pretrained(output), [AutoModelForCausalLM.from_pretrained(output)]
    assert tokenizer.convert_tokens_to_ids("<|end|>") in models[0].generation_config.eos_token_id
    if lora:
        assert not any(
            "vision" in name for name in load_file(output / "adapter" / "adapter_model.safetensors")
        )
        models.append(
            PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(model_folder), output / "adapter")
        )
    rows = read_dataset(job.parent / "held-out.arrow", ChatEncoder(tokenizer), 999, False).rows
    for model in models:
        total = sum(plain_score(model, row.sequence).item() for row in rows)
        assert -total / sum(len(row.sequence.reply) for row in rows) == pytest.approx(
            report["held_out"]["loss"], abs=1e-4
        )


def test_kto_learns_to_tell_unseen_rows_apart_and_scores_its_reference_once(write_job, monkeypatch):
    scored, score = [], Engine.score
    monkeypatch.setattr(Engine, "score", lambda *args: scored.append(len(args[2])) or score(*args))
    job = write_job(held_out=game_records(4, seed=1), epochs=3, max_held_out_rows=12)
    log = run_here(job)
    report = report_of(job)
    references, after_each_epoch = [12, 30], [12, 12, 12]
    assert scored == references + after_each_epoch
    assert report["held_out_before"]["loss"] == pytest.approx(0.5)
    assert report["held_out"]["rewards/margins"] > 0.5
    assert report["held_out_rows"] == {
        "given": 20,
        "scored": 12,
        "dropped": {"outside the seeded sample of 12": 8},
    }
    assert {event.get("task") for event in log.all()} == {None, "reference", "train", "held_out"}


def test_rows_that_a_short_run_never_reaches_are_counted(write_job):
    job = write_job(max_steps=2)
    assert "before 14 of the training rows" in run_here(job).notes()
    assert report_of(job)["rows"] == {"given": 30, "trained": 16, "dropped": {"after the last step": 14}}


def test_a_row_that_is_too_long_is_dropped_and_counted_never_cut(write_job):
    records = [
        record | {"prompt": [{"role": "user", "content": "x" * length}]}
        for record, length in zip(game_records(), (10, 200, 10), strict=False)
    ]
    job = write_job(objective="sft", train=records, max_length=64)
    assert "1 of 3 training rows: longer than 64 tokens" in run_here(job).notes()
    assert report_of(job)["rows"] == {"given": 3, "trained": 2, "dropped": {"longer than 64 tokens": 1}}


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"objective": "sft", "max_length": 8}, "no rows left to train on, of 30 given. Raise max_length"),
        ({"train": []}, "no rows left to train on, of 0 given"),
        ({"train": game_records()[:1] * 4}, "4 desirable and 0 undesirable"),
        ({"model": "/no/such/folder"}, "Cannot load /no/such/folder"),
    ],
)
def test_a_hopeless_job_stops_before_training(write_job, job, message):
    path = write_job(**job)
    with pytest.raises(TrainingError, match=message):
        run_here(path)
    assert not (path.parent / "output").exists()


def test_a_refusal_is_one_error_event_and_exit_status_2(write_job):
    with start("-m", "makto_native.train", write_job(batch_size=0)) as process:
        (event,) = map(json.loads, process.stdout)
    assert process.returncode == 2
    assert event["event"] == "error" and "batch_size" in event["message"]


def assert_same_run(job, other):
    assert metrics_of(job) == metrics_of(other)
    torch.testing.assert_close(weights_of(job), weights_of(other), rtol=0, atol=0)


# It kills itself, since a signal from the test could arrive after the last step.
KILLED_AFTER_STEP_6 = """
import signal
from makto_native.train.__main__ import Events, main

def progress(self, task, done, *_):
    if (task, done) == ("train", 6):
        signal.raise_signal(signal.SIGKILL)

Events.progress = progress
main()
"""


@pytest.mark.parametrize(("objective", "records"), [("kto", game_records), ("dpo", pair_records)])
def test_a_killed_run_resumes_to_exactly_the_weights_of_an_unbroken_one(
    write_job, one_thread, objective, records
):
    settings = {"objective": objective, "epochs": 6, "checkpoint_every_s": 0, "held_out": records(2, seed=1)}
    broken, unbroken = (
        write_job("broken", **settings),
        write_job("unbroken", **settings | {"checkpoint_every_s": 600}),
    )
    with start("-c", KILLED_AFTER_STEP_6, broken) as process:
        process.stdout.read()
    assert process.returncode == -signal.SIGKILL
    log = run_here(broken)
    run_here(unbroken)
    assert "Resumed after step 6" in log.notes()
    tasks = {event.get("task") for event in log.all()}
    assert "train" in tasks and "reference" not in tasks
    assert_same_run(broken, unbroken)
    assert report_of(broken)["held_out_before"] == report_of(unbroken)["held_out_before"]


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_checkpoint(write_job, monkeypatch):
    settings = {"lora": {"rank": 4}, "checkpoint_every_s": 0}
    broken, unbroken = write_job("broken", **settings), write_job("unbroken", **settings)
    backward, steps = Engine.backward, []

    def poisoned(engine, *args):
        steps.append(args)
        if len(steps) == 3:
            next(iter(engine.parameters.values())).data.fill_(torch.nan)
        return backward(engine, *args)

    monkeypatch.setattr(Engine, "backward", poisoned)
    with pytest.raises(TrainingError, match="loss is nan at step 3"):
        run_here(broken)
    assert not (broken.parent / "output").exists()
    assert "Resumed after step 2" in run_here(broken).notes()
    run_here(unbroken)
    assert_same_run(broken, unbroken)


def test_a_checkpoint_cut_off_while_it_is_written_is_never_read(write_job, monkeypatch):
    broken, unbroken = write_job("broken", checkpoint_every_s=0), write_job("unbroken")
    save = torch.distributed.checkpoint.save

    def cut_off(state, checkpoint_id):
        save(state, checkpoint_id=checkpoint_id)
        if list(checkpoint_id.parent.glob("step-*2")):
            for file in checkpoint_id.iterdir():
                file.write_bytes(b"half")
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(torch.distributed.checkpoint, "save", cut_off)
        run_here(broken)
    assert "Resumed after step 2" in run_here(broken).notes()
    run_here(unbroken)
    assert_same_run(broken, unbroken)


def test_a_changed_job_does_not_resume_from_another_jobs_work(write_job):
    run_here(write_job(checkpoint_every_s=0))
    assert "Resumed" in run_here(write_job()).notes()
    assert "Resumed" not in run_here(write_job(beta=0.2)).notes()
    assert "Resumed" not in run_here(write_job(train=game_records(seed=1))).notes()
