"""The search for the least loosening under which one step solves."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from envsolve.indexes.errors import CannotAsk
from envsolve.model.spec import Pin
from envsolve.solvers.outcomes import SolveOptions, Unsatisfiable
from envsolve.solvers.processes import abridge
from envsolve.solvers.relaxing.rungs import Rung
from envsolve.solvers.state import InstallState

_CONFLICTS_ONE_BY_ONE = 5
_SECOND_CHANCES = 6
_SUSPECTS_TRIED = 8


class Revision(NamedTuple):
    old: Pin
    new: Pin | None
    reason: str


@dataclass(slots=True, eq=False)
class Ladder:
    """One pin, and the rungs for which the sources have something."""

    pin: Pin
    rungs: list[Rung]
    cause: str = ""
    """Why the pin cannot stay as written."""
    minor: bool = False
    """A low-level library, which gives before anything that the user imports."""
    rebuilt: str = ""
    """Why its build cannot stay, where its version might."""
    level: int = 0

    @property
    def rung(self) -> Rung:
        return self.rungs[self.level]

    @property
    def next_kind(self) -> str:
        return self.rungs[self.level + 1].kind if self.level + 1 < len(self.rungs) else ""


class Relaxer(Protocol):
    """What the search needs to know of a step and its ecosystem."""

    options: SolveOptions
    finds_lowest: bool

    def as_written(self) -> tuple[list[Revision], InstallState] | Unsatisfiable:
        """Try the step without loosening anything."""

    def ladders(self) -> list[Ladder]: ...

    def solve(self, pins: Sequence[Pin], lowest: frozenset[str] = frozenset()) -> InstallState | Unsatisfiable: ...

    def revise(self, ladder: Ladder, solved: InstallState) -> Pin:
        """The pin to write for what was solved; the written one if that admits it."""

    def conclude(
        self, revisions: list[Revision], solved: InstallState
    ) -> tuple[list[Revision], InstallState] | Unsatisfiable:
        """Solve the revised step as its installer would, with no help."""


def search(relaxer: Relaxer, deadline: float) -> tuple[list[Revision], InstallState] | Unsatisfiable:
    first = relaxer.as_written()
    if not isinstance(first, Unsatisfiable):
        return first
    relaxer.options.say("loosening the pins that conflict")
    ladders = relaxer.ladders()
    if stuck := [ladder for ladder in ladders if not ladder.rungs]:
        return Unsatisfiable(
            abridge("\n".join(each.cause or each.rebuilt for each in stuck)), tuple(each.pin for each in stuck)
        )
    climb = _Climb(relaxer, ladders, deadline)
    solved = climb.up(first if all(ladder.rung.kind == "written" for ladder in ladders) else None)
    if isinstance(solved, Unsatisfiable):
        return solved
    solved = climb.down(solved)
    return relaxer.conclude(list(climb.revisions(solved).values()), solved)


class _Climb:
    def __init__(self, relaxer: Relaxer, ladders: list[Ladder], deadline: float) -> None:
        self._relaxer, self._ladders, self._deadline = relaxer, ladders, deadline

    def up(self, known: Unsatisfiable | None) -> InstallState | Unsatisfiable:
        outcome, conflicts = known or self._solve(self._ladders), 0
        while isinstance(outcome, Unsatisfiable):
            names = {pin.name for pin in outcome.pins}
            party = [ladder for ladder in self._ladders if ladder.pin.name in names]
            conflicts += 1
            if not self._give(party, conflicts):
                return replace(outcome, pins=tuple(ladder.pin for ladder in party))
            outcome = self._solve(self._ladders)
        return outcome

    def down(self, solved: InstallState) -> InstallState:
        """Give pins a second chance: one may have been loosened for a conflict that another's loosening has ended."""
        revised = self.revisions(solved)
        loosened = sorted((each for each in revised if each.level), key=lambda each: (each.minor, -each.level))
        if len(loosened) > _SECOND_CHANCES:
            # A floor that is solved lowest first has been offered its old version already.
            loosened = [each for each in loosened if not (each.rung.kind == "wider" and each.rung.lowest)]
        for ladder in loosened[:_SECOND_CHANCES]:
            if ladder not in revised or self._deadline - time.monotonic() < self._relaxer.options.limit / 2:
                continue
            reached, ladder.level = ladder.level, 0
            outcome = self._solve(self._ladders)
            if isinstance(outcome, InstallState) and _cost(fewer := self.revisions(outcome)) < _cost(revised):
                solved, revised = outcome, fewer
            else:
                ladder.level = reached
        return solved

    def revisions(self, solved: InstallState) -> dict[Ladder, Revision]:
        found = {}
        for ladder in self._ladders:
            rung = ladder.rung
            new = self._relaxer.revise(ladder, solved) if rung.kind in ("wider", "other") else rung.pin
            if rung.kind != "written" and new != ladder.pin:
                same = new is not None and new.constraint == ladder.pin.constraint and rung.kind != "moved"
                cause = (same and ladder.rebuilt) or ladder.cause or f"{_plain(ladder.pin)} conflicts with other pins"
                found[ladder] = Revision(ladder.pin, new, f"{cause}; {rung.remedy or _remedy(ladder, new)}")
        return found

    def _give(self, party: list[Ladder], conflicts: int) -> bool:
        """Loosen something for this conflict, unless nothing in it can give."""
        movable = [ladder for ladder in party if ladder.next_kind]
        if not movable:
            return False
        cheap = [ladder for ladder in movable if ladder.next_kind in ("wider", "shed")]
        for ladder in [each for each in cheap if each.minor] or cheap or self._culprits(party):
            others = dict.fromkeys(each.pin.name for each in party if each.pin.name != ladder.pin.name)
            if others and not ladder.cause:
                ladder.cause = f"{_plain(ladder.pin)} conflicts with {', '.join(list(others)[:3])}"
            ladder.level += 1
        if self._relaxer.finds_lowest:
            # Lowest first, a floor leaves a pin where it is unless it must move: one solve then settles many conflicts.
            for ladder in self._ladders:
                if ladder.next_kind == "wider" and (ladder.minor or conflicts >= _CONFLICTS_ONE_BY_ONE):
                    ladder.level += 1
        return True

    def _culprits(self, party: list[Ladder]) -> list[Ladder]:
        """Where giving costs more, look for one pin that is enough, on the small problem of this conflict alone."""
        suspects = sorted((each for each in party if each.next_kind), key=lambda each: (not each.minor, each.level))
        fixed = [ladder for ladder in self._ladders if ladder in party or len(ladder.rungs) == 1]
        if len(suspects) > 1:
            for suspect in suspects[:_SUSPECTS_TRIED]:
                trial = [replace(each, level=len(each.rungs) - 1) if each is suspect else each for each in fixed]
                if isinstance(self._solve(trial), InstallState):
                    return [suspect]
        return [each for each in suspects if each.minor] or suspects[:1]

    def _solve(self, ladders: list[Ladder]) -> InstallState | Unsatisfiable:
        if time.monotonic() > self._deadline:
            raise CannotAsk(f"the search for pins that fit together took over {self._relaxer.options.limit:g} s")
        rungs = [ladder.rung for ladder in ladders if ladder.rung.kind != "moved"]
        lowest = frozenset(rung.pin.name for rung in rungs if rung.pin and rung.lowest)
        return self._relaxer.solve([rung.pin for rung in rungs if rung.pin], lowest)


def _cost(revisions: dict[Ladder, Revision]) -> tuple[int, int, int]:
    return sum(not each.minor for each in revisions), len(revisions), sum(each.level for each in revisions)


def _plain(pin: Pin) -> str:
    return str(pin._replace(source="", build=""))


def _remedy(ladder: Ladder, new: Pin | None) -> str:
    if new is None or new.constraint == ladder.pin.constraint:
        return "the same version solves in another build"
    return f"{_plain(new)} {'is the nearest that solves' if ladder.rung.lowest else 'solves'}"
