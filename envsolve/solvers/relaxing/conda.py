"""How the pins of a conda step can give."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from envsolve.model.spec import Pin, Step
from envsolve.model.text import redact
from envsolve.model.versions import canonical, minor, numbers
from envsolve.solvers import uv
from envsolve.solvers.allowed import Allowed
from envsolve.solvers.conda_protocol import CondaRecord
from envsolve.solvers.conda_step import CondaStep, meets
from envsolve.solvers.outcomes import SolveOptions, Unsatisfiable
from envsolve.solvers.pip_step import PipStep
from envsolve.solvers.relaxing import internals
from envsolve.solvers.relaxing.rungs import Rung, named_version, pinned_again, same_minor, upward
from envsolve.solvers.relaxing.search import Ladder, Revision
from envsolve.solvers.state import InstallState, pypi_names

_SHED = Rung("shed", None, remedy="it is internal to the defaults channel")
_DROPPED = Rung("removed", None, remedy="it is a low-level library, and what needs it will bring its own")


class CondaRelaxer:
    def __init__(self, step: Step, before: InstallState, options: SolveOptions, keep: frozenset[str]) -> None:
        self.pins: Sequence[Pin] = [pin for pin in step.pins if before.target.wants(pin)]
        self.options, self._keep = options, keep
        self._conda = CondaStep(step, before, options)
        self.finds_lowest = self._conda.finds_lowest
        self._export = internals.is_export(step)
        self._preferred: list[CondaRecord] = []
        stated = [named_version(pin) for pin in self.pins if pin.name == "python"] or [before.target.python]
        self._python = minor(stated[0]) if len(numbers(stated[0])) > 1 else ""

    def solve(self, pins: Sequence[Pin], lowest: frozenset[str] = frozenset()) -> InstallState | Unsatisfiable:
        return self._conda.solve(pins, lowest, self._preferred, timely=False)

    def as_written(self) -> tuple[list[Revision], InstallState] | Unsatisfiable:
        solved = self._conda.solve(self.pins)
        return solved if isinstance(solved, Unsatisfiable) else self.conclude([], solved)

    def ladders(self) -> list[Ladder]:
        self._conda.records(self.pins)
        ladders = list(map(self._ladder, self.pins))
        self._preferred = [record for pin in self.pins if pin.exact and pin.build for record in self._builds(pin)[:1]]
        self._offer_pypi([each for each in ladders if self._may_leave(each)])
        return ladders

    def revise(self, ladder: Ladder, solved: InstallState) -> Pin:
        pin = ladder.pin
        record = next((record for record in solved.records if record.name == pin.name), None)
        if not record or meets(record, pin):
            return pin
        same_version = meets(record, pin._replace(build=""))
        build = pin.build if "*" in pin.build and meets(record, pin._replace(constraint="")) else ""
        constraint = pin.constraint if same_version else pinned_again(pin, record.version)
        return self._untied(pin)._replace(constraint=constraint, build=build, url="")

    def conclude(
        self, revisions: list[Revision], solved: InstallState
    ) -> tuple[list[Revision], InstallState] | Unsatisfiable:
        new = {revision.old: revision.new for revision in revisions}
        pins = [each for pin in self.pins if (each := new.get(pin, pin)) and each.ecosystem == "conda"]
        after = self._conda.solve(pins) if revisions else solved
        if isinstance(after, Unsatisfiable):
            return after
        # In a listing the channel only says where a package once came from.
        tied = [] if self._conda.step.resolved else [pin for pin in self.pins if pin not in new and not self._kept(pin)]
        untied = (Revision(pin, self._untied(pin), f"{redact(pin.source)} is not among the sources") for pin in tied)
        return [*revisions, *(each for each in untied if each.new != each.old)], after

    def _kept(self, pin: Pin) -> bool:
        return canonical(pin.name) in self._keep

    def _untied(self, pin: Pin) -> Pin:
        return pin if pin.source in self._conda.channels else pin._replace(source="")

    def _builds(self, pin: Pin) -> list[CondaRecord]:
        return self._conda.matching(pin, "" if pin.name == "python" else self._python)

    def _ladder(self, pin: Pin) -> Ladder:
        library = self._is_library(pin)
        rungs = [Rung("written", pin), *self._rungs(pin, library)]
        present = [rung for rung in rungs if not rung.pin or pin.only_constrains or self._builds(rung.pin)]
        lack = "" if present[:1] == rungs[:1] else self._lack(pin)
        if present and present[0].pin and self._builds(pin._replace(build="")):
            return Ladder(pin, present, minor=library, rebuilt=lack)
        return Ladder(pin, present, lack, library)

    def _rungs(self, pin: Pin, library: bool) -> list[Rung]:
        # A glob such as `*mkl` is a choice, and is held longer than the hash of one build.
        unbuilt = pin._replace(build=pin.build if "*" in pin.build else "")
        rebuilt = [Rung("wider", unbuilt)] * (unbuilt != pin)
        if pin.name == "python":
            return [*rebuilt, *([] if self._kept(pin) and not pin.build else same_minor(unbuilt, self.finds_lowest))]
        if self._kept(pin):
            return []
        kind = internals.kind(pin.name)
        if "defaults" not in self._conda.channels and (kind == "internal" or (kind == "accelerator" and self._export)):
            return [_SHED]
        # A library's exact version is not worth a solve for each series.
        newer = upward(unbuilt, self.finds_lowest)[-1 if library else 0 :]
        if self.finds_lowest and named_version(pin):
            rebuilt = []
        anything = [Rung("other", pin._replace(constraint="", build=""))] * bool(pin.constraint or pin.build)
        return [*rebuilt, *newer, *anything, *[_DROPPED] * (library and self._export)]

    def _is_library(self, pin: Pin) -> bool:
        """Never what can be imported: a name's pattern counts only when a build string or a channel bears it out."""
        records = self._conda.records([pin])[pin.name]
        if "py" in pin.build.replace("pypy", "") or (records and all(record.uses_python for record in records)):
            return False
        known = internals.kind(pin.name) in ("library", "internal")
        borne_out = bool(pin.build or records) and not any(record.uses_python for record in records)
        return known or (internals.looks_like_library(pin.name) and borne_out)

    def _lack(self, pin: Pin) -> str:
        channels = redact(", ".join(self._conda.channels))
        version = pin._replace(build="", source="")
        if not self._conda.records([pin])[pin.name]:
            return f"{pin.name} is not on {channels}"
        if self._builds(version):
            python = f" for Python {self._python}" * bool(self._conda.matching(pin, ""))
            return f"{version} has no build {pin.build}{python} on {channels}"
        wrong_python = bool(self._conda.matching(version, ""))
        return (
            f"{version} has no build for Python {self._python}" if wrong_python else f"{version} is not on {channels}"
        )

    def _may_leave(self, ladder: Ladder) -> bool:
        """Whether a pin may go to the pip section, once conda can do nothing for it."""
        pin = ladder.pin
        records = self._conda.records([pin])[pin.name]
        if internals.kind(pin.name) or ladder.minor or pin.only_constrains or pin.name == "python":
            return False
        # A kept pin keeps its version there, but wheels must not be mixed with a GPU build that conda supplies.
        if self._kept(pin) and (ladder.rungs or not named_version(pin) or self._holds_a_build):
            return False
        return bool(pypi_names(pin.name)) and (not records or any(record.uses_python for record in records))

    @cached_property
    def _holds_a_build(self) -> bool:
        return any(re.search(r"\*|cu|gpu", pin.build) and self._kept(pin) for pin in self.pins)

    @cached_property
    def _pypi(self) -> PipStep | None:
        allowed, before = Allowed.by(self.options), self._conda.before
        python = self._python or before.target.python
        if not (python and uv.find() and (allowed.pypi or allowed.indexes or self.options.wheelhouse)):
            return None
        return PipStep(Step("pip", ()), InstallState(replace(before.target, python=python)), self.options)

    def _offer_pypi(self, ladders: list[Ladder]) -> None:
        """A version that PyPI has too shows that it is the same project; a pin without one moves with a warning."""
        if not self._pypi:
            return
        moves = {ladder: _for_pip(ladder.pin) for ladder in ladders}
        releases = self._pypi.releases(pin for ladder, pin in moves.items() if not ladder.rungs)
        for ladder, pin in moves.items():
            # A move that is only a last resort is checked by the pip step's own solve, if it comes to that.
            if ladder.rungs or any(pin.allows(release.version) for release in releases[pin.name]):
                doubt = "" if named_version(pin) else f"; check that PyPI's {pin.name} is the same project"
                ladder.rungs.append(Rung("moved", pin, remedy=f"it moves to the pip section{doubt}"))
            else:
                ladder.cause += f", and PyPI has no {pin}"


def _for_pip(pin: Pin) -> Pin:
    version = named_version(pin)
    if re.fullmatch(r"\d+(\.\d+)*((a|b|rc|\.?post)\d+)?", version):
        constraint = f"=={version}" if pin.exact or version.count(".") > 1 else f"=={version}.*"
    else:
        constraint = pin.constraint if re.fullmatch(r"(([<>]=?|!=)\d+(\.\d+)*(,|$))+", pin.constraint) else ""
    return Pin(pypi_names(pin.name)[0], "pip", constraint, marker=pin.marker)
