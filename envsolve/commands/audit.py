"""`audit`: find the specs, judge each under its own configuration, and sum up."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from envsolve.commands.context import RunContext
from envsolve.commands.summing_up import JudgedFile, sum_up
from envsolve.model.errors import InputError
from envsolve.model.findings import Finding
from envsolve.model.spec import Spec
from envsolve.report.audits import Audit
from envsolve.report.verdicts import by_file, worst
from envsolve.resolve.assessment import Assessment, Assessor

Assess = Callable[[Assessor, Spec], Assessment]
_NO_SPEC = "no spec found: name an environment, requirements, project or lock file, or a Dockerfile"


def audit(
    setting: RunContext,
    paths: Sequence[str],
    env: str,
    fail_on: str,
    assess: Assess = Assessor.assess,
    *,
    baseline: str = "",
    changed: bool = False,
) -> Audit:
    """With `changed`, the paths are the files of a commit, and may hold no spec."""
    if changed:
        paths = [_governed_folder(setting, path) or path for path in paths]
    specs, errors = setting.specs(paths)
    if env:
        from envsolve.formats.installed.read import read_environment

        specs.append(read_environment(env))
    if not specs and len(errors) == 1:
        raise errors[0]
    assessments = [_with_own_code(setting, assess(setting.assessor(spec), spec)) for spec in specs]
    directories = list(filter(os.path.isdir, paths))
    files = [file for directory in directories for file in _compiled_files(setting, directory, assessments)]
    files += (JudgedFile.of(assessment, setting) for assessment in assessments)
    if not (files or errors or setting.excluded or changed):
        raise InputError(_NO_SPEC, paths[0])
    result = sum_up(setting, files, errors, fail_on=fail_on, baseline=baseline)
    return _with_recipes(setting, result, assessments) if directories else result


def _governed_folder(setting: RunContext, path: str) -> str:
    """The folder whose configuration a file holds; empty for any other file."""
    holds_settings = os.path.basename(path) in ("envsolve.toml", "pyproject.toml") and not setting.excludes(path, path)
    if holds_settings and os.path.abspath(setting.at(path).config.path) == os.path.abspath(path):
        return os.path.dirname(path) or "."
    return ""


def _with_own_code(setting: RunContext, assessment: Assessment) -> Assessment:
    if not setting.recipe_of(assessment.spec):
        return assessment
    from envsolve.commands import recipes

    return recipes.with_own_code(setting.of(assessment.spec), assessment)


def _with_recipes(setting: RunContext, result: Audit, assessments: Sequence[Assessment]) -> Audit:
    from envsolve.commands import recipes

    # A file's own configuration and the baseline bear on its verdict too.
    final = {file: worst(each.verdict for each in own) for file, own in by_file(result._verdicts).items()}
    found = (own for own in recipes.listed(setting, assessments, "error") if own.file not in setting.excluded)
    return replace(result, _recipes=tuple(replace(own, verdict=own.verdict and final[own.file]) for own in found))


def _compiled_files(setting: RunContext, directory: str, assessments: Sequence[Assessment]) -> Iterator[JudgedFile]:
    """The extensions under a directory that were built for something else."""
    from envsolve.commands import prebuilt

    own = setting.at(directory)
    by_file: dict[str, list[Finding]] = {}
    for finding in prebuilt.findings(directory, assessments, own.machines()):
        file = finding.file or directory
        if not setting.excludes(file, directory) and finding.code not in setting.at(file).ignore:
            by_file.setdefault(file, []).append(finding)
    return (JudgedFile(file, tuple(findings), own.machines(), own) for file, findings in by_file.items())
