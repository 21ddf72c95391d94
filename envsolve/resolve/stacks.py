"""Which builds the installers would pick, and where each CUDA library would come from."""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix import builds, places, private
from envsolve.model.build import Image
from envsolve.model.machine import Machine
from envsolve.model.spec import Variant
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import numbers
from envsolve.resolve import pythons
from envsolve.resolve.assembly import assemble

_OLDEST_WORTH_NAMING = (3, 8)
_CHANNELS_WITH_ROWS = ("conda:pytorch", "conda:conda-forge", "conda:defaults")


def base_image(variant: Variant) -> Image | None:
    if not variant.image:
        return None
    from envsolve.matrix.images import image

    return private.image(variant.image.value) or image(variant.image.value)


def stacks(variant: Variant, machine: Machine) -> Iterator[Stack]:
    """First the stack to judge: that of the newest Python with builds for the pins.

    When nobody chose the Python, those of the older Pythons that have builds follow.
    """
    image = base_image(variant)
    choice = pythons.choice(variant, machine, image)
    flawed = []
    found = False
    for python in choice.versions:
        if found and (choice.by != "nobody" or numbers(python) < _OLDEST_WORTH_NAMING):
            return
        stack = assemble(variant, machine, image, python)
        if any(_flaws(stack)):
            flawed.append(stack)
        else:
            found = True
            yield stack
    if not found:
        yield min(flawed, key=_flaws)


def select(variant: Variant, machine: Machine) -> Stack:
    return next(stacks(variant, machine))


def _flaws(stack: Stack) -> tuple[int, int, int]:
    """How far a Python is from having a ready build of everything, from the channels that come first."""
    packages = stack.packages.values()
    return len(stack.misses), sum(map(_built_only_for_others, packages)), sum(_rank(own, stack) for own in packages)


def _rank(package: Package, stack: Stack) -> int:
    """conda takes an older Python before it takes a later channel's build."""
    if not (package.pin and package.build and package.build.conda) or package.pin.build:
        return 0
    names = places.channels(stack.variant.steps[package.step], package.pin)
    origins = [origin for name in names if (origin := f"conda:{name}") in _CHANNELS_WITH_ROWS]
    return origins.index(package.build.origin) if package.build.origin in origins else 0


def _built_only_for_others(package: Package) -> bool:
    build = package.build
    if not package.pin or (build and build.platform != "source" and not build.origin.endswith("unknown")):
        return False
    conda = package.pin.ecosystem == "conda"
    return any(row.pythons and row.conda == conda for row in builds.builds(package.name, package.version or None))
