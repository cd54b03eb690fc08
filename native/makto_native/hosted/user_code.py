"""Loading a user's file, and saying where it went wrong."""

import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType


class Unusable(Exception):
    """No game could be played with this code as it is set up."""


def load_module(path: str) -> ModuleType:
    # Not under the file's own name, which may be that of a package that it imports.
    spec = importlib.util.spec_from_file_location("makto_user_module", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(Path(path).parent))
    spec.loader.exec_module(module)
    return module


def describe(error: BaseException) -> str:
    """The error in one line, with the innermost place in hosted code."""
    here = str(Path(__file__).parent)
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith((here, "<"))]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    text = " ".join(str(error).replace("**", "").split())[:400]
    return text if isinstance(error, Unusable) else f"{type(error).__name__}: {text}{place}"
