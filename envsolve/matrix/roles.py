"""The tables that describe packages: what each is to a GPU stack, and the facts that no scan shows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import cast

from envsolve.matrix import tables
from envsolve.model.stack import PackageRole, Role
from envsolve.model.versions import pip_allows

Row = dict[str, str]


class PackageTables:
    """Look-ups in the CSV tables, or in other rows of the same shape."""

    def __init__(self, table: Callable[[str], Sequence[Row]] = tables.table) -> None:
        self.table = table
        self.listed_role = cache(self._listed_role)
        self.rows = cache(self._rows)
        self.partners = cache(self._partners)
        self._by_name = cache(self._index)

    def _listed_role(self, name: str, ecosystem: str) -> PackageRole | None:
        if row := self._find("packages", name, ecosystem):
            loads, traits = tuple(row["loads"].split()), tuple(row["traits"].split())
            return PackageRole(row["project"] or name, cast(Role, row["role"]), row["base"], loads, traits)
        if row := self._find("providers", name, ecosystem):
            traits = (f"{row['numbering']}-numbering", *row.get("traits", "").split())
            return PackageRole(name, "provider", traits=traits, supplies=tuple(row["libraries"].split()))
        return None

    def _find(self, table: str, name: str, ecosystem: str) -> Row | None:
        exact, patterns = self._by_name(table, ecosystem)
        if name in exact:
            return exact[name]
        return next((row for stem, row in patterns if name.startswith(stem) and fnmatchcase(name, row["name"])), None)

    def _index(self, table: str, ecosystem: str) -> tuple[dict[str, Row], list[tuple[str, Row]]]:
        ecosystems = (ecosystem,) if ecosystem == "apt" else (ecosystem, "any")
        rows = [row for row in self.table(table) if row["ecosystem"] in ecosystems]
        patterns = [(row["name"].split("*")[0].split("[")[0], row) for row in rows if "*" in row["name"]]
        return {row["name"]: row for row in rows}, patterns

    def _rows(self, table: str, project: str, version: str) -> list[Row]:
        """The rows whose `project` and `versions` cover a release."""
        return [
            row
            for row in self.table(table)
            if row["project"] == project and (pip_allows(row["versions"], version) if version else not row["versions"])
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
