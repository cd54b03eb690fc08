"""One epoch of our trainer: the reference pass, then every step."""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from transformers import PreTrainedConfig

from makto_native.train.checkpoints import Checkpoints
from makto_native.train.cluster import Cluster
from makto_native.train.events import Events
from makto_native.train.models.loading import add_adapter
from makto_native.train.models.quantization import quantize
from makto_native.train.objectives.kto import Kto
from makto_native.train.trainer import Trainer
from makto_native.train.tree import Tree

from .measure import Result, now, pass_flops, peak_memory, reset_memory
from .workload import MakeModel, Workload, make_games


def run_ours(make_model: MakeModel, workload: Workload, cluster: Cluster) -> Result:
    reset_memory(cluster.device)
    settings, passes = workload.settings, []
    # Only in 4 bits does such a model fit on the device.
    model = make_model(torch.device("cpu") if settings.quantization else cluster.device, cluster.dtype)
    if settings.lora:
        add_adapter(model, settings.lora, seed=0)
    if settings.quantization:
        quantize(model, None, cluster)
    with TemporaryDirectory() as folder:
        objective, checkpoints = (
            Kto(workload.rows, settings, cluster.device),
            Checkpoints(Path(folder), cluster),
        )
        trainer = Trainer(model, objective, {}, cluster, checkpoints, Events(sys.stderr))
        if not trainer.engine.scorer.shares_prefixes:
            raise RuntimeError("The trainer left its fast path, so there is nothing to time.")
        trainer.engine.scorer.register_forward_hook(
            lambda _, inputs, __: passes.append((inputs[0], torch.is_grad_enabled()))
        )
        start = now()
        trainer.score_reference()
        scored, reference_passes = now(), len(passes)
        steps = len(trainer.train())
        seconds = (scored - start) / workload.epochs + now() - scored
    work = [_flops(model.config, tree, trained, settings.lora is None) for tree, trained in passes]
    flops = sum(work[:reference_passes]) / workload.epochs + sum(work[reference_passes:])
    rows = sum(len(trainer.plan.batch(step)) for step in range(steps))
    return Result(rows, seconds, flops, peak_memory(cluster.device))


def _flops(config: PreTrainedConfig, tree: Tree, trained: bool, full: bool) -> int:
    def count(nodes: np.ndarray, logits: int) -> tuple[int, int]:
        predicting = np.intersect1d(nodes, tree.sources)
        return pass_flops(config, tree.depths[nodes].tolist(), tree.depths[predicting].tolist(), logits, full)

    forward = count(np.arange(tree.size), len(tree.targets))[0]
    return forward + (count(tree.trained_nodes, tree.trained_targets)[1] if trained else 0)


def measure_ours(cluster: Cluster, make_model: MakeModel, workload: Workload) -> Result:
    if cluster.device.type == "cuda":  # Compiles, on rows that it is not timed on.
        run_ours(make_model, replace(make_games(1, seed=1), settings=workload.settings), cluster)
    return run_ours(make_model, workload, cluster)
