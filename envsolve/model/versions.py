"""Version ordering, and matching in pip's and conda's grammars."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from packaging.version import Version

if TYPE_CHECKING:
    from packaging.specifiers import SpecifierSet

Numbers = tuple[int, ...]
_PLAIN = re.compile(r"(?:[<>]=?|([=!]=))\d{1,9}(?:\.\d{1,9})*(?(1)(?:\.\*)?|(?:\.dev0)?)", re.ASCII)
"""A clause of plain numbers, such as `>=1.7.dev0` or `==2.*`. conda reads it as pip does, and loads sooner."""


@cache
def numbers(version: str) -> Numbers:
    """The leading dotted numbers: `1.12.1+cu113` is (1, 12, 1), and text without any is ()."""
    match = re.match(r"v?(\d{1,18}(?:\.\d{1,18})*)", version)
    return tuple(map(int, match[1].split("."))) if match else ()


@cache
def major(version: str) -> int:
    return (numbers(version) or (0,))[0]


@cache
def minor(version: str) -> str:
    """`11.3.1` is `11.3`."""
    return ".".join(map(str, numbers(version)[:2]))


def cuda_numbered(number: int) -> str:
    """CUDA's own numbering, in which 11040 is 11.4."""
    return f"{number // 1000}.{number % 1000 // 10}"


@cache
def order(version: str) -> Version:
    """A sort key in PEP 440's order, without the local part. Other versions sort by their leading numbers."""
    try:
        return Version(version.partition("+")[0])
    except ValueError:
        return Version(".".join(map(str, numbers(version))) or "0")


def is_prerelease(version: str) -> bool:
    return order(version).is_prerelease


def canonical(name: str) -> str:
    """A distribution's name as indexes compare it."""
    return re.sub(r"[-_.]+", "-", name).lower()


@lru_cache(maxsize=65536)
def pip_allows(constraint: str, version: str) -> bool:
    """Whether a PEP 440 specifier set admits a version. Pre-releases are the caller's concern."""
    if not constraint:
        return True
    only_numbers = bool(version) and version == ".".join(map(str, numbers(version)))
    if only_numbers and all(map(_PLAIN.fullmatch, constraint.split(","))):
        return conda_allows(constraint, version)
    try:
        return _specifiers(constraint).contains(_version(version), prereleases=True)
    except ValueError:  # Outside PEP 440, only the same text matches.
        return constraint.lstrip("=") == version


@lru_cache(maxsize=4096)
def holds_no_version(constraint: str) -> bool:
    """Whether a PEP 440 specifier set contradicts itself, as `>=2,<2` does."""
    try:
        return _specifiers(constraint).is_unsatisfiable()
    except ValueError:
        return False


@lru_cache(maxsize=4096)
def _specifiers(constraint: str) -> SpecifierSet:
    from packaging.specifiers import SpecifierSet

    return SpecifierSet(constraint)


_version = lru_cache(maxsize=4096)(Version)


@lru_cache(maxsize=65536)
def conda_allows(constraint: str, version: str) -> bool:
    """Whether a conda version spec admits a version: `1.7.*`, `==1.7`, `>=3.6,<3.9`, `1.7|1.8.*`."""
    return any(all(_conda_clause(clause, version) for clause in option) for option in _alternatives(constraint))


@lru_cache(maxsize=4096)
def _alternatives(constraint: str) -> list[list[str]]:
    return [option.split(",") for option in re.sub(r"[()\s]", "", constraint).split("|")]


def _conda_clause(clause: str, version: str) -> bool:
    wanted = clause.lstrip("<>=!~")
    operator = clause[: len(clause) - len(wanted)]
    stem = wanted.rstrip("*").rstrip(".")
    if not stem:
        return True
    if "*" in stem:
        return fnmatchcase(version, wanted) != (operator == "!=")
    have, want = order(version), order(stem)
    if operator in ("", "=", "==", "!="):
        equal = _starts_with(version, numbers(stem)) if wanted.endswith("*") or operator == "=" else have == want
        return equal != (operator == "!=")
    if operator == "~=":
        return have >= want and _starts_with(version, numbers(stem)[:-1])
    return (have < want and "<" in operator) or (have > want and ">" in operator) or (have == want and "=" in operator)


def _starts_with(version: str, prefix: Numbers) -> bool:
    return (*numbers(version), 0, 0, 0)[: len(prefix)] == prefix


def same_release(one: str, other: str) -> bool:
    """Whether the leading numbers agree: `2.1`, `2.1.0a0` and `2.1.0+cu118` do."""
    return order(".".join(map(str, numbers(one)))) == order(".".join(map(str, numbers(other))))
