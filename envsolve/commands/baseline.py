"""Comparing an audit with a saved JSON report.

A finding is known by its file, code, package and machine. Its line and its wording do not count.
"""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, get_args

from envsolve.machines.text import read_text
from envsolve.model.errors import InputError
from envsolve.model.findings import Finding, Severity
from envsolve.model.text import Span
from envsolve.report.base import SCHEMA
from envsolve.report.findings import machines_of

MAX_BYTES = 256 * 2**20
_SEVERITIES = get_args(Severity)
_NOT_A_REPORT = "is not a report of `envsolve audit --format json`"


class _Key(NamedTuple):
    file: str
    code: str
    package: str | None
    machine: str


class Baseline:
    def __init__(self, path: str, judged: Collection[str]) -> None:
        """`judged` are the files of today's audit. Raises InputError."""
        report = _load(path)
        try:
            files = [_text(file) for file in report["files"]]
            self._folder = _folder_of(path, files, judged)
            self._targets = [_text(target["machine"]) for target in report["targets"]]
            self._machines: dict[str, list[str]] = {}
            for row in report.get("verdicts", ()):
                self._machines.setdefault(self._located(_text(row["file"])), []).append(_text(row["machine"]))
            rows = [*report["findings"], *report.get("baseline", {}).get("known", ())]
            self._findings = [_finding(row, files[0] if files else "") for row in rows]
        except KeyError as error:
            raise InputError(f"{_NOT_A_REPORT}: the key {error} is missing", path) from None
        except (TypeError, AttributeError):
            raise InputError(f"{_NOT_A_REPORT}: a value has the wrong type", path) from None
        self._saved: dict[_Key, list[Finding]] = {}
        for finding in self._findings:
            file = self._located(finding.file or "")
            for machine in machines_of(finding, self._machines_for(file)):
                self._saved.setdefault(_Key(file, finding.code, finding.package, machine), []).append(finding)

    def _located(self, file: str) -> str:
        return os.path.abspath(os.path.join(self._folder, file.replace("\\", "/")))

    def _machines_for(self, file: str) -> list[str]:
        return self._machines.get(file, self._targets)

    def split(
        self, path: str, findings: Sequence[Finding], machines: Sequence[str]
    ) -> tuple[list[Finding], list[Finding]]:
        """A spec's findings that are new, and those that are known. One can be new on some machines only."""
        new_on: list[list[str]] = [[] for _ in findings]
        groups: dict[_Key, list[int]] = {}
        for index, finding in enumerate(findings):
            for machine in machines_of(finding, machines):
                key = _Key(os.path.abspath(finding.file or path), finding.code, finding.package, machine)
                groups.setdefault(key, []).append(index)
        for key, indices in groups.items():
            for before in _counterparts(key.machine, machines, self._machines_for(key.file)) or [""]:
                saved = self._saved.get(key._replace(machine=before), [])
                for index in _unmatched({index: findings[index] for index in indices}, saved):
                    new_on[index].append(key.machine)
        new, known = [], []
        for finding, names in zip(findings, new_on, strict=True):
            held = machines_of(finding, machines)
            new += _on(finding, [name for name in held if name in names], held)
            known += _on(finding, [name for name in held if name not in names], held)
        return new, known

    def cured(self, machines: Mapping[str, Sequence[str]], remaining: Sequence[tuple[Finding, str]]) -> list[Finding]:
        """The saved errors and warnings that are gone.

        `machines` gives those on which each file has been decided today, and `remaining` each finding with a machine.
        """
        today = {os.path.abspath(file): names for file, names in machines.items()}
        left: dict[_Key, list[Finding]] = {}
        for finding, machine in remaining:
            key = _Key(os.path.abspath(finding.file or ""), finding.code, finding.package, machine)
            left.setdefault(key, []).append(finding)
        gone: dict[Finding, list[str]] = {}
        for key, saved in self._saved.items():
            now = _counterparts(key.machine, self._machines_for(key.file), today.get(key.file, ()))
            each = [set(_unmatched(dict(enumerate(saved)), left.get(key._replace(machine=name), []))) for name in now]
            for index in sorted(set.intersection(*each)) if each else ():
                gone.setdefault(saved[index], []).append(key.machine)
        return [
            replace(old, machine="all" if 1 < len(names) == len(self._targets) else "; ".join(names))
            for old, names in gone.items()
            if old.severity != "note"
        ]


def _counterparts(machine: str, own: Sequence[str], others: Sequence[str]) -> list[str]:
    """The machines of one report that stand for a machine of the other.

    That is the same one; or else one with the same GPUs that is gone, as after a change of driver; or else those that
    are gone, as after a change of GPU; or else, for a machine that was only added or removed, all.
    """
    if machine in others:
        return [machine]
    gone = [other for other in others if other not in own]
    return [other for other in gone if _gpus(other) == _gpus(machine)] or gone or list(others)


def _gpus(machine: str) -> str:
    return machine.partition(", ")[0]


def _unmatched(findings: Mapping[int, Finding], others: Sequence[Finding]) -> Iterator[int]:
    """Pair each finding with another of the same key that is at least as severe. Equal words are paired first."""
    free = Counter(other.severity for other in others)
    said = {other.message for other in others}
    for index, finding in sorted(findings.items(), key=lambda item: item[1].message not in said):
        enough = reversed(_SEVERITIES[: _SEVERITIES.index(finding.severity) + 1])
        if severity := next((severity for severity in enough if free[severity]), None):
            free[severity] -= 1
        else:
            yield index


def _on(finding: Finding, names: list[str], held: list[str]) -> list[Finding]:
    return [] if not names else [finding if names == held else replace(finding, machine="; ".join(names))]


def _load(path: str) -> dict[str, Any]:
    text = read_text(path, MAX_BYTES)
    if not text.strip():
        raise InputError("is empty; if the output is redirected to it, save to another file and rename that", path)
    try:
        report = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{_NOT_A_REPORT}: not valid JSON", path, getattr(error, "lineno", None)) from None
    if not isinstance(report, dict) or type(report.get("schema")) is not int:
        raise InputError(f"{_NOT_A_REPORT}: it has no whole number under 'schema'", path)
    if report["schema"] > SCHEMA:
        raise InputError("is of a newer format than this envsolve reads; upgrade envsolve", path)
    return report


def _folder_of(path: str, files: Sequence[str], judged: Collection[str]) -> str:
    """Where the report's paths count from: here, or beside the report if more of today's files lie there."""
    today = set(map(os.path.abspath, judged))
    folders = ("", os.path.dirname(path))
    return max(folders, key=lambda own: sum(os.path.abspath(os.path.join(own, file)) in today for file in files))


def _finding(row: Mapping[str, Any], only_file: str) -> Finding:
    if row["severity"] not in _SEVERITIES or not isinstance(row.get("line") or 0, int):
        raise TypeError
    return Finding(
        code=_text(row["code"]),
        severity=row["severity"],
        message=_text(row["message"]),
        package=_text(row["package"]) if row["package"] else None,
        span=Span(_text(row["file"] or only_file), row.get("line") or 0, 1, 0, 0),
        machine=_text(row["machine"]) if row["machine"] else None,
    )


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value
