"""Loading a user's file, and saying where it went wrong."""

import faulthandler
import importlib.util
import json
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

LOADING_S = 900  # Loading may download data.


class Unusable(Exception):
    """Hosted code does not keep to its interface, or lacks something. The message says what to do."""


def load_module(path: str) -> ModuleType:
    _refuse_undeclared_data(Path(path).parent.resolve())
    # Not under the file's own name, which may be that of a package that it imports.
    spec = importlib.util.spec_from_file_location("makto_user_module", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(Path(path).parent))
    spec.loader.exec_module(module)
    return module


def _refuse_undeclared_data(folder: Path) -> None:
    """An edit to a file that makto does not know of would leave stale games in use."""
    known = {Path(file).resolve() for file in json.loads(os.environ["MAKTO_KNOWN_FILES"])}

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        file = Path(os.fsdecode(arguments[0])).resolve()
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            known.add(file)
        # Hidden folders hold caches and tools, as does a home folder's .cache.
        is_installed = any(
            part == "site-packages" or part.startswith(".") for part in file.parts[len(folder.parts) :]
        )
        is_code = file.suffix in (".py", ".pyc") or file.is_relative_to(sys.prefix) or is_installed
        if file.is_relative_to(folder) and file not in known and not is_code and file.is_file():
            name = file.relative_to(folder)
            raise Unusable(f'it reads {name}. So that an edit there is noticed, add "# makto reads: {name}"')

    sys.addaudithook(audit)


def describe(error: BaseException) -> str:
    """The error in one line, with the innermost place in hosted code."""
    here = str(Path(__file__).parent)
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith((here, "<"))]
    place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    text = " ".join(str(error).replace("**", "").split())[:400]
    return text if isinstance(error, Unusable) else f"{type(error).__name__}: {text}{place}"


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Ends the process with a traceback, even from a loop in C, which no exception could interrupt."""
    faulthandler.dump_traceback_later(seconds, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
