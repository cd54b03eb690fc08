"""Checkpoints, from which a killed job resumes with the same result."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import torch.distributed.checkpoint as distributed_checkpoint

from ..host_memory import available_memory
from .cluster import Cluster, local_tensor
from .events import Metrics
from .files import write_atomically
from .job import Job
from .objectives.base import RowScores
from .optimiser import Optimiser
from .rows import Row

_SHARE_OF_FREE_MEMORY = 0.8


def _identity(model: str) -> tuple[str, list[tuple[str, int]]]:
    """Each machine has its own copy of a Hub model, in a folder that is named after the commit."""
    folder = Path(model)
    if folder.parent.name == "snapshots":
        return folder.name, []
    return model, [(file.name, file.stat().st_mtime_ns) for file in sorted(folder.glob("*.safetensors"))]


def fingerprint(job: Job, rows: list[Row]) -> str:
    """Differs between jobs whose results should differ, so that one never resumes from the other's work."""
    settings = asdict(replace(job.settings, checkpoint_every_s=0, memory_gib=None, sharding="none"))
    digest = hashlib.sha256(repr((job.objective, *_identity(job.model), settings, job.online)).encode())
    if job.validation.chooses or job.validation.plays or job.extends:
        extends = job.extends and replace(job.extends, reference=_identity(job.extends.reference)[0])
        digest.update(repr((replace(job.validation, win_rates=None), job.validation.plays, extends)).encode())
    for row in rows:
        digest.update(repr((row.group, row.label, row.copies)).encode())
        for sequence in row.sequences:
            digest.update(sequence.prompt.tobytes() + sequence.reply.tobytes())
    return digest.hexdigest()[:16]


def _has_room_for_a_copy(optimiser: Optimiser) -> bool:
    tensors = [tensor for each in optimiser.state().values() for tensor in each.values()]
    needed = sum(local_tensor(tensor).nbytes for tensor in tensors)
    return needed * int(os.environ.get("LOCAL_WORLD_SIZE", 1)) < _SHARE_OF_FREE_MEMORY * available_memory()


class Checkpoints:
    """The folder of one job, which every process must be able to reach."""

    def __init__(self, folder: Path, cluster: Cluster) -> None:
        self.folder, self._cluster = folder, cluster
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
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

    @property
    def is_writing(self) -> bool:
        """Raises the error of a write that has failed."""
        if self._writing and self._writing.done():
            self.finish_writing()
        return self._writing is not None

    def finish_writing(self) -> None:
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def save(self, optimiser: Optimiser, history: list[Metrics], in_background: bool = False) -> None:
        """`history` has an entry for each step done, which fixes the place in the data and the schedule.

        In the background, training waits only for a copy into the host's memory, if that has the room.
        """
        self.finish_writing()
        partial, older = self.folder / "partial", self._saved()
        target, steps = self.folder / f"step-{len(history):09d}", json.dumps(history).encode()
        if self._cluster.max(target.exists()):  # Only the step's metrics have changed.
            if self._cluster.is_main:
                write_atomically(target / "history.json", steps)
            return
        if self._cluster.is_main and partial.exists():
            shutil.rmtree(partial)
        self._cluster.barrier()

        def complete(upload: Any = None) -> None:
            if upload:
                upload.result()
            if self._cluster.is_main:
                write_atomically(partial / "history.json", steps)
                partial.rename(target)
                for folder in older:
                    shutil.rmtree(folder)

        state = self._state(optimiser)
        if in_background and not self._cluster.max(not _has_room_for_a_copy(optimiser)):
            group = self._cluster.background
            upload = distributed_checkpoint.async_save(state, checkpoint_id=partial, process_group=group)
            self._writing = self._writer.submit(complete, upload)
        else:
            distributed_checkpoint.save(state, checkpoint_id=partial)
            complete()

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
