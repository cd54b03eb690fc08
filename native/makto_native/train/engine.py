"""Running rows through a model, in packs that fit, on every device, with the result of one large pass."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from .batches import Batch
from .cluster import Cluster
from .memory import Budget, is_out_of_memory
from .models.scorer import Scorer
from .objectives.base import Objective, ReplyScores, RowScores
from .packs import Pack, Packer
from .tree import Ints, Sequence, Tree

Progress = Callable[[int, int], None]

# What a process with nothing to do runs, since the others may need its shard of the weights.
_IDLE = Sequence(np.zeros(1, dtype=np.int32), np.zeros(1, dtype=np.int32))


@dataclass
class _Share:
    """This process's part of a step."""

    objective: Objective
    step: Batch
    sequences: Pack
    probes: Pack
    # Of the whole step, once exchanged. An attempt that fails after that must not exchange them again.
    probe_scores: Tensor | None


class Engine:
    def __init__(self, scorer: Scorer, cluster: Cluster, budget: Budget) -> None:
        self.scorer, self.cluster, self.budget = scorer, cluster, budget
        self.parameters = scorer.trained_parameters()
        self._packer = Packer(scorer.footprint, scorer.shares_prefixes, cluster, budget)

    def score(self, objective: Objective, rows: Ints, progress: Progress | None = None) -> RowScores:
        """Scores rows and their probes without gradients. Steps do not matter here, so whole games share."""
        sequences, probes = self._my_share(objective, rows)
        wanted = sequences | {len(rows) + place: probe for place, probe in probes.items()}
        totals = self._shrinking(partial(self._score_locally, wanted, 2 * len(rows), progress), wanted)
        return RowScores(*self.cluster.sum(totals).view(2, -1))

    def score_tokens(self, sequences: list[Sequence]) -> Tensor:
        """The log-probability of every reply token, one reply after another, without gradients."""
        mine = self._packer.my_share(dict(enumerate(sequences)))

        @torch.no_grad()
        def attempt() -> Tensor:
            replies = [self._zeros(len(sequence.reply)) for sequence in sequences]
            for pack in self._packer.for_scoring(mine):
                scores = self._run(pack, {})[0]
                for place, tokens in zip(pack, scores.tokens.split(scores.lengths.tolist()), strict=False):
                    replies[place] = tokens.double()
            return torch.cat(replies)

        return self.cluster.sum(self._shrinking(attempt, mine))

    def backward(self, objective: Objective, step: Batch) -> RowScores:
        """Leaves the gradient of a step's loss in the parameters, and returns the scores behind it."""
        sequences, probes = self._my_share(objective, step.rows)
        has_probes = any(objective.probes[row] for row in step.rows)
        share = _Share(objective, step, sequences, probes, None if has_probes else self._zeros(len(step)))
        replies = self._shrinking(partial(self._backward_locally, share), sequences)
        self.cluster.sum_gradients(list(self.parameters.values()))
        assert share.probe_scores is not None
        return RowScores(self.cluster.sum(replies), share.probe_scores)

    def _my_share(self, objective: Objective, rows: Ints) -> tuple[Pack, Pack]:
        sequences = self._packer.my_share(dict(enumerate(objective.rows[row].sequence for row in rows)))
        return sequences, {place: probe for place in sequences if (probe := objective.probes[rows[place]])}

    def _backward_locally(self, share: _Share) -> Tensor:
        for parameter in self.parameters.values():
            parameter.grad = None
        packs = self._packer.for_training(share.sequences, with_probes=share.probe_scores is None)
        replies = self._zeros(len(share.step))
        for pack in packs:
            self._backward_pack(share, pack, replies)
        return replies

    def _backward_pack(self, share: _Share, pack: Pack, replies: Tensor) -> None:
        if share.probe_scores is None:
            scores, share.probe_scores = self._run_and_exchange_probes(share, pack)
        else:
            scores, _ = self._run(pack, {})
        if pack:
            loss = share.objective.loss(share.step, np.array(list(pack)), scores, share.probe_scores)
            replies[list(pack)] = scores.totals().detach()
        else:
            loss = 0 * scores.tokens.sum()
        (loss * self.cluster.loss_scale).backward()

    def _run_and_exchange_probes(self, share: _Share, pack: Pack) -> tuple[ReplyScores, Tensor]:
        """Every loss needs every probe of the step, and only one pack's activations fit at a time.

        So the first pack carries its own probes, and any others are scored ahead in a pass of their own.
        """
        carried, ahead = Pack(), Pack()
        for place, probe in share.probes.items():
            (carried if place in pack and self.scorer.shares_prefixes else ahead)[place] = probe
        probe_scores = self._score_locally(ahead, len(share.step))
        scores, carried_scores = self._run(pack, carried)
        probe_scores[list(carried)] = carried_scores.totals()
        return scores, self.cluster.sum(probe_scores)

    @torch.no_grad()
    def _score_locally(self, wanted: Pack, places: int, progress: Progress | None = None) -> Tensor:
        totals, packs = self._zeros(places), self._packer.for_scoring(wanted)
        for done, pack in enumerate(packs, 1):
            totals[list(pack)] = self._run(pack, {})[0].totals()[: len(pack)]
            if progress:
                progress(done, len(packs))
        return totals

    def _run(self, pack: Pack, probes: Pack) -> tuple[ReplyScores, ReplyScores]:
        tree = Tree(list(pack.values()) or [_IDLE], list(probes.values()))
        tokens, probe_tokens = self.scorer(tree, self.budget.size)
        return ReplyScores.of(tree.sequences, tokens), ReplyScores.of(tree.probes, probe_tokens)

    def _shrinking(self, attempt: Callable[[], Tensor], sequences: Pack) -> Tensor:
        """Tries again with a smaller budget for as long as the device runs out of memory."""
        while True:
            try:
                return attempt()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                shortest = min((len(sequence.inputs) for sequence in sequences.values()), default=0)
                footprint = self.scorer.footprint
                self.budget.shrink(least=footprint.fixed + shortest * footprint.working)
                if self.cluster.sharded:
                    self.budget.keep()
                    raise  # The others are waiting inside this pass. The job's next attempt starts smaller.
            # Out here, where only cycles through the traceback still hold the activations.
            gc.collect()
            torch.cuda.empty_cache()

    def _zeros(self, count: int) -> Tensor:
        return torch.zeros(count, dtype=torch.float64, device=self.cluster.device)
