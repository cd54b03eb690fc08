"""Checkpoints, from which a killed job resumes with the same result."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import torch.distributed.checkpoint as distributed_checkpoint

from .cluster import Cluster
from .events import Metrics
from .files import write_atomically
from .job import Job
from .objectives.base import RowScores
from .optimiser import Optimiser
from .rows import Row


def fingerprint(job: Job, rows: list[Row]) -> str:
    """Differs between jobs whose results should differ, so that one never resumes from the other's work."""
    settings = asdict(replace(job.settings, checkpoint_every_s=0, memory_gib=None, sharding="none"))
    files = [(file.name, file.stat().st_mtime_ns) for file in sorted(Path(job.model).glob("*.safetensors"))]
    digest = hashlib.sha256(repr((job.objective, job.model, files, settings, job.online)).encode())
    if job.validation.chooses or job.validation.plays or job.extends:
        digest.update(
            repr((replace(job.validation, win_rates=None), job.validation.plays, job.extends)).encode()
        )
    for row in rows:
        digest.update(repr((row.group, row.label, row.copies)).encode())
        for sequence in row.sequences:
            digest.update(sequence.prompt.tobytes() + sequence.reply.tobytes())
    return digest.hexdigest()[:16]


class Checkpoints:
    """The folder of one job, which every process must be able to reach."""

    def __init__(self, folder: Path, cluster: Cluster) -> None:
        self.folder, self._cluster = folder, cluster
        folder.mkdir(parents=True, exist_ok=True)

    def cached_scores(self, name: str, compute: Callable[[], RowScores]) -> RowScores:
        """Scores of the starting model. They are saved, so that a resumed job need not compute them."""
        path = self._scores_file(name)
        if self.has_scores(name):
            return RowScores(**safetensors.torch.load_file(path, str(self._cluster.device)))
        scores = compute()
        if self._cluster.is_main:
            tensors = {key: tensor.cpu().clone() for key, tensor in scores._asdict().items()}
            write_atomically(path, safetensors.torch.save(tensors))
        return scores

    def has_scores(self, name: str) -> bool:
        return not self._cluster.max(not self._scores_file(name).exists())

    def save(self, optimiser: Optimiser, history: list[Metrics]) -> None:
        """`history` has an entry for each step done, which fixes the place in the data and the schedule."""
        partial, older = self.folder / "partial", self._saved()
        target = self.folder / f"step-{len(history):09d}"
        if self._cluster.max(target.exists()):  # Only the step's metrics have changed.
            if self._cluster.is_main:
                write_atomically(target / "history.json", json.dumps(history).encode())
            return
        if self._cluster.is_main and partial.exists():
            shutil.rmtree(partial)
        self._cluster.barrier()
        distributed_checkpoint.save(self._state(optimiser), checkpoint_id=partial)
        if self._cluster.is_main:
            write_atomically(partial / "history.json", json.dumps(history).encode())
            partial.rename(target)
            for folder in older:
                shutil.rmtree(folder)

    def restore(self, optimiser: Optimiser) -> list[Metrics]:
        """Loads the newest checkpoint, if there is one, and returns the history of the steps it holds."""
        if not (saved := self._saved()):
            return []
        state = self._state(optimiser)
        held = distributed_checkpoint.FileSystemReader(saved[-1]).read_metadata().state_dict_metadata
        if "random.cuda" not in held:  # The job began on a CPU.
            state["random"].pop("cuda", None)
        distributed_checkpoint.load(state, checkpoint_id=saved[-1])
        torch.set_rng_state(state["random"]["cpu"])
        if "cuda" in state["random"]:
            torch.cuda.set_rng_state(state["random"]["cuda"])
        history: list[Metrics] = json.loads((saved[-1] / "history.json").read_text())
        return history

    def save_best(self, optimiser: Optimiser, history: list[Metrics]) -> None:
        """The earlier best goes only once no saved history names it as the best."""
        best = self.folder / f"best-{len(history)}"
        distributed_checkpoint.save(optimiser.weights(), checkpoint_id=best)
        self.save(optimiser, history)
        if self._cluster.is_main:
            for folder in set(self.folder.glob("best-*")) - {best}:
                shutil.rmtree(folder)

    def restore_best(self, optimiser: Optimiser, step: int) -> None:
        distributed_checkpoint.load(optimiser.weights(), checkpoint_id=self.folder / f"best-{step}")

    def _scores_file(self, name: str) -> Path:
        return self.folder / f"{name}-scores.safetensors"

    def _saved(self) -> list[Path]:
        return sorted(self.folder.glob("step-*"))

    def _state(self, optimiser: Optimiser) -> dict[str, Any]:
        random = {"cpu": torch.get_rng_state()}
        if self._cluster.device.type == "cuda":
            random["cuda"] = torch.cuda.get_rng_state()
        return {"parameters": optimiser.state(), "random": random}
