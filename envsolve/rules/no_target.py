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
from envsolve.needs.context import RuleContext
from envsolve.rules import arch_dropped, arch_too_new, compiler_arch, defects, driver_floor, ptx_jit_only

CODE = "no-target"


def check(case: RuleContext) -> Iterator[Finding]:
    if case.gpus or not any(package.kind.computes and not case.bystander(package) for package in case.packages):
        return
    message = "there is no GPU to judge against" + (f" ({case.machine.absent})" if case.machine.nodes else "")
    if any(package.cuda for package in case.packages):
        floor = driver_floor.lowest(case)[0]
        message += f"; the spec supports {_supported(case)}" + (f", with driver {floor} or newer" if floor else "")
    help = "name a target, as in `--gpu a100 --driver 535`"
    yield Finding(code=CODE, severity="note", message=message, help=help, undecided=True)


def _supported(case: RuleContext) -> str:
    rows = [row for row in table("architectures") if not Arch.of(int(row["sm"])).tegra]
    runs = []
    for verdict, group in groupby(rows, key=lambda row: _verdict(case, Arch.of(int(row["sm"])))):
        first, *others = group
        ends = [f"{row['family']} (sm_{row['sm']})" for row in (first, *others[-1:])]
        if verdict:
            runs.append(" to ".join(ends) + (" through JIT" if verdict == "jit" else ""))
    return ", ".join(runs) or "no GPU"


def _verdict(case: RuleContext, arch: Arch) -> str:
    trial = RuleContext(case.stack, replace(case.machine, gpus=(Gpu(str(arch), arch),)))
    rules = (arch_too_new, arch_dropped, compiler_arch, defects, ptx_jit_only)
    found = [finding for rule in rules for finding in rule.check(trial)]
    if any(finding.severity == "error" for finding in found):
        return ""
    return "jit" if any(finding.code == ptx_jit_only.CODE for finding in found) else "native"
