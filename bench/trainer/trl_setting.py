"""The settings of TRL that decide its speed."""

from dataclasses import dataclass, fields
from importlib.util import find_spec
from typing import Any

import torch


@dataclass(frozen=True)
class TrlSetting:
    batch: int = 2
    padding: int = 128
    checkpointing: int = 0
    precompute: int = 0
    liger: int = 0
    attention: str = "sdpa"

    @staticmethod
    def parse(text: str) -> "TrlSetting":
        """From the likes of `batch=4,checkpointing=1`."""
        pairs = (pair.split("=") for pair in text.split(","))
        given: dict[str, Any] = {name: int(value) if value.isdigit() else value for name, value in pairs}
        return TrlSetting(**given)

    def __str__(self) -> str:
        return ",".join(f"{field.name}={getattr(self, field.name)}" for field in fields(self))


def settings_to_try(device: torch.device) -> list[TrlSetting]:
    if device.type == "cpu":
        return [TrlSetting(batch=2, padding=1, attention="causal")]  # the least padding that TRL allows
    # As installed, then at its best. Liger goes last, since it patches transformers for good.
    liger = int(find_spec("liger_kernel") is not None)
    return [
        TrlSetting(checkpointing=1, precompute=1),
        TrlSetting(),
        *(
            TrlSetting(batch=batch, checkpointing=checkpointing, liger=liger, attention="causal")
            for batch, checkpointing in ((2, 0), (4, 0), (4, 1))
        ),
    ]
