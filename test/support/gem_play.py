"""Plays cases from stdin in the games of the gem-llm package, and prints what each step came to.

The package's folder is the argument. Only its games are loaded, since the rest needs many more packages.
"""

import importlib
import json
import re
import sys
from types import ModuleType
from unittest.mock import MagicMock

for name in ("gem", "gem.envs", "gem.envs.game_env", "gem.utils"):
    sys.modules[name] = ModuleType(name)
    sys.modules[name].__path__ = [f"{sys.argv[1]}/{name.replace('.', '/')}"]
# Its word lists are downloads, and each case brings its own secret.
sys.modules["nltk"] = sys.modules["nltk.corpus"] = nltk = MagicMock()


def start(module, name, parameters, secret):
    if isinstance(secret, str):
        nltk.words.words.return_value = [secret.lower()]
    source = importlib.import_module(f"gem.envs.game_env.{module}")
    if module == "minesweeper":
        source.random = MagicMock(**{"randint.return_value": 0})
    env = getattr(source, name)(**parameters, max_turns=999)
    if module == "minesweeper":  # It draws a row and a column for each mine.
        source.random.randint.side_effect = [part for cell in secret for part in divmod(cell, env.cols)]
    env.game_number = env.game_code = secret
    return env


def content(env, text):
    if hasattr(env, "grid"):
        return [
            str(count) if shown else "F" if flag else "."
            for row in zip(env.grid, env.revealed, env.flags, strict=True)
            for count, shown, flag in zip(*row, strict=True)
        ]
    if hasattr(env, "board"):
        return env.board
    found = re.search(r"is (higher|lower) than|(\d+) black.*?(\d+) white|\n(\[.*\])$", text)
    return [re.sub(r"\W", "", part) for part in found.groups() if part] if found else []


def play(module, name, parameters, secret, actions):
    env, steps = start(module, name, parameters, secret), []
    for action in actions:
        text, _, ended, _, _ = env.step(f"\\boxed{{{action}}}")
        result = ("won" if text.startswith("Congratulations") else "lost") if ended else None
        steps.append({"result": result, "content": None if ended else list(content(env, text))})
        if ended:
            break
    return steps


print(json.dumps([play(**case) for case in json.load(sys.stdin)]))
