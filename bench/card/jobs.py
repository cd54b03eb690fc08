"""Whole jobs of each objective, from the files that go in to the checkpoint that comes out."""

import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, PreTrainedModel

from makto_native.train.events import Events, Metrics, Task
from makto_native.train.job import read_job
from makto_native.train.run import run

from ..trainer.workload import Record, Workload, make_games, make_tokenizer, write_table
from .findings import Findings
from .models import small_model

LORA = {"rank": 16, "alpha": 32}
QLORA: dict[str, Any] = {"lora": LORA, "quantization": "nf4", "optimizer": "adamw_8bit"}
_TEMPERATURE = 0.6


def learnable_games(count: int, seed: int) -> list[Record]:
    """Good replies use one half of a few words, and bad replies the other."""
    random = np.random.default_rng(seed)
    return [
        record
        | {"completion": " ".join(f"w{8 * record['label'] + word}" for word in random.integers(8, size=20))}
        for record in make_games(count, seed).records
    ]


@contextmanager
def job_file(objective: str, architecture: str = "llama", **settings: object) -> Iterator[Path]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        small_model(architecture, torch.device("cpu")).save_pretrained(folder / "model")
        make_tokenizer().save_pretrained(folder / "model")
        job = {
            "objective": objective,
            "model": str(folder / "model"),
            "train": str(write_table(folder / "train.arrow", learnable_games(4, seed=0))),
            "held_out": str(write_table(folder / "held-out.arrow", learnable_games(1, seed=1)[:8])),
            "output": str(folder / "output"),
            "work_dir": str(folder / "work"),
            "settings": {"batch_size": 16, "learning_rate": 1e-3, "memory_gib": 4} | settings,
        }
        (folder / "job.json").write_text(json.dumps(job))
        yield folder / "job.json"


def train(job: Path) -> Any:
    run(read_job(job), Events(None))
    return report_of(job)


def report_of(job: Path) -> Any:
    return json.loads((job.parent / "output" / "report.json").read_text())


def _load(folder: Path) -> PreTrainedModel:
    model: PreTrainedModel = AutoModelForCausalLM.from_pretrained(folder)
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    return model


@torch.no_grad()
def _scores(model: PreTrainedModel, prompt: Any, reply: Any, temperature: float = 1) -> Tensor:
    tokens = torch.tensor([*prompt, *reply], dtype=torch.long, device=model.device)
    logits = model(input_ids=tokens[None, :-1]).logits[0, -len(reply) :].float() / temperature
    return -torch.nn.functional.cross_entropy(logits, tokens[-len(reply) :], reduction="none")


def _check_sft(findings: Findings, job: Path, tolerance: float = 0.02) -> Any:
    report, saved = train(job), _load(job.parent / "output")
    rows = Workload.of(learnable_games(1, seed=1)[:8]).rows
    loss = -float(torch.cat([_scores(saved, row.sequence.prompt, row.sequence.reply) for row in rows]).mean())
    before, after = report["held_out_before"]["loss"], report["held_out"]["loss"]
    findings.record(loss_before=before, loss_reported=after, loss_of_saved_weights=loss)
    findings.require(after < before - 1, "the held-out loss did not fall")
    findings.require(abs(loss - after) < tolerance, "the saved weights are not those that were scored")
    return report


def check_sft(findings: Findings) -> None:
    with job_file("sft") as job:
        findings.require(_check_sft(findings, job)["shares_prefixes"], "the fast path was not used")


def check_hybrid(findings: Findings) -> None:
    with job_file("sft", "qwen3_5_text", lora=LORA, batch_size=2, max_steps=16, learning_rate=1e-2) as job:
        _check_sft(findings, job)


def check_qlora(findings: Findings) -> None:
    """The saved model has the adapter on the whole weights, and so differs a little from the one trained."""
    with job_file("sft", **QLORA, learning_rate=1e-2) as job:
        findings.require(_check_sft(findings, job, 0.1)["shares_prefixes"], "the fast path was not used")


def check_8_bit(findings: Findings) -> None:
    with job_file("sft", optimizer="adamw_8bit") as job:
        _check_sft(findings, job)


def check_kto(findings: Findings) -> None:
    with job_file("kto", lora=LORA) as job:
        report = train(job)
    findings.record(held_out_margin=report["held_out"]["rewards/margins"])
    findings.require(report["shares_prefixes"], "the fast path was not used")
    findings.require(
        report["held_out"]["rewards/margins"] > 1, "good and bad held-out rows are not told apart"
    )


class _Waiting(Events):
    """Notes what the trainer holds of a GPU while it waits for an update's episodes."""

    held = 0

    def progress(self, task: Task, done: int, total: int, metrics: Metrics | None = None) -> None:
        if task == "update":
            self.held = torch.cuda.memory_allocated()


def check_grpo(findings: Findings) -> None:
    """One update, on replies that transformers samples in bf16 as a server would, taking turns with it."""
    with job_file("grpo", lora=LORA) as job:
        folder = job.parent
        calls = _sample_calls(_load(folder / "model"))
        write_table(folder / "1.arrow", calls)
        online = {"weights": str(folder / "weights"), "updates": 1, "temperature": _TEMPERATURE}
        more = {"train": str(folder), "online": online, "takes_turns": True}
        job.write_text(json.dumps(json.loads(job.read_text()) | more))
        gc.collect()
        before, waiting = torch.cuda.memory_allocated(), _Waiting(None)
        run(read_job(job), waiting)
        report, trained = report_of(job), _load(folder / "output")
    held = max(0, waiting.held - before)
    findings.record(bytes_held_between_turns=held)
    findings.require(held < trained.num_parameters(), "the trainer kept its weights on the GPU between turns")
    gains = [
        call["advantage"]
        * (
            float(_scores(trained, call["prompt_ids"], call["completion_ids"], _TEMPERATURE).sum())
            - sum(call["logprobs"])
        )
        for call in calls
    ]
    gap, clipped = (
        report["train"][name] for name in ("sampling/sampling_logp_difference/mean", "clip_ratio/region_mean")
    )
    findings.record(gap_to_sampler=gap, clipped=clipped, least_gain=min(gains))
    findings.require(report["shares_prefixes"], "the fast path was not used")
    findings.require(gap < 0.1, "the trainer and the sampler disagree by more than rounding")
    findings.require(clipped == 0, "tokens were clipped before any update")
    findings.require(min(gains) > 0, "a reply did not move the way that its advantage points")


def _sample_calls(model: Any) -> list[Record]:
    calls: list[Record] = []
    for group, row in enumerate(make_games(1, seed=0).rows[:2]):
        prompt = row.sequence.prompt.tolist()
        sampled = model.generate(
            torch.tensor([prompt] * 4, device=model.device),
            do_sample=True,
            temperature=_TEMPERATURE,
            top_k=0,
            max_new_tokens=32,
            output_scores=True,
            return_dict_in_generate=True,
        )
        logprobs = model.compute_transition_scores(sampled.sequences, sampled.scores, normalize_logits=True)
        for member in range(4):
            calls.append(
                {
                    "episode": f"{group}-{member}",
                    "group": str(group),
                    "advantage": (-1.0) ** member,
                    "version": 0,
                    "prompt_ids": prompt,
                    "completion_ids": sampled.sequences[member, len(prompt) :].tolist(),
                    "logprobs": logprobs[member].tolist(),
                    "schema": None,
                }
            )
    return calls
