"""Ending at the right moment: after a checkpoint on SIGTERM, and at once if the launcher has died."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Terminated(Exception):
    """The job was told to stop, and a checkpoint holds all its steps."""

    def __init__(self, step: int) -> None:
        super().__init__(f"Told to stop, so a checkpoint was saved after step {step}.")


@contextmanager
def deferring_sigterm() -> Iterator[threading.Event]:
    """SIGTERM only sets the event. One that is not acted on before the end takes its usual effect then."""
    received = threading.Event()
    usual = signal.signal(signal.SIGTERM, lambda *_: received.set())
    try:
        yield received
    except Terminated:
        raise  # The handler stays, so that a second signal cannot come before the caller is told.
    except BaseException:
        signal.signal(signal.SIGTERM, usual)
        raise
    signal.signal(signal.SIGTERM, usual)
    if received.is_set():
        signal.raise_signal(signal.SIGTERM)


def exit_with_launcher() -> None:
    """torchrun gives each rank a session of its own, so killing its process group leaves them running."""
    launcher = os.getppid()

    def watch() -> None:
        while os.getppid() == launcher:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
