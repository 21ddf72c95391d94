"""Which builds the installers would pick, and where each CUDA library would come from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from envsolve.matrix import places
from envsolve.matrix.catalogue import Matrix
from envsolve.model.build import Image
from envsolve.model.machine import Machine
from envsolve.model.spec import Variant
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import numbers
from envsolve.resolve import pythons
from envsolve.resolve.assembly import assemble

_OLDEST_WORTH_NAMING = (3, 8)


def base_image(variant: Variant, matrix: Matrix) -> Image | None:
    return matrix.image(variant.image.value) if variant.image else None


def stacks(variant: Variant, machine: Machine, matrix: Matrix) -> Iterator[Stack]:
    """First the stack to judge: that of the newest Python with builds for the pins.

    When nobody chose the Python, those of the older Pythons that have builds follow.
    """
    image = base_image(variant, matrix)
    choice = pythons.choice(variant, machine, image, matrix)
    flawed = []
    found = False
    for python in choice.versions:
        if found and (choice.by != "nobody" or numbers(python) < _OLDEST_WORTH_NAMING):
            return
        stack = replace(assemble(variant, machine, image, python, matrix), python_stated=choice.stated)
        if any(_flaws(stack, matrix)):
            flawed.append(stack)
        else:
            found = True
            yield stack
    if not found:
        yield min(flawed, key=lambda stack: _flaws(stack, matrix))


def select(variant: Variant, machine: Machine, matrix: Matrix) -> Stack:
    return next(stacks(variant, machine, matrix))


def _flaws(stack: Stack, matrix: Matrix) -> tuple[int, int, int]:
    """How far a Python is from having a ready build of everything, from the channels that come first."""
    packages = stack.packages.values()
    return (
        len(stack.misses),
        sum(_built_only_for_others(own, matrix) for own in packages),
        sum(_rank(own, stack) for own in packages),
    )


def _rank(package: Package, stack: Stack) -> int:
    """conda takes an older Python before it takes a later channel's build."""
    if not (package.pin and package.build and package.build.conda) or package.pin.build:
        return 0
    names = places.channels(stack.variant.steps[package.step], package.pin)
    origins = [origin for name in names if (origin := f"conda:{name}") in places.CHANNELS_WITH_ROWS]
    return origins.index(package.build.origin) if package.build.origin in origins else 0


def _built_only_for_others(package: Package, matrix: Matrix) -> bool:
    build = package.build
    if (
        not package.pin
        or package.kind.role == "dependent"
        or (build and build.platform != "source" and not build.origin.endswith("unknown"))
    ):
        return False
    conda = package.pin.ecosystem == "conda"
    return any(row.pythons and row.conda == conda for row in matrix.builds(package.name, package.version or None))
