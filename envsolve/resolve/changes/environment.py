"""Changes that keep the rest of a conda spec in step with a fix: its channels, its Python, its build strings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from envsolve.matrix import places
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.labels import cuda_in, torch_in, without_cuda
from envsolve.model.changes import Change, PinChange, SourceChange
from envsolve.model.spec import Pin, Source
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import minor, numbers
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
                yield PinChange(number, pin, pin._replace(source=""), reason)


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
                yield PinChange(number, pin, pin._replace(build=""), "that build is for the old Python")


def for_new_framework(stack: Stack, old: Package, new: Package, matrix: Matrix) -> Iterator[Change]:
    """Channel labels, and build strings of packages that the matrix does not know, which name the old build."""
    step, other_cuda = stack.variant.steps[new.step], minor(old.cuda) != minor(new.cuda)
    for source in step.sources if other_cuda else ():
        stem, label, name = source.address.partition("/label/")
        if cuda_in(name) and cuda_in(name) != new.cuda:
            name = re.sub(
                r"cuda-[\d.]+", f"cuda-{new.cuda}.0", re.sub(r"cu\d+", f"cu{new.cuda.replace('.', '')}", name)
            )
            reason = f"that label holds builds for CUDA {cuda_in(source.address)}"
            yield SourceChange(new.step, source, Source("channel", stem + label + name), reason)
    for pin in (pin for pin in step.pins if pin.build and not matrix.role(pin.name, "conda")):
        if torch_in(pin.build) not in ("", minor(new.version)) or (other_cuda and cuda_in(pin.build)):
            constraint = f">={without_cuda(pin.exact)}" if pin.exact else pin.constraint
            yield PinChange(new.step, pin, pin._replace(constraint=constraint, build=""), f"that build is for {old}")
