"""What every rule is given, and how a rule's conclusion gets its severity."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, TypeVar

from envsolve.matrix import cuda
from envsolve.matrix.catalogue import Matrix
from envsolve.model.build import Build
from envsolve.model.findings import ALL, Evidence, Finding, Need, Severity
from envsolve.model.machine import Driver, Gpu, Machine
from envsolve.model.needs import DriverNeed, KernelNeed, LibraryNeed, PackageNeed
from envsolve.model.stack import OPTIONAL_GPU, Package, Stack
from envsolve.model.text import Span
from envsolve.model.versions import major, minor, numbers
from envsolve.needs import between

_Item = TypeVar("_Item")
RUN_FIX = "`envsolve fix` finds the nearest stack that works"
RUNS_KERNELS = ("framework", "plugin", "companion", "extension")
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@dataclass(eq=False, repr=False)
class RuleContext:
    """One stack on one machine."""

    stack: Stack
    machine: Machine
    matrix: Matrix
    worked_out: dict[str, list[Any]] = field(default_factory=dict)

    @cached_property
    def needs(self) -> list[tuple[Package, PackageNeed]]:
        """What the packages need of one another."""
        packages = self.stack.packages.values()
        return [(own, need) for own in packages for need in between.needs_of(own, self.stack, self.matrix)]

    @cached_property
    def unmet(self) -> list[tuple[Package, PackageNeed, Package]]:
        """Each need that fails, between the package that has it and the one that fails it."""
        found = ((package, need, self.stack.packages.get(need.project)) for package, need in self.needs)
        return [
            (own, need, other)
            for own, need, other in found
            if other and need.concerns(other) and not need.met_by(other)
        ]

    @cached_property
    def gpus(self) -> list[Gpu]:
        return self.machine.distinct_gpus

    @cached_property
    def packages(self) -> list[Package]:
        """The packages that run code on the GPU, frameworks first."""
        found = [
            package
            for package in self.stack.packages.values()
            if package.kind.role in RUNS_KERNELS and not (package.build and package.build.cpu_only)
        ]
        return sorted(found, key=lambda package: (not package.kind.computes, package.kind.base != ""))

    def bystander(self, package: Package) -> bool:
        """Whether a package that is as often used on the CPU sits beside the framework that the GPU is meant for."""
        if OPTIONAL_GPU in package.kind.traits:
            return True
        if (package.build and package.build.local) or any("cuda" in extra for extra in package.extras):
            return False
        others = [other for other in self.packages if other.kind.computes and other.project != package.project]
        others = [other for other in others if OPTIONAL_GPU not in other.kind.traits]
        beside = any("cpu-too" not in other.kind.traits for other in others) or (others and not package.cuda)
        return (
            "cpu-too" in package.kind.traits
            and package.kind.computes
            and bool(beside or (package.via and not package.cuda))
        )

    def only_listed(self, package: Package) -> bool:
        """A freeze lists every package that a framework brings, which does not show that the project uses it."""
        if package.kind.role != "companion" or package.kind.base:
            return False
        return any(copy.kind == "wheel" and copy.package and copy.package.named for copy in self.stack.supplies)

    @property
    def image_cuda(self) -> str:
        """The CUDA that a GPU image is built on, which may be newer than what it demands of the driver."""
        image = self.stack.image
        return minor(max(image.requires_cuda, image.system.cuda, key=numbers)) if image and image.requires_cuda else ""

    @cached_property
    def forward_compatible(self) -> bool:
        """Whether the image's own libcuda stands in for an older driver."""
        image, driver = self.stack.image, self.machine.driver
        if not (image and driver and driver.cuda and numbers(driver.cuda) < numbers(self.image_cuda)):
            return False
        eligible = all(gpu.segment == "datacentre" for gpu in self.gpus) and not driver.windows
        return eligible and (image.compat_branches is None or major(driver.version) in image.compat_branches)

    @cached_property
    def driver(self) -> Driver | None:
        """The driver as programs see it."""
        kit = cuda.toolkit(self.image_cuda) if self.forward_compatible else None
        return (
            Driver(kit.own_driver(), kit.version)
            if kit
            else (None if self.stack.variant.image else self.machine.compat_driver) or self.machine.driver
        )

    @cached_property
    def windows_numbers(self) -> bool:
        return self.driver.windows if self.driver else self.stack.platform == "win-64"


def once(work: Callable[[RuleContext], Iterable[_Item]]) -> Callable[[RuleContext], list[_Item]]:
    """For what several rules ask of one context."""

    @wraps(work)
    def remembered(context: RuleContext) -> list[_Item]:
        if work.__name__ not in context.worked_out:
            context.worked_out[work.__name__] = list(work(context))
        return context.worked_out[work.__name__]

    return remembered


def about(build: Build, claim: str) -> Evidence:
    return Evidence(claim, build.basis, build.source)


def fault(
    code: str,
    package: Package | None,
    message: str,
    *evidence: Evidence | None,
    gpu: Gpu | None = None,
    floor: str = "",
    library: str = "",
    scope: str = ALL,
    help: str = RUN_FIX,
    symptom: str = "",
    label: str = "",
    span: Span | None = None,
) -> Finding:
    """The finding for a need of the machine: a copy of a `library`, a driver `floor`, or code for a `gpu`."""
    first = next(filter(None, evidence), None)
    if library:
        need: Need = LibraryNeed(code=code, evidence=first, scope=scope, symptom=symptom, library=library)
    else:
        kind, subject = (DriverNeed, floor) if floor else (KernelNeed, str(gpu.arch)) if gpu else (Need, "")
        need = kind(code=code, evidence=first, scope=scope, symptom=symptom, subject=subject)
    more = [fact for fact in evidence if fact and fact is not first]
    return unmet(need, package, message, *more, gpu=gpu, help=help, label=label, span=span)


def unmet(
    need: Need,
    package: Package | None,
    cause: str,
    *evidence: Evidence,
    gpu: Gpu | None = None,
    help: str = RUN_FIX,
    label: str = "",
    span: Span | None = None,
) -> Finding:
    """It is an error when ordinary use fails, the installer's pick is sure and the fact is more than inferred."""
    whole, doubt = need.scope == ALL, package.doubt if package else ""
    sure = not doubt and not (need.evidence and need.evidence.basis == "inferred")
    remarks = ("" if whole else f"; this affects {need.scope}") + (f" (not certain: {doubt})" if doubt else "")
    if package and package.via and package.pin:
        label = label or f"brings in {package}"
    return Finding(
        code=need.code,
        severity="error" if sure and whole else "warning",
        message=cause + remarks,
        help=help,
        package=package.name if package else None,
        span=span or (package.span if package else None),
        label=label,
        symptom=need.symptom,
        evidence=(need.evidence, *evidence) if need.evidence else evidence,
        need=need,
        gpu=str(gpu or ""),
        scope=need.scope,
        cause=cause,
        unsure=not sure and whole,
        feature_fails=sure and not whole and (package is None or package.named or package.kind.computes),
    )


def caution(finding: Finding, severity: Severity = "warning") -> Finding:
    """The same finding as something to know, which `fix` leaves alone."""
    return replace(finding, severity=severity, feature_fails=False, unsure=False)


def listed(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last
