"""Continuous batching: each pass advances every request that fits, and new ones join between passes."""

import asyncio

from .generation import Generation
from .model import Model
from .runners import BatchRunner, SerialRunner


class Engine:
    def __init__(self, model: Model) -> None:
        self._runner = BatchRunner(model) if model.batches else SerialRunner(model)
        self._waiting: dict[Generation, asyncio.Future[None]] = {}
        self._has_work = asyncio.Event()

    async def generate(self, generation: Generation) -> None:
        if generation.finish_reason:
            return
        done = self._waiting[generation] = asyncio.get_running_loop().create_future()
        self._has_work.set()
        await done

    async def drain(self) -> None:
        await asyncio.gather(*self._waiting.values(), return_exceptions=True)

    async def run(self) -> None:
        """Passes block the event loop on purpose: the requests that arrive meanwhile form the next batch."""
        while await self._has_work.wait():
            # A request takes a few turns of the loop to get from its socket to the queue.
            for _ in range(4):
                await asyncio.sleep(0)
            self._waiting = {each: done for each, done in self._waiting.items() if not done.done()}
            if not self._waiting:
                self._has_work.clear()
                continue
            self._runner.step(list(self._waiting))
            for generation, done in self._waiting.items():
                if generation.finish_reason:
                    done.set_result(None)
