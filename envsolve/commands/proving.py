"""Asking real solvers: for `audit --solve`, for the proof of a fix, and for a throw-away environment."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING

from envsolve.machines.request import split
from envsolve.matrix import catalogue
from envsolve.matrix.catalogue import Matrix
from envsolve.model.errors import InputError
from envsolve.model.findings import Finding
from envsolve.model.spec import Spec
from envsolve.resolve.assessment import Assessment, Assessor, JudgedStack
from envsolve.rules import import_fails, not_solved, undeclared_import

if TYPE_CHECKING:
    from envsolve import solvers
    from envsolve.commands.revival import Revival
    from envsolve.imports.project import ProjectCode


@dataclass(frozen=True, slots=True)
class Solving:
    """What the user allows the solvers."""

    solver: str = ""
    sources: tuple[str, ...] = ()
    wheelhouse: str = ""
    as_of: date | None = None
    progress: Callable[[str], None] | None = None
    matrix: Matrix | None = None
    revival: Revival | None = None
    """Set by `create`, which prefers the releases of the project's own time."""

    @staticmethod
    def of(
        solver: str, sources: Sequence[str], wheelhouse: str, as_of: str, progress: Callable[[str], None] | None = None
    ) -> Solving:
        if solver not in ("", "rattler", "conda"):
            raise InputError(f"the solver is rattler or conda, not {solver!r}")
        try:
            day = date.fromisoformat(as_of) if as_of else None
        except ValueError:
            raise InputError(f"--as-of takes a date such as 2023-06-30, not {as_of!r}") from None
        return Solving(solver, split(*sources), wheelhouse, day, progress)

    def say(self, activity: str) -> None:
        if self.progress:
            self.progress(activity)

    def options(self, python_moved: bool = False) -> solvers.SolveOptions:
        from envsolve import solvers

        options = solvers.SolveOptions(
            "",
            self.sources,
            self.wheelhouse,
            self.as_of,
            progress=self.progress,
            python_moved=python_moved,
            prefer=self.revival.day if self.revival else None,
            matrix=self.matrix or catalogue.load(),
        )
        return replace(options, solver="conda" if self.solver == "conda" else "rattler") if self.solver else options

    def assess(self, assessor: Assessor, spec: Spec) -> Assessment:
        """The audit of what the solvers would really install."""
        own = replace(self, matrix=assessor.matrix)
        return assessor.assess(spec, lambda trial: own._solved(assessor, spec, trial))

    def _solved(self, assessor: Assessor, spec: Spec, trial: JudgedStack) -> JudgedStack:
        from envsolve import solvers
        from envsolve.commands.on_demand import with_scans
        from envsolve.solvers.sequence import with_newer_glibc

        variant = trial.stack.variant
        if all(step.resolved for step in variant.steps):
            knowing = with_scans(assessor, variant, trial.machine, trial.stack.python, self.options())
            return trial if knowing is assessor else knowing.trial(spec, variant, trial.machine)
        outcome = solvers.solve(variant, trial.machine, trial.stack.python, self.options())
        provisos = []
        if isinstance(outcome, solvers.Unsatisfiable) and not_solved.blames_glibc(outcome.explanation):
            newer = with_newer_glibc(variant, trial.machine, trial.stack.python, self.options())
            provisos = [not_solved.needs_glibc(newer.machine.glibc, outcome.span)] if newer else []
            outcome = newer or outcome
        if isinstance(outcome, solvers.Solved):
            judged = rejudged(assessor, spec, trial, outcome, self.options())
            aside = [not_solved.set_aside(outcome.unproved)] if outcome.unproved else []
            broken = [each for each in self._imports(spec, outcome) if assessor.heeds(each, spec.documents)]
            return judged._replace(findings=(*judged.findings, *provisos, *aside, *broken))
        if isinstance(outcome, solvers.Unreachable):
            return trial._replace(findings=(*trial.findings, not_solved.could_not_ask(outcome.reason)))
        return trial._replace(findings=(*trial.findings, not_solved.no_solution(outcome.explanation, outcome.span)))

    def _imports(self, spec: Spec, solved: solvers.Solved) -> list[Finding]:
        from envsolve.indexes.errors import CannotAsk
        from envsolve.solvers.memory import remembered

        code, options = code_beside(spec), self.options()

        def follow() -> list[Finding]:
            from envsolve.commands.import_check import ImportCheck

            self.say("following the imports")
            return ImportCheck(solved, options, code, everywhere=True).findings()

        question = ("imports", solved.python, solved.machine, code.uses, code.patches, code.names)
        try:
            return remembered(question, solved.variant, options, follow, lambda _: True, from_files=True)
        except CannotAsk as error:
            return [import_fails.unchecked(str(error))]


def code_beside(spec: Spec) -> ProjectCode:
    from envsolve.imports.project import ProjectCode

    return ProjectCode(os.path.dirname(spec.path) or "." if os.path.isfile(spec.path) else "")


def stack_name(trial: JudgedStack) -> str:
    return ", ".join(trial.stack.frameworks) or "the spec"


def rejudged(
    assessor: Assessor,
    spec: Spec,
    trial: JudgedStack,
    solved: solvers.Solved,
    options: solvers.SolveOptions | None = None,
) -> JudgedStack:
    """The rules' view of a solved set. It does not show how extensions are compiled, so those findings stay."""
    machine = replace(trial.machine, python=solved.python) if solved.python else trial.machine
    if options:
        from envsolve.commands.on_demand import with_scans

        assessor = with_scans(assessor, solved.variant, machine, solved.python or trial.stack.python, options)
    # A solved step holds all that an undeclared framework brings, so the trial's own word on it stays.
    steps = tuple(step._replace(options=step.options - {"undeclared"}) for step in solved.variant.steps)
    judged = assessor.trial(spec, solved.variant._replace(steps=steps), machine)
    compiled = {extension.package.name for extension in trial.stack.extensions}
    kept = [
        finding for finding in trial.findings if finding.package in compiled and finding.code.startswith("compiler-")
    ]
    kept += [finding for finding in trial.findings if finding.code == undeclared_import.CODE]
    return JudgedStack(trial.machine, judged.stack, (*judged.findings, *kept))
