"""`python -m makto_native.trackers NAME JOB.json` sends one run's metrics until the run has ended."""

import json
import sys
from importlib import import_module
from pathlib import Path

from .feed import Job

if __name__ == "__main__":
    name, job_file = sys.argv[1:]
    job = Job(**json.loads(Path(job_file).read_text(encoding="utf-8")))
    import_module(f".to_{name}", __package__).send(job)
