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
    report_of,
    run_here,
    start,
    tiny_model,
    weights_of,
)

# The last step of each epoch holds one row, which leaves a process idle.
SETTINGS = {
    "train": game_records(5, 5),
    "held_out": game_records(1, 3, seed=1),
    "epochs": 2,
    "sft_weight": 0.1,
}
ONE_ROW_A_PACK = {"memory_gib": 1e-6}  # The processes then need different numbers of passes.


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("llama", {"sharding": "none"}),
        ("llama", {"sharding": "fsdp", **ONE_ROW_A_PACK}),
        ("qwen3", {"sharding": "fsdp", "lora": {"rank": 4}}),
        ("gemma2", {"sharding": "fsdp"}),
    ],
    ids=["data parallel", "fsdp in small packs", "fsdp with lora", "fsdp without sharing"],
)
def test_two_processes_give_the_result_of_one(write_job, tmp_path, architecture, settings):
    model = tmp_path / "model"
    tiny_model(architecture, tie_word_embeddings=True).save_pretrained(model)
    byte_tokenizer().save_pretrained(model)
    one = write_job("one", model=model, lora=settings.get("lora"), **SETTINGS)
    two = write_job("two", model=model, checkpoint_every_s=0, **SETTINGS | settings)
    with start(*TORCHRUN, two) as process:
        run_here(one)
        events = [json.loads(line) for line in process.stdout]
    assert process.returncode == 0
    assert [event["done"] for event in events if event.get("task") == "train"] == list(range(1, 9))
    assert report_of(two)["processes"] == 2
    assert any(step["kl"] > 0 for step in metrics_of(one))
    assert metrics_of(two) == [pytest.approx(step, rel=1e-4, abs=1e-4) for step in metrics_of(one)]
    assert report_of(two)["held_out"] == pytest.approx(report_of(one)["held_out"], rel=1e-4, abs=1e-4)
    assert_same_tensors(weights_of(two), weights_of(one))

    # A checkpoint does not depend on how many processes wrote it.
    written = weights_of(two)
    shutil.rmtree(two.parent / "output")
    assert "Resumed after step 8" in run_here(two).notes()
    assert_same_tensors(weights_of(two), written, tolerance=0)
