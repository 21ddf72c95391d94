"""All the changes that make the installers pick a chosen set of builds, and keep it working."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from envsolve.model.changes import Change, PinChange
from envsolve.model.findings import Need
from envsolve.model.spec import Pin, Variant
from envsolve.model.stack import Package, Stack
from envsolve.resolve import pythons
from envsolve.resolve.assembly import assemble
from envsolve.resolve.changes import bounds, environment, settings, toolkit
from envsolve.resolve.changes.applying import apply
from envsolve.resolve.changes.packages import PackageChanges
from envsolve.rules import judge


@dataclass(eq=False)
class Rewrite:
    before: Stack
    packages: PackageChanges
    libraries: Sequence[Package]
    """The CUDA libraries that the chosen packages should have."""
    tolerated: frozenset[Need]
    """The needs that the spec leaves unmet without failing."""

    def __post_init__(self) -> None:
        self._stack, self._goal, self._chosen = self.packages.stack, self.packages.goal, self.packages.chosen
        self._new_python = self._stack.python != self.before.python

    def alternatives(self, of_base: Sequence[Change]) -> Iterator[list[Change]]:
        """First leaving to the installer whatever it may pick by itself, then pinning that too."""
        fewest = [*of_base, *_once_each(self._of_choices(pin_all=False))]
        yield self._finished(fewest)
        if (every := [*of_base, *_once_each(self._of_choices(pin_all=True))]) != fewest:
            yield self._finished(every)

    def _of_choices(self, pin_all: bool) -> Iterator[Change]:
        stack, goal, packages = self._stack, self._goal, self.packages
        yield from packages.changes(pin_all)
        yield from toolkit.ToolkitChanges(stack, packages.options, goal.matrix, goal.keep).changes()
        yield from toolkit.cudnn_changes(stack, self.libraries, pin_all)
        choice = pythons.choice(stack.variant, goal.machines[0], stack.image, goal.matrix)
        yield from environment.settled_python(stack, list(self._chosen.values()), choice, self.before.python)
        users = [own._replace(step=packages.step_of(own)) for own in self._chosen.values()]
        yield from bounds.changes(users, stack, goal, self.tolerated, self._new_python)

    def _finished(self, changes: list[Change]) -> list[Change]:
        """With what only shows once the installers have had their say: settings, and the needs of what came along."""
        goal, stack = self._goal, self._assembled(apply(self.before.variant, changes))
        if held := list(self._held(stack)):
            changes, stack = [*changes, *held], self._assembled(apply(stack.variant, held))
        findings = judge(stack, goal.machines[0], goal.matrix)
        along = [own for own in stack.packages.values() if own.project not in self._chosen]
        more = [
            *settings.missing_libraries(stack, findings),
            *settings.for_extensions(stack, goal.archs),
            *settings.library_path(stack, findings),
            *bounds.changes(along, stack, goal, self.tolerated),
        ]
        if self._new_python:
            more += environment.for_new_python(stack._replace(variant=apply(stack.variant, more)), goal.keep)
        stack = stack._replace(variant=apply(stack.variant, more))
        return [*changes, *more, *environment.within_sources(stack, goal.sources, goal.origins)]

    def _assembled(self, variant: Variant) -> Stack:
        return assemble(variant, self._goal.machines[0], self._stack.image, self._stack.python, self._goal.matrix)

    def _held(self, stack: Stack) -> Iterator[PinChange]:
        """A later step's dependency would overwrite a chosen release, unless that step pins it too."""
        for project, chosen in self._chosen.items():
            found = stack.packages.get(project)
            if found and found.replaces and found.replaces.version == chosen.version != found.version:
                reason = f"{found.via} would otherwise replace it with {found.version}"
                yield PinChange(found.step, None, Pin(found.name, "pip", f"=={chosen.version}"), reason)


def _once_each(changes: Iterable[Change]) -> list[Change]:
    """The first change to a pin stands; a later one can only move it to a later step."""
    found: dict[object, Change] = {}
    for change in changes:
        key = (change.step, change.old) if isinstance(change, PinChange) and change.old else change
        earlier = found.setdefault(key, change)
        if isinstance(change, PinChange) and change.later and isinstance(earlier, PinChange):
            found[key] = replace(earlier, later=True)
    return list(found.values())
