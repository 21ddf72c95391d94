"""Taking each variant of a spec through candidates until one survives its edit, its solve and its launch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

from envsolve.commands.proving import Solving, rejudged
from envsolve.formats.drafts import Draft
from envsolve.model.changes import NotEditable
from envsolve.model.checks import Check
from envsolve.model.errors import InputError
from envsolve.model.spec import Variant
from envsolve.model.versions import numbers
from envsolve.repair.goal import Goal
from envsolve.repair.search import Candidate, Search
from envsolve.report.results import Proof
from envsolve.resolve.assessment import Assessment, Assessor, JudgedStack
from envsolve.rules import not_solved

if TYPE_CHECKING:
    from envsolve.solvers import Solved

_ATTEMPTS = 10
_FROM_ONE_ORIGIN = 4
_LAUNCHES = 3
_HELD = ("framework", "front", "plugin", "companion", "selector")
_PROOFS: tuple[Proof, ...] = ("matrix", "solved", "launched")


@dataclass(frozen=True, slots=True)
class Demands:
    """How far a fix is to be proved."""

    offline: bool = False
    verify: bool = False
    solved: bool = False
    launcher: tuple[str, ...] = ()

    @property
    def beyond_matrix(self) -> bool:
        return self.verify or self.solved


@dataclass(frozen=True, slots=True)
class Repaired:
    draft: Draft
    proof: Proof = "matrix"
    note: str = ""
    unproved: tuple[str, ...] = ()
    lock: str = ""
    checks: tuple[Check, ...] = ()


@dataclass(frozen=True, slots=True)
class Blocked:
    reasons: tuple[str, ...]
    checks: tuple[Check, ...] = ()
    final: bool = False
    """Whether another candidate would fare no better."""
    python: str = ""
    """A Python on which the rest of the spec does not solve, whatever the GPU stack."""


@dataclass(frozen=True)
class Repair:
    assessor: Assessor
    goal: Goal
    solving: Solving
    demands: Demands

    def run(self, draft: Draft) -> Repaired | Blocked:
        results: list[Repaired] = []
        assessment = self.assessor.assess(draft.spec)
        for number in range(len(draft.spec.variants)):
            if any(finding.needs_repair for trial in _of_variant(assessment, number) for finding in trial.findings):
                outcome = self._variant(draft, number)
                if isinstance(outcome, Blocked):
                    return outcome
                results.append(outcome)
                draft = outcome.draft
                assessment = self.assessor.assess(draft.spec)
        if errors := [own for own in assessment.findings if own.severity == "error"]:
            shared = "its variants share pins, and no one change suits them all"
            return Blocked((shared if results else errors[0].help,))
        if not results:
            return self._as_it_is(draft)
        weakest = min(results, key=lambda result: _PROOFS.index(result.proof))
        unproved = tuple(dict.fromkeys(name for result in results for name in result.unproved))
        return replace(weakest, draft=draft, unproved=unproved, lock=results[0].lock)

    def _trials(self, draft: Draft, number: int) -> list[JudgedStack]:
        return _of_variant(self.assessor.assess(draft.spec), number)

    def _as_it_is(self, draft: Draft) -> Repaired | Blocked:
        """A spec that the rules pass is solved only when the user asks for more than the matrix's word."""
        if not self.demands.beyond_matrix or not draft.spec.variants:
            return Repaired(draft)
        return self._proved(draft, 0, self._trials(draft, 0)[0].stack.python)

    def _variant(self, draft: Draft, number: int) -> Repaired | Blocked:
        variant = draft.spec.variants[number]
        search = Search(draft.spec, variant, self.assessor, self.goal)
        refusals: list[Blocked] = []
        failures: Counter[frozenset[str]] = Counter()
        untried = (own for own in self._candidates(draft, variant, search) if failures[own.origins] < _FROM_ONE_ORIGIN)
        hopeful = (own for own in untried if all(own.trials[0].stack.python != r.python for r in refusals))
        for candidate in islice(hopeful, _ATTEMPTS):
            failures[candidate.origins] += 1
            outcome = self._attempt(draft, number, candidate, search.start.trials[0].stack.python)
            if isinstance(outcome, Repaired) or outcome.final:
                return outcome
            refusals.append(outcome)
            if sum(bool(refusal.checks) for refusal in refusals) == _LAUNCHES:
                break
        if refusals:
            reasons = tuple(dict.fromkeys(reason for refusal in refusals for reason in refusal.reasons))
            return Blocked(reasons[:3], next((refusal.checks for refusal in refusals if refusal.checks), ()))
        if not search.start.errors:
            return Repaired(draft, note="no stack is free of the warnings that remain")
        from envsolve.repair.blockers import blockers

        return Blocked(tuple(blockers(draft.spec, search, self.assessor, self.goal)))

    def _candidates(self, draft: Draft, variant: Variant, search: Search) -> Iterator[Candidate]:
        """When nothing clears every finding, one that clears the errors is still a fix."""
        found = False
        for candidate in search.candidates():
            found = True
            yield candidate
        if not found and search.start.errors and search.cleared_errors:
            yield from Search(draft.spec, variant, self.assessor, self.goal, errors_only=True).candidates()

    def _attempt(self, draft: Draft, number: int, candidate: Candidate, python: str) -> Repaired | Blocked:
        try:
            edited = draft.edited(draft.spec.variants[number], candidate.changes)
        except (NotEditable, InputError) as error:
            return Blocked((f"the change cannot be written: {error}",))
        expected = {finding.code for finding, _ in candidate.faults}
        trials = self._trials(edited, number) if number < len(edited.spec.variants) else []
        left = [f for trial in trials for f in trial.findings if f.needs_repair and f.code not in expected]
        if left or not trials:
            return Blocked((f"the change cannot be written: it would leave {left[0].message if left else 'nothing'}",))
        return self._proved(edited, number, python)

    def _proved(self, draft: Draft, number: int, old_python: str) -> Repaired | Blocked:
        if self.demands.offline and not self.solving.wheelhouse:
            return self._unproved(draft, "no solver was asked (--offline)")
        from envsolve import solvers
        from envsolve.solvers.relaxing import loosen

        trials = self._trials(draft, number)
        lead = min(trials, key=lambda trial: numbers(trial.machine.driver.version) if trial.machine.driver else (9999,))
        stack = lead.stack
        self.solving.say(f"proving {_name(lead)}")
        held = frozenset(package.name for package in stack.packages.values() if package.kind.role in _HELD)
        options = self.solving.options(python_moved=stack.python != old_python)
        loosened = loosen(stack.variant, lead.machine, stack.python, options, keep=held | self.goal.keep)
        outcome = loosened.outcome
        if isinstance(outcome, solvers.Unreachable):
            return self._unproved(draft, f"the solver could not be asked: {outcome.reason}")
        if isinstance(outcome, solvers.Unsatisfiable):
            apart = outcome.pins and not any(pin.name in stack.packages or pin.name in held for pin in outcome.pins)
            reason = f"{_name(lead)} does not solve: {not_solved.one_line(outcome.explanation)}"
            return Blocked((reason,), python=stack.python if apart else "")
        try:
            draft = draft.edited(stack.variant, loosened.changes)
        except (NotEditable, InputError) as error:
            return Blocked((f"the pins that conflict cannot be loosened: {error}",))
        judged = [rejudged(self.assessor, draft.spec, trial, outcome) for trial in trials]
        again = self._trials(draft, number)
        if errors := [f for trial in (*judged, *again) for f in trial.findings if f.severity == "error"]:
            return Blocked((f"{_name(lead)} solves to a set in which {errors[0].message}",))
        repaired = Repaired(
            draft,
            "solved",
            f"for Python {outcome.python or stack.python}",
            unproved=outcome.unproved,
            lock=solvers.lock_text(outcome),
        )
        return self._launched(repaired, outcome, judged) if self.demands.verify else repaired

    def _unproved(self, draft: Draft, why: str) -> Repaired | Blocked:
        if self.demands.beyond_matrix:
            return Blocked((f"a fix exists, but it is not proved: {why}",), final=True)
        return Repaired(draft, note=why)

    def _launched(self, repaired: Repaired, solved: Solved, trials: Sequence[JudgedStack]) -> Repaired | Blocked:
        from envsolve import solvers
        from envsolve.environments import creation
        from envsolve.environments.runner import launch

        self.solving.say("building a throw-away environment")
        variables = {
            name: mention.value
            for name, mention in trials[0].stack.variant.variables.items()
            if not solved.variant.image
        }
        try:
            with creation.create(solved, self.solving.options()) as python:
                self.solving.say("launching kernels")
                result = launch(python, launcher=self.demands.launcher, variables=variables)
        except solvers.NotCreated as error:
            return Blocked((f"{_name(trials[0])} could not be installed: {error}",))
        if result.verdict == "pass":
            return replace(repaired, proof="launched", checks=result.checks)
        why = next((check.detail for check in result.checks if check.status == "fail"), "")
        why = result.findings[0].message if result.findings else why or "no kernel could be launched"
        return Blocked((f"{_name(trials[0])} did not launch: {why}",), result.checks, final=not result.gpus)


def _of_variant(assessment: Assessment, number: int) -> list[JudgedStack]:
    variant = assessment.spec.variants[number]
    return [trial for trial in assessment.trials if trial.stack.variant is variant]


def _name(trial: JudgedStack) -> str:
    return ", ".join(trial.stack.frameworks) or "the spec"
