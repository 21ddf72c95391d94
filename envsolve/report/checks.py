"""The result of `verify`, and how launch checks are shown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from envsolve.model.checks import Check
from envsolve.model.findings import Verdict
from envsolve.report.base import Result, records
from envsolve.report.outline import Outline, Table

_PAST = {"pass": "passed", "fail": "failed", "skipped": "skipped"}


@dataclass(frozen=True, kw_only=True, repr=False)
class Verification(Result):
    """The result of `verify`."""

    verdict: Verdict
    checks: tuple[Check, ...] = ()
    python: str = ""

    def _json(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "checks": check_records(self.checks), "python": self.python, **super()._json()}

    def _outline(self, verbose: bool = False) -> Outline:
        subject = f"{summary(self.checks)} in {self.python}"
        tables = check_tables(self.checks, verbose)
        return Outline(self._entries(self.findings, verbose), self.verdict, subject, tables=tables)

    def _brief(self, verbose: bool = False) -> Outline:
        tables = check_tables(self.checks)
        failing = [table._replace(rows=[row for row in table.rows if row[0] == "fail"]) for table in tables]
        return Outline(super()._brief(verbose).entries, tables=[table for table in failing if table.rows])


def summary(checks: Sequence[Check]) -> str:
    """`6 passed, 1 failed`."""
    counts = Counter[str](check.status for check in checks)
    return ", ".join(f"{counts[status]} {past}" for status, past in _PAST.items() if counts[status]) or "no checks"


def check_tables(checks: Sequence[Check], verbose: bool = False) -> list[Table]:
    """A table for each GPU. Several nodes get one table with a row for each, and those only when `verbose`."""
    nodes: dict[str, list[Check]] = {}
    for check in checks:
        nodes.setdefault(check.node, []).append(check)
    if len(nodes.keys() - {""}) < 2:
        return _gpu_tables(checks, "")
    rows = [_node_row(node, own) for node, own in sorted(nodes.items())]
    details = [table for node, own in sorted(nodes.items()) if verbose for table in _gpu_tables(own, node)]
    return [*details, Table(("result", "node", "GPUs", "checks", "first failure"), rows)]


def _gpu_tables(checks: Sequence[Check], node: str) -> list[Table]:
    rows: dict[str, list[tuple[str, ...]]] = {}
    for check in checks:
        time = "" if check.status == "skipped" else f"{check.seconds:5.2f} s"
        rows.setdefault(f"{node} {check.device}".strip(), []).append((check.status, check.name, time, check.detail))
    return [Table(("result", "check", "time", "detail"), own, title) for title, own in rows.items()]


def _node_row(node: str, checks: Sequence[Check]) -> tuple[str, ...]:
    failure = next((f"{check.name}: {check.detail}" for check in checks if check.status == "fail"), "")
    result = "fail" if failure else "pass" if any(check.status == "pass" for check in checks) else "skipped"
    models = Counter(device.partition(" ")[2] for device in dict.fromkeys(check.device for check in checks) if device)
    gpus = ", ".join(f"{number} x {model}" if number > 1 else model for model, number in models.items())
    return result, node, gpus, summary(checks), failure


def check_records(checks: Sequence[Check]) -> list[dict[str, Any]]:
    return records(checks, "name", "device", "status", "seconds", "detail", "node")
