"""Which Python an environment would have."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from envsolve.matrix import builds
from envsolve.matrix.labels import stated_version
from envsolve.model.build import Image
from envsolve.model.machine import Machine
from envsolve.model.spec import Pin, Variant
from envsolve.model.versions import minor, numbers, pip_allows


class Choice(NamedTuple):
    """The Pythons left open, newest first, and what settles it."""

    versions: tuple[str, ...]
    by: str
    """`target`, `command`, `pin`, `constraint`, `image` or `active`; `solver` or `nobody` when several are open."""
    pin: Pin | None = None


@cache
def known() -> tuple[str, ...]:
    """From the newest that torch has builds for, back to 2.7."""
    latest = builds.builds("torch", builds.releases("torch")[0])
    newest = max(numbers(python)[1] for build in latest for python in build.pythons)
    return (*(f"3.{number}" for number in range(newest, 4, -1)), "2.7")


def newer_than(python: str) -> list[str]:
    """Nearest first."""
    return [other for other in reversed(known()) if numbers(other) > numbers(python)]


def choice(variant: Variant, machine: Machine, image: Image | None) -> Choice:
    if machine.python:
        return Choice((machine.python,), "target")
    commands = [step.python for step in variant.steps if step.python and step.installer != "conda"]
    if commands and "." in commands[-1]:
        return Choice((minor(commands[-1]),), "command")
    conda = [pin for step in variant.steps for pin in step.pins if pin.name == "python" and pin.ecosystem == "conda"]
    pin = next((pin for pin in reversed(conda) if pin.constraint), None)
    if pin and len(numbers(stated_version(pin))) > 1:
        return Choice((minor(stated_version(pin)),), "pin", pin)
    if pin:
        return Choice(_open(pin), "solver", pin)
    stated = variant.python.value if variant.python else ""
    allowed = tuple(python for python in known() if _within(stated, python)) or known()
    if len(allowed) == 1:
        return Choice(allowed, "constraint")
    if installed := _of_image(variant, image, commands[-1] if commands else ""):
        return Choice((installed,), "image")
    if any(step.installer == "conda" for step in variant.steps):
        return Choice(allowed, "solver", next(iter(conda), None))
    if machine.active_python in allowed and not variant.image and not any(step.resolved for step in variant.steps):
        return Choice((machine.active_python,), "active")
    return Choice(allowed, "nobody")


def _open(pin: Pin) -> tuple[str, ...]:
    return tuple(python for python in known() if pin.allows(f"{python}.0") or pin.allows(f"{python}.99")) or known()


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
