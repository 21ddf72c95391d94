"""From the assessment of each file to the result of an audit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from envsolve.commands.context import ABOUT_THE_GPU, RunContext
from envsolve.model.errors import InputError
from envsolve.model.findings import Finding, verdict
from envsolve.model.machine import Machine
from envsolve.model.text import Span
from envsolve.report.audits import Audit
from envsolve.report.findings import machines_of
from envsolve.report.verdicts import FileVerdict, worst
from envsolve.resolve.assessment import Assessment

if TYPE_CHECKING:
    from envsolve.report.comparison import BaselineComparison


class JudgedFile(NamedTuple):
    """A file's findings, with the settings that it was judged under."""

    path: str
    findings: tuple[Finding, ...]
    machines: tuple[Machine, ...]
    setting: RunContext
    assessment: Assessment | None = None
    """None for a file that is no spec, such as a compiled extension."""

    @staticmethod
    def of(assessment: Assessment, setting: RunContext) -> JudgedFile:
        spec, own = assessment.spec, setting.of(assessment.spec)
        return JudgedFile(spec.path, assessment.findings, own.machines(spec.gpus, spec.driver), own, assessment)

    @property
    def machine_names(self) -> list[str]:
        return list(map(str, self.machines))

    def ignored(self) -> Iterator[object]:
        """A key for each finding that the user set aside. What a spec for the CPU is spared does not count."""
        if own := self.assessment:
            spared = ABOUT_THE_GPU if self.setting.is_for_cpu(own.spec) else frozenset()
            yield from ((found.code, found.span or self.path) for found in own.ignored if found.code not in spared)

    def verdicts(self, fail_on: str) -> Iterator[FileVerdict]:
        fail_on, names = fail_on or self.setting.config.fail_on or "error", self.machine_names
        for machine, name in zip(self.machines, names, strict=True):
            own = [finding for finding in self.findings if name in machines_of(finding, names)]
            failing = [finding.code for finding in own if finding.severity in ("error", fail_on)]
            codes = failing or [finding.code for finding in own if finding.undecided]
            yield FileVerdict(self.path, machine, verdict(own, fail_on), tuple(dict.fromkeys(codes)))


def sum_up(
    setting: RunContext,
    files: Sequence[JudgedFile],
    errors: Sequence[InputError] = (),
    *,
    fail_on: str = "",
    baseline: str = "",
) -> Audit:
    assessments = [file.assessment for file in files if file.assessment]
    machines = _all_machines(files) or setting.machines()
    if len(files) > 1:
        files = [_among_others(file, len(machines)) for file in files]
    files, comparison = _against(baseline, files) if baseline else (files, None)
    verdicts = [list(file.verdicts(fail_on)) for file in files]
    of_readable = worst(each.verdict for own in verdicts for each in own)
    findings = tuple(dict.fromkeys(finding for file in files for finding in file.findings))
    undecided = [file for file, own in zip(files, verdicts, strict=True) if any(v.verdict == "undecided" for v in own)]
    return Audit(
        verdict="undecided" if errors and of_readable == "pass" else of_readable,
        findings=findings,
        machines=machines,
        files=tuple(assessment.spec.path for assessment in assessments),
        unreadable=tuple(errors),
        matrix_date=setting.matrix.updated(),
        _documents={path: text for assessment in assessments for path, text in assessment.spec.documents.items()},
        _verdicts=tuple(each for own in verdicts for each in own),
        _undecided_allowed=all(file.setting.config.allow_undecided for file in undecided),
        _picks=_picks(assessments),
        _judged=_judged(assessments),
        _not_judged=_not_judged(assessments),
        _ignored=len({found for file in files for found in file.ignored()}),
        _excluded=len(setting.excluded),
        _baseline=comparison,
    )


def _all_machines(files: Sequence[JudgedFile]) -> tuple[Machine, ...]:
    """One that several configurations name is one kind."""
    kinds: dict[tuple[str, str], Machine] = {}
    for machines in {id(file.machines): file.machines for file in files}.values():
        for machine in machines:
            kinds.setdefault((str(machine), machine.platform), machine)
    return tuple(kinds.values())


def _among_others(file: JudgedFile, kinds: int) -> JudgedFile:
    """Among several files each finding names its file, and `all` means all the machines of the run."""

    def placed(finding: Finding) -> Finding:
        if finding.machine == "all" and len(file.machines) < kinds:
            finding = replace(finding, machine="; ".join(file.machine_names))
        return finding if finding.span else replace(finding, span=Span(file.path, 0, 1, 0, 0))

    return file._replace(findings=tuple(map(placed, file.findings)))


def _against(path: str, files: Sequence[JudgedFile]) -> tuple[list[JudgedFile], BaselineComparison]:
    """The files with only their new findings."""
    from envsolve.commands.baseline import Baseline
    from envsolve.report.comparison import BaselineComparison

    baseline = Baseline(path, [file.path for file in files])
    parts = [baseline.split(file.path, file.findings, file.machine_names) for file in files]
    decided: dict[str, list[str]] = {}
    remaining: dict[tuple[Finding, str], None] = {}
    for file, (new, _) in zip(files, parts, strict=True):
        # What could be judged before and cannot now is not shown to be cured.
        names = [] if any(finding.undecided for finding in new) else file.machine_names
        for document in (file.path, *(file.assessment.spec.documents if file.assessment else ())):
            decided.setdefault(document, []).extend(names)
        for finding in file.findings:
            placed = finding if finding.span else replace(finding, span=Span(file.path, 0, 1, 0, 0))
            remaining.update(((placed, name), None) for name in machines_of(finding, file.machine_names))
    known = tuple(dict.fromkeys(finding for _, own in parts for finding in own))
    comparison = BaselineComparison(path, known, tuple(baseline.cured(decided, list(remaining))))
    return [file._replace(findings=tuple(new)) for file, (new, _) in zip(files, parts, strict=True)], comparison


def _picks(assessments: Sequence[Assessment]) -> tuple[str, ...]:
    """The frameworks and the Python that were judged, when that fits in a line."""
    stacks = [trial.stack for trial in assessments[0].trials] if len(assessments) == 1 else []
    picks = {(*stack.frameworks, f"Python {stack.python}") for stack in stacks}
    only = picks.pop() if len(picks) == 1 else ()
    return (", ".join(only),) if len(only) > 1 else ()


def _judged(assessments: Sequence[Assessment]) -> tuple[str, ...]:
    packages = (own for each in assessments for trial in each.trials for own in trial.stack.packages.values())
    names = {package.name for package in packages if package.kind.role not in ("dependency", "provider", "selector")}
    undecided = {finding.package for each in assessments for finding in each.findings if finding.undecided}
    return tuple(sorted(names - undecided))


def _not_judged(assessments: Sequence[Assessment]) -> tuple[tuple[str, str], ...]:
    findings = (finding for each in assessments for finding in each.findings if finding.code == "not-judged")
    return tuple(dict.fromkeys((finding.package or finding.file or "", finding.message) for finding in findings))
