"""The tables that describe packages: what each is to a GPU stack, and the facts that no scan shows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import cast

from envsolve.matrix import tables
from envsolve.model.stack import PackageRole, Role
from envsolve.model.versions import order, pip_allows

Row = dict[str, str]


def stem(pattern: str) -> str:
    """What all the names that a glob matches start with."""
    return pattern.split("*")[0].split("[")[0]


class PackageTables:
    """Look-ups in the CSV tables, or in other rows of the same shape."""

    def __init__(self, table: Callable[[str], Sequence[Row]] = tables.table) -> None:
        self.table = table
        self.listed_role = cache(self._listed_role)
        self.rows = cache(self._rows)
        self.partners = cache(self._partners)
        self._by_name = cache(self._index)

    def with_trait(self, trait: str, ecosystem: str) -> list[str]:
        """The names that have a `trait` or `trait=value`, in the order of the values."""
        return self._traits.get((trait, ecosystem), [])

    @cached_property
    def _traits(self) -> dict[tuple[str, str], list[str]]:
        rows = (*self.table("packages"), *self.table("providers"))
        found: dict[tuple[str, str], list[str]] = {}
        for trait, name, stated in sorted((t, r["name"], r["ecosystem"]) for r in rows for t in r["traits"].split()):
            for ecosystem in ("pip", "conda") if stated == "any" else (stated,):
                found.setdefault((trait.partition("=")[0], ecosystem), []).append(name)
        return found

    @property
    def extension_base(self) -> str:
        """The framework that a project's own CUDA extensions are compiled against."""
        return self.with_trait("builds-extensions", "pip")[0]

    def jit(self, project: str, version: str) -> Row | None:
        """How a release compiles kernels while it runs. An unknown version counts as the newest."""
        rows = [row for row in self.table("jit") if row["project"] == project]
        return next((row for row in reversed(rows) if not version or order(row["from"]) <= order(version)), None)

    def listed_whole(self, origin: str, platform: str, version: str) -> Row | None:
        """The row that vouches for an origin's list of builds being complete at this version."""
        for row in self.table("origins"):
            within = row["complete_below"] == "any" or order(version) < order(row["complete_below"])
            if row["origin"] == origin and row["platform"] in ("", platform) and within:
                return row
        return None

    def _listed_role(self, name: str, ecosystem: str) -> PackageRole | None:
        if row := self._find("packages", name, ecosystem):
            loads, traits = tuple(row["loads"].split()), tuple(row["traits"].split())
            return PackageRole(row["project"] or name, cast(Role, row["role"]), row["base"], loads, traits)
        if row := self._find("providers", name, ecosystem):
            traits = (f"{row['numbering']}-numbering", *row["traits"].split())
            return PackageRole(name, "provider", traits=traits, supplies=tuple(row["libraries"].split()))
        return None

    def _find(self, table: str, name: str, ecosystem: str) -> Row | None:
        exact, patterns = self._by_name(table, ecosystem)
        if name in exact:
            return exact[name]
        return next((row for start, row in patterns if name.startswith(start) and fnmatchcase(name, row["name"])), None)

    def _index(self, table: str, ecosystem: str) -> tuple[dict[str, Row], list[tuple[str, Row]]]:
        ecosystems = (ecosystem,) if ecosystem == "apt" else (ecosystem, "any")
        rows = [row for row in self.table(table) if row["ecosystem"] in ecosystems]
        patterns = [(stem(row["name"]), row) for row in rows if "*" in row["name"]]
        return {row["name"]: row for row in rows}, patterns

    def _rows(self, table: str, project: str, version: str) -> list[Row]:
        """The rows whose `project` and `versions` cover a release."""
        return [
            row
            for row in self.table(table)
            if project in row["project"].split()
            and (pip_allows(row["versions"], version) if version else not row["versions"])
        ]

    def _partners(self, name: str) -> dict[str, list[str]]:
        """For each release of a companion, the releases of its framework that it is published for."""
        role = self.listed_role(name, "pip")
        if not role or not role.trait("variants-from"):
            return {}
        found: dict[str, list[str]] = {}
        for row in self.table("pairs"):
            for version in row[name].split():
                found.setdefault(version, []).append(row[role.base])
        return found
