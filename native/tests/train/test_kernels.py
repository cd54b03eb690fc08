"""The kernels that PyTorch generates for tree attention on CUDA, run and compiled without a GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("triton", reason="Triton is built only for Linux")

from .simulated_card import SHARED_BYTES

FITTING = ["80:256", "86:128", "86:256", "90:256"]  # a compute capability, and the width of a head
TOO_LARGE = "86:256:stock"


def run_kernels(*cases, **environment):
    done = subprocess.run(
        [sys.executable, "-m", "tests.train.run_kernels", *cases],
        cwd=Path(__file__).parents[2],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def errors():
    return run_kernels(TRITON_INTERPRET="1")


@pytest.fixture(scope="module")
def shared_memory():
    return run_kernels(*FITTING, TOO_LARGE)


@pytest.mark.parametrize("case", ["plain", "window, soft cap and sinks"])
def test_outputs_and_gradients_are_those_of_plain_attention(errors, case):
    assert all(error < 1e-5 for error in errors[case]), errors[case]


def test_a_bug_planted_in_the_mask_is_caught(errors):
    assert errors["skipped mask"][0] > 0.05


def test_a_bug_planted_in_the_backward_pass_alone_is_caught(errors):
    output, _, keys, values = errors["untransposed blocks"]
    assert output < 1e-5 and keys > 0.05 and values > 0.05


@pytest.mark.parametrize("case", FITTING)
def test_both_kernels_fit_in_the_cards_shared_memory(shared_memory, case):
    forward, backward = shared_memory[case]
    assert max(forward, backward) <= SHARED_BYTES[int(case[:2])]


def test_the_tiles_that_pytorch_would_choose_for_wide_heads_do_not(shared_memory):
    assert max(shared_memory[TOO_LARGE]) > SHARED_BYTES[86]
