"""`python -m makto_native.hosted.agent FILE` has that file's `answer(turn)` play turns, each in a thread."""

import asyncio
import inspect
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from itertools import count
from random import Random
from typing import Any

from .channel import Channel, Message
from .user_code import LOADING_S, Unusable, deadline, describe, load_module


class TurnEnded(BaseException):
    """The turn is over, as when the budget is spent. Not an Exception, so that no retry loop catches it."""


class Turn:
    """What an agent knows and can do in one turn. docs/own-agents.md explains each field."""

    def __init__(self, given: Message, call: Callable[..., Any]) -> None:
        vars(self).update(given)
        self.memory: dict[str, Any] = given["memory"]
        self.random = Random(given["seed"])
        self._call = call

    def ask(self, prompt: str | list[dict[str, str]], schema: Message | None = None) -> str:
        return str(self._call("ask", prompt, schema))

    def problem_with(self, answer: str) -> str | None:
        problem = self._call("problemWith", answer)
        return problem and str(problem)

    def random_answer(self) -> str:
        return str(self._call("randomAnswer"))


class Host:
    def __init__(self, channel: Channel, path: str) -> None:
        self._channel, self._calls = channel, count()
        self._waiting: dict[int, Future[Any]] = {}
        self._answer = getattr(load_module(path), "answer", None)
        if not callable(self._answer):
            raise Unusable("it must define a function answer(turn)")

    def receive(self, message: Message) -> None:
        if "turn" in message:
            threading.Thread(target=self._play, args=(message["id"], message["turn"]), daemon=True).start()
        elif "result" in message:
            self._waiting.pop(message["call"]).set_result(message["result"])
        else:
            self._waiting.pop(message["call"]).set_exception(TurnEnded(message["error"]))

    def _play(self, turn_id: int, given: Message) -> None:
        def call(method: str, *arguments: object) -> Any:
            number = next(self._calls)
            result = self._waiting[number] = Future[Any]()
            self._channel.send({"id": turn_id, "call": number, "method": method, "arguments": arguments})
            return result.result()

        try:
            assert self._answer
            turn = Turn(given, call)
            answer = self._answer(turn)
            answer = asyncio.run(answer) if inspect.iscoroutine(answer) else answer
            self._channel.send({"id": turn_id, "answer": answer, "memory": turn.memory})
        except BaseException as error:
            self._channel.send({"id": turn_id, "error": describe(error)})


def main() -> None:
    channel = Channel()
    try:
        with deadline(LOADING_S):
            host = Host(channel, sys.argv[1])
    except Exception as error:
        channel.send({"error": describe(error)})
    else:
        channel.send({})
        for message in channel:
            host.receive(message)
    os._exit(0)  # An agent's own threads must not keep the process alive.


if __name__ == "__main__":
    main()
