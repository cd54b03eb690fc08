"""Dividing sequences among devices and passes, repeating as few tokens as possible.

Every part is a slice of the depth-first order of their tree, so sequences that share stay together.
A row is `width` consecutive sequences, which are never parted, since a pair's loss needs both its replies.
"""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .cluster import Cluster
from .memory import Budget, Footprint
from .tree import Sequence, Traversal, traverse_rows

Pack = dict[int, Sequence]
"""The sequences of one pass, keyed by their index in the results."""

# Larger packs without gradients gain nothing; on a CPU they fall out of the cache.
_SCORING_TOKENS = {"cuda": 65_536, "cpu": 4_096}


@dataclass(frozen=True)
class Packer:
    footprint: Footprint
    shares_prefixes: bool
    cluster: Cluster
    budget: Budget

    def for_this_rank(self, sequences: Pack, width: int = 1) -> Pack:
        """This process's sequences. All processes get about as many tokens."""
        if self.cluster.size == 1:
            return sequences
        rows, traversal = self._traverse(sequences, width)
        return _packs(rows, traversal, cut_evenly(traversal, self.cluster.size))[self.cluster.rank]

    def for_scoring(self, sequences: Pack) -> list[Pack]:
        rows, traversal = self._traverse(sequences, 1)
        worthwhile = max(_SCORING_TOKENS[self.cluster.device.type], 4 * traversal.lengths.max(initial=0))
        capacity = min(worthwhile, self.footprint.capacity(self.budget.size, None))
        return self._pad_across_ranks(_packs(rows, traversal, self._cut(traversal, capacity)))

    def for_training(self, sequences: Pack, with_no_grad: bool, width: int = 1) -> list[Pack]:
        """The cheapest way to fit: more packs repeat shared tokens, and larger ones recompute layers."""
        rows, traversal = self._traverse(sequences, width)

        def cost(parts: list[slice]) -> float:
            sizes = [traversal.tokens(part) for part in parts]
            scored_ahead = sum(sizes[1:]) if with_no_grad else 0
            return scored_ahead + sum(self.footprint.cost(self.budget.size, size) for size in sizes)

        capacities = [self.footprint.capacity(self.budget.size, level) for level in self.footprint.kept]
        cheapest = min((self._cut(traversal, capacity) for capacity in capacities), key=cost)
        return self._pad_across_ranks(_packs(rows, traversal, cheapest) or [{}])

    def _traverse(self, sequences: Pack, width: int) -> tuple[list[Pack], Traversal]:
        items = list(sequences.items())
        rows = [dict(items[start : start + width]) for start in range(0, len(items), width)]
        traversal = traverse_rows([[sequence.inputs for sequence in row.values()] for row in rows])
        return rows, traversal if self.shares_prefixes else traversal._replace(shared=0 * traversal.shared)

    def _cut(self, traversal: Traversal, capacity: int) -> list[slice]:
        return cut_to_fit(traversal, capacity if self.shares_prefixes else 0)

    def _pad_across_ranks(self, packs: list[Pack]) -> list[Pack]:
        """Sharded weights are gathered in every pass, so each process must run as many as any other."""
        passes = self.cluster.max(len(packs)) if self.cluster.sharded else len(packs)
        return packs + [{}] * (passes - len(packs))


def _packs(rows: list[Pack], traversal: Traversal, parts: list[slice]) -> list[Pack]:
    return [dict(item for index in traversal.order[part] for item in rows[index].items()) for part in parts]


def cut_to_fit(traversal: Traversal, capacity: int) -> list[slice]:
    """The fewest slices of at most `capacity` tokens. A longer row gets a slice to itself."""
    added = np.cumsum(traversal.lengths - traversal.shared)
    cuts = [0]
    while (start := cuts[-1]) < len(added):
        # A slice holds all tokens of its first row, and the unshared tokens of the others.
        room = capacity - traversal.lengths[start]
        cuts.append(max(start + 1, int(np.searchsorted(added, added[start] + room, side="right"))))
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def cut_evenly(traversal: Traversal, count: int) -> list[slice]:
    """Exactly `count` slices, the largest with as few tokens as possible. The last ones may be empty."""
    capacities = range(traversal.tokens(slice(None)) + 1)
    least = bisect_left(capacities, True, key=lambda capacity: len(cut_to_fit(traversal, capacity)) <= count)
    parts = cut_to_fit(traversal, least)
    return parts + [slice(0, 0)] * (count - len(parts))
