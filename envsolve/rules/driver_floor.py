"""No driver was given, so the report states the lowest that works.

It is the highest of these: the minimum driver of each CUDA runtime in the stack; wherever PTX is compiled, the driver
that shipped with that CUDA release; what the base image demands; and the first driver that knows the GPU. Pass
`--driver` to check one.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix import cuda
from envsolve.model.findings import ALL, Finding
from envsolve.model.needs import DriverNeed
from envsolve.model.versions import numbers
from envsolve.needs import jit, kernels, libraries
from envsolve.needs.context import RuleContext

CODE = "driver-floor"


def check(context: RuleContext) -> Iterator[Finding]:
    floor, reason = lowest(context) if context.gpus and not context.driver else ("", "")
    if floor:
        message = f"the lowest driver that works is {floor}, {reason}"
        yield Finding(code=CODE, severity="note", message=message, need=DriverNeed(code=CODE, subject=floor))


def lowest(context: RuleContext) -> tuple[str, str]:
    """The lowest driver that runs the stack, and what sets it; empty when nothing in it uses CUDA."""
    needs = list(_needs(context))
    for gpu in context.gpus if needs else ():
        row = cuda.architecture(gpu.arch)
        if row and row["first_driver"]:
            needs.append((row["first_driver"], f"the first to know {gpu}"))
    return max(needs, key=lambda need: numbers(need[0]), default=("", ""))


def _needs(context: RuleContext) -> Iterator[tuple[str, str]]:
    windows, image = context.windows_numbers, context.stack.image
    jitted = {outcome.package.name for outcome in kernels.outcomes(context) if outcome.fit == "jit"}
    for package in (package for package in context.packages if package.cuda):
        if kit := cuda.toolkit(libraries.cuda_in_use(context.stack, package)):
            yield kit.floor(windows), f"for {package}"
        if package.name in jitted and (kit := cuda.toolkit(package.cuda)):
            yield kit.own_driver(windows), f"for the PTX of {package}"
    for made in jit.compilations(context):
        if made.ptx and not made.assumed and made.row["scope"] == ALL:
            yield made.toolkit.own_driver(windows), f"for the PTX that {made.compiler} makes"
    if image and image.requires_cuda and (kit := cuda.toolkit(image.requires_cuda)):
        yield kit.own_driver(windows), f"for {image.reference} without forward compatibility"
