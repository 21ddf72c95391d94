"""Changes that keep the rest of a conda spec in step with a fix: its channels, its Python, its build strings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from envsolve.matrix import places
from envsolve.model.changes import Change, PinChange, SourceChange
from envsolve.model.spec import Pin, Source
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import numbers
from envsolve.resolve.pythons import PythonChoice


def within_sources(stack: Stack, sources: Sequence[str], origins: frozenset[str]) -> Iterator[Change]:
    """The spec must install from the sources that its proof used: other channels go, and the allowed ones come."""
    allowed = [source for source in sources if "://" not in source and source != places.PYPI]
    reason = f"only {' and '.join(sources)} may be used"
    for number, step in enumerate(stack.variant.steps) if allowed else ():
        if step.installer != "conda":
            continue
        listed = {places.channel(source.address): source for source in step.sources if source.kind == "channel"}
        barred = [own for name, own in listed.items() if f"conda:{name}" not in origins and name != "nodefaults"]
        wanted = [name for name in allowed if name not in listed]
        if barred and "defaults" not in allowed and "nodefaults" not in listed and not stack.variant.image:
            yield SourceChange(number, barred.pop(), Source("channel", "nodefaults"), reason)
        for old, name in zip_longest(barred, wanted):
            yield SourceChange(number, old, Source("channel", name) if name else None, reason)
        for pin in step.pins:
            if pin.source and f"conda:{places.channel(pin.source)}" not in origins:
                yield PinChange(number, pin, replace(pin, source=""), reason)


def settled_python(
    stack: Stack, chosen: Sequence[Package], choice: PythonChoice, old_python: str
) -> Iterator[PinChange]:
    """conda chooses Python without regard to the wheels that pip installs afterwards."""
    wheels = [
        own.build for own in chosen if own.kind.computes and own.build and own.build.pythons and not own.build.conda
    ]
    if choice.by == "solver" and wheels and not stack.variant.image:
        number = next(number for number, step in enumerate(stack.variant.steps) if step.installer == "conda")
        fitting = [own for own in choice.versions if all(own in build.pythons for build in wheels)]
        python = next((own for own in reversed(fitting) if numbers(own) >= numbers(old_python)), stack.python)
        reason = f"conda could otherwise take a Python that {wheels[0].name} {wheels[0].version} has no wheel for"
        yield PinChange(number, choice.pin, Pin("python", "conda", f"{python}.*"), reason)


def for_new_python(stack: Stack, keep: frozenset[str]) -> Iterator[PinChange]:
    """The conflicts that show without a solver: build strings that name another Python."""
    for number, step in enumerate(stack.variant.steps):
        for pin in (pin for pin in step.pins if pin.ecosystem == "conda" and pin.name not in keep):
            tagged = re.search(r"(?:py|cp)([23])\.?(\d+)", pin.build)
            if pin.name == "python_abi":
                yield PinChange(number, pin, None, "it ties the environment to the old Python")
            elif tagged and f"{tagged[1]}.{tagged[2]}" != stack.python:
                yield PinChange(number, pin, replace(pin, build=""), "that build is for the old Python")
