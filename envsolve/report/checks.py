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
        return Outline(self._entries(self.findings, verbose), self.verdict, subject, tables=check_tables(self.checks))

    def _brief(self, verbose: bool = False) -> Outline:
        failed = [check for check in self.checks if check.status == "fail"]
        return Outline(super()._brief(verbose).entries, tables=check_tables(failed))


def summary(checks: Sequence[Check]) -> str:
    """`6 passed, 1 failed`."""
    counts = Counter[str](check.status for check in checks)
    return ", ".join(f"{counts[status]} {past}" for status, past in _PAST.items() if counts[status]) or "no checks"


def check_tables(checks: Sequence[Check]) -> list[Table]:
    """A table for each GPU, under its name."""
    rows: dict[str, list[tuple[str, ...]]] = {}
    for check in checks:
        time = "" if check.status == "skipped" else f"{check.seconds:5.2f} s"
        rows.setdefault(check.device, []).append((check.status, check.name, time, check.detail))
    return [Table(("result", "check", "time", "detail"), own, device) for device, own in rows.items()]


def check_records(checks: Sequence[Check]) -> list[dict[str, Any]]:
    return records(checks, "name", "device", "status", "seconds", "detail")
