"""Which Python an environment would have."""

import re
import sys
from functools import lru_cache
from typing import NamedTuple

from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.labels import stated_version
from envsolve.model.build import Image
from envsolve.model.machine import Machine
from envsolve.model.spec import Pin, Variant
from envsolve.model.versions import minor, numbers, pip_allows


class PythonChoice(NamedTuple):
    """The Pythons left open, newest first, and what settles it."""

    versions: tuple[str, ...]
    by: str
    """`target`, `command`, `pin`, `constraint`, `image` or `active`; `solver` or `nobody` when several are open."""
    pin: Pin | None = None

    @property
    def stated(self) -> bool:
        return self.by not in ("active", "solver", "nobody")


@lru_cache(maxsize=8)
def known(matrix: Matrix) -> tuple[str, ...]:
    """From the newest that torch has builds for, back to 2.7."""
    latest = matrix.builds(matrix.extension_base, matrix.releases(matrix.extension_base)[0])
    newest = max((numbers(python)[1] for build in latest for python in build.pythons), default=sys.version_info.minor)
    return (*(f"3.{number}" for number in range(newest, 4, -1)), "2.7")


def newer_than(python: str, matrix: Matrix) -> list[str]:
    """Nearest first."""
    return [other for other in reversed(known(matrix)) if numbers(other) > numbers(python)]


def choice(variant: Variant, machine: Machine, image: Image | None, matrix: Matrix) -> PythonChoice:
    if machine.python:
        return PythonChoice((machine.python,), "target")
    commands = [step.python for step in variant.steps if step.python and step.installer != "conda"]
    if commands and "." in commands[-1]:
        return PythonChoice((minor(commands[-1]),), "command")
    conda = [pin for step in variant.steps for pin in step.pins if pin.name == "python" and pin.ecosystem == "conda"]
    pin = next((pin for pin in reversed(conda) if pin.constraint), None)
    if pin and len(numbers(stated_version(pin))) > 1:
        return PythonChoice((minor(stated_version(pin)),), "pin", pin)
    if pin:
        return PythonChoice(_open(pin, matrix), "solver", pin)
    stated = variant.python.value if variant.python else ""
    allowed = tuple(python for python in known(matrix) if _within(stated, python)) or known(matrix)
    if len(allowed) == 1:
        return PythonChoice(allowed, "constraint")
    if installed := _of_image(variant, image, commands[-1] if commands else ""):
        return PythonChoice((installed,), "image")
    if any(step.installer == "conda" for step in variant.steps):
        return PythonChoice(allowed, "solver", next(iter(conda), None))
    if machine.active_python in allowed and not variant.image and not any(step.resolved for step in variant.steps):
        return PythonChoice((machine.active_python,), "active")
    return PythonChoice(allowed, "nobody")


def _open(pin: Pin, matrix: Matrix) -> tuple[str, ...]:
    return tuple(
        python for python in known(matrix) if pin.allows(f"{python}.0") or pin.allows(f"{python}.99")
    ) or known(matrix)


def _within(constraint: str, python: str) -> bool:
    patches = {"0", "99", *re.findall(rf"{re.escape(python)}\.(\d+)", constraint)}
    return any(pip_allows(constraint, f"{python}.{patch}") for patch in patches)


def _of_image(variant: Variant, image: Image | None, command: str) -> str:
    """The image's own Python, or the one that apt adds to it. Two from apt leave it open."""
    if image and image.python:
        return image.python
    names = [pin.name for step in variant.steps if step.installer == "apt" for pin in step.pins]
    versioned = {match[1] for name in names if (match := re.fullmatch(r"python(3\.\d+)(-\w+)?", name))}
    if versioned:
        return versioned.pop() if len(versioned) == 1 else ""
    if any(name.startswith("python3") for name in names) and command != "2":
        return image.distro_python if image else ""
    return "2.7" if {"python-pip", "python2", "python2.7"} & set(names) else ""
