"""What an audit says beside a baseline: the findings that the baseline already held, and those that are gone."""

from __future__ import annotations

from typing import Any, NamedTuple

from envsolve.model.findings import Finding
from envsolve.report import findings
from envsolve.report.outline import Table


class BaselineComparison(NamedTuple):
    path: str
    known: tuple[Finding, ...]
    """Today's findings that do not count, because the baseline has them."""
    cured: tuple[Finding, ...]
    """The baseline's, each with the machines on which it is gone."""

    def to_json(self) -> dict[str, Any]:
        known, cured = (list(map(findings.to_json, own)) for own in (self.known, self.cured))
        return {"file": self.path, "known": known, "cured": cured}

    def summary(self) -> str:
        known, cured = (findings.tally(own) or "nothing" for own in (self.known, self.cured))
        return f"{self.path}: {known} already known; {cured} cured"

    def tables(self, verbose: bool) -> list[Table]:
        known = [("known", each) for each in self.known if verbose and each.severity != "note"]
        machines: dict[tuple[str, ...], dict[str, None]] = {}
        for word, each in (*known, *(("cured", each) for each in self.cured)):
            row = (word, each.file or "", each.code, each.package or "")
            machines.setdefault(row, {})[each.machine or "all"] = None
        rows = [(*row, "; ".join(names)) for row, names in machines.items()]
        return [Table(("baseline", "file", "code", "package", "machine"), rows)] if rows else []
