"""The checks by name, and carrying one out."""

import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial

from . import jobs, precision, recovery, speed
from .findings import Findings

Check = Callable[[Findings], None]

ON_ANY_DEVICE: dict[str, Check] = {
    **{f"precision-{name}": partial(precision.check, name) for name in precision.MODELS},
    "sft": jobs.check_sft,
    "kto": jobs.check_kto,
    "grpo": jobs.check_grpo,
    "hybrid": jobs.check_hybrid,
    "qlora": jobs.check_qlora,
    "8-bit": jobs.check_8_bit,
}
# These spend their time compiling, so several run at once.
SMALL = {"fsdp": recovery.check_fsdp, "out-of-memory": recovery.check_out_of_memory} | ON_ANY_DEVICE
# These need the card to themselves.
LARGE: dict[str, Check] = {
    "7b-in-23-gib": speed.check_7b_in_23_gib,
    "14b-in-23-gib": speed.check_14b_in_23_gib,
    "speed": speed.check_speed,
}


def run_check(name: str) -> Findings:
    findings = Findings()
    with redirect_stdout(sys.stderr):
        try:
            (SMALL | LARGE)[name](findings)
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            findings.failures.append(f"{type(error).__name__}: {str(error)[:300]}")
    return findings
