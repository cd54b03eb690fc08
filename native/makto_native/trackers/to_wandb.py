"""Weights & Biases."""

import hashlib

import wandb

from .feed import Feed, Job


def send(job: Job) -> None:
    run = wandb.init(
        # An id has at most 64 characters.
        id=hashlib.sha256(job.run_id.encode()).hexdigest()[:24],
        resume="allow",
        project=job.settings["project"],
        name=job.name,
        group=job.group,
        tags=job.tags,
        config={**job.config, "run_id": job.run_id},
        dir=job.folder,
        # This process is only the messenger, so its output, code and packages say nothing of the run.
        settings=wandb.Settings(
            console="off", disable_code=True, disable_git=True, x_disable_meta=True, x_save_requirements=False
        ),
    )
    curves = set()
    # W&B's own step must only rise, so it counts points, and each curve has an axis of its own.
    # A resumed run ignores the points that it has.
    for points in Feed(job).batches():
        for point in points:
            axis = f"{point.curve}/step"
            if point.curve not in curves:
                curves.add(point.curve)
                run.define_metric(f"{point.curve}/*", step_metric=axis)
            run.log({**point.metrics, axis: point.step}, step=point.number, commit=True)
    run.finish(exit_code=0 if job.has_finished() else 1)
