"""All the changes that make the installers pick a chosen set of builds, and keep it working."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from envsolve.matrix import places
from envsolve.model.build import Build
from envsolve.model.changes import Change, PinChange, SettingChange
from envsolve.model.findings import Finding, Need
from envsolve.model.needs import OwnCopyNeed, SonameNeed
from envsolve.model.spec import Pin, Variant
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import minor
from envsolve.needs import requirements, sonames
from envsolve.needs.context import listed
from envsolve.needs.markers import Interpreter
from envsolve.resolve import pythons
from envsolve.resolve.assembly import assemble, compiles
from envsolve.resolve.changes import bounds, conda, environment, pip, settings, toolkit
from envsolve.resolve.changes.applying import apply
from envsolve.resolve.goal import Goal
from envsolve.resolve.option import Option
from envsolve.rules import judge


@dataclass(eq=False)
class Rewrite:
    before: Stack
    stack: Stack
    """What the spec's pins give on the chosen Python and image."""
    options: Sequence[Option]
    libraries: Sequence[Package]
    """The CUDA libraries that the chosen packages should have."""
    faults: Sequence[Finding]
    borne: frozenset[Need]
    """The needs that the spec leaves unmet without failing."""
    goal: Goal

    def __post_init__(self) -> None:
        self.matrix = self.goal.matrix
        self.chosen = {option.slot: option.package for option in self.options if option.package}
        self.moves = [(own, own.old, own.package) for own in self.options if own.old and own.package and not own.stays]

    def alternatives(self, of_base: Sequence[Change]) -> Iterator[list[Change]]:
        """First leaving to the installer whatever it may pick by itself, then pinning that too."""
        last = None
        for pin_all in (False, True):
            changes = [*of_base, *self._once_each(self._of_packages(pin_all))]
            if changes != last:
                yield self._finished(changes)
            last = changes

    def _of_packages(self, pin_all: bool) -> Iterator[Change]:
        stack, goal = self.stack, self.goal
        yield from self._duplicates()
        yield from self._old_libraries()
        for option, old, new in self.moves:
            if pin_all or not self._left_to_installer(option, old, new):
                yield from self._moved(option, old, new)
        yield from self._built_later()
        yield from toolkit.ToolkitChanges(stack, self.options, self.matrix, goal.keep).changes()
        yield from toolkit.cudnn_changes(stack, self.libraries, pin_all)
        unpinned = [old for option, old, _ in self.moves if option.unpinned_build and not old.from_conda]
        if unpinned and (base := self.chosen.get(unpinned[0].kind.base)):
            yield from pip.prebuilt_pages(unpinned, base, stack)
        choice = pythons.choice(stack.variant, goal.machines[0], stack.image, self.matrix)
        yield from environment.settled_python(stack, list(self.chosen.values()), choice, self.before.python)
        users = [replace(own, step=self._step(own)) for own in self.chosen.values()]
        yield from bounds.changes(users, stack, stack.python != self.before.python, self.matrix, goal.keep, self.borne)

    def _left_to_installer(self, option: Option, old: Package, new: Package) -> bool:
        """A CUDA variant is always pinned, and so is the package at fault, unless only its toolkit moves."""
        build = new.build
        if (
            option.unpinned_build
            or self.matrix.partners(new.name)
            or (build and (build.local or conda.build_glob(build)))
        ):
            return False
        if not old.named:
            via = self.stack.packages.get(old.via)
            return via is None or via.kind.role not in ("dependent", "selector") or not new.kind.computes
        same = (old.name, old.extras, old.from_conda) == (new.name, new.extras, new.from_conda)
        at_fault = any(finding.package == old.name for finding in self.faults) and not new.from_conda
        return same and old.floats and bool(old.pin and old.pin.allows(new.version)) and not at_fault

    def _moved(self, option: Option, old: Package, new: Package) -> Iterator[Change]:
        base, build = self.chosen.get(new.kind.base), new.build
        if option.unpinned_build:
            yield from conda.any_later_build(old, base) if base and old.from_conda else ()
        elif build and build.conda:
            yield from conda.framework(old, build, self.stack, self._reason(new, build))
        elif base and not build:
            yield from conda.companion(old, new.version, base, self.matrix)
        elif build:
            yield from pip.wheel(old, new, self._step(new), self.stack, self._reason(new, build))
            yield from pip.other_pins(old, new, self.stack)
            if "index" in new.kind.traits and new.kind.computes:
                followers = (
                    own.name
                    for own in self.chosen.values()
                    if own.kind.base == new.project and own.build and own.build.local
                )
                yield from pip.sources(old, build, (new.name, *followers), self._step(new), self.stack)

    def _step(self, package: Package) -> int:
        """A companion from its framework's index goes where that index is named."""
        base = self.chosen.get(package.kind.base)
        if package.step < 0 or package.from_conda:
            return package.step
        follows = base and base.step >= 0 and package.build and package.build.origin == places.INDEX
        return pip.step_of(base if base and follows else package, self.stack)

    def _reason(self, new: Package, build: Build) -> str:
        base, gpus, fits = self.chosen.get(new.kind.base), ", ".join(map(str, self.goal.archs)), self.goal.fits(build)
        if not new.kind.computes and new.kind.role != "front":
            framework = base or next((own for _, _, own in self.moves if own.kind.computes), None)
            return f"the nearest {new.name} that goes with {framework or 'the rest'}"
        has = "PTX" if "jit" in fits else "kernels"
        reason = (
            f"{build} has {has} for {gpus}"
            if build.kernels and "none" not in fits
            else f"{build} is the nearest release that works here"
        )
        if features := list(dict.fromkeys(finding.scope for finding in self.faults if finding.feature_fails)):
            only = all(finding.feature_fails for finding in self.faults)
            return f"{reason}; only {listed(features)} fail now, and the rest works as it is" if only else reason
        return reason

    def _duplicates(self) -> Iterator[PinChange]:
        """Of distributions that write the same files, only the chosen one stays."""
        for option in self.options:
            twins = (*self.stack.shadowed, *filter(None, [self.stack.packages.get(option.slot)]))
            reported = any(own.code == "duplicate-provider" for own in self.faults) or not option.stays
            for twin in twins if option.package and option.old and reported else ():
                exclusive = twin.project == option.slot and "exclusive" in twin.kind.traits and twin.named
                if (
                    exclusive
                    and option.old
                    and option.package
                    and twin.name != option.old.name
                    and twin.name not in self.goal.keep
                ):
                    yield PinChange(twin.step, twin.pin, None, f"{option.package.name} supplies {option.slot} too")

    def _old_libraries(self) -> Iterator[PinChange]:
        interpreter = Interpreter(self.stack.python, self.stack.platform)
        wheels = ((own.build, own.extras) for own in self.chosen.values() if own.build and not own.build.conda)
        wanted = {
            pin.name
            for build, extras in wheels
            for pin in requirements.of_wheel(build, extras, interpreter, self.matrix)
        }
        for _, old, new in self.moves:
            kept = wanted | self.goal.keep
            dropped = list(pip.old_libraries(old, new, kept, self.stack)) if new.kind.computes else []
            yield from dropped
            for own in self.stack.packages.values() if dropped and minor(old.cuda) != minor(new.cuda) else ():
                if own.kind.role == "companion" and not own.kind.base and own.name in wanted and own.named:
                    yield PinChange(
                        own.step, own.pin, None, f"{new.name} {new.full_version} brings the {own.name} that it needs"
                    )

    def _built_later(self) -> Iterator[PinChange]:
        """A source build imports its framework, so it cannot share the command that installs it."""
        olds = {option.slot: option.old for option in self.options}
        for option in self.options:
            old, new = option.old, option.package
            base = self.chosen.get(new.kind.base) if new else None
            if not (old and old.pin and new and base and base.step >= 0 and new.step >= 0) or option.unpinned_build:
                continue
            step, old_base = self.stack.variant.steps[old.step], olds.get(base.project)
            shared_before = compiles(old, step) and old_base and old_base.step == old.step
            if compiles(new, step) and self._step(base) == old.step and not shared_before:
                yield PinChange(
                    old.step,
                    old.pin,
                    old.pin,
                    f"it is compiled against {base.release}, which must be installed first",
                    later=True,
                )

    @staticmethod
    def _once_each(changes: Iterator[Change]) -> list[Change]:
        """The first change to a pin stands; a later one can only move it to a later step."""
        found: dict[object, Change] = {}
        for change in changes:
            key = (change.step, change.old) if isinstance(change, PinChange) and change.old else change
            earlier = found.setdefault(key, change)
            if isinstance(change, PinChange) and change.later and isinstance(earlier, PinChange):
                found[key] = replace(earlier, later=True)
        return list(found.values())

    def _held(self, stack: Stack) -> Iterator[PinChange]:
        """A later step's dependency would overwrite a chosen release, unless that step pins it too."""
        for project, chosen in self.chosen.items():
            found = stack.packages.get(project)
            if found and found.replaces and found.replaces.version == chosen.version != found.version:
                reason = f"{found.via} would otherwise replace it with {found.version}"
                yield PinChange(found.step, None, Pin(found.name, "pip", f"=={chosen.version}"), reason)

    def _missing_libraries(self, stack: Stack) -> Iterator[Change]:
        """NVIDIA's wheels, for a scanned package that needs them and does not ask for them."""
        users = {own.name: own for own in stack.packages.values() if sonames.needed(own)}
        wheels: dict[str, Package] = {}
        folders: dict[str, None] = {}
        for finding in judge(stack, self.goal.machines[0], self.matrix) if users else ():
            if isinstance(finding.need, SonameNeed) and finding.needs_repair and finding.package in users:
                wheels |= dict.fromkeys(finding.need.wheels, users[finding.package])
                folders |= dict.fromkeys(finding.need.folders)
        for text, user in wheels.items():
            yield PinChange(user.step, None, requirements.parsed(text), f"a library that {user.release} loads")
        if folders:
            old = stack.variant.variables.get("LD_LIBRARY_PATH")
            value = ":".join([*folders, *([old.value] if old else [])])
            yield SettingChange("variable", value, "where those libraries lie", "LD_LIBRARY_PATH")

    def _assembled(self, variant: Variant) -> Stack:
        return assemble(variant, self.goal.machines[0], self.stack.image, self.stack.python, self.matrix)

    def _finished(self, changes: list[Change]) -> list[Change]:
        """With what only shows once the installers have had their say: settings, and caps of what came along."""
        goal, variant = self.goal, apply(self.before.variant, changes)
        stack = self._assembled(variant)
        if held := list(self._held(stack)):
            changes, variant = [*changes, *held], apply(variant, held)
            stack = self._assembled(variant)
        along = [own for own in stack.packages.values() if own.project not in self.chosen]
        displaced = (
            (finding.need for finding in judge(stack, goal.machines[0], self.matrix))
            if "LD_LIBRARY_PATH" in variant.variables
            else ()
        )
        more = [
            *self._missing_libraries(stack),
            *settings.for_extensions(stack, goal.archs),
            *settings.library_path(stack, {need.library for need in displaced if isinstance(need, OwnCopyNeed)}),
            *bounds.changes(along, stack, False, self.matrix, goal.keep),
        ]
        stack = replace(stack, variant=apply(variant, more))
        more += environment.for_new_python(stack, goal.keep) if stack.python != self.before.python else ()
        stack = replace(stack, variant=apply(variant, more))
        return [*changes, *more, *environment.within_sources(stack, goal.sources, goal.origins)]
