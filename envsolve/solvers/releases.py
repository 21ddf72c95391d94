"""What a project's files show about each of its releases on a target."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal

from packaging.tags import Tag
from packaging.version import Version

from envsolve.indexes.listing import IndexFile
from envsolve.model.versions import numbers, pip_allows
from envsolve.solvers.outcomes import SolveOptions
from envsolve.solvers.target import SolveTarget

Form = Literal["wheel", "source", "outgrown", "unusable"]
"""`source` would be compiled by the installer; `outgrown` could be, but was made for older Pythons."""


@dataclass(frozen=True, slots=True)
class TargetRelease:
    version: str
    form: Form
    yanked: bool
    uploaded: str = ""
    """The day of its first file that the target can use; empty when the index gives no dates."""
    pure: bool = False
    """Whether no release of the project has ever had a compiled wheel."""

    @property
    def ready(self) -> bool:
        """Whether it installs without a compiler, as far as the listing shows."""
        return self.form == "wheel" or (self.form == "source" and self.pure)


def releases(files: Iterable[IndexFile], target: SolveTarget, options: SolveOptions) -> list[TargetRelease]:
    """Oldest first."""
    cutoff = options.as_of.isoformat() if options.as_of else "9"
    grouped: dict[Version, list[IndexFile]] = defaultdict(list)
    for file in files:
        if file.uploaded[:10] <= cutoff:
            grouped[_version(file.version)].append(file)
    found: list[TargetRelease] = []
    superseded = left_behind = False
    pure = all(tag.platform == "any" for group in grouped.values() for file in group for tag in file.tags)
    for version in sorted(grouped, reverse=True):
        group = grouped[version]
        form = _form(group, target)
        superseded |= form == "wheel" and not version.is_prerelease
        if form == "source" and superseded and options.python_moved:
            left_behind |= _only_older_wheels(group, target)
            form = "outgrown" if left_behind else form
        usable = [file for file in group if not target.tags.isdisjoint(file.tags)] or group
        uploaded = min(file.uploaded[:10] for file in usable)
        found.append(TargetRelease(str(version), form, all(file.yanked for file in group), uploaded, pure))
    return found[::-1]


def _form(files: list[IndexFile], target: SolveTarget) -> Form:
    python, tags = target.full_python, target.tags
    usable = [file for file in files if _admits(file.requires_python, python)]
    if any(not tags.isdisjoint(file.tags) for file in usable):
        return "wheel"
    # uv knows only Python 2's narrow-Unicode ABI, while Linux builds use the wide one.
    wide = (Tag(tag.interpreter, "cp27m", tag.platform) for file in usable for tag in file.tags if tag.abi == "cp27mu")
    return "source" if any(not file.tags for file in usable) or not tags.isdisjoint(wide) else "unusable"


def _only_older_wheels(files: list[IndexFile], target: SolveTarget) -> bool:
    """Whether the project compiled this release for the target's platform, and for no Python as new as the target's."""
    tags = [tag for file in files for tag in file.tags]
    pythons = [(int(tag.interpreter[2]), int(tag.interpreter[3:])) for tag in tags if _names_cpython(tag)]
    system = "win" if target.windows else "linux"
    compiled = any(system in tag.platform.replace("darwin", "") for tag in tags)
    return compiled and bool(pythons) and max(pythons) < numbers(target.python)[:2]


def _names_cpython(tag: Tag) -> bool:
    return tag.abi != "abi3" and bool(re.fullmatch(r"cp\d{2,3}", tag.interpreter))


@cache
def _admits(requires_python: str, python: str) -> bool:
    # Old releases often say `>=3.6.*`, which installers forgive.
    return pip_allows(re.sub(r"([<>]=?\s*[\d.]+)\.\*", r"\1", requires_python), python)


_version = cache(Version)
