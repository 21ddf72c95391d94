"""Findings for the known defects and hardware floors of particular releases, from `data/defects.csv`."""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix import cuda
from envsolve.model.findings import Finding, Need
from envsolve.model.machine import Gpu
from envsolve.model.needs import KernelNeed, KnownConflict
from envsolve.model.stack import Package
from envsolve.model.versions import pip_allows
from envsolve.needs import between
from envsolve.needs.context import RuleContext, caution, unmet


def check(context: RuleContext) -> Iterator[Finding]:
    for package in context.packages:
        for row in (row for row in between.defects(package, context.stack, context.matrix) if not row["beside"]):
            code, scope, symptom = row["code"], row["scope"], row["symptom"]
            evidence = cuda.evidence(f"{package.name}: {row['cause']}", row)
            if not row["gpus"]:
                where = f" with glibc {context.stack.glibc}" if row["glibc"] else ""
                need = Need(code=code, evidence=evidence, scope=scope, symptom=symptom)
                yield _finding(context, package, need, f"{where}: {row['cause']}")
            elif gpu := next((gpu for gpu in context.gpus if pip_allows(row["gpus"], gpu.arch.dotted)), None):
                need = KernelNeed(code=code, evidence=evidence, scope=scope, symptom=symptom, arch=gpu.arch)
                yield _finding(context, package, need, f" on {gpu}: {row['cause']}", gpu)
    for package, conflict, _ in context.unmet:
        if isinstance(conflict, KnownConflict):
            yield _finding(context, package, conflict, f": {conflict.cause}")


def _finding(context: RuleContext, package: Package, need: Need, how: str, gpu: Gpu | None = None) -> Finding:
    verb = "may fail" if need.evidence and need.evidence.basis == "inferred" else "fails"
    finding = unmet(need, package, f"{package} {verb}{how}", gpu=gpu)
    return caution(finding) if context.bystander(package) else finding
