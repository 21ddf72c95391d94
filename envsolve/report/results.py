"""What the public verbs return. Each prints as the command does, gives its JSON, and draws itself in Jupyter."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from envsolve.model.changes import LineChange
from envsolve.model.checks import Check
from envsolve.model.errors import InputError
from envsolve.model.findings import Finding, Verdict
from envsolve.model.machine import Machine
from envsolve.model.recipes import FoundRecipe
from envsolve.model.text import Document, Span
from envsolve.report import findings as finding_report
from envsolve.report import text
from envsolve.report.outline import Entry, Outline, Table
from envsolve.report.style import Style, count, hidden, listed

SCHEMA = 1
Proof = Literal["matrix", "solved", "launched"]
FixStatus = Literal["fixed", "unchanged", "impossible", "undecided"]


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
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


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit(Result):
    """The result of `audit` and of `explain`."""

    verdict: Verdict
    files: tuple[str, ...] = ()
    unreadable: tuple[InputError, ...] = ()
    """Why some of several files could not be read."""
    matrix_date: str = ""
    """Empty for `explain`."""
    _recipes: tuple[FoundRecipe, ...] = ()
    """The ways of installing the project that were found, the main one first."""
    _judged: tuple[str, ...] = ()
    """The names of the GPU packages that the verdict covers."""
    _not_judged: tuple[tuple[str, str], ...] = ()
    """The name of each thing that bears on the GPU and that the verdict does not cover, and why."""
    _by_machine: tuple[tuple[Verdict, tuple[str, ...]], ...] = ()
    _picks: tuple[str, ...] = ()

    def _json(self) -> dict[str, Any]:
        report = super()._json()
        for target, machine, (verdict, _) in zip(report["targets"], self.machines, self._by_machine, strict=False):
            target.update(verdict=verdict, nodes=len(machine.nodes) or 1)
        more = {"files": list(self.files), "unreadable": list(map(str, self.unreadable)), "matrix": self.matrix_date}
        coverage = {
            "recipes": _records(self._recipes, "file", "line", "main", "verdict", "use"),
            "judged": list(self._judged),
            "not_judged": [{"name": name, "why": why} for name, why in self._not_judged],
        }
        return {"verdict": self.verdict, **report, **more, **coverage}

    def _faults(self) -> list[Finding]:
        """Under `--fail-on warning`, warnings alone may be what fails."""
        warnings = [finding for finding in self.findings if finding.severity == "warning"]
        return super()._faults() or (warnings if self.verdict == "fail" else [])

    def _outline(self, verbose: bool = False) -> Outline:
        entries = self._entries(self.findings, verbose)
        subject = self.files[0] if len(self.files) == 1 else count(len(self.files), "file")
        if not self.matrix_date:
            return self._explanation(entries, subject)
        unread = f"{len(self.unreadable)} more unreadable" if self.unreadable else ""
        tally = ", ".join(filter(None, (_tally(entries), unread)))
        facts = [*self._aim(), *self._coverage(verbose), ("matrix", self.matrix_date)]
        subject += f" ({tally})" * bool(tally)
        return Outline(entries, self.verdict, subject, facts, fleet=self._fleet(), lead=self._recipe_lines(verbose))

    def _coverage(self, verbose: bool) -> list[tuple[str, str]]:
        picked = {word for pick in self._picks for word in pick.split()}
        others = listed([name for name in self._judged if name not in picked], verbose)
        lines = [
            ("judged", "; ".join(filter(None, (*self._picks, others)))),
            ("not judged", listed(list(dict.fromkeys(name for name, _ in self._not_judged)), verbose)),
        ]
        return [line for line in lines if line[1]]

    def _recipe_lines(self, verbose: bool) -> list[tuple[str, str]]:
        if not self._recipes:
            return []
        first, *others = self._recipes
        outcome = {"pass": "passes", "fail": "fails", "undecided": "undecided", None: "not judged"}[first.verdict]
        lines = [("recipe", f"{first}{' (main)' * first.main}: {outcome}" + f"; use {first.use}" * bool(first.use))]
        if others:
            lines.append(
                ("also found", f"{listed(list(map(str, others)), verbose)}; `--recipe FILE[:LINE]` judges one")
            )
        return lines

    def _explanation(self, entries: list[Entry], log: str) -> Outline:
        if not entries:
            return Outline((), "not recognised", f"{log} shows no error that envsolve knows")
        code = self.findings[0].code
        return Outline(entries, self.verdict, f"{log} points to {code}; see `envsolve explain {code}`", self._aim())

    def _fleet(self) -> list[Table]:
        if len(self._by_machine) < 2:
            return []
        counted = any(machine.nodes for machine in self.machines)
        mixed = len({machine.platform for machine in self.machines}) > 1
        rows = [
            (
                verdict,
                str(machine) + f", {machine.platform}" * (mixed and machine.platform not in machine.detail),
                *[str(len(machine.nodes) or 1)] * counted,
                ", ".join(codes),
            )
            for machine, (verdict, codes) in zip(self.machines, self._by_machine, strict=True)
        ]
        return [Table(("verdict", "machine", *["nodes"] * counted, "errors"), rows)]


@dataclass(frozen=True, kw_only=True, repr=False)
class Fix(Result):
    """The result of `fix`. `findings` holds what remains."""

    status: FixStatus
    path: str = ""
    proof: Proof = "matrix"
    proof_note: str = ""
    """Why the proof goes no further."""
    unproved: tuple[str, ...] = ()
    changes: tuple[LineChange, ...] = ()
    diff: str = ""
    blockers: tuple[str, ...] = ()
    """What stands in the way when no fix exists, and what would lift it."""
    written: tuple[str, ...] = ()
    backups: tuple[str, ...] = ()
    next_step: str = ""
    checks: tuple[Check, ...] = ()

    def _json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "path": self.path,
            "proof": self.proof,
            "proof_note": self.proof_note,
            "unproved": list(self.unproved),
            "changes": _records(self.changes, "file", "line", "before", "after", "reason"),
            "blockers": list(self.blockers),
            "written": list(self.written),
            "backups": list(self.backups),
            "next_step": self.next_step,
            "checks": _checks(self.checks),
            **super()._json(),
        }

    def _line(self, span: Span) -> str | None:
        """The project's own sources, in which `removed-api` lies, are no part of the spec."""
        import linecache

        if span.file in self._documents:
            return super()._line(span)
        linecache.checkcache(span.file)
        return linecache.getline(span.file, span.line).rstrip("\n")

    def _entries(self, findings: Sequence[Finding], verbose: bool) -> list[Entry]:
        from envsolve.report import fixes

        return super()._entries(fixes.remaining(findings), verbose)

    def _outline(self, verbose: bool = False) -> Outline:
        from envsolve.report import fixes

        entries = self._entries(self.findings, verbose)
        tally = _tally(entries)
        subject = f"{self.path} ({tally}{' left' * (self.status == 'fixed')})" if tally else self.path
        tables = [*fixes.reasons(self.changes), *_check_tables(self.checks)]
        facts = [*self._aim(), *fixes.facts(self)]
        return Outline(entries, self.status, subject, facts, self.diff.splitlines(), tables)

    def _brief(self, verbose: bool = False) -> Outline:
        brief, why = super()._brief(verbose), [("because", blocker) for blocker in self.blockers]
        return Outline(brief.entries, self.status, self.path, why) if self.status == "impossible" else brief


@dataclass(frozen=True, kw_only=True, repr=False)
class Verification(Result):
    """The result of `verify`."""

    verdict: Verdict
    checks: tuple[Check, ...] = ()
    python: str = ""

    def _json(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "checks": _checks(self.checks), "python": self.python, **super()._json()}

    def _outline(self, verbose: bool = False) -> Outline:
        from envsolve.report.checks import summary

        subject = f"{summary(self.checks)} in {self.python}"
        return Outline(self._entries(self.findings, verbose), self.verdict, subject, tables=_check_tables(self.checks))

    def _brief(self, verbose: bool = False) -> Outline:
        failed = [check for check in self.checks if check.status == "fail"]
        return Outline(super()._brief(verbose).entries, tables=_check_tables(failed))


def _tally(entries: Sequence[Entry]) -> str:
    return finding_report.tally([entry.finding for entry in entries for _ in range(entry.times)])


def _check_tables(checks: Sequence[Check]) -> list[Table]:
    """A table for each GPU, under its name."""
    rows: dict[str, list[tuple[str, ...]]] = {}
    for check in checks:
        time = "" if check.status == "skipped" else f"{check.seconds:5.2f} s"
        rows.setdefault(check.device, []).append((check.status, check.name, time, check.detail))
    return [Table(("result", "check", "time", "detail"), own, device) for device, own in rows.items()]


def _checks(checks: Sequence[Check]) -> list[dict[str, Any]]:
    return _records(checks, "name", "device", "status", "seconds", "detail")


def _records(values: Sequence[object], *keys: str) -> list[dict[str, Any]]:
    return [{key: getattr(value, key) for key in keys} for value in values]


def _without_credentials(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_credentials(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_credentials, value))
    return hidden(value) if isinstance(value, str) else value
