"""Pins that served a framework's old build, and would contradict its new one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from envsolve.matrix.labels import cuda_in
from envsolve.model.build import Build
from envsolve.model.changes import PinChange
from envsolve.model.spec import Pin
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import major, minor
from envsolve.needs import libraries
from envsolve.repair.goal import Goal

_TIED = ("provider", "companion", "plugin", "framework")


def of_wheel(package: Package, build: Build, needs: Sequence[Pin], stack: Stack, goal: Goal) -> Iterator[PinChange]:
    """Freezes pin a wheel's libraries and plugins; those follow it, or go when it no longer asks for them."""
    wanted = {need.name: need for need in needs}
    old = (
        {text.partition("=")[0].partition("[")[0].strip() for text in package.build.requires}
        if package.build
        else set()
    )
    frozen = any(other.kind.role == "provider" for other, _ in _named(stack, goal, "pip"))
    owner = f"{build.name} {build.full_version}"
    for other, pin in _named(stack, goal, "pip"):
        if other.name == package.name or other.kind.base == package.project or other.kind.role not in _TIED:
            continue
        need = wanted.get(other.name)
        if need and other.kind.role == "companion" and frozen and minor(package.cuda) != minor(build.cuda):
            yield PinChange(other.step, pin, None, f"{owner} brings the {other.name} that it needs")
        elif need and other.version and not need.allows(pin.exact or other.version):
            yield PinChange(other.step, pin, replace(pin, constraint=need.constraint, url=""), f"what {owner} requires")
        elif not need and _is_part(other, package, old) and minor(package.cuda) != minor(build.cuda):
            yield PinChange(other.step, pin, None, f"{owner} brings the libraries that it needs")
    if package.pin and package.pin.ecosystem == "conda":
        yield from of_conda(package, build, None, stack, goal)


def _is_part(other: Package, package: Package, old: set[str]) -> bool:
    """A library of the old build. Index wheels do not list theirs, so the CUDA in its name has to tell."""
    unlisted = package.build is not None and package.build.runtime == "wheels"
    same_cuda = major(cuda_in(other.name) or other.version) in (major(package.cuda), 0) or not cuda_in(other.name)
    return other.kind.role in ("provider", "plugin") and (other.name in old or (unlisted and same_cuda))


def of_conda(package: Package, build: Build, selector: Pin | None, stack: Stack, goal: Goal) -> Iterator[PinChange]:
    """Selectors of another era or flavour, and the old CUDA's parts, unless another package loads them."""
    others = [other for other in stack.packages.values() if other.kind.computes and other.project != package.project]
    copies = [libraries.loaded(stack, other, library) for other in others for library in other.kind.loads]
    shared = {copy.package.name for copy in copies if copy and copy.package}
    if not build.conda and build.runtime == "system" and not package.extras:
        return
    for other, pin in _named(stack, goal, "conda"):
        stays = other.name in shared or (selector and other.name == selector.name)
        if stays or other.kind.role not in ("selector", "provider") or {"nvcc", "gcc"} & set(other.kind.supplies):
            continue
        if other.name == "cuda-version" and (shared or stack.copies("nvcc")):
            continue
        chooses = other.kind.role == "selector" or "cublas" in other.kind.supplies
        moved = (minor(package.cuda), package.version) != (minor(build.cuda), build.version) or not build.conda
        if chooses or (moved and pin.constraint):
            yield PinChange(other.step, pin, None, f"{build.name} {build.full_version} does not use it")


def _named(stack: Stack, goal: Goal, ecosystem: str) -> Iterator[tuple[Package, Pin]]:
    for package in stack.packages.values():
        if package.named and package.pin and package.pin.ecosystem == ecosystem and not goal.kept(package):
            yield package, package.pin
