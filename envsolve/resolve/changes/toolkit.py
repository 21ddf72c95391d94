"""The spec's pins on the CUDA toolkit, its compiler and its selectors, which all share one CUDA release."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from envsolve.matrix import places
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.labels import cuda_allowed
from envsolve.model.build import Build
from envsolve.model.changes import Change, PinChange, SourceChange
from envsolve.model.spec import Pin, Source
from envsolve.model.stack import CUDNN, Package, Stack
from envsolve.model.versions import major, minor, numbers
from envsolve.needs import libraries, requirements
from envsolve.resolve.option import TOOLKIT, Option


def pinned(stack: Stack) -> list[Package]:
    """Beside a wheel that brings its own CUDA, pip's library pins are that wheel's, as a freeze lists them."""
    brings_wheels = any(own.build and own.build.runtime == "wheels" for own in stack.packages.values())
    brings_wheels = brings_wheels or any(own.extras and own.kind.loads for own in stack.packages.values())
    numbered = (own for own in stack.packages.values() if own.named and "cuda-numbering" in own.kind.traits)
    return [own for own in numbered if own.from_conda or not brings_wheels]


def release(pins: Sequence[Package]) -> str:
    """The one that the pins state; the runtime's outranks a compiler's."""
    ranked = sorted(pins, key=lambda own: (not own.kind.trait("selects-cuda"), "cudart" not in own.kind.supplies))
    return next((own.version for own in ranked if own.version), "")


def published(pins: Sequence[Package], version: str, matrix: Matrix) -> bool:
    """Whether each pin that cannot just be dropped has a package for a CUDA release."""
    return all(_name_at(own, version, matrix) for own in pins if "nvcc" in own.kind.supplies or not own.from_conda)


def selector_for(build: Build, matrix: Matrix, preferred: str = "") -> Pin | None:
    """The pin that chooses the CUDA libraries for a conda build."""
    need = requirements.cuda_selector(build, matrix)
    allowed = cuda_allowed(need) if need else []
    version = next((own for own in (minor(preferred), build.cuda, *allowed) if own in allowed), "")
    return Pin(need.name, "conda", f"{version}.*") if need and version else None


def _name_at(package: Package, version: str, matrix: Matrix) -> str:
    """The package's name at a CUDA release; empty when it has none there."""
    kind = package.kind
    if not package.from_conda:  # NVIDIA's wheels carry the CUDA major in their names up to 12.
        stem = re.sub(r"-cu\d+$", "", package.name)
        twin = stem if major(version) > 12 else f"{stem}-cu{major(version)}"
        role = matrix.role(twin, "pip")
        return twin if role and role.supplies == kind.supplies else ""
    if kind.trait("until") and numbers(version) > numbers(kind.trait("until")):
        return kind.trait("successor")
    listed = set(map(minor, matrix.releases(package.name)))
    unlisted = listed and version not in listed and major(version) >= 11  # The channel's older ones are not listed.
    return "" if unlisted or numbers(version) < numbers(kind.trait("since")) else package.name


@dataclass(eq=False)
class ToolkitChanges:
    """Moves the pins that something still uses, and drops those that only served a build which has gone."""

    stack: Stack
    options: Sequence[Option]
    matrix: Matrix
    keep: frozenset[str]

    def __post_init__(self) -> None:
        kit = next((option for option in self.options if option.slot == TOOLKIT), None)
        self.cuda, self.cuda_moves = (kit.cuda, not kit.stays) if kit else ("", False)
        self.frameworks = [(own, own.package) for own in self.options if own.package and own.package.kind.computes]
        self.moved = [
            new for own, new in self.frameworks if not own.stays and own.old and (own.old.from_conda or new.extras)
        ]

    def changes(self) -> Iterator[Change]:
        yield from self._new_selectors()
        in_toolkit = pinned(self.stack)
        for package in self.stack.packages.values():
            pin, kind = package.pin, package.kind
            if not (pin and package.named and kind.role in ("selector", "provider")) or package.name in self.keep:
                continue
            if package.name in self._selectors:
                yield from self._as_selector(package, pin)
            elif self._is_left_over(package, pin):
                yield PinChange(package.step, pin, None, f"{self.moved[0].release} does not use it")
            elif self.cuda_moves and package in in_toolkit:
                yield from self._retargeted(package, pin)

    @cached_property
    def _selectors(self) -> dict[str, tuple[Pin, Package]]:
        """By name, the selector that each conda build asks for."""
        builds = ((new.build, new) for _, new in self.frameworks if new.build and new.build.conda)
        pins = ((selector_for(build, self.matrix, self.cuda), new) for build, new in builds)
        return {pin.name: (pin, new) for pin, new in pins if pin}

    @cached_property
    def _in_use(self) -> set[str]:
        """The pins from which a package loads libraries that it does not ask for itself."""
        found = set()
        for _, new in self.frameworks:
            own_wheels = new.extras or (new.build and new.build.runtime in ("wheels", "bundled"))
            unlisted = not new.build or new.build.origin == places.UNKNOWN_CHANNEL
            if not own_wheels and (unlisted or (new.build and not new.build.conda)):
                copies = (own for library in new.kind.loads for own in libraries.reachable(self.stack, new, library))
                found |= {own.package.name for own in copies if own.package and own.kind == "conda"}
        return found

    def _new_selectors(self) -> Iterator[Change]:
        """On the makers' own channel a build string alone does not bring the CUDA libraries."""
        for name, (pin, user) in self._selectors.items():
            if user not in self.moved or not user.build or user.build.origin != places.CHANNEL:
                continue
            if name not in self.stack.packages or not self.stack.packages[name].from_conda:
                yield PinChange(user.step, None, pin, f"the CUDA libraries for {user.release}")
            role = self.matrix.role(name, "conda")
            channel = role.trait("libraries-on") if role else ""
            if channel and channel not in places.channels(self.stack.variant.steps[user.step]):
                reason = f"where the libraries of {name} come from"
                yield SourceChange(user.step, None, Source("channel", channel), reason)

    def _as_selector(self, package: Package, pin: Pin) -> Iterator[PinChange]:
        wanted, user = self._selectors[package.name]
        stale = not pin.constraint or not set(cuda_allowed(pin)) <= set(cuda_allowed(wanted))
        if stale and (self.cuda_moves or user in self.moved):
            new = wanted._replace(marker=pin.marker)
            yield PinChange(package.step, pin, new, f"the CUDA libraries for {user.release}")

    def _is_left_over(self, package: Package, pin: Pin) -> bool:
        kind = package.kind
        is_compiler = {"nvcc", "gcc"} & set(kind.supplies)
        if not self.moved or not package.from_conda or package.name in self._in_use or is_compiler:
            return False
        if target := kind.trait("selects-for"):
            role = self.matrix.role(target, "conda")
            return any(role and new.project == role.project for new in self.moved)
        others = [new for option, new in self.frameworks if option.stays and new.from_conda and new.kind.loads]
        if kind.role == "selector":  # It holds the compiler and any other conda package to one CUDA.
            return not (others or self._in_use or self._selectors or self.stack.copies("nvcc"))
        if others and not (self.cuda_moves and kind.trait("twin")):
            return False
        return bool(pin.constraint) or "cublas" in kind.supplies

    def _retargeted(self, package: Package, pin: Pin) -> Iterator[PinChange]:
        name = _name_at(package, self.cuda, self.matrix)
        if name != package.name and package.name not in self._in_use and package.kind.trait("twin"):
            name = package.kind.trait("twin")  # conda builds bring their own libraries, and need only the version.
        if not name or (name != package.name and name in self.stack.packages):
            yield PinChange(package.step, pin, None, f"there is no {package.name} for CUDA {self.cuda}")
        elif minor(package.version) == self.cuda and pin.constraint:
            return
        elif pin.constraint or name != pin.name or len(pinned(self.stack)) == 1:
            constraint = f"{self.cuda}.*" if package.from_conda else f"=={self.cuda}.*"
            source = "" if "/label/" in pin.source else pin.source
            new = pin._replace(name=name, constraint=constraint, build="", source=source)
            yield PinChange(package.step, pin, new, f"CUDA {self.cuda} suits the packages, the GPU and the driver")


def cudnn_changes(stack: Stack, wanted: Sequence[Package], pin_all: bool) -> Iterator[PinChange]:
    """`wanted` are the libraries that the chosen packages should have. One that only comes along is pinned last."""
    for package in {own.name: own for own in wanted if CUDNN in own.kind.supplies and own.version}.values():
        old = stack.packages.get(package.project)
        differs = not old or minor(old.version) != minor(package.version)
        if differs and (package.named or pin_all):
            series = f"{minor(package.version)}.*"
            new = (
                Pin(package.name, "conda", series)
                if package.named and package.from_conda
                else Pin(package.name, "pip", f"=={series}")
            )
            reason = "a cuDNN that suits the packages and the GPU"
            yield PinChange(old.step if old else package.step, old.pin if old and old.named else None, new, reason)
