"""How the pins of a pip step can give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from envsolve.model.spec import Pin, Step
from envsolve.model.versions import minor, numbers
from envsolve.solvers.outcomes import SolveOptions, Unsatisfiable
from envsolve.solvers.pip_step import PipStep
from envsolve.solvers.relaxing import internals
from envsolve.solvers.relaxing.rungs import Rung, named_version, pinned_again, upward
from envsolve.solvers.relaxing.search import Ladder, Revision
from envsolve.solvers.releases import TargetRelease
from envsolve.solvers.state import InstallState

_WINDOWS = 'sys_platform == "win32"'


class PipRelaxer:
    finds_lowest = True

    def __init__(self, step: Step, before: InstallState, options: SolveOptions, keep: frozenset[str]) -> None:
        self.pins: Sequence[Pin] = [pin for pin in step.pins if before.target.wants(pin)]
        self.options, self._keep, self._before = options, keep, before
        self._pip = PipStep(step, before, options)
        held = (keep & before.installed.keys()) - {pin.name for pin in self.pins if pin.constraint or pin.url}
        self._guards = [Pin(name, "pip", f"=={before.installed[name]}", only_constrains=True) for name in sorted(held)]
        """They keep pip from replacing a kept package that an earlier step installed."""

    def solve(self, pins: Sequence[Pin], lowest: frozenset[str] = frozenset()) -> InstallState | Unsatisfiable:
        return self._pip.solve([*pins, *self._guards], lowest, timely=False)

    def as_written(self) -> tuple[list[Revision], InstallState] | Unsatisfiable:
        free = self._unguarded([])
        if isinstance(free, Unsatisfiable):
            return free
        if not self._replaced(free):
            return [], free
        guarded = self.solve(self.pins)
        return guarded if isinstance(guarded, Unsatisfiable) else self.conclude([], guarded)

    def ladders(self) -> list[Ladder]:
        self._pip.releases(pin for pin in self.pins if not pin.only_constrains)
        return list(map(self._ladder, self.pins))

    def revise(self, ladder: Ladder, solved: InstallState) -> Pin:
        pin = ladder.pin
        version = solved.installed.get(pin.name)
        return pin if not version or pin.allows(version) else pin._replace(constraint=pinned_again(pin, version))

    def conclude(
        self, revisions: list[Revision], solved: InstallState
    ) -> tuple[list[Revision], InstallState] | Unsatisfiable:
        after = self._unguarded(revisions)
        if isinstance(after, InstallState) and (lost := self._replaced(after)):
            revisions = [*revisions, *self._holding_back(revisions, solved, after, lost[0])]
            after = self._unguarded(revisions)
        return after if isinstance(after, Unsatisfiable) else (revisions, after)

    def _unguarded(self, revisions: list[Revision]) -> InstallState | Unsatisfiable:
        new = {revision.old: revision.new for revision in revisions}
        return self._pip.solve([each for pin in self.pins if (each := new.get(pin, pin))])

    def _replaced(self, after: InstallState) -> list[Pin]:
        return [guard for guard in self._guards if not guard.allows(after.installed[guard.name])]

    def _holding_back(
        self, revisions: list[Revision], guarded: InstallState, free: InstallState, guard: Pin
    ) -> list[Revision]:
        """Pin the floating requirements whose newest release would replace a kept package."""
        revised = {revision.old for revision in revisions}
        return [
            Revision(pin, pin._replace(constraint=f"=={version}"), f"a newer {pin.name} would replace {guard}")
            for pin in self.pins
            if pin not in revised and pin.name not in self._keep and not pin.only_constrains
            if (version := guarded.installed.get(pin.name)) and version != free.installed.get(pin.name)
        ]

    def _ladder(self, pin: Pin) -> Ladder:
        written = Rung("written", pin)
        if pin.url:
            return Ladder(pin, [written])
        rungs = [written, *self._rungs(pin)]
        present = [rung for rung in rungs if not rung.pin or pin.only_constrains or self._is_met(rung.pin)]
        if not present and self.options.leaves_out and pin.name not in self._keep:
            present = [Rung("removed", None, remedy="it is left out, and the imports show whether it is needed")]
        return Ladder(pin, present, "" if present[:1] == [written] else self._lack(pin))

    def _is_met(self, pin: Pin) -> bool:
        return not self._before.target.wants(pin) or self._pip.offers(pin)

    def _rungs(self, pin: Pin) -> list[Rung]:
        if pin.name in self._keep:
            return []
        if internals.kind(pin.name) == "artefact":
            return [Rung("removed", None, remedy="it is a leftover of the tool that wrote the list")]
        if not pin.marker and self._is_for_windows(pin):
            return [Rung("marked", pin._replace(marker=_WINDOWS), remedy="it stays, for Windows only")]
        newer = upward(pin, lowest=True)
        if not pin.only_constrains and (version := named_version(pin)):
            known = self._pip.releases([pin])[pin.name]
            if any(release.yanked for release in self._named(pin)):
                newer = [replace(rung, kind="other") for rung in newer]
            if pin.name not in self._before.installed and not _is_same_project(version, known):
                return self._shedding(pin)
        return [*newer, *[Rung("other", pin._replace(constraint=""))] * bool(pin.constraint), *self._shedding(pin)]

    def _is_for_windows(self, pin: Pin) -> bool:
        """Whether the project has wheels for Windows and for nothing else, as a list frozen there may hold."""
        if pin.only_constrains or self._before.target.windows or self._pip.offers(pin):
            return False
        tags = [tag for file in self._pip.indexes.files([pin])[pin.name] for tag in file.tags]
        return bool(tags) and all(tag.platform.startswith("win") for tag in tags)

    def _shedding(self, pin: Pin) -> list[Rung]:
        """A list made in a conda environment shows conda's internal packages as if pip had installed them."""
        internal = internals.kind(pin.name) == "accelerator"
        return [Rung("removed", None, remedy="it is internal to conda's defaults channel")] * internal

    def _named(self, pin: Pin) -> list[TargetRelease]:
        return [release for release in self._pip.releases([pin])[pin.name] if pin.allows(release.version)]

    def _lack(self, pin: Pin) -> str:
        target = self._before.target
        if not self._pip.releases([pin])[pin.name]:
            return f"no allowed index has {pin.name}"
        if not (named := self._named(pin)):
            return f"no allowed index has {pin}"
        if any(release.form == "outgrown" for release in named):
            return f"{pin} was made for Pythons older than {minor(target.python)}"
        return f"{pin} has no release for Python {minor(target.python)} on {target.machine.platform}"


def _is_same_project(version: str, releases: list[TargetRelease]) -> bool:
    """A version far from any that the index has is of another project, installed from elsewhere under its name."""
    wanted = (*numbers(version), 0, 0)
    length = 1 if wanted[0] else 2 if wanted[1] else 3
    return any((*numbers(release.version), 0, 0)[:length] == wanted[:length] for release in releases)
