"""Prefix trees of token sequences, found from the ids alone.

Nodes are numbered depth first, so a node's descendants are exactly the nodes from itself up to its
subtree's end. So one number per node describes the whole attention mask.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]


@dataclass(frozen=True, slots=True)
class Sequence:
    """A reply to be scored, and the prompt before it."""

    prompt: Ints
    reply: Ints
    allowed: list[bytes] | None = None
    """For constrained sampling: at each reply token, a bitmask of the tokens that were allowed."""

    @property
    def inputs(self) -> Ints:
        """What the model reads. The last token is only predicted."""
        return np.concatenate((self.prompt, self.reply[:-1]))

    def __len__(self) -> int:
        return len(self.prompt) + len(self.reply)


class Traversal(NamedTuple):
    """Sequences in the order of a depth-first traversal of their tree."""

    order: Ints
    lengths: Ints
    shared: Ints  # how many tokens each has in common with the one before it

    def tokens(self, part: slice) -> int:
        """The size of the tree of just this slice of the sequences."""
        return int(self.lengths[part].sum() - self.shared[part][1:].sum())


def traverse(inputs: list[Ints]) -> Traversal:
    """The branch with most sequences comes first at each fork.

    That keeps a transcript in one piece, with its turns after it, so attention works on dense blocks.
    """
    ranked = sorted(range(len(inputs)), key=lambda index: inputs[index].tobytes())
    common = [0, *(_common_prefix(inputs[left], inputs[right]) for left, right in pairwise(ranked))]
    order, shared = [], []
    pending = [(0, len(inputs), 0)] if inputs else []
    while pending:
        start, stop, inherited = pending.pop()
        if stop - start == 1:
            order.append(ranked[start])
            shared.append(inherited)
            continue
        fork = min(common[start + 1 : stop])
        cuts = [start, *(index for index in range(start + 1, stop) if common[index] == fork), stop]
        *lighter, heaviest = sorted(pairwise(cuts), key=lambda branch: branch[1] - branch[0])
        pending += [(*branch, fork) for branch in lighter]
        pending.append((*heaviest, inherited))
    lengths = [len(inputs[index]) for index in order]
    return Traversal(np.array(order, dtype=int), np.array(lengths, dtype=int), np.array(shared, dtype=int))


def traverse_rows(rows: list[list[Ints]]) -> Traversal:
    """Traverses rows of one or more sequences, each as a whole, by the stem that its sequences share.

    The branches after a stem count as that row's alone, so a slice's size is never underestimated.
    """
    stems = [
        first[: min((_common_prefix(first, other) for other in others), default=len(first))]
        for first, *others in rows
    ]
    traversal = traverse(stems)
    branches = np.array(
        [sum(len(each) - len(stem) for each in row) for row, stem in zip(rows, stems, strict=True)], dtype=int
    )
    return traversal._replace(lengths=traversal.lengths + branches[traversal.order])


def _common_prefix(left: Ints, right: Ints) -> int:
    length = min(len(left), len(right))
    differs = left[:length] != right[:length]
    first = int(differs.argmax())
    return first if differs[first] else length


class Window(NamedTuple):
    """A sliding window: key k is seen only by queries whose depth is below `expiry[k]`."""

    depths: Ints
    expiry: Ints


class Visibility(NamedTuple):
    """An attention mask: key k is seen by the queries from `first[k]` up to, but not including, `stop[k]`."""

    first: Ints
    stop: Ints
    queries: int
    window: Window | None = None


class Tree:
    """The tree of `sequences`, which may be trained on, and `no_grad` sequences, which are only scored.

    One node past the last is padding: it sees nothing, and nothing sees it.
    """

    def __init__(self, sequences: list[Sequence], no_grad: list[Sequence] | None = None) -> None:
        self.sequences, self.no_grad = sequences, no_grad or []
        everything = self.sequences + self.no_grad
        inputs = [sequence.inputs for sequence in everything]
        traversal = traverse(inputs)
        self.size = traversal.tokens(slice(None))
        self.tokens, self.depths, self._ends = np.zeros((3, self.size + 1), dtype=np.int64)
        trained = np.zeros(self.size, dtype=bool)
        sources = {}
        path, end = np.empty(traversal.lengths.max(), dtype=np.int64), 0
        for index, length, shared in zip(*(column.tolist() for column in traversal), strict=True):
            start, end = end, end + length - shared
            path[shared:length] = np.arange(start, end)
            self.tokens[start:end] = inputs[index][shared:]
            self.depths[start:end] = np.arange(shared, length)
            self._ends[path[:length]] = end
            if index < len(sequences):
                trained[path[:length]] = True
            sources[index] = path[len(everything[index].prompt) - 1 : length].copy()

        self.trained_nodes, self.no_grad_nodes = np.flatnonzero(trained), np.flatnonzero(~trained)
        # For each reply token, with the no-grad ones last: the node that predicts it, and its id.
        self.sources = np.concatenate([sources[index] for index in range(len(everything))])
        self.targets = np.concatenate([sequence.reply for sequence in everything]).astype(np.int64)
        self.trained_targets = sum(len(sequence.reply) for sequence in sequences)

    def pad(self, nodes: Ints, multiple: int) -> Ints:
        return np.concatenate((nodes, np.full(-len(nodes) % multiple, self.size)))

    def visibility(self, queries: Ints, keys: Ints, window: int | None = None) -> Visibility:
        """Each query sees itself and its ancestors, or the last `window` of those.

        Queries must ascend; keys may come in any order.
        """
        first, stop = np.searchsorted(queries, keys), np.searchsorted(queries, self._ends[keys])
        sliding = Window(self.depths[queries], self.depths[keys] + window) if window else None
        return Visibility(first, stop, len(queries), sliding)

    def paths(self) -> NDArray[np.bool_]:
        """[sequence, node]: the nodes that each sequence reads."""
        last = self.sources[np.cumsum([len(each.reply) for each in self.sequences]) - 1, None]
        return (np.arange(self.size) <= last) & (last < self._ends[: self.size])
