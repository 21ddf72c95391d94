"""A result as a flat list of remarks on files, which is all that SARIF and GitHub can show."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace

from envsolve.model.changes import LineChange
from envsolve.model.findings import Finding
from envsolve.model.text import Span
from envsolve.report.audits import Audit
from envsolve.report.base import Result
from envsolve.report.checks import Verification
from envsolve.report.fixes import Fix
from envsolve.report.style import plain

KINDS = {
    "change": "A line that `envsolve fix` changes.",
    "no-fix": "No change to the spec makes it work on the target.",
    "check-failed": "A kernel did not run on the GPU, or gave a wrong result.",
    "unreadable-file": "A file could not be read, so it was not judged.",
}
"""The remarks that are not findings."""


def of(result: Result, quiet: bool) -> list[Finding]:
    """One that has no place of its own is put on the result's file, if there is only one."""
    found = result._faults() if quiet else list(result.findings)
    if isinstance(result, Fix):
        # What remains was found in the corrected text, whose lines are not yet those on disk.
        pending = {change.file for change in result.changes} - set(result.written)
        found = [replace(f, span=_whole(f.span.file)) if f.span and f.span.file in pending else f for f in found]
    found += (extra for extra in _others(result) if not quiet or extra.severity == "error")
    files = result.files if isinstance(result, Audit) else (result.path,) if isinstance(result, Fix) else ()
    return [replace(f, span=_whole(files[0])) if not f.span and len(files) == 1 else f for f in found]


def _others(result: Result) -> Iterator[Finding]:
    if isinstance(result, Audit):
        for error in result.unreadable:
            span = Span(error.file, error.line or 0, 1, 0, 0) if error.file else None
            yield Finding(code="unreadable-file", severity="error", message=error.cause, span=span)
    if isinstance(result, Fix):
        yield from (_change(change, result) for change in result.changes if change.reason)
        for blocker in result.blockers:
            yield Finding(code="no-fix", severity="error" if result.status == "impossible" else "note", message=blocker)
    if isinstance(result, Fix | Verification):
        for check in (check for check in result.checks if check.status == "fail"):
            where = f"{check.node} {check.device}".strip()
            message = f"{check.name} failed{f' on {where}' * bool(where)}: {check.detail}"
            yield Finding(code="check-failed", severity="error", message=message)


def _change(change: LineChange, fix: Fix) -> Finding:
    old, new = (line.strip().removeprefix("- ") for line in (change.before, change.after))
    what = f"replace `{old}` with `{new}`" if old and new else f"add `{new}`" if new else f"remove `{old}`"
    span = Span(change.file, 0 if change.file in fix.written else change.line, 1, 0, 0)
    return Finding(code="change", severity="note", message=f"{what}: {change.reason}", span=span)


def _whole(file: str) -> Span:
    return Span(file, 0, 1, 0, 0)


def message(finding: Finding, result: Result, verbose: bool) -> list[str]:
    """The lines of a remark, made plain."""
    facts = [
        ("found", finding.label),
        ("variant", finding.variant),
        ("machine", finding.machine if len(result.machines) > 1 else ""),
        ("symptom", finding.symptom),
        *(("evidence", f"{fact.claim} ({fact.basis}: {fact.source})") for fact in finding.evidence if verbose),
        ("help", finding.help),
    ]
    return [plain(finding.message), *(plain(f"{name}: {text}") for name, text in facts if text)]


def path(finding: Finding) -> str:
    """With forward slashes, and relative when it lies under the current directory. Empty for standard input."""
    if not finding.file or finding.file in ("<stdin>", "<text>"):
        return ""
    here = os.path.join(os.getcwd(), "")
    return os.path.abspath(finding.file).removeprefix(here).replace(os.sep, "/")


def columns(finding: Finding, result: Result) -> tuple[int, int] | None:
    """The first column of a span and the one after its last, within its first line."""
    span = finding.span
    line = result._line(span) if span and span.end > span.start else None
    if not span or not line or span.column > len(line):
        return None
    return span.column, min(span.column + span.end - span.start, len(line) + 1)
