"""Which builds the installers would pick, and where each CUDA library would come from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from envsolve.matrix import places
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.labels import stated_version
from envsolve.model.build import Image
from envsolve.model.machine import Machine
from envsolve.model.spec import Pin, Variant
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import numbers
from envsolve.needs.markers import Interpreter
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

    def stack_for(python: str) -> Stack:
        return assemble(variant, machine, image, python, matrix)._replace(python_stated=choice.stated)

    frameworks = _frameworks(variant, matrix) if len(choice.versions) > 1 else {}
    platform = variant.platform or machine.platform
    likely = [python for python in choice.versions if _suits(Interpreter(python, platform), frameworks, matrix)]
    flawed: list[Stack] = []
    found = False
    for python in likely:
        if found and (choice.by != "nobody" or numbers(python) < _OLDEST_WORTH_NAMING):
            return
        if any(_flaws(stack := stack_for(python), matrix)):
            flawed.append(stack)
        else:
            found = True
            yield stack
    if not found:
        yield min(flawed or map(stack_for, choice.versions), key=lambda stack: _flaws(stack, matrix))


def _frameworks(variant: Variant, matrix: Matrix) -> dict[str, list[Pin]]:
    """The pins of each framework that the Python can matter to, from the last step that names it."""
    found: dict[str, list[Pin]] = {}
    for step in variant.steps:
        pins = [pin for pin in step.pins if (pin.exact or "python" in pin.marker) and not pin.only_constrains]
        names = {pin.name for pin in pins if (role := matrix.role(pin.name, pin.ecosystem)) and role.computes}
        found |= {name: [pin for pin in step.pins if pin.name == name] for name in names}
    return found


def _suits(interpreter: Interpreter, frameworks: Mapping[str, Sequence[Pin]], matrix: Matrix) -> bool:
    """Whether a Python gets each framework at all: no marker leaves it out, and its pinned release has a build."""
    for name, pins in frameworks.items():
        applying = [pin for pin in pins if interpreter.meets(pin.marker)]
        if not applying:
            others = (interpreter._replace(python=python) for python in pythons.known(matrix))
            if any(other.meets(pin.marker) for other in others for pin in pins):
                return False
        for pin in applying:
            release = matrix.builds(name, stated_version(pin)) if pin.exact and pin.ecosystem == "pip" else ()
            wheels = [build for build in release if not build.conda]
            if wheels and not pin.url and not any(map(interpreter.has_python, wheels)):
                return False
    return True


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
    if conda and not package.kind.computes:  # Its build follows the framework's, and is not looked up.
        return False
    series = matrix.allowed(package.pin._replace(name=package.name)) if package.is_series else [package.version or None]
    return any(row.pythons and row.conda == conda for version in series for row in matrix.builds(package.name, version))
