"""AdamW whose two moments take a byte each instead of four, by bitsandbytes (arXiv 2110.02861)."""

from typing import Any

import torch
from torch import Tensor, nn


class EightBitAdamW:
    def __init__(self, parameters: list[nn.Parameter], weight_decay: float) -> None:
        from bitsandbytes.optim import AdamW8bit  # Takes seconds, which most jobs can save.

        self._adam: Any = AdamW8bit(parameters, weight_decay=weight_decay)
        # The library counts steps in plain numbers, into which a checkpoint could not load.
        self._steps = torch.zeros((), dtype=torch.int64)
        (group,) = self._adam.param_groups
        for index, parameter in enumerate(parameters):
            self._adam.init_state(group, parameter, 0, index)

    def step(self, rate: float) -> None:
        self._adam.param_groups[0]["lr"] = rate
        for state in self._adam.state.values():
            state["step"] = int(self._steps)
        self._adam.step()
        self._adam.zero_grad()
        self._steps += 1

    def state(self) -> dict[Tensor, dict[str, Tensor]]:
        return {parameter: state | {"step": self._steps} for parameter, state in self._adam.state.items()}
