"""The job file: what to train, on which rows, with which settings."""

import json
import math
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from .events import TrainingError

T = TypeVar("T")

# TRL's defaults, and for LoRA the tenfold that it advises. A test holds a config's defaults to these.
LEARNING_RATES = {
    "sft": {"full": 2e-5, "lora": 2e-4},
    "kto": {"full": 1e-6, "lora": 1e-5},
    "grpo": {"full": 1e-6, "lora": 1e-5},
}


class Rule(NamedTuple):
    expected: str
    accepts: Callable[[Any], bool]
    convert: Callable[[Any], object] = lambda value: value


def _number(expected: str, accepts: Callable[[float], bool]) -> Rule:
    return Rule(
        expected, lambda value: type(value) in (int, float) and math.isfinite(value) and accepts(value)
    )


def _whole(least: int) -> Rule:
    return Rule(f"a whole number, {least} or more", lambda value: type(value) is int and value >= least)


def _one_of(*choices: str) -> Rule:
    return Rule(" or ".join(map(json.dumps, choices)), lambda value: value in choices)


POSITIVE = _number("a number above 0", lambda value: value > 0)
NOT_NEGATIVE = _number("a number, 0 or more", lambda value: value >= 0)
SHARE = _number("a number from 0 to 1", lambda value: 0 <= value <= 1)
NAME = Rule("a name or a path", lambda value: isinstance(value, str) and value != "")
PATH = Rule("a path", NAME.accepts, Path)
OBJECT = Rule("an object", lambda value: isinstance(value, dict))


def _key(rule: Rule | type, default: object = MISSING) -> Any:
    """A key whose value follows a rule, or is a section of its own. Null is allowed if it is the default."""
    return field(default=default, metadata={"rule": rule})


@dataclass(frozen=True)
class Lora:
    rank: int = _key(_whole(1), 16)
    alpha: float = _key(POSITIVE, 32)


@dataclass(frozen=True)
class Settings:
    """docs/training.md explains each of these."""

    seed: int = _key(_whole(0), 0)
    epochs: float = _key(POSITIVE, 1)
    max_steps: int | None = _key(_whole(1), None)
    batch_size: int = _key(_whole(1), 32)
    games_per_batch: int = _key(_whole(1), 4)
    learning_rate: float = _key(POSITIVE, 1e-6)  # read_job puts the objective's own in its place
    schedule: str = _key(_one_of("cosine", "linear", "constant"), "cosine")
    warmup_ratio: float = _key(SHARE, 0.05)
    warmup_steps: int | None = _key(_whole(0), None)
    weight_decay: float = _key(NOT_NEGATIVE, 0)
    max_grad_norm: float = _key(POSITIVE, 1)
    max_length: int | None = _key(_whole(2), None)
    max_held_out_rows: int | None = _key(_whole(1), None)
    lora: Lora | None = _key(Lora, None)
    device: str = _key(_one_of("auto", "cpu", "cuda"), "auto")
    precision: str = _key(_one_of("auto", "bf16", "fp32"), "auto")
    sharding: str = _key(_one_of("none", "fsdp"), "none")
    memory_gib: float | None = _key(POSITIVE, None)
    checkpoint_every_s: float = _key(NOT_NEGATIVE, 600)
    beta: float = _key(POSITIVE, 0.1)
    desirable_weight: float | None = _key(POSITIVE, None)
    undesirable_weight: float | None = _key(POSITIVE, None)
    sft_weight: float = _key(NOT_NEGATIVE, 0)


@dataclass(frozen=True)
class Online:
    """The settings of GRPO alone. docs/online.md explains them."""

    weights: Path = _key(PATH)
    updates: int = _key(_whole(1))
    max_completion_length: int = _key(_whole(1), 512)
    temperature: float = _key(POSITIVE, 1)
    loss_type: str = _key(_one_of("grpo", "dapo", "bnpo", "dr_grpo"), "dapo")
    epsilon: float = _key(POSITIVE, 0.2)
    epsilon_high: float | None = _key(POSITIVE, None)
    beta: float = _key(NOT_NEGATIVE, 0)
    minibatches: int = _key(_whole(1), 1)
    iterations: int = _key(_whole(1), 1)


@dataclass(frozen=True)
class Job:
    objective: str = _key(_one_of("sft", "kto", "grpo"))
    model: str = _key(NAME)
    train: Path = _key(PATH)
    output: Path = _key(PATH)
    work_dir: Path = _key(PATH)
    held_out: Path | None = _key(PATH, None)
    chat_template_kwargs: dict[str, Any] | None = _key(OBJECT, None)
    settings: Settings = _key(Settings, Settings())
    online: Online | None = _key(Online, None)


def read_job(path: Path) -> Job:
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise TrainingError(f"Cannot read the job file {path} as JSON: {error}") from error
    job = _read_section(Job, document, f"{path}: job")
    if (job.objective == "grpo") != (job.online is not None):
        raise TrainingError(f'{path}: job.online goes with the objective "grpo", and only with that.')
    if "learning_rate" in document.get("settings", {}):
        return job
    rate = LEARNING_RATES[job.objective]["lora" if job.settings.lora else "full"]
    return replace(job, settings=replace(job.settings, learning_rate=rate))


def _read_section(section: type[T], given: object, where: str) -> T:
    if not isinstance(given, dict):
        raise TrainingError(f"{where} must be an object, not {json.dumps(given)}.")
    keys = {key.name: key for key in fields(section)}  # type: ignore[arg-type]
    if unknown := sorted(given.keys() - keys.keys()):
        raise TrainingError(f"{where}.{unknown[0]} is not a known key. Use one of: {', '.join(keys)}.")
    values = {}
    for name, key in keys.items():
        value, rule = given.get(name), key.metadata["rule"]
        if name not in given and key.default is MISSING:
            raise TrainingError(f"{where}.{name} is missing. Give {rule.expected}.")
        if name not in given or (value is None and key.default is None):
            continue
        if not isinstance(rule, Rule):
            values[name] = _read_section(rule, value, f"{where}.{name}")
        elif rule.accepts(value):
            values[name] = rule.convert(value)
        else:
            raise TrainingError(f"{where}.{name} must be {rule.expected}, not {json.dumps(value)}.")
    return section(**values)
