"""The results of `matrix`: what it holds, and its builds with how each fares."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

from envsolve.model.build import Build
from envsolve.model.findings import Finding
from envsolve.model.machine import Machine
from envsolve.model.versions import numbers
from envsolve.report import findings as finding_report
from envsolve.report.base import Result
from envsolve.report.outline import Outline, Table
from envsolve.report.style import count

Status = Literal["native", "jit", "unknown", "fails"]
WORST_FIRST: tuple[Status, ...] = ("fails", "unknown", "jit", "native")
_WORDS: dict[Status, str] = {"native": "native", "jit": "JIT", "unknown": "not known", "fails": "fails"}
_BASES = ("measured", "documented", "inferred")
_FROM_THE_HOST = ("toolkit-mismatch", "cudnn-mismatch")


@dataclass(frozen=True, slots=True)
class Cell:
    """One build on one machine."""

    machine: Machine
    status: Status
    floor: str
    """The lowest driver that runs it there."""
    findings: tuple[Finding, ...]

    def to_json(self) -> dict[str, Any]:
        return {
            "gpu": " + ".join(dict.fromkeys(map(str, self.machine.gpus))),
            "sm": min(gpu.arch.sm for gpu in self.machine.gpus),
            "status": self.status,
            "driver_floor": self.floor or None,
            "findings": list(map(finding_report.to_json, self.findings)),
        }


@dataclass(frozen=True, slots=True)
class Row:
    """A build, the command that selects it, and how it fares."""

    project: str
    build: Build
    judged: Build
    """The build that holds its kernels: for `jax`, the plugin."""
    command: str
    pythons: tuple[str, ...]
    floor: str
    """The lowest driver for its CUDA, whatever the GPU."""
    cells: tuple[Cell, ...]

    @property
    def status(self) -> Status:
        return min((cell.status for cell in self.cells), key=WORST_FIRST.index)

    @property
    def python_range(self) -> str:
        pythons = self.pythons
        return "-".join(dict.fromkeys((pythons[0], pythons[-1]))) if pythons else self.build.requires_python or "any"

    @property
    def gpus(self) -> str:
        """The runs of architectures that it serves: `sm_50-sm_90, JIT sm_100-sm_121`."""
        runs = []
        for status, cells in groupby(self.cells, key=lambda cell: cell.status):
            archs = [str(cell.machine.gpus[0].arch) for cell in cells]
            if status in ("native", "jit"):
                runs.append("JIT " * (status == "jit") + "-".join(dict.fromkeys((archs[0], archs[-1]))))
        return ", ".join(runs) or ("not known" if any(cell.status == "unknown" for cell in self.cells) else "none")

    def to_json(self) -> dict[str, Any]:
        build, judged = self.build, self.judged
        return {
            "project": self.project,
            "name": build.name,
            "version": build.full_version,
            "origin": build.origin,
            "platform": build.platform,
            "cuda": judged.cuda or None,
            "pythons": list(self.pythons),
            "requires_python": build.requires_python or None,
            "install": self.command,
            "driver_floor": self.floor or None,
            "kernels": str(judged.kernels) if judged.kernels else None,
            "basis": judged.basis,
            "source": judged.source,
            "published": "certain" if build.certain else "inferred",
        }


@dataclass(frozen=True, kw_only=True, repr=False)
class BuildList(Result):
    """With a target, the builds that work there; without one, all."""

    name: str
    rows: tuple[Row, ...]
    total: int
    """With those that fail, and those beyond a limit."""
    failing: tuple[Row, ...] = ()
    matrix: str = ""

    @property
    def targeted(self) -> bool:
        return all(machine.gpus for machine in self.machines)

    def _json(self) -> dict[str, Any]:
        listed = [
            {
                **row.to_json(),
                **(
                    {"status": row.status, "driver_floor": _floor(row) or None} if self.targeted else {"gpus": row.gpus}
                ),
                "cells": [cell.to_json() for cell in row.cells],
            }
            for row in self.rows
        ]
        more = {"total": self.total, "failing": len(self.failing), "matrix": self.matrix}
        return {"name": self.name, "builds": listed, **more, **super()._json()}

    def _outline(self, verbose: bool = False) -> Outline:
        header = ("version", "CUDA", "Python", "kernels" if self.targeted else "GPUs", "driver", "notes", "install")
        rows = [
            (row.build.version, row.judged.cuda or "-", row.python_range, *self._fate(row), row.command)
            for row in self.rows
        ]
        tables = [Table(header, rows)] if rows else []
        remarks = dict.fromkeys(
            found for row in self.rows for cell in row.cells for found in cell.findings if self.targeted
        )
        findings = [*self.findings, *(remarks if verbose else ())]
        facts = [*self._aim(), *self._facts(bool(remarks) and not verbose), ("matrix", self.matrix)]
        return Outline(self._entries(findings, verbose), facts=facts, tables=tables)

    def _brief(self, verbose: bool = False) -> Outline:
        return Outline((), diff=[row.command for row in self.rows])

    def _fate(self, row: Row) -> tuple[str, str, str]:
        found = [finding for cell in row.cells if cell.status != "fails" for finding in cell.findings]
        warned = [each.code for each in found if each.severity == "warning" and each.code != "ptx-jit-only"]
        notes = [
            *["host CUDA"] * any(finding.code in _FROM_THE_HOST for finding in found),
            *["inferred"] * (row.judged.basis == "inferred" or not row.build.certain),
            *(code for code in dict.fromkeys(warned) if self.targeted and code not in _FROM_THE_HOST),
        ]
        fate, floor = (_WORDS[row.status], _floor(row)) if self.targeted else (row.gpus, row.floor)
        return fate, f">={floor}" if floor else "-", ", ".join(notes) or "-"

    def _facts(self, remarks: bool) -> Iterator[tuple[str, str]]:
        working, machine = self.total - len(self.failing), self.machines[0]
        scope = machine.platform + f" and Python {machine.python}" * bool(machine.python)
        if not self.total:
            yield self.name, f"no GPU build for {scope}"
        elif self.targeted:
            yield self.name, f"{working} of the {count(self.total, 'GPU build')} for {scope} can run there"
        else:
            yield self.name, f"{count(self.total, 'GPU build')} for {scope}; --gpu keeps those that work"
        if not (working or self.findings) and self.failing:
            causes = (found for cell in self.failing[0].cells for found in cell.findings if found.severity != "note")
            yield from [("newest", found.message) for found in causes][:1]
        if len(self.rows) < working:
            yield "more", f"--limit 0 lists the other {working - len(self.rows)}"
        if remarks:
            yield "notes", "--verbose explains them"


def _floor(row: Row) -> str:
    return max((cell.floor for cell in row.cells), key=numbers)


@dataclass(frozen=True, slots=True)
class Holding:
    name: str
    releases: int
    newest: str
    bases: Mapping[str, int]
    updated: str

    @property
    def rows(self) -> int:
        return sum(self.bases.values())


@dataclass(frozen=True, kw_only=True, repr=False)
class Summary(Result):
    packages: tuple[Holding, ...]

    @property
    def updated(self) -> str:
        return max(held.updated for held in self.packages)

    def _json(self) -> dict[str, Any]:
        packages = [
            {
                "name": held.name,
                "newest": held.newest,
                "releases": held.releases,
                "rows": held.rows,
                **{basis: held.bases.get(basis, 0) for basis in _BASES},
                "updated": held.updated or None,
            }
            for held in self.packages
        ]
        return {"matrix": self.updated, "rows": sum(held.rows for held in self.packages), "packages": packages}

    def _outline(self, verbose: bool = False) -> Outline:
        report = self._json()
        header = ("name", "newest", "releases", "rows", *_BASES, "updated")
        rows = [[str(package[key] or "-") for key in header] for package in report["packages"]]
        facts = [
            ("matrix", f"{report['rows']:,} builds of {count(len(rows), 'package')}, as of {self.updated}"),
            ("next", "`envsolve matrix torch --gpu a100` lists the builds that work"),
        ]
        return Outline((), facts=facts, tables=[Table(header, rows)])
