"""Whole GRPO jobs: against the real server, after a kill, in two processes, and on a GPU."""

import asyncio
import json
import time

import numpy as np
import pyarrow as pa
import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

from makto_native.train.events import TrainingError
from makto_native.train.online import Learner
from makto_native.train.tree import Sequence

from .support import (
    TORCHRUN,
    EventLog,
    assert_same_tensors,
    byte_tokenizer,
    metrics_of,
    report_of,
    run_here,
    start,
    tiny_model,
    token_scores,
    weights_of,
    write_records,
)

CALLS = pa.schema(
    {
        "episode": pa.utf8(),
        "group": pa.utf8(),
        "advantage": pa.float64(),
        "version": pa.int32(),
        "prompt_ids": pa.list_(pa.int32()),
        "completion_ids": pa.list_(pa.int32()),
        "logprobs": pa.list_(pa.float32()),
        "schema": pa.utf8(),
    }
)
BALLOT = {
    "type": "object",
    "properties": {"reason": {"type": "string", "maxLength": 6}, "vote": {"enum": ["Ann", "Abe", "Bo"]}},
    "required": ["reason", "vote"],
    "additionalProperties": False,
}
DISAGREEMENT = "sampling/sampling_logp_difference/max"


@pytest.fixture
def online_job(tmp_path, model_folder):
    def write(name="job", model=model_folder, online=None, **settings):
        folder = tmp_path / name
        (folder / "inbox").mkdir(parents=True)
        job = {
            "objective": "grpo",
            "model": str(model),
            "train": str(folder / "inbox"),
            "output": str(folder / "output"),
            "work_dir": str(folder / "work"),
            "settings": {"device": "cpu", "learning_rate": 3e-3, "warmup_ratio": 0} | settings,
            "online": {"weights": str(folder / "weights"), "updates": 1} | (online or {}),
        }
        (folder / "job.json").write_text(json.dumps(job))
        return folder / "job.json"

    return write


def deliver(job, update, calls, staleness=0):
    calls = [call | {"version": max(0, update - 1 - staleness)} for call in calls]
    write_records(job.parent / "partial", calls, CALLS).rename(job.parent / "inbox" / f"{update}.arrow")


def place_of(episode):
    return {"episode": f"game-{episode}", "group": f"task-{episode // 4}", "advantage": episode % 4 - 1.5}


def made_up_calls(model_folder, seed, adapter=None, dtype=torch.float32, temperature=1):
    random, model = (
        np.random.default_rng(seed),
        AutoModelForCausalLM.from_pretrained(model_folder, dtype=dtype),
    )
    if adapter:
        model = PeftModel.from_pretrained(model, adapter)
    sequences = [
        Sequence([*range(20 + episode // 4), *random.integers(9, size=3)], list(random.integers(9, size=4)))
        for episode in range(8)
    ]
    return [
        place_of(episode)
        | {
            "prompt_ids": each.prompt,
            "completion_ids": each.reply,
            "logprobs": token_scores(model, each, temperature).tolist(),
        }
        for episode, each in enumerate(sequences)
    ]


def sampled_calls(model_folder, schema, weights_dir=None):
    """Eight answers of the real server at temperature 0.7, with the weights that an update published."""
    from ..serving import serving  # A GPU machine may lack the server's packages.

    async def play():
        async with serving(model_folder, enable_lora=True) as client:
            if weights_dir:
                loading = {"lora_name": "new", "lora_path": str(weights_dir)}
                assert (await client.post("/v1/load_lora_adapter", json=loading)).ok
            calls = []
            for episode in range(8):
                request = {
                    "model": "new" if weights_dir else "tiny",
                    "messages": [{"role": "user", "content": f"Task {episode // 4}: your vote?"}],
                    "temperature": 0.7,
                    "seed": episode,
                    "max_tokens": 60,
                    "logprobs": True,
                    "return_token_ids": True,
                    "response_format": schema and {"type": "json_schema", "json_schema": {"schema": schema}},
                }
                reply = await (await client.post("/v1/chat/completions", json=request)).json()
                [choice] = reply["choices"]
                sample = {
                    "prompt_ids": reply["prompt_token_ids"],
                    "completion_ids": choice["token_ids"],
                    "logprobs": [token["logprob"] for token in choice["logprobs"]["content"]],
                    "schema": schema and json.dumps(schema),
                }
                calls.append(place_of(episode) | sample)
            return calls

    return asyncio.run(play())


def until_published(job, update, process):
    folder = job.parent / "weights" / str(update)
    while not folder.exists():
        assert process.poll() is None
        time.sleep(0.02)
    return folder


@pytest.mark.parametrize(("schema", "lora"), [(None, None), (BALLOT, {"rank": 4, "alpha": 8})])
def test_trainer_and_server_agree_before_each_update(online_job, model_folder, schema, lora):
    job = online_job(online={"updates": 2, "temperature": 0.7}, lora=lora)
    first = sampled_calls(model_folder, schema)
    with start("-m", "makto_native.train", job) as process:
        deliver(job, 1, first)
        second = sampled_calls(model_folder, schema, until_published(job, 1, process))
        deliver(job, 2, second)
    assert process.returncode == 0
    assert [call["logprobs"] for call in first] != [call["logprobs"] for call in second]
    assert [update[DISAGREEMENT] < 1e-4 < update["grad_norm"] for update in metrics_of(job)] == [True, True]


def test_they_would_disagree_if_the_constraint_were_left_out(online_job, model_folder):
    job = online_job(online={"temperature": 0.7})
    deliver(job, 1, [call | {"schema": None} for call in sampled_calls(model_folder, BALLOT)])
    run_here(job)
    assert metrics_of(job)[0][DISAGREEMENT] > 1


@pytest.mark.parametrize("minibatches", [1, 2])
def test_rounding_is_not_clipped(online_job, model_folder, minibatches):
    online = {"temperature": 0.6, "epsilon": 0.002, "minibatches": minibatches}
    job = online_job(online=online, precision="bf16", learning_rate=1e-12)
    deliver(job, 1, made_up_calls(model_folder, 0, temperature=0.6))
    run_here(job)
    [update] = metrics_of(job)
    assert update["sampling/sampling_logp_difference/mean"] > online["epsilon"]
    assert update["clip_ratio/region_mean"] == 0


def test_later_minibatches_are_clipped_around_the_start_of_the_update(online_job, model_folder):
    job = online_job(online={"minibatches": 2}, learning_rate=0.03)
    deliver(job, 1, made_up_calls(model_folder, 0))
    run_here(job)
    [update] = metrics_of(job)
    assert update[DISAGREEMENT] < 1e-4 < update["clip_ratio/region_mean"]


def test_a_server_that_stops_taking_weights_is_told_from_staleness_and_rounding(online_job, model_folder):
    online = {"updates": 6, "temperature": 0.6}
    job = online_job(online=online, precision="bf16", lora={"rank": 4}, learning_rate=0.01)
    with start("-m", "makto_native.train", job) as process:
        # Updates 5 and 6 should be played by versions 3 and 4.
        for update, version in enumerate([0, 0, 1, 2, 2, 2], 1):
            adapter = until_published(job, version, process) if version else None
            calls = made_up_calls(model_folder, update, adapter, torch.bfloat16, temperature=0.6)
            deliver(job, update, calls, staleness=1)
    updates = metrics_of(job)
    limit = 0.1  # that of src/online/diagnoses.ts
    assert [each["sampling/sampling_logp_difference/mean"] > limit for each in updates] == [False] + [
        True
    ] * 5
    assert [each["sampling/disagreement"] > limit for each in updates] == [False] * 4 + [True] * 2
    assert min(each["sampling/disagreement"] for each in updates) > 1e-3


def test_checking_stale_calls_leaves_the_weights_as_they_were(online_job, model_folder, one_thread):
    jobs = [online_job(f"stale-{staleness}", online={"updates": 3}) for staleness in (0, 1)]
    for staleness, job in enumerate(jobs):
        for update in (1, 2, 3):
            deliver(job, update, made_up_calls(model_folder, update), staleness)
        run_here(job)
    assert_same_tensors(*map(weights_of, jobs), tolerance=0)


def test_a_token_that_the_schema_forbids_is_refused(online_job, model_folder):
    job = online_job()
    deliver(job, 1, [call | {"schema": json.dumps(BALLOT)} for call in made_up_calls(model_folder, 0)])
    with pytest.raises(TrainingError, match=r"1\.arrow, row 1: its schema does not allow"):
        run_here(job)


def test_an_update_favours_the_better_episodes_and_publishes_an_ordinary_adapter(online_job, model_folder):
    job, calls = online_job(lora={"rank": 4}), made_up_calls(model_folder, 0)
    deliver(job, 1, calls)
    run_here(job)
    base = AutoModelForCausalLM.from_pretrained(model_folder)
    adapted = PeftModel.from_pretrained(base, job.parent / "weights" / "1")
    merged = AutoModelForCausalLM.from_pretrained(job.parent / "output")
    gain = 0
    for call in calls:
        sequence = Sequence(call["prompt_ids"], call["completion_ids"])
        scores = token_scores(adapted, sequence)
        torch.testing.assert_close(scores, token_scores(merged, sequence), atol=1e-4, rtol=0)
        gain += call["advantage"] * (float(scores.sum()) - sum(call["logprobs"]))
    assert gain > 0.1


def test_a_killed_trainer_applies_each_update_once(online_job, model_folder, one_thread):
    online = {"updates": 6, "minibatches": 2, "iterations": 2, "beta": 0.1}
    broken, unbroken = online_job("broken", online=online), online_job("unbroken", online=online)

    def deliver_to_both(updates):
        for update in updates:
            for job in (broken, unbroken):
                deliver(job, update, made_up_calls(model_folder, update), staleness=1)

    deliver_to_both(range(1, 6))  # Without the last, it cannot finish before it is killed.
    with start("-m", "makto_native.train", broken) as process:
        until_published(broken, 2, process)
        process.kill()
    assert not (broken.parent / "output").exists()
    deliver_to_both([6])
    assert "Resumed after update" in run_here(broken).notes()
    run_here(unbroken)
    assert [update["loss"] for update in metrics_of(broken)] == [
        each["loss"] for each in metrics_of(unbroken)
    ]
    assert [update["optimiser_steps"] for update in metrics_of(broken)] == [4] * 6
    assert_same_tensors(weights_of(broken), weights_of(unbroken), tolerance=0)


def test_two_sharded_processes_give_the_result_of_one(online_job, model_folder):
    shared = {"online": {"updates": 2, "beta": 0.1}, "lora": {"rank": 4}}
    one, two = online_job("one", **shared), online_job("two", sharding="fsdp", **shared)
    for update in (1, 2):
        for job in (one, two):
            deliver(job, update, made_up_calls(model_folder, update), staleness=1)
    with start(*TORCHRUN, "makto_native.train", two) as process:
        run_here(one)
    assert (process.returncode, report_of(two)["processes"]) == (0, 2)
    assert metrics_of(two)[1]["kl"] == pytest.approx(metrics_of(one)[1]["kl"], rel=1e-3)
    assert metrics_of(one)[1]["kl"] > 0
    assert report_of(one)["precision"] == "float32"  # It decides how the model is served.
    assert metrics_of(two)[1]["sampling/disagreement"] < 1e-4 < metrics_of(two)[1][DISAGREEMENT]
    assert_same_tensors(weights_of(two), weights_of(one))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_updates_on_a_gpu_follow_those_on_a_cpu(online_job, tmp_path):
    model = tmp_path / "model"
    tiny_model("qwen2", head_dim=16).save_pretrained(model)
    byte_tokenizer().save_pretrained(model)
    jobs = [
        online_job(device, model, {"updates": 3, "beta": 0.1}, device=device, lora={"rank": 4})
        for device in ("cpu", "cuda")
    ]
    for job in jobs:
        for update in (1, 2, 3):
            deliver(job, update, made_up_calls(model, update))
        run_here(job)
    on_cpu, on_gpu = ([update["grad_norm"] for update in metrics_of(job)] for job in jobs)
    assert on_gpu == pytest.approx(on_cpu, rel=0.1)


@pytest.mark.parametrize("settings", [{"lora": {"rank": 4}}, {"optimizer": "adamw_8bit"}])
def test_a_trainer_that_takes_turns_holds_nothing_while_it_waits(
    online_job, model_folder, monkeypatch, settings
):
    turning, staying = (
        online_job(name, online={"updates": 2}, **settings) for name in ("turning", "staying")
    )
    turning.write_text(json.dumps(json.loads(turning.read_text()) | {"takes_turns": True}))
    for job in (turning, staying):
        for update in (1, 2):
            deliver(job, update, made_up_calls(model_folder, update))
    storages, held, listed = [], [], Learner._tensors

    def noting(learner):
        # On a CPU, weights that are mapped from their file have nowhere else to go.
        storages[:] = [
            each.untyped_storage() for each in listed(learner) if each.untyped_storage().resizable()
        ]
        held.append(sum(each.nbytes() for each in storages) > 0)
        return listed(learner)

    monkeypatch.setattr(Learner, "_tensors", noting)
    monkeypatch.setattr(EventLog, "progress", lambda *_: held.append(any(each.nbytes() for each in storages)))
    run_here(turning)
    assert held == [True, False, True, False]
    run_here(staying)
    assert_same_tensors(weights_of(turning), weights_of(staying), tolerance=0)
