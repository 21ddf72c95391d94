"""What a run-time compiler (NVRTC, NVVM, ptxas) would make for a GPU, as `data/jit.csv` has it."""

from collections.abc import Iterator
from typing import NamedTuple

from envsolve.matrix import cuda
from envsolve.matrix.cuda import Toolkit
from envsolve.model.findings import Evidence
from envsolve.model.kernels import Arch
from envsolve.model.machine import Gpu
from envsolve.model.stack import LibraryCopy, Package
from envsolve.model.versions import major, numbers
from envsolve.needs import libraries
from envsolve.needs.context import RuleContext, once

_NAMES = {"nvrtc": "NVRTC", "nvvm": "NVVM", "ptxas": "ptxas"}
_FIRST_TO_EMIT_CUBINS = (11, 1)


class JitCompilation(NamedTuple):
    """What one package has its compiler make for one GPU."""

    package: Package
    gpu: Gpu
    row: dict[str, str]
    toolkit: Toolkit
    supply: LibraryCopy | None
    assumed: bool
    """The spec gives only the CUDA major, so the release that suits the GPU best stands in."""
    target: Arch
    ptx: bool

    @property
    def compiler(self) -> str:
        version = major(self.toolkit.version) if self.assumed else self.toolkit.version
        holder = self.supply.holder if self.supply and self.supply.package is not self.package else ""
        return f"{_NAMES[self.row['compiler']]} {version}" + (f" (from {holder})" if holder else "")

    @property
    def library(self) -> str:
        """The compiler's name, when a copy from outside the package decides; else empty."""
        build = self.package.build
        outside = (self.supply and self.supply.package is not self.package) or (build and build.runtime == "conda")
        return self.row["compiler"] if outside and self.row["compiler"] != "ptxas" else ""

    @property
    def evidence(self) -> Evidence:
        output = f"PTX for compute_{self.target.sm}" if self.ptx else f"a cubin for {self.target}"
        return cuda.evidence(f"{self.package.name} asks {self.compiler} for {output}", self.row)


@once
def compilations(context: RuleContext) -> Iterator[JitCompilation]:
    superseded = {package.kind.trait("supersedes") for package in context.packages}
    for package in context.packages:
        row = context.matrix.jit(package.project, package.version)
        if not row or package.project in superseded or context.bystander(package):
            continue
        supply = None if row["compiler"] == "ptxas" else libraries.loaded(context.stack, package, row["compiler"])
        for gpu in context.gpus:
            kits, assumed = _toolkits(package, supply, row)
            if kits:
                kit = next((kit for kit in kits if gpu.arch in kit.archs), kits[-1])
                target, ptx = _output(context, row, kit, gpu.arch)
                yield JitCompilation(package, gpu, row, kit, supply, assumed, target, ptx)


def _toolkits(package: Package, supply: LibraryCopy | None, row: dict[str, str]) -> tuple[list[Toolkit], bool]:
    if row["compiler"] == "ptxas":
        versions = package.build.compiler.split() if package.build else []
        return [kit for kit in map(cuda.toolkit, sorted(versions, key=numbers)) if kit], False
    version = supply.version if supply and supply.version else package.cuda
    if len(numbers(version)) == 1:
        return [kit for kit in cuda.toolkits() if major(kit.version) == major(version)], True
    kit = cuda.toolkit(version) if version else None
    return [kit] if kit else [], False


def _output(context: RuleContext, row: dict[str, str], kit: Toolkit, gpu: Arch) -> tuple[Arch, bool]:
    """The architecture that the compiler is asked for, and whether as PTX."""
    steps = [step.split(":") for step in row["ceilings"].split()]
    limit = next((sm for since, sm in reversed(steps) if numbers(since) <= numbers(kit.version)), "")
    ceiling = max(arch for arch in kit.archs if arch <= max(gpu, kit.archs[0])) if limit == "top" else None
    ceiling = Arch.of(int(limit)) if limit.isdigit() else ceiling
    clamped = bool(ceiling and (str(ceiling.sm) < str(gpu.sm) if row["compares_text"] else ceiling < gpu))
    switch = context.stack.variant.variables.get(row["ptx_switch"])
    ptx = {
        "ptx": True,
        "cubin": bool(switch and switch.value == "1"),
        "cubin-or-ptx": clamped,
        "cubin-below-ceiling": clamped or ceiling == gpu,
    }[row["output"]]
    emits_cubins = numbers(kit.version) >= _FIRST_TO_EMIT_CUBINS or row["compiler"] == "ptxas"
    return ceiling if ceiling and clamped else gpu, ptx or not emits_cubins
