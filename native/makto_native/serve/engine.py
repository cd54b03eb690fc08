"""Continuous batching: each pass advances every request that fits, and new ones join between passes."""

import asyncio
from dataclasses import dataclass

from torch import Tensor

from .generation import Generation
from .model import PackedModel, Segment
from .prefix_cache import BLOCK, PrefixCache

TOKENS_PER_PASS = 2048
CACHE_BYTES = 2**30
MOST_CACHED_BLOCKS = 2**14
WORKING_BYTES = 2 * 2**30


@dataclass
class _Sequence:
    generation: Generation
    done: asyncio.Future[None]
    memory: Tensor | None = None
    computed: int = 0


class Engine:
    def __init__(self, model: PackedModel) -> None:
        self._model = model
        self._cache = PrefixCache(min(CACHE_BYTES // model.new_memory(BLOCK).nbytes, MOST_CACHED_BLOCKS))
        self._sequences: list[_Sequence] = []
        self._has_work = asyncio.Event()

    async def generate(self, generation: Generation) -> None:
        if generation.finish_reason:
            return
        sequence = _Sequence(generation, asyncio.get_running_loop().create_future())
        self._sequences.append(sequence)
        self._has_work.set()
        await sequence.done

    async def drain(self) -> None:
        await asyncio.gather(*(sequence.done for sequence in self._sequences), return_exceptions=True)

    async def run(self) -> None:
        """Passes block the event loop on purpose: the requests that arrive meanwhile form the next batch."""
        while await self._has_work.wait():
            # A request takes a few turns of the loop to get from its socket to the queue.
            for _ in range(4):
                await asyncio.sleep(0)
            self._sequences = [sequence for sequence in self._sequences if not sequence.done.done()]
            if self._sequences:
                self._step()
            else:
                self._has_work.clear()

    def _step(self) -> None:
        batch = self._schedule()
        logits = self._model.next_logits([segment for _, segment in batch]).numpy()
        for (sequence, segment), row in zip(batch, logits, strict=True):
            generation = sequence.generation
            sequence.computed += len(segment.tokens)
            if segment.start < len(generation.prompt):
                self._cache.remember(generation.prompt[: sequence.computed], segment.memory)
            if sequence.computed == len(generation.prompt) + len(generation.reply):
                generation.advance(row)
                if generation.finish_reason:
                    sequence.done.set_result(None)

    def _schedule(self) -> list[tuple[_Sequence, Segment]]:
        """Oldest first, so replies under way are never held up by a long new prompt."""
        batch: list[tuple[_Sequence, Segment]] = []
        room, working_bytes = TOKENS_PER_PASS, 0
        for sequence in self._sequences:
            if room == 0 or (sequence.memory is None and working_bytes > WORKING_BYTES):
                break
            generation = sequence.generation
            if sequence.memory is None:
                sequence.memory = self._model.new_memory(len(generation.prompt) + generation.max_tokens)
                # The last token is always computed, for its logits.
                generation.cached_tokens = self._cache.restore(generation.prompt[:-1], sequence.memory)
                sequence.computed = generation.cached_tokens
            tokens = (generation.prompt + generation.reply)[sequence.computed :][:room]
            batch.append((sequence, Segment(tokens, sequence.computed, sequence.memory)))
            room -= len(tokens)
            working_bytes += sequence.memory.nbytes
        return batch
