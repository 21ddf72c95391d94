"""What a stack that passes still needs in order to stay that way: bounds, and pins that suit its Python."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from envsolve.matrix import builds, places
from envsolve.matrix.labels import stated_version
from envsolve.model.changes import Change, PinChange, SourceChange
from envsolve.model.spec import Pin, Source
from envsolve.model.stack import Stack
from envsolve.model.versions import is_prerelease, minor, numbers, order
from envsolve.needs.context import ALL
from envsolve.repair.goal import Goal
from envsolve.repair.moves.bounds import capped
from envsolve.resolve import pythons
from envsolve.rules.abi_mismatch import caps


def within_sources(before: Stack, stack: Stack, goal: Goal) -> Iterator[Change]:
    """The spec must install from the sources that its proof used: other channels go, and the allowed ones come."""
    allowed = [source for source in goal.sources if "://" not in source and source != places.PYPI]
    reason = f"only {' and '.join(goal.sources)} may be used"
    for number, step in enumerate(stack.variant.steps) if allowed else ():
        if step.installer != "conda":
            continue
        listed = {places.channel(source.address): source for source in step.sources if source.kind == "channel"}
        barred = [own for name, own in listed.items() if f"conda:{name}" not in goal.origins and name != "nodefaults"]
        wanted = [name for name in allowed if name not in listed]
        if barred and "defaults" not in allowed and "nodefaults" not in listed and not stack.variant.image:
            yield SourceChange(number, barred.pop(), Source("channel", "nodefaults"), reason)
        for old, name in zip_longest(barred, wanted):
            yield SourceChange(number, old, Source("channel", name) if name else None, reason)
        for pin in step.pins:
            if pin.source and f"conda:{places.channel(pin.source)}" not in goal.origins:
                yield PinChange(number, pin, replace(pin, source=""), reason)


def bounds(before: Stack, stack: Stack, goal: Goal) -> Iterator[PinChange]:
    """The caps that the stack needs, though nothing in the spec breaks them yet."""
    needed = {
        cap.row["dependency"]: cap
        for cap in caps(stack)
        if cap.package.step >= 0 and cap.row["dependency"] not in goal.keep
        if cap.row["scope"] == ALL or (stack.extensions and "extensions" in cap.row["scope"])
    }
    return (capped(cap, stack) for cap in needed.values())


def settled_python(before: Stack, stack: Stack, goal: Goal) -> Iterator[PinChange]:
    """conda chooses Python without regard to the wheels that pip installs afterwards."""
    choice, steps = pythons.choice(stack.variant, goal.machines[0], stack.image), stack.variant.steps
    wheels = [
        p for p in stack.packages.values() if p.kind.computes and p.build and p.build.pythons and not p.build.conda
    ]
    if choice.by == "solver" and wheels and not stack.variant.image:
        number = next(number for number, step in enumerate(steps) if step.installer == "conda")
        fitting = [own for own in choice.versions if all(p.build and own in p.build.pythons for p in wheels)]
        python = next((own for own in reversed(fitting) if numbers(own) >= numbers(before.python)), stack.python)
        reason = f"conda could otherwise take a Python that {wheels[0].release} has no wheel for"
        yield PinChange(number, choice.pin, Pin("python", "conda", f"{python}.*"), reason)


def for_new_python(before: Stack, stack: Stack, goal: Goal) -> Iterator[PinChange]:
    """The conflicts that show without a solver: build strings that name a Python, and a NumPy that predates it."""
    for number, step in enumerate(stack.variant.steps) if before.python != stack.python else ():
        for pin in (pin for pin in step.pins if pin.name not in goal.keep):
            tagged = re.search(r"(?:py|cp)([23])\.?(\d+)", pin.build) if pin.ecosystem == "conda" else None
            if pin.name == "numpy" and (version := _first_for(pin, stack.python)):
                constraint = f"=={version}" if pin.ecosystem == "pip" else f"{minor(version)}.*"
                new = replace(pin, constraint=constraint, build="")
                yield PinChange(number, pin, new, f"the nearest release for Python {stack.python}")
            elif pin.name == "python_abi":
                yield PinChange(number, pin, None, "it ties the environment to the old Python")
            elif tagged and f"{tagged[1]}.{tagged[2]}" != stack.python:
                yield PinChange(number, pin, replace(pin, build=""), "that build is for the old Python")


def _first_for(pin: Pin, python: str) -> str:
    """The oldest release with a wheel for a Python, if the pin names an older one."""
    stated = stated_version(pin)
    for version in reversed(builds.releases(pin.name)) if stated else ():
        if not is_prerelease(version) and any(python in build.pythons for build in builds.builds(pin.name, version)):
            return version if order(version) > order(stated) and not pin.allows(version) else ""
    return ""
