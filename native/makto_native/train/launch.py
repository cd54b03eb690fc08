"""torchrun, for ranks that save a checkpoint when they are told to stop.

On SIGTERM, torchrun itself would kill them after 30 seconds, or at once on a second one.
"""

import os
import signal
import sys
from contextlib import suppress

import psutil
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
from torch.distributed.run import main as torchrun


def _die_of(number: int) -> None:
    with suppress(OSError):  # SIGKILL has no handler to remove.
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)


def _pass_on(number: int, _frame: object) -> None:
    if not (ranks := psutil.Process().children()):
        _die_of(number)
    for rank in ranks:
        with suppress(psutil.NoSuchProcess):
            rank.send_signal(number)


def main() -> None:
    signal.signal(signal.SIGTERM, _pass_on)
    try:
        torchrun(["--signals-to-handle", "SIGINT,SIGHUP,SIGQUIT", *sys.argv[1:]])
    except ChildFailedError as error:
        # A killed rank is worth retrying, which an exit code would not tell from an exception.
        if any(failure.exitcode == -signal.SIGKILL for failure in error.failures.values()):
            _die_of(signal.SIGKILL)
        if error.get_first_failure()[1].exitcode == -signal.SIGTERM:
            _die_of(signal.SIGTERM)
        raise


if __name__ == "__main__":
    main()
