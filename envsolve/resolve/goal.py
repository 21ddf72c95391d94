"""What a fix must achieve, what it may use, and how two fixes are compared."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import add
from typing import NamedTuple

from envsolve.matrix import cuda, places
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.cuda import Toolkit
from envsolve.model.build import Build
from envsolve.model.kernels import Arch
from envsolve.model.machine import Machine
from envsolve.model.stack import Package
from envsolve.model.versions import major
from envsolve.needs import kernels


class Cost(NamedTuple):
    """How far a fix is from the spec. Earlier fields outrank later ones."""

    lowest_driver: int = 0
    """Counts only when the question is which driver would do."""
    jit: int = 0
    broken_apis: int = 0
    python: int = 0
    outside_range: int = 0
    releases: int = 0
    sources: int = 0
    """Another installer, channel, index or image."""
    driver_floor: int = 0
    drift: int = 0
    """The CUDA releases, or Python releases, between old and new."""

    def plus(self, other: Cost) -> Cost:
        return Cost(*map(add, self, other))


@dataclass(frozen=True)
class Goal:
    machines: tuple[Machine, ...]
    matrix: Matrix
    keep: frozenset[str] = frozenset()
    sources: tuple[str, ...] = ()
    """The only indexes and channels that may be used; any, when empty."""
    wheels: frozenset[tuple[str, str]] | None = None
    """The names and versions that a wheelhouse holds."""
    as_of: str = ""
    latest: bool = False
    lowest_driver: bool = False
    """Rank by the driver needed before all else."""
    breaks: Callable[[Mapping[str, str], Mapping[str, str]], int] = lambda before, after: 0
    """How many of the project's uses of APIs a move between versions would break."""

    @cached_property
    def archs(self) -> list[Arch]:
        return sorted({gpu.arch for machine in self.machines for gpu in machine.gpus})

    @cached_property
    def origins(self) -> frozenset[str]:
        named = {
            source if source == places.PYPI else places.index(source, "").origin or f"conda:{places.channel(source)}"
            for source in self.sources
        }
        simple = {places.PYPI for source in self.sources if source.rstrip("/").endswith("simple")}
        return frozenset(named | simple | {places.PRIVATE})

    def kept(self, package: Package) -> bool:
        return package.name in self.keep or package.project in self.keep

    def may_use(self, build: Build) -> bool:
        if self.wheels is not None:
            return not build.conda and (build.name, build.full_version) in self.wheels
        published = not self.as_of or self._published(build) <= self.as_of
        return published and (not self.sources or build.origin in self.origins)

    def _published(self, build: Build) -> str:
        """PyTorch's index and channel give no dates, but publish on the day that PyPI does."""
        role = self.matrix.role(build.name, "conda" if build.conda else "pip")
        twins = self.matrix.builds(role.project if role and build.conda else build.name, build.version)
        return build.uploaded or min((twin.uploaded for twin in twins if twin.uploaded), default="")

    def starts(self, kit: Toolkit) -> bool:
        """Whether every driver runs this CUDA, and no GPU is too old or, before CUDA 11, too new for it."""
        drivers = [(own.driver, any(gpu.arch.tegra for gpu in own.gpus)) for own in self.machines if own.driver]
        fits = all(arch >= kit.archs[0] and not kernels.predates_ampere(kit.version, arch) for arch in self.archs)
        return fits and all(kit.starts_on(driver, jetson) for driver, jetson in drivers)

    def suits(self, kit: Toolkit) -> bool:
        """Whether it starts, and its compilers know every GPU."""
        return self.starts(kit) and all(arch in kit.archs for arch in self.archs)

    def fits(self, build: Build) -> set[str | None]:
        """What the driver does with a build's kernels on each GPU."""
        return {kernels.fit(build, arch) for arch in self.archs}

    def cost_of_cuda(self, version: str) -> Cost:
        """With no driver given, the lowest driver floor wins a tie."""
        kit = cuda.toolkit(version) if version else None
        floor = major(kit.floor()) if kit and not all(machine.driver for machine in self.machines) else 0
        return Cost(lowest_driver=floor * self.lowest_driver, driver_floor=floor)


def drift(old: str, new: str) -> int:
    """How many CUDA releases lie between two."""
    kits, ends = cuda.toolkits(), [cuda.toolkit(version) if version else None for version in (old, new)]
    return abs(kits.index(ends[0]) - kits.index(ends[1])) if ends[0] and ends[1] else 0
