"""Which rows make up each optimiser step. A pure function of the rows, the settings and the step."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from .rows import Row
from .settings import Settings
from .tree import Ints


@dataclass(frozen=True)
class Batch:
    """Distinct rows, by index, and how many times each counts."""

    rows: Ints
    copies: Ints

    @staticmethod
    def of_all(rows: list[Row]) -> "Batch":
        return Batch(np.arange(len(rows)), np.array([row.copies for row in rows]))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, members: Ints) -> "Batch":
        return Batch(self.rows[members], self.copies[members])


class BatchPlan:
    def __init__(self, rows: list[Row], settings: Settings, steps_before: int = 0) -> None:
        """An extension goes on through the rows from where `steps_before` ended."""
        self._settings, self._steps_before = settings, steps_before
        self._games = np.unique([row.group for row in rows], return_inverse=True)[1]
        self._copies = np.array([row.copies for row in rows])
        self._epochs: dict[int, list[Batch]] = {}
        self.steps_per_epoch = math.ceil(int(self._copies.sum()) / settings.batch_size)
        steps = math.ceil(settings.epochs * self.steps_per_epoch)
        self.steps = min(steps, settings.max_steps or steps)

    def batch(self, step: int) -> Batch:
        epoch, position = divmod(self._steps_before + step, self.steps_per_epoch)
        return self.epoch(epoch)[position]

    def rows_reached(self) -> Ints:
        """The rows that some step trains on: all of them, unless the run holds no whole epoch."""
        steps = range(min(self.steps, 2 * self.steps_per_epoch))
        return np.unique(np.concatenate([self.batch(step).rows for step in steps]))

    def epoch(self, number: int) -> list[Batch]:
        if number not in self._epochs:
            self._epochs = {number: self._shuffle(np.random.default_rng([self._settings.seed, number]))}
        return self._epochs[number]

    def _shuffle(self, random: np.random.Generator) -> list[Batch]:
        """Orders the rows game by game, splits that order into lanes, and gives each step a run of each.

        A run mostly stays within one game, so its rows share a transcript; lanes lie far apart, so they
        hold different games. A row's copies stay adjacent, so that a step computes them once.
        """
        size, lanes = self._settings.batch_size, self._settings.games_per_batch
        game_order = random.permutation(self._games.max() + 1)
        line = np.lexsort((random.random(len(self._games)), game_order[self._games]))
        line = np.repeat(line, self._copies[line])

        full_steps, remainder = divmod(len(line), size)
        sizes = np.array([size] * full_steps + [remainder] * (remainder > 0))
        runs = ((sizes + np.arange(lanes)[:, None]) // lanes).ravel()  # [lane, step]
        step = np.repeat(np.tile(np.arange(len(sizes)), lanes), runs)
        place_in_run = np.arange(len(line)) - np.repeat(np.cumsum(runs) - runs, runs)
        # Lanes take turns within a step, so that neighbours come from different games.
        steps = np.split(line[np.lexsort((place_in_run, step))], np.cumsum(sizes)[:-1])
        order = [*random.permutation(full_steps), *range(full_steps, len(steps))]
        return [_count_copies(steps[index]) for index in order]


def _count_copies(rows: Ints) -> Batch:
    counts = Counter(rows.tolist())
    return Batch(np.array(list(counts)), np.array(list(counts.values())))
