"""Checking that the servers sample from the weights that they were given."""

import shutil
from pathlib import Path

import numpy as np
import torch.distributed.checkpoint as distributed_checkpoint
from torch import Tensor

from .engine import Engine
from .rollouts import Call

_FEWEST_CALLS, _MOST_CALLS = 8, 64


class WeightVersions:
    """The weights after each recent update, on disk.

    A stale call's gap to the present weights holds the policy's own movement too. Its gap to the weights that
    played it holds only what the server computes differently.
    """

    def __init__(self, folder: Path, engine: Engine) -> None:
        self._folder, self._engine = folder, engine

    def keep(self, version: int) -> None:
        distributed_checkpoint.save(self._live(), checkpoint_id=self._folder / str(version))
        self._engine.cluster.wait_for_all()

    def discard_before(self, version: int) -> None:
        if self._engine.cluster.leads:
            for folder in self._folder.iterdir():
                if int(folder.name) < version:
                    shutil.rmtree(folder)

    def disagreement(self, calls: list[Call], present: int) -> float:
        """The mean gap in log-probability between the sampler and the weights that played some calls."""
        count = min(max(len(calls) // 8, _FEWEST_CALLS), _MOST_CALLS)
        sample = sorted(calls, key=lambda call: call.group)[:count]  # A group's calls share their prompts.
        self._load(sample[0].version)
        scores = self._engine.score_tokens([call.sequence for call in sample]).cpu().numpy()
        self._load(present)
        gaps = scores - np.concatenate([call.logprobs for call in sample])
        return float(np.abs(gaps[np.concatenate([call.chosen for call in sample])]).mean())

    def _load(self, version: int) -> None:
        distributed_checkpoint.load(self._live(), checkpoint_id=self._folder / str(version))

    def _live(self) -> dict[str, Tensor]:
        return {name: parameter.detach() for name, parameter in self._engine.parameters.items()}
