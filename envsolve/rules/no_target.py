"""No GPU was found and none was declared, so only what needs no GPU was checked.

The report lists the GPUs and drivers that the spec supports, and the verdict is undecided (exit status 3). Declare a
target with `--gpu` and `--driver`, or `ENVSOLVE_GPU` and `ENVSOLVE_DRIVER`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from envsolve.matrix.tables import table
from envsolve.model.findings import Finding
from envsolve.model.kernels import Arch
from envsolve.model.machine import Gpu
from envsolve.needs import defects
from envsolve.needs.context import RuleContext
from envsolve.rules import arch_dropped, arch_too_new, compiler_arch, driver_floor, ptx_jit_only

CODE = "no-target"


def check(context: RuleContext) -> Iterator[Finding]:
    if context.gpus or not any(
        package.kind.computes and not context.bystander(package) for package in context.packages
    ):
        return
    message = "there is no GPU to judge against" + (f" ({context.machine.absent})" if context.machine.nodes else "")
    if any(package.cuda for package in context.packages):
        floor = driver_floor.lowest(context)[0]
        message += f"; the spec supports {_supported(context)}" + (f", with driver {floor} or newer" if floor else "")
    help = "name a target, as in `--gpu a100 --driver 535`"
    yield Finding(code=CODE, severity="note", message=message, help=help, undecided=True)


def _supported(context: RuleContext) -> str:
    rows = [row for row in table("architectures") if not Arch.of(int(row["sm"])).tegra]
    runs = []
    for verdict, group in groupby(rows, key=lambda row: _verdict(context, Arch.of(int(row["sm"])))):
        first, *others = group
        ends = [f"{row['family']} (sm_{row['sm']})" for row in (first, *others[-1:])]
        if verdict:
            runs.append(" to ".join(ends) + (" through JIT" if verdict == "jit" else ""))
    return ", ".join(runs) or "no GPU"


def _verdict(context: RuleContext, arch: Arch) -> str:
    trial = RuleContext(context.stack, replace(context.machine, gpus=(Gpu(str(arch), arch),)), context.matrix)
    rules = (arch_too_new, arch_dropped, compiler_arch, defects, ptx_jit_only)
    found = [finding for rule in rules for finding in rule.check(trial)]
    if any(finding.severity == "error" for finding in found):
        return ""
    return "jit" if any(finding.code == ptx_jit_only.CODE for finding in found) else "native"
