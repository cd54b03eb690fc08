"""Keeps games from disturbing each other, and from depending on the network."""

import random
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class GlobalRandomness:
    """One game's own state of the global generators of Python and NumPy, which environments draw from."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._python = random.Random(seed).getstate()
        self._numpy: object = None

    @contextmanager
    def active(self) -> Iterator[None]:
        random.setstate(self._python)
        if numpy := sys.modules.get("numpy"):
            numpy.random.set_state(self._numpy) if self._numpy else numpy.random.seed(self._seed)
        yield
        self._python = random.getstate()
        self._numpy = numpy and numpy.random.get_state()


def reseed_own_generators(environment: object, seed: int) -> None:
    """For an environment that keeps a generator as an attribute, in place of the global ones."""
    numpy = sys.modules.get("numpy")
    for offset, value in enumerate(getattr(environment, "__dict__", {}).values()):
        if isinstance(value, random.Random):
            value.seed(seed + offset)
        elif numpy and isinstance(value, numpy.random.RandomState):
            value.seed((seed + offset) % 2**32)
        elif numpy and isinstance(value, numpy.random.Generator):
            value.bit_generator.state = type(value.bit_generator)(seed + offset).state


class NetworkGuard:
    """Refuses connections, and remembers the attempt, since an environment may swallow the error."""

    def __init__(self, allowed: bool) -> None:
        self._host: str | None = None
        if not allowed:
            sys.addaudithook(self._audit)

    def take_attempt(self) -> str | None:
        """The host that was asked for since the last call, if any."""
        host, self._host = self._host, None
        return host

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.getaddrinfo":
            self._host = str(arguments[0])
        elif event == "socket.connect" and arguments[0].family != socket.AF_UNIX:
            self._host = str(arguments[1][0])
        else:
            return
        raise OSError("the network is closed to this environment")
