"""A job that trains on a fixed set of rows."""

import gc
import sys
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from .chat import ChatEncoder
from .checkpoints import Checkpoints, fingerprint
from .cluster import Cluster
from .events import Events, Metrics, TrainingError
from .export import export, round_as_exported
from .job import Job
from .models.inheritance import inherit_adapter, inheritable_adapter, prepend_adapter
from .models.loading import add_adapter, context_length, load_config, load_model, load_tokenizer
from .models.quantization import quantize, restore
from .objectives import OBJECTIVES
from .rows import EQUAL_REPLIES, Dataset, read_dataset
from .settings import Settings
from .trainer import REFERENCE, Trainer
from .validation import AwaitingPlay

_ROWS_NAMED = 20


def run_offline(job: Job, cluster: Cluster, events: Events) -> tuple[list[Metrics], dict[str, object]]:
    """Trains and exports the model. Returns each step's metrics, and its part of the report."""
    objective = OBJECTIVES[job.objective]
    limits = (job.settings.max_length, context_length(load_config(job.model)))
    settings = replace(job.settings, max_length=min(filter(None, limits), default=None))
    tokenizer = load_tokenizer(job.model)
    encoder = ChatEncoder(tokenizer, job.chat_template_kwargs)
    # A job that has paused before has said all this already.
    notes = Events(None) if job.validation.win_rates else events
    train, unseen = _read_rows(job, settings, encoder, notes)
    held_out = unseen.get("held_out")
    settings = objective.resolve_settings(train.rows, settings, notes)
    every_row = [row for dataset in (train, *unseen.values()) for row in dataset.rows]
    checkpoints = Checkpoints(job.work_dir / fingerprint(job, every_row), cluster)

    def load(folder: str) -> tuple[Trainer, Any, Any, Any, Any]:
        torch.manual_seed(settings.seed)
        model = load_model(folder)
        rounds_base = settings.lora and cluster.dtype != torch.float32 and not settings.quantization
        inherited = inherit_adapter(model, Path(folder)) if rounds_base else None
        adapted = add_adapter(model, settings.lora, settings.seed) if settings.lora else None
        originals = {}
        if settings.quantization:
            inherited = inheritable_adapter(Path(folder))
            originals = quantize(model, inherited, cluster)
        scored = {
            name: objective(each.rows, settings, cluster.device) for name, each in unseen.items() if each.rows
        }
        trained = objective(train.rows, settings, cluster.device)
        steps_before = job.extends.steps if job.extends else 0
        trainer = Trainer(model, trained, scored, cluster, checkpoints, events, job.validation, steps_before)
        return trainer, model, adapted, inherited, originals

    # An extension keeps the reference of the training that it extends.
    reference = job.extends.reference if job.extends and objective.needs_reference else None
    if reference and not checkpoints.has_scores(REFERENCE):
        load(reference)[0].score_reference()
        gc.collect()
        torch.cuda.empty_cache()
    trainer, model, adapted, inherited, originals = load(job.model)
    reached = len(trainer.plan.rows_reached())
    if unreached := len(train.rows) - reached:
        notes.note(f"The run ends after {trainer.plan.steps} steps, before {unreached} of the training rows.")

    def save() -> None:
        restore(model, originals)
        export(model, adapted, tokenizer, encoder.end_of_turn, cluster, job.output)
        if inherited and cluster.is_main:
            prepend_adapter(inherited, job.output / "adapter")

    trainer.score_reference()
    before = trainer.evaluate_start(is_reference=reference is None)
    try:
        history = trainer.train()
    except AwaitingPlay:
        save()
        raise
    if len(history) < trainer.plan.steps:
        events.note(
            f"Stopped after step {len(history)} of {trainer.plan.steps}: validation had stopped improving."
        )
    if adapted is None:
        round_as_exported(model, cluster.dtype)
    after = trainer.evaluate()
    save()
    dropped = train.dropped + Counter({"after the last step": unreached})
    return history, {
        "kept_step": trainer.validation.best_step(history) or len(history),
        "rows": {"given": train.given, "trained": reached, "dropped": dropped},
        "held_out_rows": held_out
        and {"given": held_out.given, "scored": len(held_out.rows), "dropped": held_out.dropped},
        "too_long": train.too_long + (held_out.too_long if held_out else []),
        "held_out": after,
        "held_out_before": before,
        "settings": asdict(settings),
        "shares_prefixes": trainer.engine.scorer.shares_prefixes,
    }


def _read_rows(
    job: Job, settings: Settings, encoder: ChatEncoder, events: Events
) -> tuple[Dataset, dict[str, Dataset]]:
    """The rows to train on and, by name, those that are only scored."""
    objective = OBJECTIVES[job.objective]

    def read(path: Path) -> Dataset:
        longest = settings.max_length or sys.maxsize
        return read_dataset(path, encoder, longest, objective.needs_labels, objective.needs_pairs)

    train, unseen = read(job.train), {}
    if train.rows and job.validation.chooses and not job.validation.plays:
        train, aside = train.set_aside(job.validation.share, settings.seed)
        unseen["validation"] = aside.sample(settings.max_held_out_rows, settings.seed)
    _note_dropped(train, "training", events)
    if not train.rows:
        too_long = train.dropped.keys() - {EQUAL_REPLIES}
        remedy = "Raise max_length, or shorten the prompts." if too_long else "Give it some."
        raise TrainingError(f"The dataset has no rows left to train on, of {train.given} given. {remedy}")
    if job.held_out:
        unseen["held_out"] = read(job.held_out).sample(settings.max_held_out_rows, settings.seed)
        _note_dropped(unseen["held_out"], "held-out", events)
    return train, unseen


def _note_dropped(dataset: Dataset, name: str, events: Events) -> None:
    for reason, count in dataset.dropped.items():
        events.note(f"Left out {count} of {dataset.given} {name} rows: {reason}.")
    if sources := dataset.too_long:
        unnamed = len(sources) - _ROWS_NAMED
        more = f"; and {unnamed} more, which report.json lists" if unnamed > 0 else ""
        events.note(f"Too long, and left out: {'; '.join(sources[:_ROWS_NAMED])}{more}.")
    if count := dataset.without_reasoning:
        events.note(f"Thinking is switched off, so {count} {name} rows are used without their reasoning.")
