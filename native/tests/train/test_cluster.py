"""Two processes under torchrun give the result of one."""

import json
import shutil

import pytest

from .support import (
    TORCHRUN,
    assert_same_tensors,
    byte_tokenizer,
    game_records,
    metrics_of,
    pair_records,
    report_of,
    run_here,
    start,
    tiny_model,
    weights_of,
    write_job_in,
)

# The last step of each epoch holds one row, which leaves a process idle.
SETTINGS = {
    "train": game_records(5, 5),
    "held_out": game_records(1, 3, seed=1),
    "epochs": 2,
    "sft_weight": 0.1,
}
DPO = {"objective": "dpo", "train": pair_records(5, 5), "held_out": pair_records(1, 3, seed=1)}
ONE_ROW_A_PACK = {"memory_gib": 1e-6}  # The processes then need different numbers of passes.
CASES = {
    "data parallel": ("llama", {"sharding": "none"}),
    "fsdp in small packs": ("llama", {"sharding": "fsdp", **ONE_ROW_A_PACK}),
    "fsdp with lora": ("qwen3", {"sharding": "fsdp", "lora": {"rank": 4}}),
    "fsdp with experts": ("qwen3_moe", {"sharding": "fsdp"}),
    "fsdp without sharing": ("opt", {"sharding": "fsdp"}),
    "dpo, data parallel with lora": ("qwen3", {"sharding": "none", "lora": {"rank": 4}, **DPO}),
    "dpo, fsdp in small packs": ("llama", {"sharding": "fsdp", **ONE_ROW_A_PACK, **DPO}),
    "dpo, fsdp without sharing": ("opt", {"sharding": "fsdp", **DPO}),
}


def write_pair(folder, architecture, settings):
    model = folder / "model"
    tiny_model(architecture, tie_word_embeddings=True).save_pretrained(model)
    byte_tokenizer().save_pretrained(model)
    alone = {key: value for key, value in settings.items() if key not in ("sharding", "memory_gib")}
    return (
        write_job_in(folder, "one", model=model, **SETTINGS | alone),
        write_job_in(folder, "two", model=model, checkpoint_every_s=0, **SETTINGS | settings),
    )


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """Each case's two jobs. The second ones have run, all in one torchrun, which is slow to start."""
    pairs = {name: write_pair(tmp_path_factory.mktemp("pair"), *case) for name, case in CASES.items()}
    with start(*TORCHRUN, "tests.train.run_jobs", *(two for _, two in pairs.values())) as process:
        pass
    assert process.returncode == 0
    return pairs


@pytest.mark.parametrize("case", CASES)
def test_two_processes_give_the_result_of_one(pairs, case):
    one, two = pairs[case]
    run_here(one)
    events = [json.loads(line) for line in two.with_name("events.jsonl").read_text().splitlines()]
    assert [event["done"] for event in events if event.get("task") == "train"] == list(range(1, 9))
    assert report_of(two)["processes"] == 2
    assert any(step["rewards/margins" if "dpo" in case else "kl"] > 0 for step in metrics_of(one))
    expected, actual = metrics_of(one), metrics_of(two)
    # Before the first update every margin is rounding, and so is its sign.
    for first in (expected[0], actual[0]):
        first.pop("rewards/accuracies", None)
    assert actual == [pytest.approx(step, rel=1e-4, abs=1e-4) for step in expected]
    assert report_of(two)["held_out"] == pytest.approx(report_of(one)["held_out"], rel=1e-4, abs=1e-4)
    # Adam magnifies a gradient that is all rounding, as are those of OPT's key biases and of a rare expert.
    tolerance = 3e-3 if CASES[case][0] in ("opt", "qwen3_moe") else 1e-4
    assert_same_tensors(weights_of(two), weights_of(one), tolerance)

    # A checkpoint does not depend on how many processes wrote it.
    written = weights_of(two)
    shutil.rmtree(two.parent / "output")
    assert "Resumed after step 8" in run_here(two).notes()
    assert_same_tensors(weights_of(two), written, tolerance=0)
