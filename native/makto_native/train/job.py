"""The job file: what to train, on which rows, with which settings."""

import json
import re
from dataclasses import MISSING, dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Annotated, Any, get_args, get_type_hints

from pydantic import ConfigDict, Field, SkipValidation, TypeAdapter, ValidationError

from .events import TrainingError
from .objectives import OBJECTIVES
from .settings import Extension, NonEmptyPath, Online, Settings, Validation

_STRICT = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


@dataclass(frozen=True)
class Job:
    objective: str
    model: Annotated[str, Field(min_length=1)]
    train: NonEmptyPath
    output: NonEmptyPath
    work_dir: NonEmptyPath
    held_out: NonEmptyPath | None = None
    chat_template_kwargs: dict[str, Any] | None = None
    settings: SkipValidation[Settings] = Settings()  # read_job checks it against the objective's class
    online: Online | None = None
    validation: Validation = Validation()
    extends: Extension | None = None
    takes_turns: bool = False  # an online job leaves its device to a server between updates


def read_job(path: Path) -> Job:
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise TrainingError(f"Cannot read the job file {path} as JSON: {error}") from error
    job: Job = _parse(Job, document, f"{path}: job")
    if not (objective := OBJECTIVES.get(job.objective)):
        raise TrainingError(
            f"{path}: job.objective must be one of {list(OBJECTIVES)}, not {job.objective!r}."
        )
    if (job.objective == "grpo") != (job.online is not None):
        raise TrainingError(f'{path}: job.online goes with the objective "grpo", and only with that.')
    given = document.get("settings", {})
    settings = _parse(objective.settings_class, given, f"{path}: job.settings")
    if settings.quantization and (not settings.lora or job.online):
        raise TrainingError(
            f"{path}: job.settings.quantization needs lora, and an objective other than grpo."
        )
    if settings.sharding == "fsdp" and (settings.quantization or settings.optimizer == "adamw_8bit"):
        raise TrainingError(
            f'{path}: job.settings.sharding "fsdp" takes neither quantization nor adamw_8bit.'
        )
    if "learning_rate" not in given:
        rate = objective.learning_rates["lora" if settings.lora else "full"]
        settings = replace(settings, learning_rate=rate)
    return replace(job, settings=settings)


def _parse(section: Any, given: object, where: str) -> Any:
    """Builds a dataclass from JSON, or reports its first problem in one line."""
    try:
        # Pydantic takes no config for a bare dataclass, but applies a list's to its items.
        return TypeAdapter(list[section], config=_STRICT).validate_json(json.dumps([given]))[0]
    except ValidationError as error:
        # A misspelt key is both unknown and missing, and the first says more.
        first = min(error.errors(), key=lambda each: each["type"] == "missing")
    keys = [str(key) for key in first["loc"][1:]]
    where = ".".join([where, *keys])
    if first["type"] not in ("missing", "unexpected_keyword_argument"):
        expected = re.sub(r"^\w+ should", "must", first["msg"]).removeprefix("Value error, ")
        raise TrainingError(f"{where} {expected}, not {json.dumps(first['input'])}.")
    for key in keys[:-1]:
        hint = get_type_hints(section)[key]
        section = next(filter(is_dataclass, (hint, *get_args(hint))))
    if first["type"] == "missing":
        required = ", ".join(key.name for key in fields(section) if key.default is MISSING)
        raise TrainingError(f"{where} is missing. Give all of: {required}.")
    known = ", ".join(key.name for key in fields(section))
    raise TrainingError(f"{where} is not a known key. Use one of: {known}.")
