"""`audit`: judge specs, directories and installed environments."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from envsolve.commands.context import RunContext
from envsolve.model.errors import InputError
from envsolve.model.findings import Finding, Verdict
from envsolve.model.machine import Machine
from envsolve.model.recipes import FoundRecipe
from envsolve.model.spec import Spec
from envsolve.model.text import Span
from envsolve.report.results import Audit
from envsolve.resolve.assessment import Assessment, Assessor, verdict

Assess = Callable[[Assessor, Spec], Assessment]


def audit(setting: RunContext, paths: Sequence[str], env: str, fail_on: str, assess: Assess = Assessor.assess) -> Audit:
    specs, errors = setting.specs(paths)
    fail_on = fail_on or setting.config.fail_on or "error"
    if env:
        from envsolve.formats.installed.read import read_environment

        specs.append(read_environment(env))
    if not specs and len(errors) == 1:
        raise errors[0]
    assessments = [assess(setting.assessor(spec), spec) for spec in specs]
    recipes: tuple[FoundRecipe, ...] = ()
    if any(setting.recipe_of(spec) for spec in specs):
        from envsolve.commands import recipes as projects

        assessments = [projects.with_own_code(setting, assessment) for assessment in assessments]
        recipes = projects.listed(setting, assessments, fail_on) if any(map(os.path.isdir, paths)) else ()
    extra = [finding for path in filter(os.path.isdir, paths) for finding in _prebuilt(setting, path, assessments)]
    if not (specs or errors or extra):
        raise InputError(
            "no spec found: name an environment, requirements, project or lock file, or a Dockerfile", paths[0]
        )
    return replace(_result(setting, assessments, extra, errors, fail_on), _recipes=recipes)


def _prebuilt(setting: RunContext, directory: str, assessments: Sequence[Assessment]) -> list[Finding]:
    from envsolve.commands import prebuilt

    found = prebuilt.findings(directory, assessments, setting.machines())
    return [finding for finding in found if finding.code not in setting.ignore]


def _result(
    setting: RunContext,
    assessments: Sequence[Assessment],
    extra: Sequence[Finding],
    errors: Sequence[InputError],
    fail_on: str,
) -> Audit:
    several = len(assessments) > 1
    findings = [*extra, *(_placed(f, own.spec) if several else f for own in assessments for f in own.findings)]
    by_machine: dict[Machine, list[Finding]] = {}
    for assessment in assessments:
        for trial in assessment.trials:
            by_machine.setdefault(trial.machine, []).extend(trial.findings)
    machines = tuple(by_machine) or setting.machines()
    of_readable = verdict(findings, fail_on)
    return Audit(
        verdict="undecided" if errors and of_readable == "pass" else of_readable,
        findings=tuple(dict.fromkeys(findings)),
        machines=machines,
        files=tuple(assessment.spec.path for assessment in assessments),
        unreadable=tuple(errors),
        matrix_date=setting.matrix.updated(),
        _documents={path: text for assessment in assessments for path, text in assessment.spec.documents.items()},
        _by_machine=tuple(_row(found, fail_on) for found in by_machine.values()),
        _picks=_picks(assessments),
    )


def _placed(finding: Finding, spec: Spec) -> Finding:
    """Among several files, a finding about no line in particular still names its file."""
    return finding if finding.span else replace(finding, span=Span(spec.path, 0, 1, 0, 0))


def _row(findings: list[Finding], fail_on: str) -> tuple[Verdict, tuple[str, ...]]:
    codes = (finding.code for finding in findings if finding.severity in ("error", fail_on))
    return verdict(findings, fail_on), tuple(dict.fromkeys(codes))


def _picks(assessments: Sequence[Assessment]) -> tuple[str, ...]:
    """What was judged, when that fits in a line."""
    stacks = [trial.stack for assessment in assessments for trial in assessment.trials]
    picks = {(*stack.frameworks, f"Python {stack.python}") for stack in stacks[:50]}
    only = picks.pop() if len(picks) == 1 and len(assessments) == 1 else ()
    return (", ".join(only),) if len(only) > 1 else ()
