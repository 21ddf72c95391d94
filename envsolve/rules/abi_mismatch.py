"""NumPy 2, MKL, glibc or the C++ ABI breaks the stack.

Old releases set no upper bound on what they were compiled against, so a spec that once worked gets NumPy 2, a new MKL,
protobuf or setuptools today. It is an error when the spec pins the version that breaks, and a warning when that package
is unpinned, since another package may hold it back.

Add the bound that the finding names.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.model.findings import ALL, Finding
from envsolve.model.needs import ReleaseNeed
from envsolve.model.stack import Package
from envsolve.model.versions import holds_no_version, numbers
from envsolve.needs import between, ties
from envsolve.needs.context import RuleContext, caution, unmet

CODE = "abi-mismatch"


def check(context: RuleContext) -> Iterator[Finding]:
    for package, cap in open_caps(context):
        if not cap.constraint:  # An undeclared dependency, which other packages nearly always bring. A fix adds it.
            continue
        found = context.stack.packages.get(cap.project)
        certain = _breach(context, cap, found)
        builds_with_it = cap.scope != ALL and between.matters(cap, context.stack)
        doubtful = cap.scope != ALL or (cap.evidence and cap.evidence.basis == "inferred")
        if doubtful and not certain and not builds_with_it:
            continue
        finding = unmet(
            cap,
            package,
            f"{package.release} needs {cap}, and {certain or 'nothing in the spec holds it there'}",
            help=f"add `{cap}`",
            span=found.span if found and found.named else None,
        )
        counts = certain and between.matters(cap, context.stack) and not context.bystander(package)
        yield finding if counts else caution(finding)
    yield from ties.broken(context, CODE)


def open_caps(context: RuleContext) -> Iterator[tuple[Package, ReleaseNeed]]:
    """The caps that nothing in the stack is known to keep."""
    stack = context.stack
    for package, need in context.needs:
        if isinstance(need, ReleaseNeed) and need.stated_by == "cap":
            found = stack.packages.get(need.project)
            settled = package.step < 0 or stack.variant.steps[package.step].resolved
            if not (_keeps(found, need) if found else settled):
                yield package, need


def _keeps(dependency: Package, cap: ReleaseNeed) -> bool:
    if dependency.version or not cap.constraint:
        return cap.met_by(dependency)
    limit, pin = cap.constraint.lstrip("<"), dependency.pin
    return bool(pin and dependency.named and not pin.allows(limit) and not pin.allows("9999"))


def _breach(context: RuleContext, cap: ReleaseNeed, dependency: Package | None) -> str:
    """How the stack leaves no version that works; empty when it leaves one."""
    if dependency is None:
        return ""
    pin, limit = dependency.pin, cap.constraint.lstrip("<")
    floor = pin and dependency.named and pin.constraint.startswith(">") and numbers(pin.constraint.lstrip(">="))
    if not dependency.floats or (floor and (*floor, 0) >= numbers(limit)):
        return f"it is {dependency.version or pin}"
    for other, need in context.needs:
        pinned = not other.floats and other.step == dependency.step and need.project == cap.project
        if pinned and isinstance(need, ReleaseNeed) and holds_no_version(f"{need.constraint},{cap.constraint}"):
            return f"{other.release} needs {need}"
    return ""
