"""One job from start to finish: rows in, a checkpoint and its report out."""

import json
import time

import transformers

from .cluster import join_cluster
from .events import Events
from .job import Job
from .models.loading import load_config
from .offline import run_offline
from .online import run_online
from .parent_precision import choose_precision
from .validation import AwaitingPlay


def run(job: Job, events: Events) -> None:
    transformers.logging.disable_progress_bar()
    job = choose_precision(job, events)
    with join_cluster(job.settings, load_config(job.model).get_text_config().hidden_size) as cluster:
        started = time.monotonic()
        try:
            history, details = (run_online if job.online else run_offline)(job, cluster, events)
        except AwaitingPlay as pause:
            events.result({"awaiting_play": pause.step})
            return
        if cluster.is_main:
            report = {
                "objective": job.objective,
                "steps": len(history),
                "train": history[-1],
                **details,
                "device": cluster.device.type,
                "precision": str(cluster.dtype).removeprefix("torch."),
                "processes": cluster.size,
                "seconds": round(time.monotonic() - started, 3),
            }
            lines = (json.dumps({"step": step, **metrics}) + "\n" for step, metrics in enumerate(history, 1))
            (job.output / "metrics.jsonl").write_text("".join(lines))
            (job.output / "report.json").write_text(json.dumps(report, indent=2) + "\n")
