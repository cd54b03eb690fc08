"""The losses, one module each. Importing a module here registers its objective."""

from .base import OBJECTIVES as OBJECTIVES
from .dpo import Dpo as Dpo
from .grpo import Grpo as Grpo
from .kto import Kto as Kto
from .sft import Rft as Rft
from .sft import Sft as Sft
