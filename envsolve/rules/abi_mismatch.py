"""NumPy 2, MKL, glibc or the C++ ABI breaks the stack.

Old releases set no upper bound on what they were compiled against, so a spec that once worked gets NumPy 2, a new MKL,
protobuf or setuptools today. It is an error when the spec pins the version that breaks, and a warning when that package
floats, since another package may hold it back.

Add the bound that the finding names.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from envsolve.matrix import cuda, packages
from envsolve.model.findings import Finding
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import numbers, pip_allows
from envsolve.needs import ties
from envsolve.needs.context import ALL, RuleContext, caution, fault

CODE = "abi-mismatch"


class Cap(NamedTuple):
    """A bound that a package needs and the stack does not keep."""

    package: Package
    row: dict[str, str]
    dependency: Package | None
    certain: bool

    def __str__(self) -> str:
        return self.row["dependency"] + self.row["works"]


def check(case: RuleContext) -> Iterator[Finding]:
    for cap in caps(case.stack):
        row, found = cap.row, cap.dependency
        if not row["works"]:  # An undeclared need, which other packages nearly always meet. A fix makes sure.
            continue
        if not cap.certain and (row["scope"] != ALL or row["basis"] == "inferred") and not _builds_with(case, cap):
            continue
        state = f"it is {found.version}" if found and cap.certain else "nothing in the spec holds it there"
        finding = fault(
            CODE,
            cap.package,
            f"{cap.package.release} needs {cap}, and {state}",
            cuda.evidence(f"{cap.package.name} {row['versions']} needs {cap}", row),
            scope=row["scope"],
            help=f"add `{cap}`",
            symptom=row["symptom"],
            span=found.span if found and found.named else None,
        )
        relevant = row["scope"] == ALL or _builds_with(case, cap)
        yield finding if cap.certain and relevant and not case.bystander(cap.package) else caution(finding)
    yield from ties.broken(case, CODE)


def _builds_with(case: RuleContext, cap: Cap) -> bool:
    return bool(case.stack.extensions) and "extensions" in cap.row["scope"]


def caps(stack: Stack) -> Iterator[Cap]:
    for package in stack.packages.values():
        build = package.build
        for row in packages.rows_for("caps", package.project, package.version) if build else ():
            if not build or row["origin"] not in ("", build.origin) or row["platform"] not in ("", stack.platform):
                continue
            # conda-forge and Anaconda rebuild and bound their packages themselves.
            rebuilt = build.conda and build.origin != "conda:pytorch"
            if rebuilt or numbers(stack.python) < numbers(row["from_python"]):
                continue
            found = stack.packages.get(row["dependency"])
            settled = package.step < 0 or stack.variant.steps[package.step].resolved
            if not (_kept(found, row["works"]) if found else settled):
                yield Cap(package, row, found, bool(found and _excludes(found, row["works"])))


def _kept(dependency: Package, works: str) -> bool:
    if dependency.version or not works:
        return pip_allows(works, dependency.version)
    limit, pin = works.lstrip("<"), dependency.pin
    return bool(pin and dependency.named and not pin.allows(limit) and not pin.allows("9999"))


def _excludes(dependency: Package, works: str) -> bool:
    """Whether the spec itself leaves no version that works."""
    pin, limit = dependency.pin, works.lstrip("<")
    floor = pin and dependency.named and pin.constraint.startswith(">") and numbers(pin.constraint.lstrip(">="))
    return not dependency.floats or bool(floor and (*floor, 0) >= numbers(limit))
