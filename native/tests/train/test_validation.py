"""Looking at a model while it trains, keeping its best checkpoint, and extending a finished training."""

import json
import signal

import pytest
import torch
from transformers import AutoModelForCausalLM

from makto_native.train.batches import BatchPlan
from makto_native.train.chat import ChatEncoder
from makto_native.train.engine import Engine
from makto_native.train.events import TrainingError
from makto_native.train.rows import read_dataset
from makto_native.train.settings import Settings

from .support import (
    byte_tokenizer,
    game_records,
    metrics_of,
    pair_records,
    plain_score,
    report_of,
    run_here,
    start,
    weights_of,
)
from .test_jobs import KILLED_AFTER_STEP_6

STEADY = {"objective": "sft", "schedule": "constant", "warmup_ratio": 0}


def with_sections(job, **sections):
    job.write_text(json.dumps(json.loads(job.read_text()) | sections))
    return job


def curve(job, name):
    return {line["step"]: line[name] for line in metrics_of(job) if name in line}


def rows_of(job):
    return read_dataset(job.parent / "train.arrow", ChatEncoder(byte_tokenizer(), None), 1024, False).rows


def same_weights(job, other):
    torch.testing.assert_close(weights_of(job), weights_of(other), rtol=0, atol=0)


def test_held_out_loss_is_measured_after_each_epoch_and_changes_nothing(write_job):
    held_out = game_records(2, seed=1)
    job, first_epoch = (
        write_job(f"{epochs}", **STEADY, held_out=held_out, epochs=epochs) for epochs in (3, 1)
    )
    blind = write_job("blind", **STEADY, epochs=3)
    for each in (job, first_epoch, blind):
        run_here(each)
    epoch = report_of(first_epoch)["steps"]
    assert list(curve(job, "held_out/loss")) == [epoch, 2 * epoch]
    assert curve(job, "held_out/loss")[epoch] == pytest.approx(report_of(first_epoch)["held_out"]["loss"])
    same_weights(job, blind)


def unrelated_games():
    """Each game's replies use letters of its own, so learning some games soon harms the others."""
    return [
        {
            "row_id": f"{game}/{turn}",
            "group": game,
            "prompt": [{"role": "user", "content": f"{turn}"}],
            "completion": game * 8,
            "copies": 1,
        }
        for game in "abcde"
        for turn in range(4)
    ]


OVERFITS = STEADY | {"train": unrelated_games(), "learning_rate": 1e-2, "epochs": 40}
CHOOSES = {"every": 2, "patience": 3, "share": 0.2}


@pytest.mark.parametrize("lora", [None, {"rank": 4, "alpha": 8}])
def test_training_stops_early_and_keeps_the_step_that_was_best_on_games_set_aside(
    write_job, monkeypatch, lora
):
    trained, backward = set(), Engine.backward

    def watched(self, objective, step):
        trained.update(objective.rows[row].group for row in step.rows)
        return backward(self, objective, step)

    monkeypatch.setattr(Engine, "backward", watched)
    job = with_sections(write_job(**OVERFITS, lora=lora, held_out=game_records(1)), validation=CHOOSES)
    assert "validation had stopped improving" in run_here(job).notes()
    losses, report = curve(job, "validation/loss"), report_of(job)
    best = min(losses, key=losses.get)
    assert (report["kept_step"], report["steps"]) == (best, best + 6)
    assert report["rows"]["dropped"] == {"set aside for validation": 4}
    assert not curve(job, "held_out/loss")

    aside = [row.sequence for row in rows_of(job) if row.group not in trained]
    model = AutoModelForCausalLM.from_pretrained(job.parent / "output")
    loss = -sum(plain_score(model, each).item() for each in aside) / sum(len(each.reply) for each in aside)
    assert (len(aside), loss) == (4, pytest.approx(losses[best], abs=1e-4))


def test_a_killed_run_chooses_the_same_checkpoint(write_job, one_thread):
    broken, unbroken = (with_sections(write_job(name, **OVERFITS), validation=CHOOSES) for name in "ab")
    with start("-c", KILLED_AFTER_STEP_6, broken) as process:
        process.stdout.read()
    assert process.returncode == -signal.SIGKILL
    assert "Resumed after step" in run_here(broken).notes()
    run_here(unbroken)
    assert metrics_of(broken) == metrics_of(unbroken)
    same_weights(broken, unbroken)


def test_choosing_needs_more_than_one_game(write_job):
    job = with_sections(write_job(objective="sft", train=game_records(1)), validation={"keep_best": True})
    with pytest.raises(TrainingError, match="these rows are all of one"):
        run_here(job)


def test_a_job_pauses_for_each_checkpoint_to_play_and_keeps_the_one_that_won_most(write_job):
    job, win_rates, played = write_job(**STEADY, epochs=9), {}, {}
    for rate in (0.4, 0.7, 0.7, 0.6):
        log = run_here(with_sections(job, validation={"every": 3, "patience": 2, "win_rates": win_rates}))
        step = log.all()[-1]["value"]["awaiting_play"]
        win_rates[step], played[step] = rate, {name: each.clone() for name, each in weights_of(job).items()}
    run_here(with_sections(job, validation={"every": 3, "patience": 2, "win_rates": win_rates}))
    assert curve(job, "validation/win_rate") == {3: 0.4, 6: 0.7, 9: 0.7, 12: 0.6}
    assert (report_of(job)["kept_step"], report_of(job)["steps"]) == (6, 12)
    torch.testing.assert_close(weights_of(job), played[6], rtol=0, atol=0)
    shorter = write_job("shorter", **STEADY, epochs=9, max_steps=6)
    run_here(shorter)
    same_weights(job, shorter)


@pytest.mark.parametrize("lora", [None, {"rank": 4, "alpha": 8}])
@pytest.mark.parametrize(
    ("objective", "records"), [("sft", game_records), ("kto", game_records), ("dpo", pair_records)]
)
def test_an_extension_starts_with_the_loss_that_a_longer_run_has_there(
    write_job, model_folder, objective, records, lora
):
    settings = STEADY | {"objective": objective, "epochs": 9, "lora": lora, "held_out": records(2, seed=1)}
    short, long = (write_job(f"{steps}", **settings, max_steps=steps) for steps in (7, 8))
    extension = write_job("more", **settings, max_steps=2, model=short.parent / "output")
    for job in (short, long, with_sections(extension, extends={"reference": str(model_folder), "steps": 7})):
        run_here(job)
    # That takes the same weights, the same rows and the same reference.
    assert curve(extension, "loss")[1] == pytest.approx(curve(long, "loss")[8], abs=1e-4)
    assert abs(curve(long, "loss")[8] - curve(long, "loss")[1]) > 1e-2
    assert report_of(extension)["held_out_before"] == pytest.approx(report_of(short)["held_out"], abs=1e-3)


def test_an_extension_that_crosses_an_epoch_has_a_reference_for_each_of_its_rows(write_job):
    plan = BatchPlan(rows_of(write_job()), Settings(batch_size=4, epochs=9, max_steps=3), steps_before=13)
    assert set(plan.rows_reached()) == {row for step in range(3) for row in plan.batch(step).rows}
