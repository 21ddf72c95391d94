"""What `audit` adds for a project's recipe: the findings in its own code, and the list of recipes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from envsolve.commands.context import RunContext
from envsolve.model.findings import Finding, verdict, worst_first
from envsolve.model.recipes import FoundRecipe
from envsolve.model.spec import Spec
from envsolve.model.stack import Stack
from envsolve.model.text import Document
from envsolve.needs.context import caution
from envsolve.project.sources import ProjectSources
from envsolve.resolve.assessment import Assessment
from envsolve.rules import removed_api

_UNFIT = frozenset({"arch-too-new", "arch-dropped", "driver-too-old", "ptx-too-new", "cpu-build", "no-such-build"})
"""The errors that show an alternative to be meant for another machine."""


def with_own_code(setting: RunContext, assessment: Assessment) -> Assessment:
    chosen = setting.recipe_of(assessment.spec)
    if not chosen:
        return assessment
    documents = dict(assessment.spec.documents)
    trials, added = [], list[Finding]()
    for trial in assessment.trials:
        found = list(_removed(trial.stack, chosen.repository.sources, documents))
        found = [finding for finding in found if finding.code not in setting.ignore]
        trials.append(trial._replace(findings=(*trial.findings, *found)))
    working = [trial for trial in trials if verdict(trial.findings) != "fail"]
    for before, trial in zip(assessment.trials, trials, strict=True):
        if trial in working or not any(other.machine == trial.machine for other in working):
            added += trial.findings[len(before.findings) :]
    findings = tuple(worst_first(dict.fromkeys((*assessment.findings, *added))))
    spec = replace(assessment.spec, documents=documents)
    return _nearest_alternatives(assessment._replace(spec=spec, trials=tuple(trials), findings=findings))


def _nearest_alternatives(assessment: Assessment) -> Assessment:
    """When every alternative fails, and some do suit the GPU and the driver, only the errors of those are errors."""
    trials = assessment.trials
    unfit = {
        own.stack.variant.name for own in trials for f in own.findings if f.severity == "error" and f.code in _UNFIT
    }
    fit = [own for own in trials if own.stack.variant.name not in unfit]
    if assessment.spec.format != "recipe" or not all(own.stack.variant.optional for own in trials):
        return assessment
    if not unfit or not fit or any(verdict(own.findings) != "fail" for own in fit):
        return assessment
    kept = {(finding.code, finding.span, finding.message) for own in fit for finding in own.findings}

    def softened(findings: Sequence[Finding]) -> tuple[Finding, ...]:
        help = f"start from {fit[0].stack.variant.name} instead"
        return tuple(
            replace(caution(own, "note"), help=help)
            if own.needs_repair and (own.code, own.span, own.message) not in kept
            else own
            for own in findings
        )

    trials = tuple(own._replace(findings=softened(own.findings)) for own in trials)
    return assessment._replace(trials=trials, findings=tuple(worst_first(softened(assessment.findings))))


def _removed(stack: Stack, sources: ProjectSources, documents: dict[str, Document]) -> Iterator[Finding]:
    """The first use of each header or macro that an extension needs and the stack's release no longer has."""
    if not stack.variant.compilations:
        return
    from envsolve.project import removed_apis

    for folder, extension in {own.folder: own for own in stack.variant.compilations if own.by == "setup"}.items():
        told = set()
        for use, document in removed_apis.in_extension(sources, folder):
            package = stack.packages.get(use.package)
            if package and use.fails_on(package.version) and use.api not in told:
                told.add(use.api)
                documents[document.path] = document
                found = removed_api.finding(
                    use.package, use.removed_in, use.api, use.replacement, use.span, use.evidence
                )
                sure = use.evidence.basis != "inferred" and not package.doubt
                message = f"{found.message}, so {extension.name} does not compile with {package.release}"
                yield replace(found, message=message, severity="error" if sure else "warning")


def listed(setting: RunContext, assessments: Sequence[Assessment], fail_on: str) -> tuple[FoundRecipe, ...]:
    """Each directory's recipes, the one that was chosen first, with the verdicts of those that were judged."""
    verdicts = {own.spec.path: verdict(own.findings, fail_on) for own in assessments}
    found: list[FoundRecipe] = []
    for assessment in assessments:
        if chosen := setting.recipe_of(assessment.spec):
            first, *others = chosen.repository.found(chosen.place, assessment.spec)
            found.append(replace(first, verdict=verdicts[first.file], use=_to_use(setting, assessment.spec)))
            found += (own if own.file == first.file else replace(own, verdict=verdicts.get(own.file)) for own in others)
    return tuple(found)


def _to_use(setting: RunContext, spec: Spec) -> str:
    """The first alternative that, taken alone, works on every machine."""
    offered = (variant for variant in spec.variants if variant.optional and spec.format == "recipe")
    alone = ((own.name, setting.assessor(spec).assess(replace(spec, variants=(own,))).findings) for own in offered)
    return next((name for name, found in alone if not any(own.severity == "error" or own.unsure for own in found)), "")
