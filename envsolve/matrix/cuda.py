"""CUDA toolkits, driver branches, architectures and cuDNN."""

from functools import cache
from typing import NamedTuple, cast

from envsolve.matrix.tables import table
from envsolve.model.findings import Basis, Evidence
from envsolve.model.kernels import Arch
from envsolve.model.machine import Driver
from envsolve.model.versions import major, numbers


def evidence(claim: str, row: dict[str, str]) -> Evidence:
    """A claim that rests on a table's row."""
    return Evidence(claim, cast(Basis, row["basis"]), row["source"])


class Toolkit(NamedTuple):
    """One CUDA release."""

    row: dict[str, str]

    @property
    def version(self) -> str:
        return self.row["cuda"]

    @property
    def ptx_isa(self) -> str:
        return self.row["ptx_isa"]

    @property
    def max_gcc(self) -> int:
        return int(self.row["max_gcc"])

    @property
    def archs(self) -> tuple[Arch, ...]:
        """What its compilers can target, oldest first."""
        return _archs(self.row["targets"])

    def floor(self, windows: bool = False) -> str:
        """The lowest driver that runs its cubins; from CUDA 11 on, one floor serves a whole major."""
        return self.row["windows_floor" if windows else "linux_floor"]

    def starts_on(self, driver: Driver, jetson: bool = False) -> bool:
        """Jetson's driver numbers belong to no branch until CUDA 13, so there the CUDA that it reports counts."""
        if jetson and driver.cuda:
            return major(driver.cuda) >= major(self.version)
        return (jetson and major(self.version) < 13) or driver.at_least(self.floor(driver.windows))

    def own_driver(self, windows: bool = False) -> str:
        """The driver released with it, which is the lowest that compiles its PTX."""
        return (windows and self.row["windows_driver"]) or (
            str(major(self.row["linux_driver"])) if windows else self.row["linux_driver"]
        )


@cache
def _archs(targets: str) -> tuple[Arch, ...]:
    return tuple(Arch.of(int(sm)) for sm in targets.split() if sm.isdigit())


@cache
def toolkits() -> list[Toolkit]:
    """Oldest first."""
    return [Toolkit(row) for row in table("toolkits")]


@cache
def toolkit(version: str) -> Toolkit | None:
    """The release of that minor, or the newest before it in its major. A bare major means its first release."""
    wanted = (*numbers(version), 0)[:2]
    earlier = [kit for kit in toolkits() if wanted[:1] <= numbers(kit.version) <= wanted]
    return earlier[-1] if earlier else None


@cache
def branch(version: str) -> dict[str, str] | None:
    """The branch that a driver number belongs to. Windows numbers run past their branch's name."""
    earlier = [row for row in table("drivers") if int(row["branch"]) <= major(version)]
    return earlier[-1] if earlier else None


def driver(version: str, windows: bool = False) -> Driver:
    """A driver with the CUDA ceiling of its branch."""
    row = branch(version)
    return Driver(version, row["cuda"] if row else "", windows)


def driver_isa(driver: Driver | None) -> str | None:
    """The newest PTX that a driver compiles; None when that is not known."""
    kit = toolkit(driver.cuda) if driver and driver.cuda else None
    return kit.ptx_isa if kit else None


@cache
def architecture(arch: Arch) -> dict[str, str] | None:
    """An architecture's family, and the first and last toolkit and driver branch that know it."""
    return next((row for row in table("architectures") if row["sm"] == str(arch.sm)), None)


@cache
def cudnn(version: str, cuda: str) -> dict[str, str] | None:
    """The GPU range of a cuDNN release built for a CUDA major. A version without its minor says too little."""
    have = numbers(version)[:3]
    for row in table("cudnn") if len(have) > 1 else ():
        low, high = numbers(row["from"])[: len(have)], numbers(row["to"])[: len(have)]
        if low <= have <= high and major(row["cuda_from"]) <= major(cuda) <= major(row["cuda_to"]):
            return row
    return None


@cache
def soname(library: str, cuda: str) -> str:
    """The version in a library's file name. Builds load only a copy whose soname is the one they were linked to."""
    have = numbers(cuda)[:2]
    if len(have) == 1 and have[0] > 10:
        have = max((numbers(kit.version) for kit in toolkits() if major(kit.version) == have[0]), default=have)
    for row in table("sonames"):
        if row["library"] == library and numbers(row["cuda_from"]) <= have <= numbers(row["cuda_to"]):
            return row["soname"]
    return ".".join(map(str, have if have < (11,) else have[:1]))
