"""The command that checks a card, on whatever device there is."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# Python runs a sitecustomize.py in every process, and the command starts one for each check.
SHORT_GAMES = """
from bench.trainer import workload
workload._RULES, workload._SAID_EACH_TURN, workload._PRIVATE, workload._REPLY = 40, 3, 10, 20
"""
ROWS_SEE_THEIR_NEIGHBOURS = """
from makto_native.train.tree import Tree
right = Tree.visibility
Tree.visibility = lambda *args: (seen := right(*args))._replace(stop=0 * seen.stop + seen.queries)
"""


@pytest.mark.parametrize(
    ("fault", "failed"),
    [("", []), (ROWS_SEE_THEIR_NEIGHBOURS, ["precision-llama"])],
    ids=["sound", "planted"],
)
def test_it_fails_only_where_a_fault_is_planted(tmp_path, fault, failed):
    (tmp_path / "sitecustomize.py").write_text(SHORT_GAMES + fault)
    done = subprocess.run(
        [sys.executable, "-m", "bench.card", "--only", "precision-llama"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path, ROOT, ROOT / "native")))},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, json.loads(done.stdout.splitlines()[-1])["failed"]) == (len(failed), failed)
    assert ("gradients are off" in done.stdout) == bool(fault)
