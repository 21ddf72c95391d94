"""Each variant of a spec in turn: resolve, edit, read again, prove. A fix that fails a step gives way to the next."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace

from envsolve.commands.proof import Blocked, Demands, Repaired, prove
from envsolve.commands.proving import Solving
from envsolve.formats.drafts import Draft
from envsolve.model.changes import NotEditable
from envsolve.model.errors import InputError
from envsolve.model.spec import Spec
from envsolve.report.results import Proof
from envsolve.resolve.assessment import Assessment, Assessor, JudgedStack
from envsolve.resolve.goal import Goal
from envsolve.resolve.repair import promises
from envsolve.resolve.repair.nearest import Repairs, Solution

_SOLVES = 10
_SOLVES_FROM_ONE_ORIGIN = 4
_LAUNCHES = 3
"""Real solves and launches take seconds to minutes each. Past these numbers a fix is undecided, not impossible."""
_PROOFS: tuple[Proof, ...] = ("matrix", "solved", "launched")


@dataclass(frozen=True, slots=True)
class NoFix:
    blocked: Blocked
    proved: bool = True
    """False when some candidates were never put to the solver."""


@dataclass(frozen=True)
class Repair:
    assessor: Assessor
    goal: Goal
    solving: Solving
    demands: Demands
    _assessed: list[Assessment] = field(default_factory=list)

    def assess(self, spec: Spec) -> Assessment:
        """Each reading of the text is audited once."""
        if not any(own.spec is spec for own in self._assessed):
            self._assessed.append(self.assessor.assess(spec))
        return next(own for own in self._assessed if own.spec is spec)

    def run(self, draft: Draft) -> Repaired | NoFix:
        results: list[Repaired] = []
        after = before = self.assess(draft.spec)
        # `create` builds only the first variant, so the others need not work.
        numbers = range(len(draft.spec.variants))[: 1 if self.solving.revival else None]
        for number in numbers:
            if any(finding.needs_repair for own in _of_variant(after, number) for finding in own.findings):
                outcome = self._variant(draft, number)
                if isinstance(outcome, NoFix):
                    return outcome
                results.append(outcome)
                draft, after = outcome.draft, self.assess(outcome.draft.spec)
        if reason := _broken_promise(before, after, numbers, bool(draft.changed)):
            return NoFix(Blocked((reason,)))
        if not results:
            return self._as_it_is(draft, before)
        weakest = min(results, key=lambda result: _PROOFS.index(result.proof))
        unproved = tuple(dict.fromkeys(name for result in results for name in result.unproved))
        return replace(weakest, draft=draft, unproved=unproved, lock=results[0].lock, solved=results[0].solved)

    def _as_it_is(self, draft: Draft, assessment: Assessment) -> Repaired | NoFix:
        """The rules pass the spec; the proof may still find an import that fails."""
        if not assessment.trials:
            return Repaired(draft)
        stack = assessment.trials[0].stack
        number = next(number for number, own in enumerate(draft.spec.variants) if own is stack.variant)
        outcome = self._proved(draft, number, stack.python)
        return NoFix(outcome) if isinstance(outcome, Blocked) else outcome

    def _variant(self, draft: Draft, number: int) -> Repaired | NoFix:
        variant = draft.spec.variants[number]
        repairs = Repairs(draft.spec, variant, self.assessor, self.goal)
        refusals: list[Blocked] = []
        solves: Counter[str] = Counter()
        while solution := repairs.nearest():
            edited = self._edited(draft, number, solution)
            if isinstance(edited, str):
                refusals.append(Blocked((self._unwritable(draft, number, solution, repairs, edited),)))
                continue
            outcome = self._proved(edited, number, repairs.start[0].stack.python)
            if isinstance(outcome, Repaired):
                return outcome
            if outcome.final:
                return NoFix(outcome)
            refusals.append(outcome)
            origin = solution.lead.origin if solution.lead else ""
            solves[origin] += 1
            if solves.total() == _SOLVES or sum(bool(own.checks) for own in refusals) == _LAUNCHES:
                return NoFix(_together(refusals), proved=False)
            if outcome.python:
                repairs.refusals.pythons.add(outcome.python)
            repairs.refusals.add(solution.base, solution.lead, whole_origin=solves[origin] == _SOLVES_FROM_ONE_ORIGIN)
        if not repairs.faults.errors and not solves:
            return Repaired(draft, note="no stack is free of the warnings that remain")
        if refusals:
            return NoFix(_together(refusals), proved=_SOLVES_FROM_ONE_ORIGIN not in solves.values())
        from envsolve.resolve.repair.blockers import blockers

        return NoFix(Blocked(tuple(blockers(draft.spec, variant, repairs, self.assessor))))

    def _edited(self, draft: Draft, number: int, solution: Solution) -> Draft | str:
        """The edited text, read again and passed by the audit; or why there is none."""
        try:
            edited = draft.edited(draft.spec.variants[number], solution.changes)
        except (NotEditable, InputError) as error:
            return str(error)
        expected = {finding.code for own in solution.judged for finding in own.findings if finding.needs_repair}
        judged = _of_variant(self.assess(edited.spec), number)
        left = [own for trial in judged for own in trial.findings if own.needs_repair and own.code not in expected]
        return f"it would leave {left[0].message}" if left else edited if judged else "it would leave nothing"

    @staticmethod
    def _unwritable(draft: Draft, number: int, solution: Solution, repairs: Repairs, why: str) -> str:
        """Rule out whatever the format cannot say: the new Python, the new image, or builds from that source."""
        base, stack = solution.base, solution.judged[0].stack
        try:
            draft.edited(draft.spec.variants[number], solution.base_changes)
        except (NotEditable, InputError):
            if base.python:
                repairs.refusals.other_pythons = True
                old = repairs.start[0].stack.python
                return f"Python {old} blocks it; {_named(solution)} works on {stack.python}, but {why}"
            repairs.refusals.other_images = True
        else:
            repairs.refusals.add(base, solution.lead, whole_origin=True)
        return f"{_named(solution)} would work, but the change cannot be written: {why}"

    def _proved(self, draft: Draft, number: int, old_python: str) -> Repaired | Blocked:
        return prove(draft, number, old_python, self.assessor, self.goal.keep, self.solving, self.demands)


def _broken_promise(before: Assessment, after: Assessment, numbers: range, changed: bool) -> str:
    """The one check of the text that would be written, whatever path led to it. Empty when it may be."""
    judged = [finding for number in numbers for own in _of_variant(after, number) for finding in own.findings]
    findings = after.findings if len(numbers) == len(before.spec.variants) else judged
    if errors := [finding for finding in findings if finding.severity == "error"]:
        shared = "its variants share pins, and no one change suits them all"
        return f"{shared}: {errors[0].message}" if changed else f"{errors[0].message}; {errors[0].help}"
    for number in numbers if changed else ():
        old, new = _of_variant(before, number), _of_variant(after, number)
        set_aside = before.spec.variants[number].optional and not any(f.needs_repair for t in old for f in t.findings)
        if not set_aside and (harm := promises.broken(old, new)):
            return f"the only fix found is refused: {harm[1]}"
    return ""


def _together(refusals: list[Blocked]) -> Blocked:
    reasons = tuple(dict.fromkeys(reason for refusal in refusals for reason in refusal.reasons))
    return Blocked(reasons[:3], next((refusal.checks for refusal in refusals if refusal.checks), ()))


def _of_variant(assessment: Assessment, number: int) -> list[JudgedStack]:
    variants = assessment.spec.variants[number : number + 1]
    return [trial for trial in assessment.trials if variants and trial.stack.variant is variants[0]]


def _named(solution: Solution) -> str:
    return ", ".join(solution.judged[0].stack.frameworks) or "another image"
