"""Proving an edited spec: solve it, relax the pins that conflict, and launch kernels when asked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from envsolve.commands.proving import Solving, rejudged
from envsolve.formats.drafts import Draft
from envsolve.model.changes import NotEditable
from envsolve.model.checks import Check
from envsolve.model.errors import InputError
from envsolve.model.versions import numbers
from envsolve.report.results import Proof
from envsolve.resolve.assessment import Assessor, JudgedStack
from envsolve.rules import not_solved

if TYPE_CHECKING:
    from envsolve.solvers import Solved

_HELD = ("framework", "front", "plugin", "companion", "selector")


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
    solved: Solved | None = None
    """The set that the solvers chose, which `create` installs."""


@dataclass(frozen=True, slots=True)
class Blocked:
    reasons: tuple[str, ...]
    checks: tuple[Check, ...] = ()
    final: bool = False
    """Whether another candidate would fare no better."""
    python: str = ""
    """A Python on which the rest of the spec does not solve, whatever the GPU stack."""


def prove(
    draft: Draft,
    variant_number: int,
    old_python: str,
    assessor: Assessor,
    keep: frozenset[str],
    solving: Solving,
    demands: Demands,
) -> Repaired | Blocked:
    """Prove one variant of a draft that the rules pass. The result's draft holds the edits that the proof needed."""
    if demands.offline and not solving.wheelhouse:
        return _unproved(draft, "no solver was asked (--offline)", demands)
    from envsolve import solvers
    from envsolve.solvers.relaxing import loosen

    trials = _trials(assessor, draft, variant_number)
    lead = min(trials, key=lambda trial: numbers(trial.machine.driver.version) if trial.machine.driver else (9999,))
    stack = lead.stack
    solving.say(f"proving {_name(lead)}")
    held = frozenset(package.name for package in stack.packages.values() if package.kind.role in _HELD)
    options = solving.options(python_moved=stack.python != old_python)
    loosened = loosen(stack.variant, lead.machine, stack.python, options, keep=held | keep)
    outcome = loosened.outcome
    if isinstance(outcome, solvers.Unreachable):
        return _unproved(draft, f"the solver could not be asked: {outcome.reason}", demands)
    if isinstance(outcome, solvers.Unsatisfiable):
        apart = outcome.pins and not any(pin.name in stack.packages or pin.name in held for pin in outcome.pins)
        reason = f"{_name(lead)} does not solve: {not_solved.one_line(outcome.explanation)}"
        return Blocked((reason,), python=stack.python if apart else "")
    try:
        draft = draft.edited(stack.variant, loosened.changes)
    except (NotEditable, InputError) as error:
        return Blocked((f"the pins that conflict cannot be loosened: {error}",))
    judged = [rejudged(assessor, draft.spec, trial, outcome) for trial in trials]
    again = _trials(assessor, draft, variant_number)
    if errors := [f for trial in (*judged, *again) for f in trial.findings if f.severity == "error"]:
        return Blocked((f"{_name(lead)} solves to a set in which {errors[0].message}",))
    repaired = Repaired(
        draft,
        "solved",
        f"for Python {outcome.python or stack.python}",
        unproved=outcome.unproved,
        lock=solvers.lock_text(outcome),
        solved=outcome,
    )
    return _launched(repaired, outcome, judged, solving, demands) if demands.verify else repaired


def _trials(assessor: Assessor, draft: Draft, number: int) -> list[JudgedStack]:
    variant = draft.spec.variants[number]
    return [trial for trial in assessor.assess(draft.spec).trials if trial.stack.variant is variant]


def _unproved(draft: Draft, why: str, demands: Demands) -> Repaired | Blocked:
    if demands.beyond_matrix:
        return Blocked((f"a fix exists, but it is not proved: {why}",), final=True)
    return Repaired(draft, note=why)


def _launched(
    repaired: Repaired, solved: Solved, trials: Sequence[JudgedStack], solving: Solving, demands: Demands
) -> Repaired | Blocked:
    from envsolve import solvers
    from envsolve.environments import creation
    from envsolve.environments.runner import launch

    solving.say("building a throw-away environment")
    variables = {
        name: mention.value for name, mention in trials[0].stack.variant.variables.items() if not solved.variant.image
    }
    try:
        with creation.create(solved, solving.options()) as python:
            solving.say("launching kernels")
            result = launch(python, launcher=demands.launcher, variables=variables)
    except solvers.NotCreated as error:
        return Blocked((f"{_name(trials[0])} could not be installed: {error}",))
    if result.verdict == "pass":
        return replace(repaired, proof="launched", checks=result.checks)
    why = next((check.detail for check in result.checks if check.status == "fail"), "")
    why = result.findings[0].message if result.findings else why or "no kernel could be launched"
    return Blocked((f"{_name(trials[0])} did not launch: {why}",), result.checks, final=not result.gpus)


def _name(trial: JudgedStack) -> str:
    return ", ".join(trial.stack.frameworks) or "the spec"
