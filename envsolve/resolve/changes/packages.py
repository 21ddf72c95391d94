"""The changes to the pins of the chosen packages, and to the pins that served the old ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from envsolve.matrix import places
from envsolve.model.build import Build
from envsolve.model.changes import Change, PinChange
from envsolve.model.findings import ALL, Finding
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import minor
from envsolve.needs import requirements
from envsolve.needs.context import listed
from envsolve.needs.markers import Interpreter
from envsolve.resolve.assembly import compiles
from envsolve.resolve.changes import conda, environment, pip
from envsolve.resolve.goal import Goal
from envsolve.resolve.option import Option


@dataclass(eq=False)
class PackageChanges:
    stack: Stack
    """What the spec's pins give on the chosen Python and image."""
    options: Sequence[Option]
    faults: Sequence[Finding]
    goal: Goal

    def __post_init__(self) -> None:
        self.chosen = {option.slot: option.package for option in self.options if option.package}
        self._filled = [(own, own.old, own.package) for own in self.options if own.old and own.package]
        self._moves = [(option, old, new) for option, old, new in self._filled if not option.stays]

    def changes(self, pin_all: bool) -> Iterator[Change]:
        """Without `pin_all`, whatever the installer may pick by itself is left to it."""
        yield from self._duplicates()
        yield from self._old_libraries()
        for option, old, new in self._moves:
            if option.unpinned_build:
                yield from self._unpinned(old)
            elif pin_all or not self._left_to_installer(old, new):
                yield from self._pinned(old, new)
        yield from self._built_later()

    def step_of(self, package: Package) -> int:
        """A companion from its framework's index goes where that index is named."""
        if package.step < 0 or package.from_conda:
            return package.step
        base = self.chosen.get(package.kind.base)
        on_index = package.build and package.build.origin == places.INDEX
        return pip.step_of(base if base and base.step >= 0 and on_index else package, self.stack)

    def _left_to_installer(self, old: Package, new: Package) -> bool:
        """A CUDA variant and a paired companion are always pinned, and so is a wheel at fault."""
        names_variant = new.build and (new.build.local or conda.build_glob(new.build))
        if names_variant or self.goal.matrix.partners(new.name):
            return False
        if not old.named:
            via = self.stack.packages.get(old.via)
            return not (via and via.kind.role in ("dependent", "selector") and new.kind.computes)
        same = (old.name, old.extras, old.from_conda) == (new.name, new.extras, new.from_conda)
        at_fault = any(finding.package == old.name for finding in self.faults) and not new.from_conda
        return same and old.floats and bool(old.pin and old.pin.allows(new.version)) and not at_fault

    def _pinned(self, old: Package, new: Package) -> Iterator[Change]:
        base, build = self.chosen.get(new.kind.base), new.build
        if build is None:
            yield from conda.companion(old, new.version, base, self.goal.matrix) if base else ()
        elif build.conda:
            yield from conda.framework(old, build, self.stack, self._reason(new, build))
            if "builds-extensions" in new.kind.traits:
                yield from environment.for_new_framework(self.stack, old, new, self.goal.matrix)
        else:
            yield from pip.wheel(old, new, self.step_of(new), self.stack, self._reason(new, build))
            yield from pip.other_pins(old, new, self.stack)
            if "index" in new.kind.traits and new.kind.computes:
                followers = (own for own in self.chosen.values() if own.kind.base == new.project)
                served = (new.name, *(own.name for own in followers if own.build and own.build.local))
                yield from pip.sources(old, build, served, self.step_of(new), self.stack)

    def _unpinned(self, old: Package) -> Iterator[Change]:
        if base := self.chosen.get(old.kind.base):
            yield from conda.any_later_build(old, base) if old.from_conda else pip.prebuilt_page(old, base, self.stack)

    def _reason(self, new: Package, build: Build) -> str:
        if not new.kind.computes and new.kind.role != "front":
            moved = (own for _, _, own in self._moves if own.kind.computes)
            if partner := self.chosen.get(new.kind.base) or next(moved, None):
                return f"the nearest {new.name} that goes with {partner}"
            return f"{build} is the nearest release that works here"
        fits, gpus = self.goal.fits(build), ", ".join(map(str, self.goal.archs))
        reason = f"{build} is the nearest release that works here"
        if build.kernels and "none" not in fits:
            reason = f"{build} has {'PTX' if 'jit' in fits else 'kernels'} for {gpus}"
        if self.faults and all(finding.feature_fails and finding.scope != ALL for finding in self.faults):
            features = listed(dict.fromkeys(finding.scope for finding in self.faults))
            reason += f"; only {features} fail now, and the rest works as it is"
        return reason

    def _duplicates(self) -> Iterator[PinChange]:
        """Of distributions that write the same files, only the chosen one stays."""
        reported = any(finding.code == "duplicate-provider" for finding in self.faults)
        installed = (*self.stack.shadowed, *self.stack.packages.values())
        exclusive = [own for own in installed if own.named and "exclusive" in own.kind.traits]
        for option, old, new in self._filled if reported else self._moves:
            for twin in exclusive:
                if twin.project == option.slot and twin.name != old.name and twin.name not in self.goal.keep:
                    yield PinChange(twin.step, twin.pin, None, f"{new.name} supplies {option.slot} too")

    def _old_libraries(self) -> Iterator[PinChange]:
        """With a freeze's CUDA libraries goes its pin of what the framework brings beside them, such as Triton."""
        interpreter, wanted = Interpreter(self.stack.python, self.stack.platform), set[str]()
        for package in self.chosen.values():
            if package.build and not package.build.conda:
                pins = requirements.of_wheel(package.build, package.extras, interpreter, self.goal.matrix)
                wanted.update(pin.name for pin in pins)
        named = (own for own in self.stack.packages.values() if own.named and own.name in wanted - self.goal.keep)
        brought = [own for own in named if own.kind.role == "companion" and not own.kind.base]
        for _, old, new in (move for move in self._moves if move[2].kind.computes):
            dropped = list(pip.old_libraries(old, new, wanted | self.goal.keep, self.stack))
            yield from dropped
            for own in brought if dropped and minor(old.cuda) != minor(new.cuda) else ():
                reason = f"{new.name} {new.full_version} brings the {own.name} that it needs"
                yield PinChange(own.step, own.pin, None, reason)

    def _built_later(self) -> Iterator[PinChange]:
        """A source build imports its framework, so it cannot come to share the command that installs it."""
        olds = {option.slot: old for option, old, _ in self._filled}
        for option, old, new in self._filled:
            base = self.chosen.get(new.kind.base)
            if not base or base.step < 0 or new.step < 0 or option.unpinned_build:
                continue
            step = self.stack.variant.steps[old.step]
            shared_before = compiles(old, step) and olds[base.project].step == old.step
            if compiles(new, step) and self.step_of(base) == old.step and not shared_before:
                reason = f"it is compiled against {base.release}, which must be installed first"
                yield PinChange(old.step, old.pin, old.pin, reason, later=True)
