"""MLflow."""

import json
import re

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

from .feed import Feed, Job

_RUN_ID, _POINTS_SENT = "makto.run_id", "makto.points_sent"
_LONGEST_PARAMETER = 6000


def send(job: Job) -> None:
    client = MlflowClient()
    run_id, first = _open_run(client, job)
    for points in Feed(job).batches(first):
        metrics = [
            Metric(_legal(name), value, point.milliseconds, point.step)
            for point in points
            for name, value in point.metrics.items()
        ]
        # A metric that is sent twice with one timestamp is stored once, so a crash between these is harmless.
        client.log_batch(run_id, metrics, synchronous=True)
        client.set_tag(run_id, _POINTS_SENT, points[-1].number + 1, synchronous=True)
    client.set_terminated(run_id, "FINISHED" if job.has_finished() else "FAILED")


def _open_run(client: MlflowClient, job: Job) -> tuple[str, int]:
    """MLflow's id of the run, which it may have already, and how many points it has."""
    name = job.settings["experiment"]
    known = client.get_experiment_by_name(name)
    experiment = known.experiment_id if known else client.create_experiment(name)
    earlier = client.search_runs([experiment], f"tags.`{_RUN_ID}` = '{job.run_id}'")
    run = earlier[0] if earlier else client.create_run(experiment, tags={_RUN_ID: job.run_id})
    client.update_run(run.info.run_id, "RUNNING", job.name)
    # MLflow refuses to change a parameter.
    settings = {_legal(key): value for key, value in job.config.items() if _legal(key) not in run.data.params}
    parameters = [Param(key, _text(value)) for key, value in settings.items()]
    tags = dict.fromkeys(job.tags, "") | ({"makto.sweep": job.group} if job.group else {})
    client.log_batch(
        run.info.run_id, [], parameters, [RunTag(*tag) for tag in tags.items()], synchronous=True
    )
    return run.info.run_id, int(run.data.tags.get(_POINTS_SENT, 0))


def _legal(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name.replace("@", "_at_"))


def _text(value: object) -> str:
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))[:_LONGEST_PARAMETER]
