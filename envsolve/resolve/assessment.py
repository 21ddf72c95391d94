"""Judging a whole spec: each variant on each kind of machine."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from envsolve.matrix import catalogue
from envsolve.matrix.catalogue import Matrix
from envsolve.model.build import Build
from envsolve.model.findings import Finding, verdict, worst_first
from envsolve.model.machine import Machine
from envsolve.model.spec import Gap, Spec, Variant
from envsolve.model.stack import Stack
from envsolve.model.text import Document
from envsolve.needs.context import caution
from envsolve.resolve.stacks import stacks
from envsolve.rules import (
    judge,
    no_gpu_package,
    no_such_build,
    not_followed,
    not_judged,
    python_dependent,
    unreadable_line,
)

_INLINE = r"(?i)#\s*envsolve:\s*ignore(?:\[([^\]]*)\])?"


class JudgedStack(NamedTuple):
    """One variant on one machine."""

    machine: Machine
    stack: Stack
    findings: tuple[Finding, ...]
    ignored: tuple[Finding, ...] = ()


class Assessment(NamedTuple):
    """A spec's trials, and their findings with repeats left out."""

    spec: Spec
    trials: tuple[JudgedStack, ...]
    findings: tuple[Finding, ...]
    ignored: tuple[Finding, ...] = ()
    """What `--ignore` or a comment left out."""


@dataclass(eq=False, repr=False)
class Assessor:
    """The machines to judge for, and what the user has set aside."""

    machines: tuple[Machine, ...]
    ignore: frozenset[str] = frozenset()
    matrix: Matrix = field(default_factory=catalogue.load)

    def assess(self, spec: Spec, refine: Callable[[JudgedStack], JudgedStack] = lambda trial: trial) -> Assessment:
        """`refine` may replace a trial with one that knows more, as a solver does."""
        trials: list[JudgedStack] = []
        others = [self._of_gap(spec, gap) for gap in spec.gaps]
        for machine in self.machines:
            variants = [variant for variant in spec.variants if applies(spec, variant, machine)]
            if not variants and spec.variants:
                others.append(no_such_build.platform_missing(spec, machine))
            trials += _as_alternatives([refine(self.trial(spec, own, machine, thorough=True)) for own in variants])
        if trials and not any(map(_uses_gpu, trials)):
            others.append(no_gpu_package.finding(spec.path))
        found = [*_merged(trials, len(self.machines)), *self._heeded(others, spec.documents)]
        ignored = (*(own for trial in trials for own in trial.ignored), *(own for own in others if own not in found))
        return Assessment(spec, tuple(trials), tuple(worst_first(found)), ignored)

    def _of_gap(self, spec: Spec, gap: Gap) -> Finding:
        if gap.kind == "unreadable":
            return unreadable_line.finding(spec, gap, self.matrix)
        return not_judged.of_gap(gap) if gap.kind == "not-judged" else not_followed.finding(gap)

    def knowing(self, builds: Sequence[Build]) -> "Assessor":
        """With more rows in its matrix."""
        return replace(self, matrix=self.matrix.with_rows(builds)) if builds else self

    def trial(self, spec: Spec, variant: Variant, machine: Machine, thorough: bool = False) -> JudgedStack:
        """`thorough` also looks at the other Pythons, when the spec states none."""
        if new := [own for own in variant.installed if not self.matrix.role(own.name, own.ecosystem)]:
            return self.knowing(new).trial(spec, variant, machine, thorough)
        candidates = (as_far_as_seen(stack, spec) for stack in stacks(variant, machine, self.matrix))
        stack = next(candidates)
        judged = judge(stack, machine, self.matrix)
        findings = self._heeded(judged, spec.documents)
        ignored = tuple(finding for finding in judged if not self.heeds(finding, spec.documents))
        if thorough and any(package.floats and package.kind.computes for package in stack.packages.values()):
            fails = verdict(findings) == "fail"
            differing = [
                other for other in candidates if (verdict(judge(other, machine, self.matrix)) == "fail") != fails
            ]
            if differing:
                findings += self._heeded([python_dependent.finding(stack, fails, differing)], spec.documents)
        return JudgedStack(machine, stack, tuple(findings), ignored)

    def _heeded(self, findings: Iterable[Finding], documents: Mapping[str, Document]) -> list[Finding]:
        return [finding for finding in findings if self.heeds(finding, documents)]

    def heeds(self, finding: Finding, documents: Mapping[str, Document]) -> bool:
        return finding.code not in self.ignore and not _ignored_inline(finding, documents)


def applies(spec: Spec, variant: Variant, machine: Machine) -> bool:
    """A lock is judged for the target's platform; a listing or an environment for the one that it shows."""
    return variant.platform in ("", machine.platform) or spec.format in ("listing", "installed")


def as_far_as_seen(stack: Stack, spec: Spec) -> Stack:
    """A script that was not followed may have installed anything, so nothing is known to be absent."""
    if stack.system.complete and any(gap.kind != "unreadable" for gap in spec.gaps):
        return stack._replace(system=replace(stack.system, complete=False))
    return stack


def _uses_gpu(trial: JudgedStack) -> bool:
    stack = trial.stack
    relevant = any(package.kind.uses_gpu for package in stack.packages.values())
    relevant = relevant or any(finding.code == not_judged.CODE for finding in trial.findings)
    return relevant or bool(stack.misses) or bool(stack.image and stack.image.requires_cuda)


def _as_alternatives(trials: Sequence[JudgedStack]) -> Iterator[JudgedStack]:
    """Of extras such as `cpu`, `cu118` and `cu128` the user picks one, so one that works is enough."""
    working = [
        trial.stack.variant.name
        for trial in trials
        if trial.stack.variant.optional and _uses_gpu(trial) and verdict(trial.findings) != "fail"
        if not any(finding.unsure for finding in trial.findings)
    ]
    for trial in trials:
        if working and trial.stack.variant.optional:
            help = f"use {working[0]} instead"
            softened = (replace(caution(f, "note"), help=help) if f.needs_repair else f for f in trial.findings)
            yield trial._replace(findings=tuple(softened)) if trial.stack.variant.name not in working else trial
        else:
            yield trial


def _merged(trials: Sequence[JudgedStack], machines: int) -> Iterator[Finding]:
    """Each finding once, with the machines that it holds for."""
    found: dict[tuple[object, ...], tuple[Finding, dict[str, None]]] = {}
    for trial in trials:
        for finding in trial.findings:
            key = (finding.code, finding.severity, finding.span, finding.message)
            found.setdefault(key, (finding, {}))[1][finding.machine or ""] = None
    for finding, names in found.values():
        yield (
            finding
            if len(names) == 1
            else replace(finding, machine="all" if len(names) == machines else "; ".join(names))
        )


def _ignored_inline(finding: Finding, documents: Mapping[str, Document]) -> bool:
    """By a comment on the finding's line, or on a line of its own just above it or above its continued command."""
    document = documents.get(finding.file or "")
    if not document or not finding.line or "envsolve" not in document.text:
        return False
    first = finding.line
    while first > 1 and document.line(first - 1).rstrip().endswith("\\"):
        first -= 1
    above = [document.line(number - 1) for number in (finding.line, first) if number > 1]
    lines = [document.line(finding.line), *(line for line in above if line.lstrip().startswith("#"))]
    matches = filter(None, (re.search(_INLINE, line) for line in lines))
    return any(match[1] is None or finding.code in re.split(r"[\s,]+", match[1].lower()) for match in matches)
