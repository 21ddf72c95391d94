"""An environment part of the way through a variant's steps."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from packaging.version import InvalidVersion, Version

from envsolve.matrix.tables import table
from envsolve.model.spec import Pin, Step
from envsolve.model.versions import canonical
from envsolve.solvers.conda_protocol import CondaRecord
from envsolve.solvers.target import SolveTarget


@dataclass(frozen=True, slots=True)
class InstallState:
    target: SolveTarget
    steps: tuple[Step, ...] = ()
    """The steps so far, resolved."""
    installed: Mapping[str, str] = field(default_factory=dict)
    """The versions that pip would find, by the names that it knows."""
    complete: frozenset[str] = frozenset()
    """Those of them that conda or an image supplied, along with all that they need."""
    records: tuple[CondaRecord, ...] = ()
    conda_pins: tuple[Pin, ...] = ()
    """What earlier conda steps asked for, which conda goes on honouring."""
    unproved: tuple[str, ...] = ()

    def after_uninstall(self, step: Step) -> InstallState:
        removed = {pin.name for pin in step.pins}
        conda = removed if step.installer == "conda" else set()
        removed |= {alias for name in conda for alias in pypi_names(name)}
        return replace(
            self,
            steps=(*self.steps, step),
            installed={name: version for name, version in self.installed.items() if name not in removed},
            records=tuple(record for record in self.records if record.name not in conda),
            conda_pins=tuple(pin for pin in self.conda_pins if pin.name not in conda),
            unproved=tuple(name for name in self.unproved if name not in removed),
        )

    def after_pip(self, step: Step, unproved: Iterable[str]) -> InstallState:
        versions = {pin.name: version for pin in step.pins if (version := pep440(pin.exact))}
        return replace(
            self,
            steps=(*self.steps, step),
            installed={**self.installed, **versions},
            complete=self.complete - versions.keys(),
            unproved=tuple(dict.fromkeys([*self.unproved, *unproved])),
        )

    def after_conda(self, step: Step, asked: Iterable[Pin], records: Iterable[CondaRecord]) -> InstallState:
        records = tuple(records)
        versions = {
            name: version
            for record in records
            if record not in self.records and record.uses_python and (version := pep440(record.version))
            for name in pypi_names(record.name)
        }
        python = next((record.version for record in records if record.name == "python"), self.target.python)
        return replace(
            self,
            target=replace(self.target, python=python),
            steps=(*self.steps, step),
            installed={**self.installed, **versions},
            complete=self.complete | versions.keys(),
            records=records,
            conda_pins=tuple(asked),
        )


def pypi_names(conda_name: str) -> tuple[str, ...]:
    """The distributions that a conda package installs, the main one first."""
    usual = (canonical(conda_name),) if re.fullmatch(r"[a-z0-9]([\w.-]*[a-z0-9])?", conda_name) else ()
    return _renamed().get(conda_name, usual)


@cache
def _renamed() -> dict[str, tuple[str, ...]]:
    return {row["conda"]: tuple(row["pypi"].split()) for row in table("conda_distributions")}


def pep440(version: str) -> str:
    try:
        return str(Version(version))
    except InvalidVersion:
        return ""
