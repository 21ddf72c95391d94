"""Things that can be installed: a build of a package, and a base image."""

from typing import Literal, NamedTuple

from envsolve.model.findings import Basis, Evidence
from envsolve.model.kernels import Group
from envsolve.model.machine import System

Runtime = Literal["", "bundled", "wheels", "conda", "system"]
KERNELS = "kernels"
"""Stands for a build's kernels in `Build.optional`."""


class Build(NamedTuple):
    """One release of one distribution, from one origin, for one platform and CUDA variant."""

    name: str
    version: str
    """Without a local part."""
    origin: str
    """`pypi`, `pytorch-index`, or a conda channel as `conda:NAME`."""
    platform: str
    """`linux-64`, `linux-aarch64`, `win-64`, `any` for pure Python, or `source` for a source distribution."""
    variant: str = ""
    """`cu118` or `cpu` where a release comes in such variants; `cpu` whenever it is known to have no GPU support."""
    local: str = ""
    """A wheel's local version, without the plus."""
    build: str = ""
    """A glob over conda build strings, where `{X.Y}` and `{XY}` stand for the Python version."""
    pythons: tuple[str, ...] = ()
    """The `X.Y` that have a file. Empty when any Python within `requires_python` will do, or when unknown."""
    requires_python: str = ""
    glibc: str = ""
    cuda: str = ""
    """The toolkit that it was built with, `X.Y`; only `X` when the minor is not known."""
    cudnn: str = ""
    runtime: Runtime = ""
    """Who supplies the CUDA libraries that it loads."""
    requires: tuple[str, ...] = ()
    """Its ties to other GPU packages and NumPy, in the origin's own grammar, markers and extras included."""
    kernels: Group | None = None
    """The targets that decide where it runs; None when it has no kernels or they are not known."""
    links: tuple[str, ...] = ()
    """The CUDA sonames that it links and does not bundle."""
    compiler: str = ""
    """The CUDA version of a compiler that it ships (ptxas, NVRTC); several are separated by spaces."""
    uploaded: str = ""
    yanked: bool = False
    certain: bool = True
    """False when it is only inferred that this build was published."""
    basis: Basis = "documented"
    """The basis of `kernels`, or of the row when it has none."""
    source: str = ""
    opens: tuple[str, ...] = ()
    """The CUDA sonames that it opens at run time. Here and in `links`, `a|b` means that either will do."""
    provides: tuple[str, ...] = ()
    """The CUDA sonames that it bundles under their own names."""
    abi: tuple[str, ...] = ()
    """The releases that its compiled code can load beside, as requirements such as `torch>=2.2.0,<2.3.0`."""
    optional: tuple[str, ...] = ()
    """Those of `links`, `opens` and `abi`, and `KERNELS`, without which only some feature fails."""
    finds_wheels: bool = False
    """Whether its run path or its own loader looks into the folders of NVIDIA's wheels."""
    unscanned: bool = False
    """It holds compiled code that has not been read, so what it needs of a GPU is not known."""

    @property
    def conda(self) -> bool:
        return self.origin.startswith("conda:")

    @property
    def ecosystem(self) -> Literal["conda", "pip"]:
        return "conda" if self.conda else "pip"

    @property
    def cpu_only(self) -> bool:
        return self.variant == "cpu"

    @property
    def full_version(self) -> str:
        return f"{self.version}+{self.local}" if self.local else self.version

    def __str__(self) -> str:
        flavour = " (CPU only)" if self.cpu_only else f" (CUDA {self.cuda})" if self.cuda else ""
        return f"{self.name} {self.full_version}{'' if self.local else flavour}"


class Image(NamedTuple):
    """What a base image holds and demands."""

    reference: str
    system: System
    evidence: Evidence
    python: str = ""
    """The `X.Y` that `python` runs, when the image has one."""
    distro_python: str = ""
    """The `X.Y` that apt's `python3` would bring."""
    distro_gcc: str = ""
    """The version that apt's `gcc` would bring."""
    packages: tuple[Build, ...] = ()
    """The GPU packages already installed, as far as they are known."""
    requires_cuda: str = ""
    """The CUDA version that the container runtime demands of the driver."""
    compat_branches: tuple[int, ...] | None = ()
    """Older driver branches that its forward-compatibility library accepts on datacentre GPUs; None when unknown."""
    withdrawn: bool = False
    """Whether the tag is known to have left its registry."""
    unreleased: bool = False
    """Whether the tag names a CUDA release that is not known, though later ones are."""
