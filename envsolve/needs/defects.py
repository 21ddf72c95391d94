"""Findings for the known defects and hardware floors of particular releases, from `data/defects.csv`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from envsolve.matrix import cuda
from envsolve.matrix.labels import torch_in
from envsolve.model.findings import Finding, Need
from envsolve.model.machine import Gpu
from envsolve.model.needs import KernelNeed, KnownConflict, LibraryNeed
from envsolve.model.stack import Package
from envsolve.model.versions import pip_allows
from envsolve.needs import between
from envsolve.needs.context import RuleContext, caution, unmet


def check(context: RuleContext) -> Iterator[Finding]:
    dependents = (own for own in context.stack.packages.values() if own.kind.role == "dependent" and own.named)
    for package in (*context.packages, *dependents):
        for row in (row for row in between.defects(package, context.stack, context.matrix) if not row["beside"]):
            code, scope, symptom = row["code"], row["scope"], row["symptom"]
            evidence = cuda.evidence(f"{package.name}: {row['cause']}", row)
            if library := row["without"]:
                if _lacks(context, package, library):
                    lack = LibraryNeed(code=code, evidence=evidence, scope=scope, symptom=symptom, library=library)
                    how = f": {row['cause']}, and the image has none"
                    yield _finding(context, package, replace(lack, found=False), how)
            elif not row["gpus"]:
                where = f" with glibc {context.stack.glibc}" if row["glibc"] else ""
                need = Need(code=code, evidence=evidence, scope=scope, symptom=symptom)
                yield _finding(context, package, need, f"{where}: {row['cause']}")
            elif gpu := next((gpu for gpu in context.gpus if pip_allows(row["gpus"], gpu.arch.dotted)), None):
                need = KernelNeed(code=code, evidence=evidence, scope=scope, symptom=symptom, subject=str(gpu.arch))
                yield _finding(context, package, need, f" on {gpu}: {row['cause']}", gpu)
    for package, conflict, other in context.unmet:
        if isinstance(conflict, between.EditedConflict):
            message = f"{package} as published fails beside {other.release}: {conflict.subject}"
            help = "make sure that the edit cures this; `envsolve verify` imports it"
            yield caution(unmet(conflict, package, f"{message}; the recipe edits its files", help=help))
        elif isinstance(conflict, KnownConflict):
            finding = _finding(context, package, conflict, f" beside {other.release}: {conflict.subject}")
            # Between two packages that only come along, a bound that the matrix lacks may hold the newest back.
            is_a_guess = other.doubt or (other.floats and not other.named and not package.named)
            yield caution(finding) if is_a_guess else finding


def _lacks(context: RuleContext, package: Package, library: str) -> bool:
    """Whether an image is known to hold no copy for the plain release. A page named for torch has prebuilt ones."""
    stack = context.stack
    if not (package.named and stack.image and stack.system.complete) or package.step < 0:
        return False
    prebuilt = any(torch_in(source.address) for source in stack.variant.steps[package.step].sources)
    return not (prebuilt or stack.copies(library))


def _finding(context: RuleContext, package: Package, need: Need, how: str, gpu: Gpu | None = None) -> Finding:
    verb = "may fail" if need.evidence and need.evidence.basis == "inferred" else "fails"
    finding = unmet(need, package, f"{package} {verb}{how}", gpu=gpu)
    return caution(finding) if context.bystander(package) else finding
