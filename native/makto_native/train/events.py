"""What the trainer tells the process that started it, as one JSON object a line."""

import json
import math
from typing import Literal, TextIO

Metrics = dict[str, float]
Task = Literal["reference", "train", "held_out", "update"]


class TrainingError(Exception):
    """A failure that a retry cannot fix. The message gives the cause and the remedy."""


class RetryableError(Exception):
    """A failure that restarting the same job will fix."""


def require_finite(metrics: Metrics, when: str) -> None:
    for name, value in metrics.items():
        if not math.isfinite(value):
            raise TrainingError(
                f"The {name} is {value} {when}, so training stopped. The last good checkpoint, if one was "
                "saved, is still in work_dir. Lower learning_rate, or check the model's weights."
            )


class Events:
    def __init__(self, stream: TextIO | None) -> None:
        """With no stream, events are dropped."""
        self._stream = stream

    def progress(self, task: Task, done: int, total: int, metrics: Metrics | None = None) -> None:
        self._emit(event="progress", task=task, done=done, total=total, metrics=metrics or {})

    def note(self, message: str) -> None:
        self._emit(event="note", message=message)

    def result(self, value: object) -> None:
        self._emit(event="result", value=value)

    def error(self, message: str) -> None:
        self._emit(event="error", message=message)

    def restart(self, message: str) -> None:
        self._emit(event="restart", message=message)

    def left(self, message: str) -> None:
        self._emit(event="left", message=message)

    def _emit(self, **event: object) -> None:
        if self._stream is not None:
            # One write, so that lines from several processes do not interleave.
            self._stream.write(json.dumps(event, allow_nan=False) + "\n")
            self._stream.flush()
