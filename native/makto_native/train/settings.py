"""The settings of a job. Pydantic checks a job file against these annotations."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PlainValidator, PositiveFloat, PositiveInt


def _to_path(value: object) -> Path:
    if not (value and isinstance(value, str)):
        raise ValueError("must be a path")
    return Path(value)


NonEmptyPath = Annotated[Path, PlainValidator(_to_path)]


@dataclass(frozen=True)
class Lora:
    rank: PositiveInt = 16
    alpha: PositiveFloat = 32


@dataclass(frozen=True)
class Settings:
    """What every objective has. docs/training.md explains each."""

    seed: NonNegativeInt = 0
    epochs: PositiveFloat = 1
    max_steps: PositiveInt | None = None
    batch_size: PositiveInt = 32
    games_per_batch: PositiveInt = 4
    learning_rate: PositiveFloat = 1e-6  # read_job replaces this default with the objective's
    schedule: Literal["cosine", "linear", "constant"] = "cosine"
    warmup_ratio: Annotated[float, Field(ge=0, le=1)] = 0.05
    warmup_steps: NonNegativeInt | None = None
    weight_decay: NonNegativeFloat = 0
    max_grad_norm: PositiveFloat = 1
    max_length: Annotated[int, Field(ge=2)] | None = None
    max_held_out_rows: PositiveInt | None = None
    lora: Lora | None = None
    quantization: Literal["nf4"] | None = None
    optimizer: Literal["adamw", "adamw_8bit"] = "adamw"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    sharding: Literal["none", "fsdp"] = "none"
    memory_gib: PositiveFloat | None = None
    checkpoint_every_s: NonNegativeFloat = 600


@dataclass(frozen=True)
class Online:
    """The settings of GRPO alone. docs/online.md explains them."""

    weights: NonEmptyPath  # the folder where each policy version is published
    updates: PositiveInt
    max_completion_length: PositiveInt = 512
    temperature: PositiveFloat = 1
    loss_type: Literal["grpo", "dapo", "bnpo", "dr_grpo"] = "dapo"
    epsilon: PositiveFloat = 0.2
    epsilon_high: PositiveFloat | None = None
    beta: NonNegativeFloat = 0
    minibatches: PositiveInt = 1
    iterations: PositiveInt = 1


@dataclass(frozen=True)
class Validation:
    """How an offline job looks at its model on the way. docs/validation.md explains each."""

    every: PositiveInt | None = None
    keep_best: bool = False
    patience: PositiveInt | None = None
    share: Annotated[float, Field(gt=0, le=0.5)] = 0.05
    win_rates: dict[int, float] | None = None
    """By step, for a job whose caller has each checkpoint play. It pauses at the first that has none."""

    @property
    def chooses(self) -> bool:
        return self.keep_best or self.patience is not None

    @property
    def plays(self) -> bool:
        return self.win_rates is not None


@dataclass(frozen=True)
class Extension:
    """The finished training that a job goes on from. The job's `model` is the one that it gave."""

    reference: Annotated[str, Field(min_length=1)]  # the model that it started from
    steps: NonNegativeInt
