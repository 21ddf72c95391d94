"""What the audit finds in the spec as it stands: what a fix must cure, and what it may leave."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from envsolve.matrix.catalogue import Matrix
from envsolve.model.findings import Finding, Need
from envsolve.model.stack import Stack
from envsolve.needs.context import RuleContext
from envsolve.resolve.assessment import JudgedStack


@dataclass(frozen=True, slots=True)
class Faults:
    findings: tuple[Finding, ...]
    """Those that need repair, errors first."""
    projects: frozenset[str]
    """The projects that they are about."""
    accepted: frozenset[tuple[str, str]]
    """By project and code, the findings that the spec may keep."""
    tolerated: frozenset[Need]
    """The needs that are unmet, and that the audit does not hold against the spec."""
    bystanders: frozenset[str]
    """The projects that are there for the CPU beside another framework, or that a freeze only lists."""
    heeds: Callable[[Finding], bool]
    """False for a finding that the user ignores."""

    @property
    def errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)


def faults_of(judged: Sequence[JudgedStack], matrix: Matrix, heeds: Callable[[Finding], bool]) -> Faults:
    found = [(finding, project_of(finding, own.stack)) for own in judged for finding in own.findings]
    repair = sorted((item for item in found if item[0].needs_repair), key=lambda item: item[0].severity != "error")
    contexts = [RuleContext(own.stack, own.machine, matrix) for own in judged]
    projects = {project for _, project in repair}
    packages = contexts[0].stack.packages
    if any(packages[own].kind.role in ("selector", "provider") for own in projects if own in packages):
        projects |= {own.project for own in packages.values() if own.kind.computes}
    projects |= {own.project for own in packages.values() if own.replaces}  # The audit did not judge what it replaces.
    held = {finding.need for finding, _ in repair}
    accepted = {(own, f.code) for f, own in found if own not in projects or not (f.needs_repair or is_doubt(f))}
    unmet = (item for context in contexts for item in context.unmet if item[1] not in held and not item[2].floats)
    return Faults(
        findings=tuple(finding for finding, _ in repair),
        projects=frozenset(projects),
        accepted=frozenset(accepted - {(project, finding.code) for finding, project in repair}),
        tolerated=frozenset(
            need for own, need, other in unmet if own.project not in projects or own.from_conda != other.from_conda
        ),
        bystanders=frozenset(_bystanders(contexts[0])),
        heeds=heeds,
    )


def _bystanders(context: RuleContext) -> Iterator[str]:
    """Among them a CPU build that is often meant as one, beside a framework that a fix will put on the GPU."""
    yield from (own.project for own in context.packages if context.bystander(own) or context.only_listed(own))
    frameworks = [own for own in context.stack.packages.values() if own.kind.role == "framework"]
    if any("cpu-too" not in own.kind.traits for own in frameworks):
        on_cpu = (own for own in frameworks if own.build and own.build.cpu_only and "plugins" not in own.kind.traits)
        yield from (own.project for own in on_cpu if "cpu-too" in own.kind.traits)


def is_doubt(finding: Finding) -> bool:
    """Whether it would be an error if more were known. A stack that passes only for want of facts is no fix."""
    return finding.unsure or (finding.severity == "warning" and finding.code in ("unknown-build", "not-judged"))


def project_of(finding: Finding, stack: Stack) -> str:
    installed = (own.project for own in (*stack.packages.values(), *stack.shadowed) if own.name == finding.package)
    missing = (miss.kind.project for miss in stack.misses if miss.pin.name == finding.package)
    return next(missing, "") or next(installed, finding.package or "")
