"""`python -m makto_native.train JOB.json` runs one job, alone or under torchrun."""

import argparse
import os
import signal
import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path

from ..startup import importing, tune_allocators
from .events import Events, RetryableError, TrainingError
from .termination import Terminated, exit_with_launcher


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m makto_native.train")
    parser.add_argument("job", type=Path, help="a job file, as docs/training.md describes")
    job_path = parser.parse_args().job
    tune_allocators()
    if "TORCHELASTIC_RUN_ID" in os.environ:
        exit_with_launcher()
    # A single process would print this at every checkpoint.
    warnings.filterwarnings("ignore", "torch.distributed is disabled")
    events = Events(sys.stdout if os.environ.get("RANK", "0") == "0" else None)
    try:
        with redirect_stdout(sys.stderr):  # Standard output is only for events.
            with importing():
                from .job import read_job
                from .run import run

            run(read_job(job_path), events)
    except TrainingError as error:
        Events(sys.stdout).error(str(error))  # From any process: torchrun ends the others once one fails.
        return 2
    except Terminated as termination:
        Events(sys.stdout).left(str(termination))
        return 128 + signal.SIGTERM
    except RetryableError as error:
        Events(sys.stdout).restart(str(error))
        return os.EX_TEMPFAIL
    return 0


if __name__ == "__main__":
    sys.exit(main())
