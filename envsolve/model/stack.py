"""What would end up installed: one variant of a spec, on one machine."""

from collections.abc import Mapping
from functools import cache
from typing import Literal, NamedTuple

from envsolve.model.build import Build, Image
from envsolve.model.findings import Evidence
from envsolve.model.machine import System
from envsolve.model.spec import Pin, Variant
from envsolve.model.text import Span

Role = Literal[
    "framework", "front", "plugin", "companion", "extension", "dependent", "provider", "selector", "dependency"
]
CUDNN = "cudnn"
"""The library, as `PackageRole.loads` and the tables spell it."""
SCANNED = "scanned"
"""The trait of a package that is known by a scan of its files, not by what the tables say it loads."""
OPTIONAL_GPU = "optional-gpu"
"""The trait of a package that most people use without its GPU code."""


class PackageRole(NamedTuple):
    """What a distribution is to a GPU stack. `docs/architecture.md` explains the roles and traits."""

    project: str
    """What it supplies: `torch` for conda's `pytorch`, `cupy` for `cupy-cuda12x`."""
    role: Role
    base: str = ""
    loads: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()
    supplies: tuple[str, ...] = ()

    @property
    def uses_gpu(self) -> bool:
        """Whether naming it shows that an environment is meant for a GPU."""
        return self.role not in ("dependency", "dependent")

    @property
    def computes(self) -> bool:
        """Whether ordinary GPU use depends on it."""
        return self.role in ("framework", "plugin")

    def trait(self, name: str) -> str:
        """The value of a `name=value` trait; empty without one."""
        return _values(self.traits).get(name, "")


@cache
def _values(traits: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, _, value in (trait.partition("=") for trait in reversed(traits)) if value}


class Package(NamedTuple):
    """A distribution that would be installed."""

    name: str
    kind: PackageRole
    version: str
    """Empty when it cannot be told offline."""
    build: Build | None = None
    pin: Pin | None = None
    """The requirement that names it or, for a dependency, the one that brings it in."""
    step: int = -1
    """The step that installs it; -1 for the base image."""
    via: str = ""
    """The package that brings it in, when the spec does not name it."""
    extras: tuple[str, ...] = ()
    floats: bool = False
    """Whether the installer is free to choose its version."""
    doubt: str = ""
    """Why the installer may well pick something else. Errors that rest on such a pick are only warnings."""
    span: Span | None = None
    replaces: "Package | None" = None
    """The release that an earlier step installed by name, when this one came along and overwrote it."""
    missing: bool = False
    """Whether it only stands for a requirement that no build meets, so that a fix can move it."""

    @property
    def project(self) -> str:
        return self.kind.project

    @property
    def named(self) -> bool:
        return self.pin is not None and not self.via

    @property
    def is_series(self) -> bool:
        """Whether `version` is only the start of one, as a pin such as `1.21.*` leaves it."""
        listed = self.build and self.build.pythons
        return bool(self.named and self.pin and self.pin.constraint.endswith("*") and not listed)

    @property
    def from_conda(self) -> bool:
        return self.pin is not None and self.pin.ecosystem == "conda"

    @property
    def cuda(self) -> str:
        return self.build.cuda if self.build and not self.build.cpu_only else ""

    @property
    def full_version(self) -> str:
        """As pip sees it: PyPI's torch reports no local version, and conda's none at all."""
        return self.build.full_version if self.build and self.build.version else self.version

    @property
    def release(self) -> str:
        return f"{self.name} {self.version}".strip()

    def __str__(self) -> str:
        return str(self.build) if self.build and self.build.version else self.release


class MissingBuild(NamedTuple):
    """A requirement for which the matrix holds no build."""

    pin: Pin
    step: int
    kind: PackageRole
    cause: str
    hint: str = ""
    evidence: Evidence | None = None
    """Set when it is known that no such build exists."""


class LibraryCopy(NamedTuple):
    """One copy of a CUDA library or compiler."""

    library: str
    """`cudart`, `nvrtc`, `cublas`, `cusolver`, `nvjitlink`, `cudnn`, `nccl`, `nvvm`, `nvcc` or `gcc`."""
    version: str
    kind: Literal["bundled", "wheel", "conda", "image", "host", "library-path"]
    holder: str
    """What holds it, in words: `cudatoolkit 11.3`, an image's reference."""
    package: Package | None = None
    span: Span | None = None


class Extension(NamedTuple):
    """A package whose CUDA code is compiled while it installs, and what is at hand then."""

    package: Package
    torch: Package | None
    nvcc: LibraryCopy | None
    gcc: LibraryCopy | None
    variables: Mapping[str, str]


class Stack(NamedTuple):
    """The packages and libraries of one environment."""

    variant: Variant
    python: str
    packages: Mapping[str, Package]
    """By project: the one that was installed last."""
    shadowed: tuple[Package, ...] = ()
    """Other distributions of those projects, which are installed too."""
    misses: tuple[MissingBuild, ...] = ()
    image: Image | None = None
    system: System = System()
    supplies: tuple[LibraryCopy, ...] = ()
    """In the order in which the loader would find them."""
    extensions: tuple[Extension, ...] = ()
    glibc: str = ""
    """Empty when nothing states it."""
    platform: str = "linux-64"
    python_stated: bool = False
    """Whether the spec, its image or the target settles the Python."""

    @property
    def image_span(self) -> Span | None:
        return self.variant.image.span if self.variant.image else None

    @property
    def frameworks(self) -> list[str]:
        """What computes, in words. A CPU build that only carries a plugin goes unnamed."""
        bases = {package.kind.base for package in self.packages.values() if package.kind.role == "plugin"}
        return [str(own) for own in self.packages.values() if own.kind.computes and own.project not in bases]

    def copies(self, library: str) -> list[LibraryCopy]:
        return [supply for supply in self.supplies if supply.library == library]
