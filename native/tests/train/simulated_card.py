"""Has PyTorch generate its CUDA kernels for CPU tensors. It changes PyTorch for good, so it needs a process.

Under TRITON_INTERPRET=1 the kernels then run in Triton's interpreter. Without it, they can be compiled.
"""

import inspect
import sys
from types import SimpleNamespace

import torch
import torch._inductor.config
import torch._inductor.graph
import torch._inductor.lowering
import triton
import triton.language as tl
from torch._inductor.choices import InductorChoices
from torch._inductor.runtime import hints, triton_helpers
from torch._inductor.runtime.triton_heuristics import CachingAutotuner
from torch._inductor.template_heuristics.triton import CUDAConfigHeuristic
from torch.nn.attention import flex_attention
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

# The most shared memory that one block may ask for, from NVIDIA's CUDA programming guide.
SHARED_BYTES = {80: 163 * 1024, 86: 99 * 1024, 90: 227 * 1024}

card = SimpleNamespace(capability=86)


def target():
    return GPUTarget("cuda", card.capability, 32)


def properties(_=None):
    return SimpleNamespace(shared_memory_per_block_optin=SHARED_BYTES[card.capability])


@triton.jit
def tanh(x):
    return 2 / (1 + tl.exp(-2 * x)) - 1


@triton.jit
def log2(x):
    return tl.log2(x)


def forget_cpu_case(module, name):
    """Defines one of PyTorch's functions again, without its branch for CPU tensors."""
    source = inspect.getsource(getattr(module, name))
    assert 'type == "cpu"' in source
    exec(source.replace('type == "cpu"', 'type == "none"'), vars(module))


class TilesOfBf16(CUDAConfigHeuristic):
    """The interpreter computes in fp32, but in the tiles that training uses."""

    def get_flex_attn_fwd_configs(self, width, _):
        return super().get_flex_attn_fwd_configs(width, torch.bfloat16)

    def get_flex_attn_bwd_configs(self, width, _):
        return super().get_flex_attn_bwd_configs(width, torch.bfloat16)


def simulate():
    config = torch._inductor.config
    config.cpu_backend, config.compile_threads, config.force_disable_caches = "triton", 1, True
    torch.cuda.get_device_capability = lambda _=None: divmod(card.capability, 10)
    torch.cuda.get_device_properties = properties
    triton.runtime.driver.set_active(SimpleNamespace(get_current_target=target))
    triton_helpers.set_driver_to_cpu = lambda: None
    InductorChoices.get_config_heuristics = lambda *_: (
        TilesOfBf16() if triton.knobs.runtime.interpret else CUDAConfigHeuristic()
    )
    hints.DeviceProperties.create = lambda _: hints.DeviceProperties(
        "cpu", 0, 108, card.capability, card.capability // 10, 65536, 2048, 1024, 32
    )
    # As on a GPU. Only aligned loads are pipelined, which is what takes most of the shared memory.
    torch._inductor.graph.should_assume_input_aligned = lambda _: True
    flex_attention._validate_device = lambda *_: None
    forget_cpu_case(flex_attention, "_apply_kernel_options")
    forget_cpu_case(sys.modules["torch._inductor.kernel.flex.flex_attention"], "flex_attention")

    if triton.knobs.runtime.interpret:  # The interpreter has none of NVIDIA's library of functions.
        triton_helpers.libdevice.tanh, triton_helpers.libdevice.log2 = tanh, log2


def compile_instead_of_running():
    """Returns a list, which gets the shared memory that each attention kernel asks for when it is called."""
    asked = []

    def run(kernel, *_, **__):
        if kernel.heuristic_type is hints.HeuristicType.TEMPLATE:
            meta = kernel._create_compile_meta(kernel.configs[0])
            source = ASTSource(kernel.fn, meta["signature"], meta["constants"], meta["configs"][0])
            options = {name: meta[name] for name in ("num_warps", "num_stages")}
            asked.append(triton.compile(source, target(), options).metadata.shared)

    CachingAutotuner.precompile, CachingAutotuner.run = lambda *_, **__: None, run
    return asked
