"""One way in which a fix can fill a slot in the stack."""

from __future__ import annotations

from dataclasses import dataclass

from envsolve.model.stack import Package

TOOLKIT = "the CUDA toolkit"
"""The slot of the CUDA release that a spec's toolkit, compiler and selector pins share."""


@dataclass(frozen=True, slots=True, eq=False)
class Option:
    slot: str
    """A project, or `TOOLKIT`."""
    package: Package | None = None
    """None for the toolkit, and for a plugin that is left out."""
    old: Package | None = None
    stays: bool = False
    """Whether it is what the spec gives now."""
    unpinned_build: bool = False
    """The same release, in whichever build its source has for the framework's new release."""
    cuda: str = ""
    """For the toolkit."""

    @property
    def origin(self) -> str:
        return self.package.build.origin if self.package and self.package.build else ""

    def __str__(self) -> str:
        return str(self.package) if self.package else f"CUDA {self.cuda}" if self.cuda else f"no {self.slot}"
