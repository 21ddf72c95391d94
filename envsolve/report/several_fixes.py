"""The result of `fix` over several paths."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any

from envsolve.report.base import SCHEMA, Result
from envsolve.report.fixes import Fix, FixStatus
from envsolve.report.outline import Outline, Table
from envsolve.report.style import count

_WORST_FIRST: tuple[FixStatus, ...] = ("impossible", "undecided", "fixed", "unchanged")


@dataclass(frozen=True, kw_only=True, repr=False)
class Fixes(Result):
    """One `Fix` for each spec. Either all that change were written, or none."""

    results: tuple[Fix, ...]
    withheld: bool = False
    """Whether writing was asked for, and not done because some spec has no fix."""

    @property
    def status(self) -> FixStatus:
        """The worst of the results'."""
        return min((result.status for result in self.results), key=_WORST_FIRST.index)

    def _parts(self) -> tuple[Result, ...]:
        return self.results

    def _json(self) -> dict[str, Any]:
        return {"status": self.status, "results": [{"schema": SCHEMA, **own._json()} for own in self.results]}

    def _outline(self, verbose: bool = False) -> Outline:
        parts = [result._outline(verbose) for result in self.results]
        titled = [
            table._replace(title=table.title or result.path)
            for result, part in zip(self.results, parts, strict=True)
            for table in part.tables
        ]
        rows = [(result.status, result.path, _remark(result)) for result in self.results]
        return Outline(
            [entry for part in parts for entry in part.entries],
            self.status,
            self._subject(),
            self._facts(),
            [line for part in parts for line in part.diff],
            titled,
            [Table(("status", "spec", "proof, or what stands in the way"), rows)],
        )

    def _brief(self, verbose: bool = False) -> Outline:
        entries = [entry for result in self.results for entry in result._brief(verbose).entries]
        why = [("because", f"{own.path}: {blocker}") for own in self.results for blocker in own.blockers]
        return Outline(entries, self.status, self._subject(), why) if self.status == "impossible" else Outline(entries)

    def _subject(self) -> str:
        counts = Counter(result.status for result in self.results)
        tally = ", ".join(f"{counts[status]} {status}" for status in _WORST_FIRST if counts[status])
        return f"{count(len(self.results), 'spec')} ({tally})"

    def _facts(self) -> list[tuple[str, str]]:
        written = ", ".join(dict.fromkeys(path for result in self.results for path in result.written))
        backups = ", ".join(dict.fromkeys(path for result in self.results for path in result.backups))
        steps = [("next", f"{result.path}: {result.next_step}") for result in self.results if result.next_step]
        if written:
            return [("wrote", written + f"; the old text is in {backups}" * bool(backups)), *steps]
        if self.withheld:
            return [("next", "nothing was written, since not every spec has a fix; name only those that have one")]
        changes = any(result.status == "fixed" for result in self.results)
        return [("next", "nothing was written; add --write to apply these changes"), *steps] if changes else steps


def _remark(result: Fix) -> str:
    proof = result.proof + f" ({result.proof_note})" * bool(result.proof_note)
    return "; ".join(result.blockers) or (proof if result.status == "fixed" else "")
