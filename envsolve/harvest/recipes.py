"""`data/harvest.toml`: which distributions are harvested, and where each keeps its facts."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, Literal

from envsolve.matrix.tables import DATA
from envsolve.model.build import Runtime

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


@dataclass(frozen=True)
class Recipe:
    """How to harvest one distribution. Library patterns are globs over file names."""

    name: str
    conda: bool = False
    torch_index: bool = False
    """Whether a PyTorch-style index carries it too."""
    listing_only: bool = False
    """The listing says all that matters, so no file is opened."""
    dependent: bool = False
    """Whether it is pure Python, of interest only for what it requires."""
    extras: list[str] = field(default_factory=lambda: ["*"])
    """The extras whose requirements are kept."""
    surveyed: list[str] = field(default_factory=list)
    """The platforms whose wheels are scanned whole, with no more said of them here."""
    gpu_builds: bool = False
    """Whether the project has builds for the GPU, so that one without a trace of CUDA is a CPU build."""
    variants: bool = False
    """Whether its releases come in CUDA variants such as `cu118`."""
    is_a: Literal["", "library", "dnn", "compiler"] = ""
    """Set for parts of CUDA, whose own version says what they are."""
    runtime: Runtime = ""
    """Who supplies CUDA, unless its requirements name wheels that do."""
    probes: dict[str, list[str]] = field(default_factory=dict)
    """Small text members, and patterns whose named groups are the facts that the build recorded there."""
    libraries: list[str] = field(default_factory=list)
    """The binaries to scan."""
    deciding: list[str] = field(default_factory=list)
    """The libraries whose kernels decide where it runs; the first pattern to find kernels wins."""
    scan_each: str = "<0"
    """The releases that get a scan of their own; for the rest, one speaks for a minor release."""
    part: str = ""
    """The conda package that holds its kernels once it is split in two."""
    gpu_since: str = "0"
    """From this version on, binaries without a trace of CUDA mean a CPU build."""
    stated: list[dict[str, str]] = field(default_factory=list)
    """Facts that PyPI builds do not record, named as in probes, with `versions`, `source`, maybe `name`, `platform`."""


@cache
def _settings() -> dict[str, Any]:
    with open(os.path.join(DATA, "harvest.toml"), "rb") as file:
        return tomllib.load(file)


@cache
def recipes() -> list[Recipe]:
    """In the order of harvesting: a `part` comes before the package that it serves."""
    return [
        Recipe(name, **{key: value for key, value in entry.items() if key != "names"})
        for entry in _settings()["package"]
        for name in entry["names"]
    ]


def recipe(name: str, conda: bool = False) -> Recipe | None:
    """The recipe for a canonical name."""
    return next((each for each in recipes() if (each.name, each.conda) == (name, conda)), None)


def shard(chosen: list[Recipe], share: int, shares: int) -> list[Recipe]:
    """No two shares write one file, and a conda package stays with the `part` that holds its kernels."""
    parts = {each.name: each.part for each in recipes() if each.part}
    keys = sorted({parts.get(each.name, each.name) for each in chosen})[share - 1 :: shares]
    return [each for each in chosen if parts.get(each.name, each.name) in keys]


def matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def is_tie(name: str) -> bool:
    """Whether a requirement on this package bears on the GPU stack."""
    return not matches(name, _settings()["idle_ties"]) and (matches(name, _settings()["ties"]) or name in _on_pypi())


@cache
def _on_pypi() -> frozenset[str]:
    return frozenset(each.name for each in recipes() if not each.conda)


def is_idle_extra(extra: str) -> bool:
    return matches(extra, _settings()["idle_extras"])
