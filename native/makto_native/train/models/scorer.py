"""What the engine asks of a model."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ..cluster import Cluster
from ..memory import Footprint
from ..tree import Ints, Tree


class Scorer(nn.Module, ABC):
    """One way to run a Hugging Face model. It uses that model's own parameters, and its adapter's."""

    shares_prefixes: ClassVar[bool] = True
    """If not, every tree that it is given is one sequence."""

    footprint: Footprint

    untrained = False
    """While this is set, an adapter is still zero and need not be computed."""

    temperature = 1.0
    """That of the sampler, whose distribution the scores must be of."""

    def __init__(self, model: PreTrainedModel, cluster: Cluster) -> None:
        super().__init__()
        self.model, self.device, self.dtype = model.eval(), cluster.device, cluster.dtype  # no dropout

    @abstractmethod
    def layers(self) -> list[nn.Module]:
        """The repeated blocks, which are the units of sharding."""

    @abstractmethod
    def forward(self, tree: Tree, budget: int) -> tuple[Tensor, Tensor]:
        """The log-probability of each reply token: of the sequences, and without gradient, of the probes.

        Activations should take at most `budget` bytes.
        """

    def trained_parameters(self) -> dict[str, nn.Parameter]:
        return {name: each for name, each in self.model.named_parameters() if each.requires_grad}

    def tensor(self, values: Ints) -> Tensor:
        return torch.from_numpy(values).to(self.device)
