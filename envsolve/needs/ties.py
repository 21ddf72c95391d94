"""Findings for requirements that a wheel's metadata states and the stack does not meet."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from envsolve.model.findings import Finding
from envsolve.model.needs import ReleaseNeed
from envsolve.model.stack import Package
from envsolve.model.versions import minor
from envsolve.needs.context import RuleContext, caution, unmet


def broken(context: RuleContext, code: str) -> Iterator[Finding]:
    """Those that belong under one code."""
    for package, need, other in context.unmet:
        if not (isinstance(need, ReleaseNeed) and need.stated_by == "metadata" and need.code == code):
            continue
        left_to_installer = other.floats and not other.named and package.step == other.step
        if other.doubt or left_to_installer:
            continue
        refused = _installer_refuses(context, package, other)
        finding = unmet(
            need,
            package,
            f"{package.release} needs {need}, but {other.name} is {other.version}",
            span=other.span if other.named and (not package.named or not package.kind.base) else None,
        )
        same_series = need.constraint.startswith("==") and "*" not in need.constraint
        same_series = same_series and minor(need.constraint.lstrip("=")) == minor(other.version)
        compiled_against = other.project == package.kind.base or package.kind.role == "front"
        if refused or (compiled_against and not same_series):
            yield replace(finding, symptom="ResolutionImpossible" if refused else "undefined symbol at import")
        else:
            yield caution(finding)


def _installer_refuses(context: RuleContext, package: Package, other: Package) -> bool:
    """An installer checks only the packages of one command, and only against metadata that it has."""
    if package.step < 0 or package.step != other.step or not package.build:
        return False
    step = context.stack.variant.steps[package.step]
    return not (step.resolved or "no-deps" in step.options or package.build.origin.endswith("unknown"))
