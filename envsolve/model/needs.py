"""The kinds of thing that a build can need, of the machine or of other builds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from envsolve.model.findings import Need
from envsolve.model.spec import Pin
from envsolve.model.stack import Package
from envsolve.model.versions import major, minor, numbers, pip_allows


class KernelNeed(Need):
    """Code that runs on a GPU. The subject is its architecture."""


class DriverNeed(Need):
    """A driver that is new enough. The subject is the oldest version that will do."""


@dataclass(kw_only=True, eq=False, repr=False)
class LibraryNeed(Need):
    """A copy of a CUDA library, or a compiler, from a package, the base image or the host."""

    library: str
    found: bool = True
    """False when there is no copy that the package can load at all, rather than one of the wrong version."""
    additions: tuple[tuple[int, Pin], ...] = ()
    """Pins, each with its step, that would put all the build's missing libraries within its reach; empty if none do."""
    folders: tuple[str, ...] = ()
    """What must then be on LD_LIBRARY_PATH, for a build that does not look into wheels."""


class SonameNeed(LibraryNeed):
    """A library that a scanned build asks for by name. Only this kind fills in `additions` and `folders`."""


class OwnCopyNeed(Need):
    """The wheel's own copy of a library, the subject, which another on LD_LIBRARY_PATH displaces."""


@dataclass(kw_only=True, eq=False, repr=False)
class PackageNeed(Need):
    """Something that another package must be, if it is installed."""

    project: str
    constraint: str = ""
    """A PEP 440 range, for the kinds that have one."""

    def concerns(self, other: Package) -> bool:
        return other.project == self.project

    def met_by(self, other: Package) -> bool:
        """What is not known of the other package gets the benefit of the doubt."""
        raise NotImplementedError


@dataclass(kw_only=True, eq=False, repr=False)
class ReleaseNeed(PackageNeed):
    """A release within a PEP 440 range."""

    name: str = ""
    """The one distribution of the project that is asked for; empty when any will do."""
    extras: tuple[str, ...] = ()
    stated_by: Literal["metadata", "pairing", "plugin", "cap", "symbols"] = "metadata"
    """An installer knows only what the metadata states."""

    def concerns(self, other: Package) -> bool:
        return other.project == self.project and self.name in ("", other.name, other.project)

    def met_by(self, other: Package) -> bool:
        if not other.version:
            return True
        if other.is_series:  # conda's `numpy=1.21` may land on any of its releases.
            ends = (other.version, f"{other.version}.99")
            within = self.constraint.lstrip("=").startswith(other.version)
            return within or any(pip_allows(self.constraint, version) for version in ends)
        return pip_allows(self.constraint, other.full_version)

    def __str__(self) -> str:
        return (self.name or self.project) + self.constraint


class SymbolNeed(ReleaseNeed):
    """A release that exports the symbols that a build imports. The range is of the makers' own wheels."""

    def met_by(self, other: Package) -> bool:
        rebuilt = other.build and other.build.origin in ("image", "local")
        return bool(rebuilt and not self.constraint.startswith("!=")) or ReleaseNeed.met_by(self, other)


@dataclass(kw_only=True, eq=False, repr=False)
class CudaNeed(PackageNeed):
    """A build for one of these CUDA releases, or for no GPU. With none listed, only a CPU build will do."""

    cudas: tuple[str, ...]
    agree: Literal["major", "minor"] = "major"
    picks: bool = False
    """Whether the package ships a library for each of them, and picks one at run time."""

    def met_by(self, other: Package) -> bool:
        whole = len(numbers(other.cuda)) > 1
        if not other.cuda or (self.picks and not whole):
            return True
        if self.agree == "minor" and whole and all(len(numbers(own)) > 1 for own in self.cudas):
            return minor(other.cuda) in map(minor, self.cudas)
        return major(other.cuda) in map(major, self.cudas)


class KnownConflict(PackageNeed):
    """Any wheel but those within a range, beside which the package is known to fail. The subject is the cause."""

    def met_by(self, other: Package) -> bool:
        return bool(other.build and other.build.conda) or not pip_allows(self.constraint, other.full_version)
