"""Small cures: a bound on a dependency, or the removal of a duplicate provider."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from envsolve.model.changes import PinChange
from envsolve.model.findings import Finding
from envsolve.model.spec import Pin
from envsolve.model.stack import Stack
from envsolve.needs import ties
from envsolve.repair.goal import Cost, Goal, Move
from envsolve.rules.abi_mismatch import Cap, caps


def moves(finding: Finding, stack: Stack, goal: Goal) -> Iterator[Move]:
    for cap in caps(stack):
        if cap.certain and cap.package.name == finding.package and not (cap.dependency and goal.kept(cap.dependency)):
            yield Move(cap.row["dependency"], Cost(), partial(list, [capped(cap, stack)]))
    for package, need, other in ties.unmet(stack):
        leaf = other.kind.role in ("dependency", "provider", "companion") and other.kind.base != package.project
        if package.name == finding.package and leaf and other.named and other.pin and not goal.kept(other):
            new = replace(other.pin, constraint=need.constraint, build="")
            change = PinChange(other.step, other.pin, new, f"what {package.release} requires")
            yield Move(other.project, Cost(), partial(list, [change]))
    for earlier in stack.shadowed if finding.code == "duplicate-provider" else ():
        pair = (stack.packages[earlier.project], earlier)
        for goes, stays in (pair, pair[::-1]):
            if goes.named and goes.name not in goal.keep and stays.kind.computes:
                change = PinChange(goes.step, goes.pin, None, f"{stays.name} supplies {stays.project} too")
                yield Move(f"duplicate {goes.name}", Cost(), partial(list, [change]))


def capped(cap: Cap, stack: Stack) -> PinChange:
    """Put the bound on the spec's own pin, or add one beside the package that needs it."""
    row, found = cap.row, cap.dependency
    reason = f"{cap.package.release} does not work with {row['dependency']} {row['works'].lstrip('<')} or newer"
    if not row["works"]:
        reason = f"{cap.package.release} imports {row['dependency']} without asking for it"
    if found and found.named and found.pin:
        pin = found.pin
        constraint = row["works"] if cap.certain or not pin.constraint else f"{pin.constraint},{row['works']}"
        return PinChange(found.step, pin, replace(pin, constraint=constraint, build=""), reason)
    step = max(cap.package.step, 0)
    conda = stack.variant.steps[step].installer == "conda"
    return PinChange(step, None, Pin(row["dependency"], "conda" if conda else "pip", row["works"]), reason)
