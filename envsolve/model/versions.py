"""Version ordering, and matching in pip's and conda's grammars."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from functools import cache, lru_cache

Numbers = tuple[int, ...]

_PLAIN = re.compile(r"\d{1,9}(?:\.\d{1,9})*")
_PLAIN_CLAUSE = re.compile(rf"[<>]=?{_PLAIN.pattern}|[=!]={_PLAIN.pattern}(?:\.\*)?")


@cache
def numbers(version: str) -> Numbers:
    """The leading dotted numbers: `1.12.1+cu113` is (1, 12, 1), and text without any is ()."""
    match = re.match(r"v?(\d{1,18}(?:\.\d{1,18})*)", version)
    return tuple(map(int, match[1].split("."))) if match else ()


def major(version: str) -> int:
    return (numbers(version) or (0,))[0]


def minor(version: str) -> str:
    """`11.3.1` is `11.3`."""
    return ".".join(map(str, numbers(version)[:2]))


def cuda_numbered(number: int) -> str:
    """CUDA's own numbering, in which 11040 is 11.4."""
    return f"{number // 1000}.{number % 1000 // 10}"


@cache
def order(version: str) -> tuple[Numbers, int, int]:
    """A sort key: pre-releases, then the release, then post-releases. Trailing zeros and local parts do not count."""
    release = list(numbers(version))
    while release and release[-1] == 0:
        release.pop()
    stage = re.match(r"v?[\d.]*?[._-]?(dev|a|b|rc|post)[._-]?(\d{0,18})", version)
    if not stage:
        return tuple(release), 0, 0
    return tuple(release), {"dev": -4, "a": -3, "b": -2, "rc": -1, "post": 1}[stage[1]], int(stage[2] or 0)


def is_prerelease(version: str) -> bool:
    return order(version)[1] < 0


def canonical(name: str) -> str:
    """A distribution's name as indexes compare it."""
    return re.sub(r"[-_.]+", "-", name).lower()


@lru_cache(maxsize=65536)
def pip_allows(constraint: str, version: str) -> bool:
    """Whether a PEP 440 specifier set admits a version. Pre-releases are the caller's concern."""
    if not constraint:
        return True
    clauses = [_PLAIN_CLAUSE.fullmatch(clause) for clause in constraint.split(",")]
    public = version.partition("+")[0]
    if all(clauses) and _PLAIN.fullmatch(public):  # The common case, without the cost of importing packaging.
        return all(_conda_clause(clause[0], public) for clause in clauses if clause)
    from packaging.specifiers import InvalidSpecifier, SpecifierSet
    from packaging.version import InvalidVersion

    try:
        return SpecifierSet(constraint).contains(version, prereleases=True)
    except (InvalidSpecifier, InvalidVersion):
        return constraint.lstrip("=") == version


@lru_cache(maxsize=65536)
def conda_allows(constraint: str, version: str) -> bool:
    """Whether a conda version spec admits a version: `1.7.*`, `==1.7`, `>=3.6,<3.9`, `1.7|1.8.*`."""
    alternatives = re.sub(r"[()\s]", "", constraint).split("|")
    return any(all(_conda_clause(clause, version) for clause in option.split(",")) for option in alternatives)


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
