"""Finding the environment that a config names."""

from collections.abc import Callable
from copy import deepcopy
from difflib import get_close_matches
from typing import Any

from ..user_code import Unusable, load_module
from .adapter import Adapter, Setup
from .gym_style import GymStyle
from .textarena_style import TextArenaStyle


def load(setup: Setup) -> Callable[[], Adapter]:
    """Imports the environment, and returns a function that makes a new instance for each game."""
    if setup.library == "module":
        kind = _environment_class(setup.name)
        style = TextArenaStyle if hasattr(kind, "get_observation") else GymStyle
        return lambda: style(kind(**deepcopy(setup.arguments)), setup.players)

    if setup.library == "textarena":
        from textarena.envs.registration import ENV_REGISTRY, make
    else:
        from gem.envs.registration import ENV_REGISTRY, make
    if setup.name not in ENV_REGISTRY:
        close = get_close_matches(setup.name, ENV_REGISTRY, 5, cutoff=0.3)
        raise Unusable(f"there is no such environment. The closest names are {', '.join(close)}")
    # The registry's own arguments are copied too, since some games change the lists that they are given.
    arguments = ENV_REGISTRY[setup.name].kwargs | setup.arguments
    style = TextArenaStyle if setup.library == "textarena" else GymStyle
    return lambda: style(make(setup.name, **deepcopy(arguments)), setup.players)


def _environment_class(path: str) -> Any:
    module = load_module(path)
    if hasattr(module, "Environment"):
        return module.Environment
    own = {
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and value.__module__ == module.__name__
        and all(hasattr(value, method) for method in ("reset", "step"))
    }
    if len(own) != 1:
        raise Unusable(
            f"it defines {len(own)} classes with reset and step: choose one with Environment = YourClass"
        )
    return own.pop()
