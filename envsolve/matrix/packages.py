"""What each distribution is to a GPU stack, and which CUDA libraries it supplies."""

from __future__ import annotations

from fnmatch import fnmatchcase
from functools import cache
from typing import cast

from envsolve.matrix.tables import table
from envsolve.model.stack import PackageRole, Role
from envsolve.model.versions import numbers, order, pip_allows

Row = dict[str, str]


@cache
def kind(name: str, ecosystem: str) -> PackageRole | None:
    """None for a distribution that has no bearing on a GPU stack."""
    if row := _find("packages", name, ecosystem):
        role = cast(Role, row["role"])
        return PackageRole(row["project"], role, row["base"], tuple(row["loads"].split()), tuple(row["traits"].split()))
    if row := _find("providers", name, ecosystem):
        return PackageRole(
            name, "provider", traits=(f"{row['numbering']}-numbering",), supplies=tuple(row["libraries"].split())
        )
    return None


def _find(name_of_table: str, name: str, ecosystem: str) -> Row | None:
    exact, patterns = _index(name_of_table, ecosystem)
    if name in exact:
        return exact[name]
    return next((row for stem, row in patterns if name.startswith(stem) and fnmatchcase(name, row["name"])), None)


@cache
def _index(name: str, ecosystem: str) -> tuple[dict[str, Row], list[tuple[str, Row]]]:
    ecosystems = (ecosystem,) if ecosystem == "apt" else (ecosystem, "any")
    rows = [row for row in table(name) if row["ecosystem"] in ecosystems]
    patterns = [(row["name"].split("*")[0].split("[")[0], row) for row in rows if "*" in row["name"]]
    return {row["name"]: row for row in rows}, patterns


@cache
def dependents() -> dict[str, Row]:
    """Packages that bring a framework in without the user naming it."""
    return {row["name"]: row for row in table("dependents")}


def rows_for(name_of_table: str, project: str, version: str) -> list[Row]:
    """The rows of a table whose `project` and `versions` cover a release."""
    return [
        row
        for row in table(name_of_table)
        if row["project"] == project and (pip_allows(row["versions"], version) if version else not row["versions"])
    ]


def jit(project: str, version: str) -> Row | None:
    """How a release compiles kernels while it runs. An unknown version counts as the newest."""
    rows = [row for row in table("jit") if row["project"] == project]
    return next((row for row in reversed(rows) if not version or order(row["from"]) <= order(version)), None)


def torch_extensions(version: str) -> tuple[set[str], Row]:
    """The values of TORCH_CUDA_ARCH_LIST that a torch release accepts, and how its builder behaves."""
    rows = [row for row in table("torch_extensions") if numbers(row["from"]) <= numbers(version)]
    accepted: set[str] = set()
    for row in rows:
        accepted = (accepted | set(row["adds"].split())) - set(row["drops"].split())
    return accepted, rows[-1]


def listed_whole(origin: str, platform: str, version: str) -> Row | None:
    """The row that vouches for an origin's list of builds being complete at this version."""
    for row in table("origins"):
        within = row["complete_below"] == "any" or order(version) < order(row["complete_below"])
        if row["origin"] == origin and row["platform"] in ("", platform) and within:
            return row
    return None
