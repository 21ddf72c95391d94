"""What every verb's result can do: print as the command does, give its JSON, and draw itself in Jupyter."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from envsolve.model.findings import Finding
from envsolve.model.machine import Machine
from envsolve.model.text import Document, Span
from envsolve.report import findings as finding_report
from envsolve.report import text
from envsolve.report.outline import Entry, Outline
from envsolve.report.style import Style, hidden

SCHEMA = 1


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class Result:
    """The findings of one verb, for some machines."""

    findings: tuple[Finding, ...] = ()
    """Likeliest cause first."""
    machines: tuple[Machine, ...] = ()
    _documents: Mapping[str, Document] = field(default_factory=dict, compare=False)
    _log_lines: Mapping[int, str] = field(default_factory=dict, compare=False)

    def to_json(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return {"schema": SCHEMA, **_without_credentials(self._json())}

    def _json(self) -> dict[str, Any]:
        targets = [
            {"machine": str(machine), "platform": machine.platform, "origin": machine.origin}
            | ({"assumed": machine.assumed} if machine.assumed else {})
            for machine in self.machines
        ]
        return {"findings": list(map(finding_report.to_json, self.findings)), "targets": targets}

    def _parts(self) -> tuple[Result, ...]:
        """The results whose findings it holds."""
        return (self,)

    def _line(self, span: Span) -> str | None:
        document = self._documents.get(span.file)
        return document.line(span.line) if document else self._log_lines.get(span.line)

    def _entries(self, findings: Sequence[Finding], verbose: bool) -> list[Entry]:
        return finding_report.entries(findings, self.machines, self._line, verbose)

    def _outline(self, verbose: bool = False) -> Outline:
        return Outline(self._entries(self.findings, verbose))

    def _faults(self) -> list[Finding]:
        """What `--quiet` keeps."""
        return [finding for finding in self.findings if finding.severity == "error"]

    def _brief(self, verbose: bool = False) -> Outline:
        return Outline(self._entries(self._faults(), verbose))

    def _text(self, style: Style, *, quiet: bool = False, evidence: bool = False) -> list[str]:
        return text.render(self._brief(evidence) if quiet else self._outline(evidence), style)

    def _aim(self) -> list[tuple[str, str]]:
        """The target, and what named it."""
        origins = ", ".join(dict.fromkeys(place for own in self.machines for place in own.origin.split(", ")))
        machine = self.machines[0] if self.machines else Machine()
        assumed = [("assumed", text) for text in dict.fromkeys(own.assumed for own in self.machines) if text]
        if len(self.machines) > 1:
            return [("target", f"{len(self.machines)} kinds of machine (from {origins})"), *assumed]
        if machine.gpus:
            compat = f", cuda-compat {machine.compat_driver.cuda}" if machine.compat_driver else ""
            return [("target", f"{machine}{compat}, {machine.platform} (from {origins})"), *assumed]
        return [("target", f"no GPU ({machine.absent})")] if machine.absent else []

    def __str__(self) -> str:
        return "\n".join(self._text(Style())).rstrip()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from envsolve.report import jupyter

        return jupyter.render(self._outline())


class ResultWithSources(Result):
    """One whose findings may lie in the project's own code, which is no part of the spec."""

    def _line(self, span: Span) -> str | None:
        import linecache

        if span.file in self._documents:
            return super()._line(span)
        linecache.checkcache(span.file)
        return linecache.getline(span.file, span.line).rstrip("\n")


def tally(entries: Sequence[Entry]) -> str:
    return finding_report.tally([entry.finding for entry in entries for _ in range(entry.times)])


def records(values: Sequence[object], *keys: str) -> list[dict[str, Any]]:
    return [{key: getattr(value, key) for key in keys} for value in values]


def _without_credentials(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_credentials(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_credentials, value))
    return hidden(value) if isinstance(value, str) else value
