"""`fix` of one spec, in memory: find the nearest stack that passes, and prove it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from envsolve.commands.context import STDIN, RunContext
from envsolve.commands.proof import Demands, Repaired
from envsolve.commands.proving import Solving
from envsolve.commands.repairing import NoFix, Repair
from envsolve.formats.drafts import Draft
from envsolve.model.errors import InputError
from envsolve.model.findings import Finding, verdict
from envsolve.model.spec import Spec
from envsolve.model.text import Document
from envsolve.model.versions import canonical
from envsolve.report.results import Fix
from envsolve.resolve.assessment import Assessment, Assessor
from envsolve.resolve.goal import Goal
from envsolve.rules import removed_api

if TYPE_CHECKING:
    from envsolve.project.removed_apis import Use


@dataclass(frozen=True, slots=True)
class FixRequest:
    write: bool = False
    output: str = ""
    lock: str = ""
    keep: tuple[str, ...] = ()
    latest: bool = False
    demands: Demands = field(default_factory=Demands)


def repair(setting: RunContext, path: str, request: FixRequest, solving: Solving) -> tuple[Fix, Repaired | None]:
    """The fix, in memory. There is no `Repaired` when none was found."""
    given = setting.spec_to_fix(path, request.output)
    if given.format == "requirements" and not request.demands.offline:
        from envsolve.commands import hashed

        if hashed.has_hashes(given):
            recompiled = hashed.recompiled(setting, given, lambda own: repair(own, path, request, solving))
            if recompiled:
                return recompiled
    draft, next_step = _editable(setting, given, request)
    assessor = setting.assessor(given)
    if given.format == "listing" and (platform := given.variants[0].platform):
        assessor = replace(assessor, machines=tuple(replace(own, platform=platform) for own in assessor.machines))
    if not request.demands.offline or solving.wheelhouse:
        from envsolve.commands import on_demand

        assessor = on_demand.with_scans_for_fix(assessor, given, solving.options())
    code = _Code(os.path.dirname(draft.spec.path) or ".")
    repairer = Repair(assessor, _goal(assessor, request, solving, code), solving, request.demands)
    before = repairer.assess(given)
    result = Fix(
        status="unchanged", path=draft.spec.path if given.format == "lock" else given.path, machines=assessor.machines
    )
    if not any(machine.gpus for machine in assessor.machines) and verdict(before.findings) != "pass":
        reason = "a fix needs a target: pass --gpu, and --driver if you know it"
        return _with(replace(result, status="undecided", blockers=(reason,)), before), None
    repaired = repairer.run(draft)
    if isinstance(repaired, NoFix):
        result = replace(result, blockers=repaired.blocked.reasons, checks=repaired.blocked.checks)
        return _with(replace(result, status="impossible" if repaired.proved else "undecided"), before), None
    after = repairer.assess(repaired.draft.spec)
    stale_lock = given.format == "lock" and any(finding.needs_repair for finding in before.findings)
    if stale_lock and not repaired.draft.changed:
        reason = f"{draft.spec.path} needs no change, but {given.path} is not what it gives for this target"
        return _with(replace(result, status="impossible", blockers=(reason,), next_step=next_step), before), None
    # A listing can be mended by its conversion alone, which leaves out the build strings of what was installed.
    mended = bool(repaired.draft.changed) or (given.format == "listing" and verdict(before.findings) == "fail")
    unsettled = [finding.message for finding in after.findings if finding.undecided]
    result = replace(
        result,
        status="undecided" if unsettled else "fixed" if mended else "unchanged",
        blockers=tuple(f"the change is not known to be enough: {own}" for own in unsettled[:3] if mended),
        proof=repaired.proof,
        proof_note=repaired.note,
        unproved=repaired.unproved,
        changes=tuple(repaired.draft.lines()),
        diff=repaired.draft.diff(),
        next_step=next_step if mended else "",
        checks=repaired.checks,
    )
    broken = code.broken(before, after) if repaired.draft.changed and removed_api.CODE not in setting.ignore else []
    return _with(result, after, broken), repaired


def _with(result: Fix, assessment: Assessment, more: list[Finding] | None = None) -> Fix:
    findings = (*assessment.findings, *(more or ()))
    return replace(result, findings=findings, _documents=assessment.spec.documents)


def _editable(setting: RunContext, spec: Spec, request: FixRequest) -> tuple[Draft, str]:
    """What to edit, and what the user must do afterwards: a lock leads to its manifest, a listing to a new spec."""
    path, base, next_step = spec.path, dict(spec.documents) if spec.path == STDIN else {}, ""
    if request.write and (spec.format == "listing" or spec.path == STDIN):
        raise InputError("is not a file to edit in place; `--output FILE` writes it as a corrected spec", spec.path)
    if spec.format == "lock":
        if not spec.manifest:
            raise InputError(
                "a lock is not edited by hand, and the file that it was made from is not beside it", spec.path
            )
        path, next_step = spec.manifest, f"then lock again: {spec.relock}" if spec.relock else "then lock again"
    elif spec.format == "listing":
        from envsolve.formats.listing.edit import to_spec

        document = to_spec(spec, setting.matrix)
        path, base = document.path, {document.path: document}
        next_step = "" if request.output else "a listing is not edited: `--output FILE` writes the corrected spec"

    def read(changed: Mapping[str, Document]) -> Spec:
        return setting.read(path, {**base, **changed})

    editable = spec if path == spec.path and not base else read({})
    return Draft(editable, editable.documents, read), next_step


def _goal(assessor: Assessor, request: FixRequest, solving: Solving, code: _Code) -> Goal:
    wheels = None
    if solving.wheelhouse:
        from envsolve.solvers.wheelhouse import holdings

        wheels = frozenset((holding.name, holding.version) for holding in holdings(solving.wheelhouse))
    keep = frozenset(name for given in request.keep for name in (given.lower(), canonical(given)))
    as_of = solving.as_of.isoformat() if solving.as_of else ""
    return Goal(
        assessor.machines, assessor.matrix, keep, solving.sources, wheels, as_of, request.latest, breaks=code.breaks
    )


class _Code:
    """The project's own sources, read only when a version would move."""

    def __init__(self, directory: str) -> None:
        self._directory = directory

    @cached_property
    def _uses(self) -> tuple[Use, ...]:
        from envsolve.project import removed_apis

        return removed_apis.scan(self._directory)

    def _broken(self, before: Mapping[str, str], after: Mapping[str, str]) -> tuple[Use, ...]:
        from envsolve.project import removed_apis

        return removed_apis.broken_by(self._uses, before, after) if before != after and self._uses else ()

    def breaks(self, before: Mapping[str, str], after: Mapping[str, str]) -> int:
        return len(self._broken(before, after))

    def broken(self, before: Assessment, after: Assessment) -> list[Finding]:
        old, new = (
            {p.project: p.version for trial in own.trials for p in trial.stack.packages.values() if p.version}
            for own in (before, after)
        )
        uses = self._broken(old, new)
        return [removed_api.finding(u.package, u.removed_in, u.api, u.replacement, u.span, u.evidence) for u in uses]
