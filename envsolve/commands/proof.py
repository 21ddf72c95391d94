"""Proving an edited spec: solve it, cure its imports, and launch kernels when asked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from envsolve.commands.proving import Solving, code_beside, stack_name
from envsolve.formats.drafts import Draft
from envsolve.model.checks import Check
from envsolve.report.results import Proof
from envsolve.resolve.assessment import Assessor, JudgedStack

if TYPE_CHECKING:
    from envsolve.commands.settling import Settled
    from envsolve.solvers import Solved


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
    solved: Settled | None = None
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
    """Prove one variant of a draft that the rules pass. The result's draft holds the edits that the proof needed.

    A spec that needed no change is solved only on demand, or to check the imports of the code beside it.
    """
    if demands.offline and not solving.wheelhouse:
        why = "no solver was asked (--offline)"
        return _unproved(draft, why, demands) if draft.changed or demands.beyond_matrix else Repaired(draft)
    code = solving.revival.code if solving.revival else code_beside(draft.spec)
    optional = not draft.changed and not demands.beyond_matrix
    if optional and not code.uses:
        return Repaired(draft)
    from envsolve import solvers
    from envsolve.commands.settling import Settler, Unsettled

    solving = replace(solving, matrix=assessor.matrix)
    settler = Settler(variant_number, old_python, assessor, keep, solving, code)
    found = settler.solve(draft)
    if optional and (isinstance(found, Unsettled) or found.draft.changed):
        return Repaired(draft)
    if isinstance(found, Unsettled):
        return (
            _unproved(draft, found.reason, demands) if found.unasked else Blocked((found.reason,), python=found.python)
        )
    found, uncured = settler.cure(found)
    if uncured and not solving.revival:
        return Blocked(tuple(f"no release cures this: {cause}" for cause in uncured[:3]), final=True)
    if optional and not found.draft.changed:
        return Repaired(draft)
    solved = found.solved
    note, lock = f"for Python {solved.python}", solvers.lock_text(solved)
    repaired = Repaired(found.draft, "solved", note, solved.unproved, lock, solved=found)
    return _launched(repaired, solved, found.judged, solving, demands) if demands.verify else repaired


def _unproved(draft: Draft, why: str, demands: Demands) -> Repaired | Blocked:
    if demands.beyond_matrix:
        return Blocked((f"a fix exists, but it is not proved: {why}",), final=True)
    return Repaired(draft, note=why)


def _launched(
    repaired: Repaired, solved: Solved, trials: Sequence[JudgedStack], solving: Solving, demands: Demands
) -> Repaired | Blocked:
    from envsolve import solvers
    from envsolve.environments import installing
    from envsolve.environments.distributions import DistributionChecker
    from envsolve.environments.runner import TIMEOUT, launch

    solving.say("building a throw-away environment")
    variables = {
        name: mention.value for name, mention in trials[0].stack.variant.variables.items() if not solved.variant.image
    }
    try:
        with installing.throw_away(solved, solving.options()) as python:
            solving.say("launching kernels")
            checker = DistributionChecker(python, solving.options().matrix, TIMEOUT, demands.launcher, variables)
            result = checker.after(launch(python, launcher=demands.launcher, variables=variables))
    except solvers.NotCreated as error:
        return Blocked((f"{stack_name(trials[0])} could not be installed: {error}",))
    if result.verdict == "pass":
        return replace(repaired, proof="launched", checks=result.checks)
    why = next((check.detail for check in result.checks if check.status == "fail"), "")
    why = result.findings[0].message if result.findings else why or "no kernel could be launched"
    return Blocked((f"{stack_name(trials[0])} did not launch: {why}",), result.checks, final=not result.gpus)
