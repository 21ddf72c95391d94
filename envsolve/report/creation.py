"""What `create` returns."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from envsolve.model.changes import LineChange
from envsolve.model.checks import Check
from envsolve.report import fixes
from envsolve.report.base import ResultWithSources, records
from envsolve.report.checks import check_records, check_tables
from envsolve.report.outline import Outline
from envsolve.report.style import count

_PROOFS = {
    "solved": "a real solver solved it",
    "imported": "the imports ran",
    "launched": "the imports and kernels ran",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Creation(ResultWithSources):
    """The result of `create`. `findings` holds what still fails, or may."""

    status: Literal["ready", "failed", "impossible", "undecided"]
    prefix: str
    proof: Literal["solved", "imported", "launched"] | None = None
    """None when nothing was solved."""
    python: str = ""
    """The environment's interpreter."""
    path: str = ""
    """The recipe."""
    stack: str = ""
    date: str = ""
    date_reason: str = ""
    changes: tuple[LineChange, ...] = ()
    diff: str = ""
    checks: tuple[Check, ...] = ()
    blockers: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    skipped: tuple[tuple[str, str], ...] = ()
    """Each package that was left out, and why."""
    activate: str = ""
    locks: tuple[str, ...] = ()
    written: tuple[str, ...] = ()

    def _json(self) -> dict[str, Any]:
        plain = ("status", "proof", "prefix", "python", "path", "date", "date_reason", "activate")
        return {
            **{key: getattr(self, key) for key in plain},
            **{key: list(getattr(self, key)) for key in ("blockers", "notes", "locks", "written")},
            "skipped": [{"name": name, "why": why} for name, why in self.skipped],
            "changes": records(self.changes, "file", "line", "before", "after", "reason"),
            "checks": check_records(self.checks),
            **super()._json(),
        }

    def _outline(self, verbose: bool = False) -> Outline:
        shown = [
            each for each in self.checks if verbose or each.status != "pass" or not each.name.startswith("import ")
        ]
        tables = [*fixes.reasons(self.changes), *check_tables(shown)]
        entries = self._entries(self.findings, verbose)
        return Outline(entries, self.status, self.prefix, list(self._facts()), self.diff.splitlines(), tables)

    def _brief(self, verbose: bool = False) -> Outline:
        entries, why = super()._brief(verbose).entries, [("because", blocker) for blocker in self.blockers]
        return Outline(entries) if self.status == "ready" else Outline(entries, self.status, self.prefix, why)

    def _facts(self) -> Iterator[tuple[str, str]]:
        yield from self._aim()
        yield "recipe", self.path
        yield from [("date", f"{self.date} ({self.date_reason})")] * bool(self.date)
        yield from [("stack", self.stack)] * bool(self.stack)
        yield from (("note", note) for note in self.notes)
        yield from (("skipped", f"{name}: {why}") for name, why in self.skipped)
        yield from (("because", blocker) for blocker in self.blockers)
        if self.proof:
            imported = sum(each.status == "pass" and each.name.startswith("import ") for each in self.checks)
            more = f"; {count(imported, 'package')} imported" * bool(imported)
            yield "proof", f"{self.proof} ({_PROOFS[self.proof]}{more})"
        yield from [("lock", ", then ".join(self.locks))] * bool(self.locks)
        if self.written:
            yield "wrote", ", ".join(self.written)
        elif self.status == "ready" and any(os.path.exists(each.file) for each in self.changes):
            yield "diff", "the project is unchanged; add --write to apply the diff"
        yield from [("activate", self.activate)] * bool(self.activate)
