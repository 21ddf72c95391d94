"""Requirements that a wheel's metadata states and the stack does not meet."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from envsolve.model.build import Build
from envsolve.model.findings import Finding
from envsolve.model.spec import Pin
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import minor, numbers
from envsolve.needs.context import RuleContext, about, caution, fault
from envsolve.needs.markers import Interpreter
from envsolve.resolve.wheels import requirements


def unmet(stack: Stack) -> Iterator[tuple[Package, Pin, Package]]:
    """Each package, the requirement of its own that fails, and the package that fails it."""
    interpreter = Interpreter(stack.python, stack.platform)
    for package in stack.packages.values():
        build = package.build
        for need in requirements(build, package.extras, interpreter) if build and _in_pips_words(build) else ():
            other = stack.packages.get(need.name)
            if (
                other
                and other.version
                and not other.doubt
                and not (other.floats and not other.named and package.step == other.step)
                and not _may_be(other, need)
            ):
                yield package, need, other


def _in_pips_words(build: Build) -> bool:
    """A wheel's metadata is, and so is the tie that a conda build string spells out."""
    return not build.conda or build.origin == "conda:unknown"


def _may_be(package: Package, need: Pin) -> bool:
    """A series, such as conda's `numpy=1.21`, may land on any of its releases."""
    version, pin = package.version, package.pin
    if package.named and pin and pin.constraint.endswith("*") and not (package.build and package.build.pythons):
        return need.allows(version) or need.allows(f"{version}.99") or need.constraint.lstrip("=").startswith(version)
    return need.allows(package.full_version)


def broken(case: RuleContext, code: str) -> Iterator[Finding]:
    """The unmet requirements that belong under one code."""
    for package, need, other in unmet(case.stack):
        if _code(other) != code or not package.build:
            continue
        step = case.stack.variant.steps[package.step] if package.step >= 0 else None
        refused = step and package.step == other.step and not step.resolved and "no-deps" not in step.options
        refused = refused and not package.build.origin.endswith("unknown")
        finding = fault(
            code,
            package,
            f"{package.release} needs {replace(need, extras=())}, but {other.name} is {other.version}",
            about(package.build, f"{package.build} requires {need}"),
            symptom="ResolutionImpossible" if refused else "undefined symbol at import",
            span=other.span if other.named and (not package.named or not package.kind.base) else None,
        )
        same_series = need.exact and numbers(minor(need.exact)) == numbers(minor(other.version))
        compiled_against = other.project == package.kind.base or package.kind.role == "front"
        yield finding if refused or (compiled_against and not same_series) else caution(replace(finding, symptom=""))


def _code(package: Package) -> str:
    if package.kind.supplies:
        return "cudnn-mismatch" if "cudnn" in package.kind.supplies else "toolkit-mismatch"
    return "abi-mismatch" if package.kind.role == "dependency" else "companion-mismatch"
