"""Runs or compiles the CUDA attention kernels on a simulated card, and prints what came of it as JSON."""

import json
import sys

import numpy as np
import torch

from makto_native.train.models import flex_attention
from makto_native.train.tree import Sequence, Tree

from . import simulated_card
from .support import CPU, plain_attention

SOFTCAP, SCALE = 2.0, 0.3


def forking_tree():
    """Its 512 nodes make blocks of the mask that are full, partial and empty."""
    random = np.random.default_rng(0)
    prompt = random.integers(99, size=300)
    return Tree([Sequence(prompt[:length], random.integers(99, size=60)) for length in (300, 290, 140)])


def visibility_of(tree, window=None):
    nodes = tree.pad(np.arange(tree.size), 256)
    return tree.visibility(nodes, nodes, window)


def errors(change=lambda attention: None, window=None, unusual=False):
    """Of the output, and of the gradient of each input, against plain attention."""
    torch.manual_seed(0)
    visibility = visibility_of(forking_tree(), window)
    heads = [torch.randn(visibility.queries, count, 16, requires_grad=True) for count in (2, 1, 1)]
    sinks = [torch.randn(2, requires_grad=True)] if unusual else []
    arguments = (*heads, SCALE, *([SOFTCAP, *sinks] if unusual else []))
    change(attention := flex_attention.FlexTreeAttention(visibility, CPU.device))
    outputs, direction = (
        (attention(*arguments), plain_attention(visibility, *arguments)),
        torch.randn_like(heads[0]),
    )
    ours, plain = ([each.detach(), *torch.autograd.grad(each, heads + sinks, direction)] for each in outputs)
    return [float((one - other).norm() / other.norm()) for one, other in zip(ours, plain, strict=True)]


def skip_the_mask(attention):
    """Takes the blocks that need the mask for wholly visible ones."""
    partial, full = attention._tables[:2], attention._tables[2:4]
    attention._tables = (*full, *partial, *attention._tables[4:])


def forget_to_transpose(attention):
    """Gives the backward pass the forward pass's lists of blocks."""
    attention._tables = tuple(each.clone() for each in attention._tables[:4] * 2)


def interpret():
    return {
        "plain": errors(),
        "window, soft cap and sinks": errors(window=270, unusual=True),
        "skipped mask": errors(skip_the_mask),
        "untransposed blocks": errors(forget_to_transpose),
    }


def shared_memory(capability, width):
    """The bytes that the forward and the backward kernel ask for."""
    simulated_card.card.capability = int(capability)
    torch.compiler.reset()
    asked, visibility = simulated_card.compile_instead_of_running(), visibility_of(forking_tree())
    shapes = [(visibility.queries, count, int(width)) for count in (4, 2, 2)]
    heads = [torch.zeros(shape, dtype=torch.bfloat16, requires_grad=True) for shape in shapes]
    flex_attention.FlexTreeAttention(visibility, CPU.device)(*heads, SCALE).sum().backward()
    return asked


def compile_for(*cases):
    """Each case is the likes of `86:256`. With `:stock` after it, PyTorch chooses the tiles."""
    found, ours = {}, flex_attention.tile_options
    for case in cases:
        flex_attention.tile_options = (lambda _: {}) if case.endswith(":stock") else ours
        found[case] = shared_memory(*case.split(":")[:2])
    return found


if __name__ == "__main__":
    simulated_card.simulate()
    print(json.dumps(compile_for(*sys.argv[1:]) if sys.argv[1:] else interpret()))
