"""Running rows through a model, in packs that fit, on every device, with the result of one large pass."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .batches import Batch
from .cluster import Cluster
from .events import Metrics, RetryableError
from .memory import Budget, is_out_of_memory
from .models.scorer import Scorer
from .objectives.base import Objective, ReplyScores, RowScores
from .packs import Pack, Packer
from .tree import Ints, Sequence, Tree

Progress = Callable[[int, int], None]

# A process with no rows runs this, since the others may need its shard of the weights.
_DUMMY = Sequence(np.zeros(1, dtype=np.int32), np.zeros(1, dtype=np.int32))


@dataclass
class _LocalStep:
    objective: Objective
    step: Batch
    sequences: Pack  # keyed by reply
    no_grad: Pack  # keyed by row
    # For the whole step. Kept once all-reduced, since a retry must not repeat that collective.
    no_grad_scores: Tensor | None = None


class _PackScores(NamedTuple):
    replies: ReplyScores
    no_grad: ReplyScores
    balancing_losses: Tensor | None


def _members(objective: Objective, pack: Pack) -> list[int]:
    """The places, in their step, of the rows whose replies a pack holds."""
    width = objective.replies_per_row
    return [index // width for index in list(pack)[::width]]


class Engine:
    def __init__(self, scorer: Scorer, cluster: Cluster, budget: Budget) -> None:
        self.scorer, self.cluster, self.budget = scorer, cluster, budget
        self.parameters = scorer.trained_parameters()
        self._packer = Packer(scorer.footprint, scorer.shares_prefixes, cluster, budget)
        self._last_pass_bytes = budget.size

    def score(self, objective: Objective, rows: Ints, progress: Progress | None = None) -> RowScores:
        """Scores rows without gradients. Packs ignore step boundaries, so whole games share prefixes."""
        sequences, no_grad = self._for_this_rank(objective, rows)
        replies = objective.replies_per_row * len(rows)
        wanted = sequences | {replies + index: sequence for index, sequence in no_grad.items()}
        attempt = partial(self._score_locally, wanted, replies + len(rows), progress)
        totals = self.cluster.sum(self._retry_on_oom(attempt, wanted))
        return RowScores(totals[:replies], totals[replies:])

    def score_tokens(self, sequences: list[Sequence]) -> Tensor:
        """The log-probability of every reply token, one reply after another, without gradients."""
        mine = self._packer.for_this_rank(dict(enumerate(sequences)))

        @torch.no_grad()
        def attempt() -> Tensor:
            replies = [self._zeros(len(sequence.reply)) for sequence in sequences]
            for pack in self._packer.for_scoring(mine):
                scores = self._run(pack, {}).replies
                for index, tokens in zip(pack, scores.tokens.split(scores.lengths.tolist()), strict=False):
                    replies[index] = tokens.double()
            return torch.cat(replies)

        return self.cluster.sum(self._retry_on_oom(attempt, mine))

    def backward(self, objective: Objective, step: Batch) -> Metrics:
        """Leaves the gradient of a step's loss in the parameters, and returns the step's metrics."""
        sequences, no_grad = self._for_this_rank(objective, step.rows)
        local = _LocalStep(objective, step, sequences, no_grad)
        if not any(objective.no_grad_sequences[row] for row in step.rows):
            local.no_grad_scores = self._zeros(len(step))
        results = self._retry_on_oom(partial(self._backward_locally, local), sequences)
        replies, balancing = self.cluster.sum(results)
        self.cluster.sum_gradients(list(self.parameters.values()))
        assert local.no_grad_scores is not None
        metrics = objective.metrics(step, RowScores(replies, local.no_grad_scores))
        return metrics | ({"aux_loss": float(balancing.sum())} if self.scorer.balancing_coefficient else {})

    def _for_this_rank(self, objective: Objective, rows: Ints) -> tuple[Pack, Pack]:
        everything = dict(enumerate(sequence for row in rows for sequence in objective.rows[row].sequences))
        sequences = self._packer.for_this_rank(everything, objective.replies_per_row)
        no_grad, members = objective.no_grad_sequences, _members(objective, sequences)
        return sequences, {index: each for index in members if (each := no_grad[rows[index]])}

    def _backward_locally(self, local: _LocalStep) -> Tensor:
        for parameter in self.parameters.values():
            parameter.grad = None
        width = local.objective.replies_per_row
        packs = self._packer.for_training(local.sequences, local.no_grad_scores is None, width)
        results = self._zeros(2 * width * len(local.step)).view(2, -1)
        for pack in packs:
            self._backward_pack(local, pack, results)
        return results

    def _backward_pack(self, local: _LocalStep, pack: Pack, results: Tensor) -> None:
        """`results` gets each reply's log-probability, and its share of the load-balancing loss."""
        width = local.objective.replies_per_row
        if local.no_grad_scores is None:
            scores, local.no_grad_scores = self._run_first_pack(local, pack)
        else:
            scores = self._run(pack, {}, width)
        members = np.array(_members(local.objective, pack))
        if pack:
            loss = local.objective.loss(local.step, members, scores.replies, local.no_grad_scores)
            results[0, list(pack)] = scores.replies.totals().detach()
        else:
            loss = 0 * scores.replies.tokens.sum()
        if pack and scores.balancing_losses is not None:
            copies = local.step.copies.repeat(width)
            shares = local.objective.tensor(copies[list(pack)] / copies.sum())
            results[1, list(pack)] = shares * scores.balancing_losses.detach()
            loss = loss + self.scorer.balancing_coefficient * (shares * scores.balancing_losses).sum()
        # The ranks' losses must add up, but FSDP averages their gradients.
        (loss * (self.cluster.size if self.cluster.sharded else 1)).backward()

    def _run_first_pack(self, local: _LocalStep, pack: Pack) -> tuple[_PackScores, Tensor]:
        """The loss needs all of the step's no-grad scores, but only one pack's activations fit at a time.

        So the first pack includes its own no-grad sequences, and the rest are scored before it.
        """
        carried, ahead, members = Pack(), Pack(), set(_members(local.objective, pack))
        for index, sequence in local.no_grad.items():
            (carried if index in members and self.scorer.shares_prefixes else ahead)[index] = sequence
        no_grad_scores = self._score_locally(ahead, len(local.step))
        scores = self._run(pack, carried, local.objective.replies_per_row)
        no_grad_scores[list(carried)] = scores.no_grad.totals()
        return scores, self.cluster.sum(no_grad_scores)

    @torch.no_grad()
    def _score_locally(self, wanted: Pack, count: int, progress: Progress | None = None) -> Tensor:
        totals, packs = self._zeros(count), self._packer.for_scoring(wanted)
        for done, pack in enumerate(packs, 1):
            totals[list(pack)] = self._run(pack, {}).replies.totals()[: len(pack)]
            if progress:
                progress(done, len(packs))
        return totals

    def _run(self, pack: Pack, no_grad: Pack, width: int = 1) -> _PackScores:
        """A model that cannot share prefixes reads a pair as two trees, whose activations are both kept."""
        trained, extra = list(pack.values()) or [_DUMMY] * width, list(no_grad.values())
        trees = [Tree(trained, extra)] if self.scorer.shares_prefixes else [Tree([each]) for each in trained]
        tokens = sum(tree.size for tree in trees)
        self._last_pass_bytes = self.scorer.footprint.peak_bytes(tokens, torch.is_grad_enabled())
        parts = [self.scorer(tree, self.budget.size * tree.size // tokens) for tree in trees]
        replies, no_grad_replies, balancing = zip(*parts, strict=True)
        return _PackScores(
            ReplyScores.of(trained, torch.cat(replies)),
            ReplyScores.of(extra, torch.cat(no_grad_replies)),
            None if balancing[0] is None else torch.cat(balancing),
        )

    def _retry_on_oom(self, attempt: Callable[[], Tensor], sequences: Pack) -> Tensor:
        """Tries again with a smaller budget for as long as the device runs out of memory."""
        while True:
            try:
                return attempt()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                shortest = min((len(sequence.inputs) for sequence in sequences.values()), default=0)
                footprint = self.scorer.footprint
                self.budget.shrink(footprint.fixed + shortest * footprint.working, self._last_pass_bytes)
                if self.cluster.sharded:  # The others are waiting inside this pass.
                    self.budget.save()
                    raise RetryableError(
                        "A device ran out of memory, so training resumes from its last checkpoint."
                    ) from error
            # Outside the except block, whose traceback would keep the activations alive.
            gc.collect()
            torch.cuda.empty_cache()

    def _zeros(self, count: int) -> Tensor:
        return torch.zeros(count, dtype=torch.float64, device=self.cluster.device)
