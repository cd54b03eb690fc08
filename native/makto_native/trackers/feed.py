"""A run's metrics as makto appends them to a file, each once, under the names that a tracker shows."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_POLL_SECONDS = 1


@dataclass(frozen=True)
class Job:
    run_id: str
    name: str
    group: str | None
    tags: list[str]
    config: dict[str, Any]
    settings: dict[str, str]
    folder: str
    metrics: str
    outcome: str  # a file that appears when the run ends

    def has_finished(self) -> bool:
        return bool(json.loads(Path(self.outcome).read_text(encoding="utf-8"))["status"] == "finished")


@dataclass(frozen=True)
class Point:
    number: int  # the same whenever the file is read, so a tracker can say how many it has
    curve: str
    step: int
    milliseconds: int
    metrics: dict[str, float]


class Feed:
    def __init__(self, job: Job) -> None:
        self._job, self._count, self._end = job, 0, 0
        self._subjects: dict[str, list[str]] = {}
        self._seen: dict[tuple[str, int], set[str]] = {}

    def batches(self, first: int = 0) -> Iterator[list[Point]]:
        """The points from number `first` on, as they come, until the run has ended."""
        while True:
            has_ended = Path(self._job.outcome).exists()
            if points := [point for point in self._read_on() if point.number >= first]:
                yield points
            if has_ended:
                return
            time.sleep(_POLL_SECONDS)

    def _read_on(self) -> Iterator[Point]:
        with suppress(FileNotFoundError), Path(self._job.metrics).open("rb") as file:
            file.seek(self._end)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._end += len(line)
                with suppress(ValueError):  # A crash cut the line short.
                    yield from self._point_in(json.loads(line))

    def _point_in(self, line: dict[str, Any]) -> Iterator[Point]:
        """Nothing for a step that a resumed training has taken again."""
        curve, step = self._curve_of(line["kind"], line["subject"]), line["step"]
        seen = self._seen.setdefault((curve, step), set())
        fresh = {
            name: value for name, value in line["metrics"].items() if value is not None and name not in seen
        }
        if fresh:
            seen.update(fresh)
            self._count += 1
            metrics = {f"{curve}/{name}": value for name, value in fresh.items()}
            yield Point(self._count - 1, curve, step, line["time"], metrics)

    def _curve_of(self, kind: str, subject: str) -> str:
        """`kto`, `kto-2` and so on. Unlike ids, these are the same in every run, so curves overlay."""
        subjects = self._subjects.setdefault(kind, [])
        if subject not in subjects:
            subjects.append(subject)
        place = subjects.index(subject)
        return f"{kind}-{place + 1}" if place else kind
