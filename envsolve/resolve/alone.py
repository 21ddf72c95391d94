"""Judging one build with nothing around it, by the rules that need only a GPU and a driver."""

from __future__ import annotations

from dataclasses import replace

from envsolve.matrix.catalogue import Matrix
from envsolve.model.build import Build
from envsolve.model.findings import ALL, Finding
from envsolve.model.machine import Machine
from envsolve.model.spec import Ecosystem, Pin, Step, Variant
from envsolve.model.stack import Package, PackageRole, Stack
from envsolve.needs.context import RUNS_KERNELS, RuleContext
from envsolve.rules import driver_broken, judge

OF_KERNELS = frozenset({"arch-too-new", "arch-dropped", "ptx-too-new"})
_OF_HARDWARE = OF_KERNELS | {"driver-too-old", "driver-floor", "compiler-arch", "ptx-jit-only", "cpu-build"}


def stack(build: Build, platform: str, matrix: Matrix, kind: PackageRole | None = None) -> Stack:
    """A build that is no framework or companion, such as cuBLAS or a private one, counts as an extension."""
    ecosystem: Ecosystem = "conda" if build.conda else "pip"
    kind = kind or matrix.listed_role(build.name, ecosystem)
    if not kind or kind.role not in RUNS_KERNELS:
        kind = PackageRole(build.name, "extension")
    package = Package(build.name, kind, build.version, build._replace(requires=()), Pin(build.name, ecosystem))
    return Stack(Variant((Step(ecosystem, ()),)), "", {kind.project: package}, platform=platform)


def findings(own: Stack, machine: Machine, matrix: Matrix) -> list[Finding]:
    return [finding for finding in judge(own, machine, matrix) if finding.code in _OF_HARDWARE]


def of_host(machine: Machine, matrix: Matrix) -> list[Finding]:
    """What stops any build at all."""
    return list(driver_broken.check(RuleContext(Stack(Variant(()), "", {}), machine, matrix)))


def as_subject(finding: Finding, package: Package) -> Finding:
    """Within a stack, a companion's kernels are one feature. For whoever asks about that package, they are all."""
    own = finding.package == package.name and finding.code in (*OF_KERNELS, "driver-too-old")
    if own and finding.feature_fails and not package.kind.computes:
        return replace(finding, severity="error", message=finding.cause, scope=ALL, feature_fails=False)
    return finding
