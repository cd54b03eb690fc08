"""One job from start to finish: rows in, a checkpoint and its report out."""

import json
import sys
import time
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

import torch
import transformers

from .chat import ChatEncoder
from .checkpoints import Checkpoints, fingerprint
from .cluster import Cluster, join_cluster
from .events import Events, Metrics, TrainingError
from .export import export, round_as_exported
from .job import Job
from .models.inheritance import inherit_adapter, prepend_adapter
from .models.loading import add_adapter, context_length, load_config, load_model, load_tokenizer
from .objectives import OBJECTIVES
from .online import run_online
from .parent_precision import choose_precision
from .rows import EQUAL_REPLIES, Dataset, read_dataset
from .trainer import Trainer

_ROWS_NAMED = 20


def run(job: Job, events: Events) -> None:
    transformers.logging.disable_progress_bar()
    job = choose_precision(job, events)
    with join_cluster(job.settings, load_config(job.model).get_text_config().hidden_size) as cluster:
        started = time.monotonic()
        history, details = (run_online if job.online else _run_offline)(job, cluster, events)
        if cluster.is_main:
            report = {
                "objective": job.objective,
                "steps": len(history),
                "train": history[-1],
                **details,
                "device": cluster.device.type,
                "precision": str(cluster.dtype).removeprefix("torch."),
                "processes": cluster.size,
                "seconds": round(time.monotonic() - started, 3),
            }
            lines = (json.dumps({"step": step, **metrics}) + "\n" for step, metrics in enumerate(history, 1))
            (job.output / "metrics.jsonl").write_text("".join(lines))
            (job.output / "report.json").write_text(json.dumps(report, indent=2) + "\n")


def _run_offline(job: Job, cluster: Cluster, events: Events) -> tuple[list[Metrics], dict[str, object]]:
    """Trains and exports the model. Returns each step's metrics, and its part of the report."""
    objective = OBJECTIVES[job.objective]
    limits = (job.settings.max_length, context_length(load_config(job.model)))
    settings = replace(job.settings, max_length=min(filter(None, limits), default=None))
    tokenizer = load_tokenizer(job.model)
    encoder = ChatEncoder(tokenizer, job.chat_template_kwargs)

    def read(path: Path) -> Dataset:
        longest = settings.max_length or sys.maxsize
        return read_dataset(path, encoder, longest, objective.needs_labels, objective.needs_pairs)

    train = read(job.train)
    _note_dropped(train, "training", events)
    if not train.rows:
        too_long = train.dropped.keys() - {EQUAL_REPLIES}
        remedy = "Raise max_length, or shorten the prompts." if too_long else "Give it some."
        raise TrainingError(f"The dataset has no rows left to train on, of {train.given} given. {remedy}")
    held_out = read(job.held_out).sample(settings.max_held_out_rows, settings.seed) if job.held_out else None
    if held_out:
        _note_dropped(held_out, "held-out", events)
    settings = objective.resolve_settings(train.rows, settings, events)

    torch.manual_seed(settings.seed)
    model = load_model(job.model)
    rounds_base = settings.lora and cluster.dtype != torch.float32
    inherited = inherit_adapter(model, Path(job.model)) if rounds_base else None
    adapted = add_adapter(model, settings.lora, settings.seed) if settings.lora else None
    checkpoint_dir = job.work_dir / fingerprint(job, [*train.rows, *(held_out.rows if held_out else [])])
    trainer = Trainer(
        model,
        objective(train.rows, settings, cluster.device),
        objective(held_out.rows, settings, cluster.device) if held_out and held_out.rows else None,
        cluster,
        Checkpoints(checkpoint_dir, cluster),
        events,
    )
    reached = len(trainer.plan.rows_reached())
    if unreached := len(train.rows) - reached:
        events.note(
            f"The run ends after {trainer.plan.steps} steps, before {unreached} of the training rows."
        )

    before = trainer.score_starting_model()
    history = trainer.train()
    if adapted is None:
        round_as_exported(model, cluster.dtype)
    after = trainer.evaluate()

    export(model, adapted, tokenizer, encoder.end_of_turn, cluster, job.output)
    if inherited and cluster.is_main:
        prepend_adapter(inherited, job.output / "adapter")
    dropped = train.dropped + Counter({"after the last step": unreached})
    return history, {
        "rows": {"given": train.given, "trained": reached, "dropped": dropped},
        "held_out_rows": held_out
        and {"given": held_out.given, "scored": len(held_out.rows), "dropped": held_out.dropped},
        "too_long": train.too_long + (held_out.too_long if held_out else []),
        "held_out": after,
        "held_out_before": before,
        "settings": asdict(settings),
        "shares_prefixes": trainer.engine.scorer.shares_prefixes,
    }


def _note_dropped(dataset: Dataset, name: str, events: Events) -> None:
    for reason, count in dataset.dropped.items():
        events.note(f"Left out {count} of {dataset.given} {name} rows: {reason}.")
    if sources := dataset.too_long:
        unnamed = len(sources) - _ROWS_NAMED
        more = f"; and {unnamed} more, which report.json lists" if unnamed > 0 else ""
        events.note(f"Too long, and left out: {'; '.join(sources[:_ROWS_NAMED])}{more}.")
    if count := dataset.without_reasoning:
        events.note(f"Thinking is switched off, so {count} {name} rows are used without their reasoning.")
