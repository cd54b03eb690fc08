"""A pair is one row: it is read, counted, packed and trained as a whole."""

import numpy as np
import pytest
import torch

from makto_native.train.batches import Batch
from makto_native.train.chat import ChatEncoder
from makto_native.train.events import TrainingError
from makto_native.train.memory import GIB
from makto_native.train.objectives.base import RowScores
from makto_native.train.rows import read_dataset
from makto_native.train.tree import Tree, traverse_rows

from .support import (
    SCHEMA,
    EventLog,
    assert_same_tensors,
    byte_tokenizer,
    game_records,
    make_engine,
    make_objective,
    metrics_of,
    pair_records,
    plain_scores,
    policy_and_reference,
    random_pairs,
    report_of,
    run_here,
    step_on_all,
    take_gradients,
    write_records,
)
from .test_exactness import balancing_loss, record_trees
from .test_own_rows import OFF, REASONED, WITH_SOURCE
from .test_trees import prefixes


def plain_step(policy, objective):
    """The loss and gradients of a step, written out reply by reply and copy by copy."""
    rows, scores = objective.rows, plain_scores(policy, objective).replies
    copies = [index for index, row in enumerate(rows) for _ in range(row.copies)]
    ratios = scores - objective.reference.replies
    losses = [torch.log1p(torch.exp(0.1 * (ratios[2 * index + 1] - ratios[2 * index]))) for index in copies]
    likelihood = scores[::2][copies].sum() / sum(len(rows[index].sequence.reply) for index in copies)
    loss = torch.stack(losses).mean() - 0.2 * likelihood
    balancing = balancing_loss(policy, [each for index in copies for each in rows[index].sequences])
    (loss + getattr(policy.config, "router_aux_loss_coef", 0) * balancing).backward()
    return loss.item(), balancing.item(), take_gradients(policy)


@pytest.mark.parametrize(
    ("architecture", "changes", "shares"),
    [
        ("qwen3", {}, True),
        ("qwen3", {"lora": True}, True),
        ("qwen3_moe", {"router_aux_loss_coef": 0.5}, True),
        ("qwen3_5_text", {"lora": True}, False),
        ("olmoe", {"num_experts": 4, "num_experts_per_tok": 2, "router_aux_loss_coef": 0.5}, False),
    ],
)
def test_however_pairs_are_packed_each_is_read_once_and_the_result_is_the_same(architecture, changes, shares):
    policy, reference = policy_and_reference(architecture, seed=5, **changes)
    pairs = random_pairs(5, count=8)
    objective = make_objective("dpo", pairs, sft_weight=0.2)
    with torch.no_grad():
        objective.reference = plain_scores(reference, objective)
    loss, balancing, gradients = plain_step(policy, objective)

    engine, passes, tree_counts = make_engine(policy, events=EventLog()), [], set()
    assert engine.scorer.shares_prefixes == shares
    engine.scorer.register_forward_pre_hook(lambda *_: passes.append(None))
    trees = record_trees(engine)
    for activations in (GIB, 2**19, 2**18, 2**17, 1) if shares else (GIB, 1):
        engine.budget.size = engine.scorer.footprint.fixed + activations
        trees.clear()
        passes.clear()
        metrics, actual = step_on_all(engine, objective)
        assert metrics["loss"] == pytest.approx(loss, rel=1e-5)
        assert metrics.get("aux_loss", 0) == pytest.approx(balancing, rel=1e-5)
        assert_same_tensors(actual, gradients)
        assert len(passes) == len(trees)
        assert sum(len(tree.sequences) for tree in trees) == 2 * len(pairs)
        tree_counts.add(len(trees))
    assert {1, len(pairs)} < tree_counts if shares else tree_counts == {2 * len(pairs)}


@pytest.mark.parametrize("seed", range(5))
def test_a_pack_of_pairs_is_never_larger_than_planned_and_a_prompt_counts_once(seed):
    pairs = random_pairs(seed)
    traversal = traverse_rows([[each.inputs for each in pair.sequences] for pair in pairs])
    ordered = [pairs[index] for index in traversal.order]
    assert traversal.lengths.tolist() == [Tree(pair.sequences).size for pair in ordered]
    for start in range(len(pairs)):
        sequences = [each for pair in ordered[start:] for each in pair.sequences]
        prompts = {tuple(each.prompt[: end + 1]) for each in sequences for end in range(len(each.prompt))}
        unshared_replies = len(prompts) + sum(len(each.reply) - 1 for each in sequences)
        assert len(prefixes(sequences)) <= traversal.tokens(slice(start, None)) <= unshared_replies


def test_worked_values_count_each_copy():
    first, second = random_pairs(0, count=2)
    objective = make_objective("dpo", [first, second], beta=0.5)
    objective.reference = RowScores(torch.tensor([-5.0, -6, -7, -8]).double(), torch.zeros(2))
    # The step holds them in the other order: rewards of -1 and 0 once, and of 1 and -1 three times.
    step = Batch(np.array([1, 0]), np.array([1, 3]))
    scores = RowScores(torch.tensor([-9.0, -8, -3, -8]).double(), torch.zeros(2))
    assert objective.metrics(step, scores) == pytest.approx(
        {
            "loss": (1.313262 + 3 * 0.126928) / 4,
            "rewards/chosen": 0.5,
            "rewards/rejected": -0.75,
            "rewards/margins": 1.25,
            "rewards/accuracies": 0.75,
            "logps/chosen": -4.5,
            "logps/rejected": -8,
        }
    )


@pytest.mark.parametrize("lora", [None, {"rank": 4}])
def test_dpo_learns_to_rank_unseen_pairs_and_counts_a_pair_as_one_row(write_job, lora):
    train = pair_records()
    train[0]["rejected"], train[1]["completion"], train[2]["copies"] = "x" * 200, "x" * 200, 6
    held_out = pair_records(4, seed=1)
    job = write_job("job", "dpo", train, held_out, max_length=200, max_held_out_rows=12, epochs=2, lora=lora)
    run_here(job)
    report = report_of(job)
    assert report["rows"] == {"given": 30, "trained": 28, "dropped": {"longer than 200 tokens": 2}}
    assert report["steps"] == 10  # 33 copies, in steps of 8
    assert report["held_out_rows"]["scored"] == 12
    assert report["held_out_before"]["loss"] == pytest.approx(np.log(2))
    assert report["held_out"]["rewards/margins"] > 0.3
    assert report["held_out"]["rewards/accuracies"] == pytest.approx(1)


def test_a_short_run_has_the_reference_of_the_pairs_that_it_reaches(write_job):
    job = write_job(objective="dpo", max_steps=1)
    run_here(job)
    assert report_of(job)["rows"] == {"given": 30, "trained": 8, "dropped": {"after the last step": 22}}
    (step,) = metrics_of(job)
    assert [step["rewards/chosen"], step["rewards/rejected"]] == pytest.approx([0, 0], abs=1e-5)


def test_another_rejected_reply_makes_another_job(write_job):
    settings = {"objective": "dpo", "max_steps": 1, "checkpoint_every_s": 0}
    run_here(write_job(**settings))
    assert "Resumed" in run_here(write_job(**settings)).notes()
    changed = [record | {"rejected": "sleep"} for record in pair_records()]
    assert "Resumed" not in run_here(write_job(train=changed, **settings)).notes()


def read(tmp_path, records, schema=WITH_SOURCE):
    path = write_records(tmp_path / "rows.arrow", records, schema)
    return read_dataset(path, ChatEncoder(byte_tokenizer(), OFF), 999, labelled=False, paired=True)


def test_a_pair_that_differs_only_in_reasoning_that_is_left_out_is_dropped(tmp_path):
    records = [pair_records()[0] | {"completion": reply, "rejected": REASONED} for reply in ("Yes", "No")]
    dataset = read(tmp_path, records)
    assert dataset.dropped == {"with the same tokens in both replies": 1}
    assert (len(dataset.rows), dataset.without_reasoning) == (1, 1)


def test_rows_that_are_not_whole_pairs_are_refused(tmp_path):
    with pytest.raises(TrainingError, match=r"row 1 \(0-0\): rejected must be text, not None"):
        read(tmp_path, game_records())
    with pytest.raises(TrainingError, match="has no column rejected"):
        read(tmp_path, game_records(), SCHEMA.remove(SCHEMA.get_field_index("rejected")))
    with pytest.raises(TrainingError, match=r"^mine\.jsonl, line 3: .*thinking is switched off"):
        read(tmp_path, [pair_records()[0] | {"rejected": REASONED, "source": "mine.jsonl, line 3"}])
