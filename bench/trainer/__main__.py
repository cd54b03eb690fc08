"""`python -m bench.trainer`: rows a second, memory and MFU of both trainers. The last line is JSON."""

import argparse
import json
import os
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from transformers import AutoConfig

from makto_native.train.memory import GIB

from .compare import compare
from .human_games import MODEL, load_smollm2, read_games
from .trl_setting import TrlSetting
from .workload import SHAPES, MakeModel, Workload, make_config, make_games, make_model, shaped_like_paper

_ROOT = Path(__file__).parents[2]


def _default_records() -> Path:
    """The human games where the tests look for them, or else the scripted ones that ship."""
    human = Path(os.environ.get("MAKTO_TEST_DATA", _ROOT.parent / "shared" / "data"), "expert")
    return human if human.exists() else _ROOT / "data_sample"


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.trainer", description=__doc__)
    parser.add_argument("--records", type=Path, default=_default_records(), help="games for SmolLM2")
    parser.add_argument("--size", choices=SHAPES, help="random weights and made-up games, in their place")
    parser.add_argument("--games", type=int, help="4, or 5 with --paper")
    parser.add_argument("--paper", action="store_true", help="the batches and epochs of paper.yaml")
    parser.add_argument("--full", action="store_true", help="train all weights, not an adapter")
    parser.add_argument("--trl", type=TrlSetting.parse, nargs="+", default=[], help=f"like {TrlSetting()}")
    parser.add_argument("--trl-rows", type=int, help="the rows that TRL is timed on: on a CPU, 6")
    parser.add_argument("--memory-gib", type=float, help="the GPU memory that each trainer may use")
    parser.add_argument("--alone", action="store_true", help="leave TRL out")
    options = parser.parse_args()
    options.games = options.games or (5 if options.paper else 4)
    return options


def _subject(options: argparse.Namespace) -> tuple[MakeModel, int, Workload]:
    if options.size:
        games = make_games(options.games, seed=0)
        return partial(make_model, options.size), make_config(options.size).hidden_size, games
    games = read_games(options.records)
    return load_smollm2, AutoConfig.from_pretrained(MODEL).hidden_size, games


def main() -> None:
    options, on_gpu = _parse(), torch.cuda.is_available()
    if options.memory_gib:
        if not on_gpu:
            sys.exit("--memory-gib limits a GPU's memory, and PyTorch finds no GPU. Leave it out.")
        torch.cuda.set_per_process_memory_fraction(options.memory_gib * GIB / torch.cuda.mem_get_info()[1])
    with redirect_stdout(sys.stderr):
        make, width, workload = _subject(options)
        if options.paper:
            workload = shaped_like_paper(workload)
        workload = workload.sample(options.games)
        if options.full:
            workload = replace(workload, settings=replace(workload.settings, lora=None))
        trl_rows = options.trl_rows or (None if on_gpu else 6)
        summary = compare(make, workload, None if options.alone else options.trl, trl_rows, width)
    subject = {"model": options.size} if options.size else {"model": MODEL, "records": options.records.name}
    print(json.dumps(subject | summary))


if __name__ == "__main__":
    main()
