"""What every rule is given, and how a rule's conclusion gets its severity."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from envsolve.matrix import cuda
from envsolve.model.build import Build
from envsolve.model.findings import Evidence, Finding, Severity
from envsolve.model.machine import Driver, Gpu, Machine
from envsolve.model.stack import Package, Stack
from envsolve.model.text import Span
from envsolve.model.versions import major, minor, numbers

ALL = "all"
"""The scope of a fault that stops ordinary use. Any other scope names the one feature that fails."""
RUN_FIX = "`envsolve fix` finds the nearest stack that works"
RUNS_KERNELS = ("framework", "plugin", "companion", "extension")
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@dataclass(eq=False, repr=False)
class RuleContext:
    """One stack on one machine."""

    stack: Stack
    machine: Machine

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
        if (package.build and package.build.local) or any("cuda" in extra for extra in package.extras):
            return False
        others = [other for other in self.packages if other.kind.computes and other.project != package.project]
        beside = any("cpu-too" not in other.kind.traits for other in others) or (others and not package.cuda)
        return (
            "cpu-too" in package.kind.traits
            and package.kind.computes
            and bool(beside or (package.via and not package.cuda))
        )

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
        return Driver(kit.own_driver(), kit.version) if kit else self.machine.driver

    @cached_property
    def windows_numbers(self) -> bool:
        return self.driver.windows if self.driver else self.stack.platform == "win-64"


def about(build: Build, claim: str) -> Evidence:
    return Evidence(claim, build.basis, build.source)


def fault(
    code: str,
    package: Package | None,
    message: str,
    *evidence: Evidence | None,
    scope: str = ALL,
    help: str = RUN_FIX,
    symptom: str = "",
    label: str = "",
    span: Span | None = None,
) -> Finding:
    """Something fails. It is an error when ordinary use fails, the pick is sure and the fact is more than inferred."""
    facts = tuple(filter(None, evidence))
    sure = not (package and package.doubt) and (not facts or facts[0].basis != "inferred")
    if scope != ALL:
        message += f"; this affects {scope}"
    if package and package.doubt:
        message += f" (not certain: {package.doubt})"
    if package and package.via and package.pin:
        label = label or f"brings in {package}"
    return Finding(
        code=code,
        severity="error" if sure and scope == ALL else "warning",
        message=message,
        help=help,
        package=package.name if package else None,
        span=span or (package.span if package else None),
        label=label,
        symptom=symptom,
        evidence=facts,
        unsure=not sure and scope == ALL,
        feature_fails=sure and scope != ALL and (package is None or package.named or package.kind.computes),
    )


def caution(finding: Finding, severity: Severity = "warning") -> Finding:
    """The same finding as something to know, which `fix` leaves alone."""
    return replace(finding, severity=severity, feature_fails=False, unsure=False)


def listed(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last
