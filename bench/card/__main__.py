"""`python -m bench.card`: checks and times the trainer on this machine's GPU. The last line is JSON."""

import argparse
import json
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from importlib.metadata import version

import torch

from makto_native.train.memory import GIB

from ..trainer.measure import in_own_process
from . import jobs, precision, recovery, speed
from .findings import Findings

Check = Callable[[Findings], None]

# These spend their time compiling, so several run at once.
SMALL: dict[str, Check] = {
    "fsdp": recovery.check_fsdp,
    **{f"precision-{name}": partial(precision.check, name) for name in precision.MODELS},
    "sft": jobs.check_sft,
    "kto": jobs.check_kto,
    "grpo": jobs.check_grpo,
    "hybrid": jobs.check_hybrid,
    "out-of-memory": recovery.check_out_of_memory,
}
# These need the card to themselves.
LARGE: dict[str, Check] = {"7b-in-23-gib": speed.check_7b_in_23_gib, "speed": speed.check_speed}
_SMALL_CHECK_BYTES = 8 * GIB


def _carry_out(check: Check) -> Findings:
    findings = Findings()
    with redirect_stdout(sys.stderr):
        try:
            check(findings)
        except Exception as error:
            traceback.print_exc()
            findings.failures.append(f"{type(error).__name__}: {str(error)[:300]}")
    return findings


def _run(name: str) -> Findings:
    started = time.monotonic()
    findings = in_own_process(_carry_out, (SMALL | LARGE)[name])
    verdict = f"FAILED: {'; '.join(findings.failures)}" if findings.failures else "passed"
    print(f"{name} {verdict} ({time.monotonic() - started:.0f} s) {json.dumps(findings.figures)}", flush=True)
    return findings


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.card", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SMALL | LARGE, default=SMALL | LARGE, metavar="CHECK")
    names, started = parser.parse_args().only, time.monotonic()
    if not torch.cuda.is_available():
        sys.exit(
            "This checks a GPU, and PyTorch finds none. Check the driver, and that PyTorch is a CUDA build."
        )
    card = torch.cuda.get_device_properties(0)
    small = [name for name in SMALL if name in names]
    with ThreadPoolExecutor(max(1, card.total_memory // _SMALL_CHECK_BYTES)) as pool:
        results = dict(zip(small, pool.map(_run, small), strict=True))
    results |= {name: _run(name) for name in LARGE if name in names}
    failed = [name for name, findings in results.items() if findings.failures]
    summary = {
        "device": card.name,
        "versions": {name: version(name) for name in ("torch", "triton", "transformers", "peft")},
        "seconds": round(time.monotonic() - started),
        "failed": failed,
        "checks": {name: findings.figures for name, findings in results.items()},
    }
    print(json.dumps(summary))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
