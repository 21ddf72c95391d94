"""Moving Python, when the build that is wanted has none for the present one."""

from __future__ import annotations

from dataclasses import dataclass, replace

from envsolve.model.build import Build
from envsolve.model.changes import Change, PinChange, SettingChange
from envsolve.model.spec import Variant
from envsolve.model.stack import Package, Stack
from envsolve.needs.markers import Interpreter
from envsolve.repair.goal import Goal
from envsolve.resolve import pythons


@dataclass(frozen=True, slots=True)
class Python:
    version: str
    moves: int = 0
    steps: int = 0
    changes: tuple[Change, ...] = ()


def copied(variant: Variant) -> bool:
    """Whether packages come from another stage, whose Python would have to move too."""
    return any("copied" in step.options and step.installer != "conda" for step in variant.steps)


class Choice:
    """The Pythons that a package's move may use."""

    def __init__(self, stack: Stack, goal: Goal, package: Package) -> None:
        self._stack = stack
        self._choice = pythons.choice(stack.variant, goal.machines[0], stack.image)
        self._open = self._choice.versions
        if self._choice.by in ("nobody", "solver") and package.build and package.build.pythons and not package.floats:
            self._open = tuple(python for python in self._open if python in package.build.pythons)
        fixed = "python" in goal.keep or self._choice.by in ("target", "active", "command")
        self._newer = [] if fixed else pythons.newer_than(stack.python)

    def nearest(self, build: Build) -> Python | None:
        stack = self._stack
        for python in dict.fromkeys((stack.python, *self._open)):
            if Interpreter(python, stack.platform, stack.glibc).installs(build):
                return Python(python)
        for steps, python in enumerate(self._newer, 1):
            if Interpreter(python, stack.platform, stack.glibc).installs(build):
                changes = self._changes(python, f"{build.name} {build.version} needs Python {python} or newer")
                return Python(python, 1, steps, changes) if changes is not None else None
        return None

    def _changes(self, python: str, reason: str) -> tuple[Change, ...] | None:
        """None when the spec gives no way to choose that Python."""
        choice, variant = self._choice, self._stack.variant
        if python in choice.versions:
            return ()
        if copied(variant) and not choice.pin:
            return None
        if choice.pin:
            number = next(number for number, step in enumerate(variant.steps) if choice.pin in step.pins)
            return (PinChange(number, choice.pin, replace(choice.pin, constraint=f"{python}.*", build=""), reason),)
        if choice.by == "image" and variant.image:
            name, _, tag = variant.image.value.partition("@")[0].rpartition(":")
            if name.rpartition("/")[2] != "python":
                return None
            flavour = "-slim" if "slim" in tag else ""
            return (SettingChange("image", f"{name}:{python}{flavour}", reason),)
        return (SettingChange("python", python, reason),)
