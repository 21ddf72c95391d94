"""The machine that an environment is meant for."""

from __future__ import annotations

from dataclasses import dataclass

from envsolve.model.kernels import Arch
from envsolve.model.value import Value
from envsolve.model.versions import numbers

PLATFORMS = ("linux-64", "linux-aarch64", "win-64")
ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})
"""A folder that holds one of these is a Python environment."""


@dataclass(frozen=True, eq=False, repr=False)
class Gpu(Value):
    """One board, or only a compute capability."""

    name: str
    arch: Arch
    segment: str = ""
    """`datacentre`, `workstation`, `consumer`, `laptop`, `soc` and so on; empty when only the capability is known."""
    uuid: str = ""
    memory_mib: int | None = None

    def __str__(self) -> str:
        return self.name if self.name == str(self.arch) else f"{self.name} ({self.arch})"


@dataclass(frozen=True, eq=False, repr=False)
class Driver(Value):
    """An NVIDIA driver. A bare branch such as `535` stands for that branch's newest release."""

    version: str
    cuda: str = ""
    """The newest CUDA that it supports in full, as `nvidia-smi` reports it; empty when unknown."""
    windows: bool = False
    """Whether it is numbered as on Windows, which holds under WSL2 too."""

    def at_least(self, floor: str) -> bool:
        have = numbers(self.version)
        return have >= numbers(floor)[: len(have)]

    def __str__(self) -> str:
        return self.version


@dataclass(frozen=True, eq=False, repr=False)
class System(Value):
    """What lies outside the Python environment, in an image or on a host. Empty means absent or unknown."""

    cuda: str = ""
    """The version of the toolkit's shared libraries (NVRTC, cuBLAS and the rest)."""
    nvcc: str = ""
    cudnn: str = ""
    gcc: str = ""
    glibc: str = ""
    library_path: tuple[tuple[str, str], ...] = ()
    """Libraries found through `LD_LIBRARY_PATH`, such as ("cudnn", "8.1.1") or ("nvjitlink", "12.1")."""
    complete: bool = False
    """Whether it was all looked at, so that an empty field means absent."""
    compat: str = ""
    """The driver number of a forward-compatibility libcuda (`cuda-compat`) that lies on the loader's path."""


@dataclass(frozen=True, eq=False, repr=False)
class Machine(Value):
    """One kind of machine, probed or declared. With no GPUs, only what needs no GPU can be judged."""

    gpus: tuple[Gpu, ...] = ()
    driver: Driver | None = None
    platform: str = "linux-64"
    glibc: str = ""
    """Empty when nobody stated it; 2.28 is then assumed."""
    python: str = ""
    """`X.Y` as the user declared it; it overrides what a spec states."""
    active_python: str = ""
    """`X.Y` of a probed machine's active environment; it counts only when nothing else states one."""
    system: System | None = None
    origin: str = ""
    """Where the description came from: `--gpu`, `ENVSOLVE_GPU`, a file's name, `this machine`."""
    nodes: tuple[str, ...] = ()
    """The hosts of a fleet that are of this kind."""
    fault: str = ""
    """What a probe found wrong with the host's driver."""
    absent: str = ""
    """Why a probe found no GPU, where that is no fault (a laptop, `docker build`)."""
    compat_driver: Driver | None = None
    """What `cuda-compat` makes of the driver, where this host can use it. A container does not get the host's."""
    detail: str = ""
    """What tells it from another kind of the same target with the same GPUs and driver, such as its platform."""
    assumed: str = ""
    """A guess in the description that the user should hear of."""

    @property
    def distinct_gpus(self) -> list[Gpu]:
        """One of each architecture."""
        return list({gpu.arch: gpu for gpu in self.gpus}.values())

    def __str__(self) -> str:
        gpus = " + ".join(dict.fromkeys(map(str, self.gpus))) or "no GPU"
        return ", ".join(filter(None, (gpus, f"driver {self.driver}" if self.driver else "", self.detail)))
