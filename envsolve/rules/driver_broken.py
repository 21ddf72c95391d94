"""The host is at fault, and no change to packages will help.

The kernel module and the driver's libraries differ (reboot after a driver update), the GPU was not passed into the
container (`docker run --gpus all`), or the driver does not know the GPU: each architecture has a first driver branch,
and old ones have a last.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix import cuda
from envsolve.model.findings import Finding
from envsolve.model.versions import major
from envsolve.needs.context import RuleContext, fault

CODE = "driver-broken"


def check(context: RuleContext) -> Iterator[Finding]:
    if context.machine.fault:
        yield fault(
            CODE, None, context.machine.fault, help="mend the host, or declare a target with --gpu and --driver"
        )
    driver = context.machine.driver
    branch = cuda.branch(driver.version) if driver else None
    for gpu in context.gpus:
        row = cuda.architecture(gpu.arch)
        if not (driver and branch and row):
            continue
        first, last = row["first_driver"], row["last_driver"]
        if first and major(driver.version) < int(first):
            cause, cure = f"its first driver is {first}", f"install driver {first} or newer"
        elif last and int(branch["branch"]) > int(last):
            cause, cure = f"its last driver branch is {last}", f"install a driver of branch {last}"
        else:
            continue
        message = f"driver {driver} does not know {gpu}: {cause}"
        yield fault(
            CODE, None, message, cuda.evidence(cause, row), help=cure, symptom="no CUDA-capable device is detected"
        )
