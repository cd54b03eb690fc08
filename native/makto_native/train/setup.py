"""Putting a model and its optimiser on the devices, and measuring the memory that they leave."""

from transformers import PreTrainedModel

from .checkpoints import Checkpoints
from .cluster import Cluster
from .engine import Engine
from .events import Events, TrainingError
from .job import Settings
from .memory import GIB, MEMORY_REMEDY, Budget, free_memory, is_out_of_memory
from .models.loading import make_scorer
from .optimiser import Optimiser


def set_up(
    model: PreTrainedModel,
    longest: int,
    settings: Settings,
    cluster: Cluster,
    checkpoints: Checkpoints,
    events: Events,
) -> tuple[Engine, Optimiser]:
    try:
        scorer = make_scorer(model, longest, cluster, events)
        optimiser = Optimiser(scorer.trained_parameters(), settings)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise TrainingError(
            f"The model and its optimiser do not fit on the device. Free its memory, or {MEMORY_REMEDY}."
        ) from error
    given, spoken_for = settings.memory_gib, cluster.bytes_to_come(scorer, scorer.layers())
    size = int(given * GIB) if given else free_memory(cluster.device, spoken_for, cluster.size)
    budget = Budget(size, events, checkpoints.folder / f"budget-{cluster.rank}-{given}")
    if cluster.device.type == "cpu":
        budget.keep()  # Other packs round differently, and a resumed run must match an unbroken one.
    return Engine(scorer, cluster, budget), optimiser
