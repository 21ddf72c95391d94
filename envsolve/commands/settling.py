"""Settling on a set for one variant: solve it, relax the pins that conflict, and bound what breaks an import."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from envsolve import solvers
from envsolve.commands import bounds, revival
from envsolve.commands.bounds import Cure
from envsolve.commands.import_check import ImportCheck
from envsolve.commands.proving import Solving, rejudged, stack_name
from envsolve.commands.revival_assessor import RevivalAssessor
from envsolve.formats.drafts import Draft
from envsolve.imports.project import ProjectCode
from envsolve.indexes.errors import CannotAsk
from envsolve.model.changes import NotEditable, PinChange
from envsolve.model.errors import InputError
from envsolve.model.spec import Pin, Variant
from envsolve.model.versions import numbers
from envsolve.project import removed_apis
from envsolve.resolve.assessment import Assessor, JudgedStack
from envsolve.rules import companion_mismatch, not_solved
from envsolve.solvers.relaxing import loosen

_GPU_STACK = ("framework", "front", "plugin", "companion", "selector")
_MOST_CURES = 16


@dataclass(frozen=True)
class Settled:
    draft: Draft
    solved: solvers.Solved
    judged: tuple[JudgedStack, ...]
    written: Variant
    """As it was solved, with what `create` adds in memory."""
    held: frozenset[str]
    options: solvers.SolveOptions
    code: ProjectCode
    settler: Settler
    """What chose it, and can choose again."""
    unwritten: tuple[PinChange, ...] = ()
    loosened: bool = False
    """Whether pins had to give way in its last solve."""

    @cached_property
    def imports(self) -> ImportCheck:
        """Raises CannotAsk."""
        return ImportCheck(self.solved, self.options, self.code)

    @property
    def versions(self) -> dict[str, str]:
        return {name: own.pin.exact for name, own in self.imports.packages.items()}

    def firmness(self, name: str) -> tuple[bool, bool]:
        """A package that floats gives way before one that the authors pinned, and both before the GPU stack."""
        own = self.imports.packages[name].pin.name
        return own in self.held, any(pin.exact for step in self.written.steps for pin in step.pins if pin.name == own)


@dataclass(frozen=True, slots=True)
class Unsettled:
    reason: str
    unasked: bool = False
    python: str = ""
    """A Python on which the rest of the spec does not solve, whatever the GPU stack."""


class Settler:
    def __init__(
        self,
        number: int,
        old_python: str,
        assessor: Assessor,
        keep: frozenset[str],
        solving: Solving,
        code: ProjectCode,
    ) -> None:
        self._number, self._old_python, self._assessor, self._keep = number, old_python, assessor, keep
        self._solving, self._code = solving, code
        self._python = ""
        self._offered: set[object] = set()

    @cached_property
    def removed(self) -> tuple[removed_apis.Use, ...]:
        """The project's uses of what some release has dropped."""
        return removed_apis.scan(self._code.directory)

    def solve(self, draft: Draft, unwritten: Sequence[PinChange] = (), moving: bool = False) -> Settled | Unsettled:
        """`unwritten` are changes that stay in memory. `moving` lets the GPU stack follow a bound on part of it."""
        trials = self._trials(draft)
        lead = min(trials, key=lambda trial: numbers(trial.machine.driver.version) if trial.machine.driver else (9999,))
        self._solving.say(f"proving {stack_name(lead)}" if not self._solving.revival else "choosing the releases")
        try:
            python, variant = self._opened(draft, lead, unwritten)
        except CannotAsk as error:
            return Unsettled(f"the solver could not be asked: {error}", unasked=True)
        stack = lead.stack
        held = frozenset(package.name for package in stack.packages.values() if package.kind.role in _GPU_STACK)
        options = self._solving.options(python_moved=python != self._old_python or self._is_open(lead))
        options = replace(
            options, leaves_out=bool(self._solving.revival and self._code.uses and not options.wheelhouse)
        )
        loosened = loosen(variant, lead.machine, python, options, keep=self._keep if moving else held | self._keep)
        outcome = loosened.outcome
        if isinstance(outcome, solvers.Unreachable):
            return Unsettled(f"the solver could not be asked: {outcome.reason}", unasked=True)
        if isinstance(outcome, solvers.Unsatisfiable):
            apart = outcome.pins and not any(pin.name in stack.packages or pin.name in held for pin in outcome.pins)
            reason = f"{stack_name(lead)} does not solve: {not_solved.one_line(outcome.explanation)}"
            return Unsettled(reason, python=python if apart else "")
        scanning = None if self._solving.revival else options
        judged = tuple(rejudged(self._assessor, draft.spec, trial, outcome, scanning) for trial in trials)
        if floors := self._floors(judged, variant, draft):
            return self.solve(draft, (*unwritten, *floors), moving)
        try:
            draft, unwritten = self._changed(draft, unwritten, loosened.changes)
        except (NotEditable, InputError) as error:
            return Unsettled(f"the pins that conflict cannot be loosened: {error}")
        if errors := [f for trial in (*judged, *self._trials(draft)) for f in trial.findings if f.severity == "error"]:
            return Unsettled(f"{stack_name(lead)} solves to a set in which {errors[0].message}")
        variant = self._opened(draft, self._trials(draft)[0], unwritten)[1] if loosened.changes else variant
        held |= {package.name for package in judged[0].stack.packages.values() if package.kind.role in _GPU_STACK}
        return Settled(
            draft, outcome, judged, variant, held, options, self._code, self, (*unwritten,), bool(loosened.changes)
        )

    def cure(self, settled: Settled) -> tuple[Settled, list[str]]:
        """The set with its imports cured as far as they can be, and the breaks between packages that remain."""
        self._solving.say("following the imports")
        try:
            for _ in range(_MOST_CURES):
                if not (better := self._next_cure(settled)):
                    break
                settled = better
            settled = self._with_removed_apis(settled) if self._solving.revival else settled
            check = settled.imports
        except CannotAsk:
            return settled, []
        left = (each for (importer, _), own in check.breaks.items() if importer for each in own[:1])
        return settled, [check.cause(each) for each in left if check.is_central(each) and self._code.uses]

    def bound(self, settled: Settled, cure: Cure) -> Settled | None:
        """The set under a cure; None when that does not solve, or moves what must stay."""
        names = {
            own.pin.name if (own := settled.imports.packages.get(each.name)) else each.name for each in cure.bounds
        }
        if names & self._keep:
            return None
        try:
            changes = bounds.changes(cure, settled.imports, settled.written)
            draft, unwritten = self._changed(settled.draft, settled.unwritten, changes)
        except (NotEditable, InputError):
            return None
        errors = (f for trial in self._trials(draft) for f in trial.findings if f.severity == "error")
        if any(finding.code != companion_mismatch.CODE for finding in errors):
            return None
        self._solving.say(f"trying {', '.join(each.name + each.constraint for each in cure.bounds)}: {cure.reason}")
        kept, self._keep = self._keep, self._keep | names
        try:
            found = self.solve(draft, unwritten, moving=bool(names & settled.held))
        finally:
            self._keep = kept
        return found if isinstance(found, Settled) else None

    def _with_removed_apis(self, settled: Settled) -> Settled:
        """Code that fails only when it is called holds a floating package back, if nothing else has to move for it."""
        uses = [
            use
            for use in removed_apis.broken_by(self.removed, {}, settled.versions)
            if use.package in settled.imports.packages and not any(settled.firmness(use.package))
        ]
        for cure in bounds.for_removals(uses, settled.imports, self._offered):
            (limit,) = cure.bounds
            stated = (pin for step in settled.written.steps for pin in step.pins if pin.name == limit.name)
            found = self.bound(settled, cure) if all(pin.allows(limit.nearest) for pin in stated) else None
            if found and not found.loosened:
                moved = {name for name, _ in found.versions.items() ^ settled.versions.items()}
                if moved == {limit.name} and found.imports.breaks.keys() <= settled.imports.breaks.keys():
                    settled = found
        return settled

    def _next_cure(self, settled: Settled) -> Settled | None:
        """Of the cures for the first problem that has any, the first that leaves the other pins alone."""
        for alternatives in self._cures(settled):
            costly = None
            for found in filter(None, (self.bound(settled, cure) for cure in alternatives)):
                if not found.loosened:
                    return found
                costly = costly or found
            if costly:
                return costly
        return None

    def _cures(self, settled: Settled) -> Iterator[Iterable[Cure]]:
        """For each problem, the ways to cure it."""
        check = settled.imports
        if check.all_read and (self._solving.revival or check.describes_project):
            for cure in bounds.additions(check.undeclared(with_venv=not self._solving.revival)):
                if cure.bounds not in self._offered:
                    self._offered.add(cure.bounds)
                    yield [cure]
        for breaks in check.breaks.values():
            yield bounds.for_breaks(list(filter(check.is_central, breaks)), check, settled.firmness, self._offered)
        for writers in check.overlaps():
            yield bounds.for_overlap(writers, settled.firmness, self._offered)

    def _changed(
        self, draft: Draft, unwritten: Sequence[PinChange], changes: Sequence[PinChange]
    ) -> tuple[Draft, Sequence[PinChange]]:
        """`create` keeps in memory what the format cannot say."""
        variant = draft.spec.variants[self._number]
        if not self._solving.revival:
            return draft.edited(variant, changes), unwritten
        own = {pin for step in variant.steps for pin in step.pins}
        writable = [change for change in changes if not change.old or change.old in own]
        try:
            edited = draft.edited(variant, writable)
        except (NotEditable, InputError):
            return draft, (*unwritten, *changes)
        return edited, (*unwritten, *(change for change in changes if change not in writable))

    def _opened(self, draft: Draft, trial: JudgedStack, unwritten: Sequence[PinChange]) -> tuple[str, Variant]:
        """The Python to solve for, and the variant with what `create` chooses."""
        variant, options = trial.stack.variant, self._solving.options()
        if not self._solving.revival:
            return trial.stack.python, variant
        floors = self._assessor.floors(draft.spec, trial) if isinstance(self._assessor, RevivalAssessor) else {}
        self._python = self._python or revival.python(trial, options, floors)
        variant = revival.without_image(variant, options.matrix, self._solving.revival.notes)
        choices = revival.open_choices(variant, self._python, trial.machine, options, self._solving.revival.notes)
        choices += revival.front_floors(variant, floors, options.matrix)
        return self._python, revival.applied(variant, [*choices, *unwritten])

    def _is_open(self, trial: JudgedStack) -> bool:
        """Whether `create` chose the Python, so that no pin was written with it in mind."""
        return bool(self._solving.revival and revival.pythons(trial))

    def _floors(self, judged: Sequence[JudgedStack], variant: Variant, draft: Draft) -> list[PinChange]:
        floors = revival.framework_floors(judged, variant, draft.spec, self._assessor) if self._solving.revival else ()
        return [
            PinChange(number, None, floor, "")
            for floor in floors
            for number, step in enumerate(variant.steps)
            if floor not in step.pins and _takes(step.pins, floor) and "uninstall" not in step.options
        ]

    def _trials(self, draft: Draft) -> list[JudgedStack]:
        variant = draft.spec.variants[self._number]
        return [trial for trial in self._assessor.assess(draft.spec).trials if trial.stack.variant is variant]


def _takes(pins: Sequence[Pin], limit: Pin) -> bool:
    return any(pin.ecosystem == limit.ecosystem for pin in pins)
