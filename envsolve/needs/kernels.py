"""How a package's compiled kernels fare on a GPU; shared by the rules on architectures and PTX."""

from collections.abc import Iterator
from typing import NamedTuple

from envsolve.matrix import cuda
from envsolve.model.build import KERNELS, Build
from envsolve.model.findings import ALL, Evidence, Finding
from envsolve.model.kernels import Arch, Fit, Group
from envsolve.model.machine import Driver, Gpu
from envsolve.model.stack import Package
from envsolve.model.versions import major, numbers, order
from envsolve.needs.context import NO_KERNEL, RUN_FIX, RuleContext, about, caution, fault, once

AMPERE = Arch(8, 0)
_ORIN = Arch(8, 7)


class Outcome(NamedTuple):
    """What the driver does with one package's kernels on one GPU."""

    package: Package
    gpu: Gpu
    fit: Fit
    kernels: Group
    evidence: Evidence

    @property
    def scope(self) -> str:
        """A library that compiles most kernels while it runs, or only adds operators, loses just its own."""
        kind, build = self.package.kind, self.package.build
        whole = (
            (kind.computes or "part" in kind.traits)
            and "jit" not in kind.traits
            and not (build and KERNELS in build.optional)
        )
        return ALL if whole else f"the precompiled kernels of {self.package.name}"

    @property
    def too_old(self) -> bool:
        targets = [target.arch for target in (*self.kernels.sass, *self.kernels.ptx)]
        return self.gpu.arch.major < max(targets).major and not self.gpu.arch.tegra and self.gpu.arch < min(targets)


def fit(build: Build, gpu: Arch, driver: Driver | None = None) -> Fit | None:
    """What the driver does with a build's deciding kernels; None when they are not known."""
    if build.kernels is None:
        return None
    kit, kernels = cuda.toolkit(build.cuda) if build.cuda else None, build.kernels
    if kit and any(not target.isa for target in kernels.ptx):
        kernels = kernels._replace(ptx=tuple(ptx._replace(isa=ptx.isa or kit.ptx_isa) for ptx in kernels.ptx))
    result = kernels.fit(gpu, cuda.driver_isa(driver))
    # From CUDA 13, Jetson Orin runs the same Arm builds as servers do.
    if gpu == _ORIN and major(build.cuda) >= 13 and kernels.fit(AMPERE) == "native":
        return "native"
    return result


def predates_ampere(version: str, gpu: Arch) -> bool:
    """The libraries of CUDA 10.2 and older lack PTX for many kernels, so no JIT saves them on sm_80 and later."""
    return bool(version) and numbers(version) < (11,) and gpu >= AMPERE


@once
def outcomes(context: RuleContext) -> Iterator[Outcome]:
    for package in context.packages:
        build = package.build
        for gpu in context.gpus:
            if build and build.kernels and (result := fit(build, gpu.arch, context.driver)):
                yield Outcome(package, gpu, result, build.kernels, about(build, f"{build} holds {build.kernels}"))


def missing(code: str, outcome: Outcome, gpu_in_words: str, context: RuleContext) -> Finding:
    """The finding for a GPU that none of a build's kernels runs on."""
    package = outcome.package
    finding = fault(
        code,
        package,
        f"{package} has no kernels for {gpu_in_words}",
        outcome.evidence,
        gpu=outcome.gpu,
        scope=outcome.scope,
        help=other_build(package, outcome.gpu, context),
        symptom=NO_KERNEL,
        label=f"built for {outcome.kernels}",
    )
    return caution(finding) if context.bystander(package) else finding


def other_build(package: Package, gpu: Gpu, context: RuleContext) -> str:
    """A next step: the same release in a build that has the kernels, when there is one."""
    build, driver = package.build, context.driver
    for other in sorted(
        context.matrix.builds(build.name, build.version) if build else (), key=lambda row: order(row.cuda)
    ):
        kit = cuda.toolkit(other.cuda) if other.cuda else None
        alike = build and (other.platform, other.conda) == (build.platform, build.conda) and other.certain
        starts = kit and (not driver or driver.at_least(kit.floor(driver.windows)))
        if alike and starts and fit(other, gpu.arch) == "native":
            return f"{other} has kernels for it; `envsolve fix` writes the change"
    return RUN_FIX
