"""The result of `fix`: the reason for each change, how far it was proved, and what to do next."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from envsolve.model.changes import LineChange
from envsolve.model.checks import Check
from envsolve.model.findings import Finding
from envsolve.report.base import ResultWithSources, records, tally
from envsolve.report.checks import check_records, check_tables
from envsolve.report.outline import Entry, Outline, Table
from envsolve.report.style import hidden

Proof = Literal["matrix", "solved", "launched"]
FixStatus = Literal["fixed", "unchanged", "impossible", "undecided"]
_PROOFS = {"matrix": "the matrix agrees", "solved": "a real solver solved it", "launched": "kernels ran on the GPU"}
_WIDTH = 40


@dataclass(frozen=True, kw_only=True, repr=False)
class Fix(ResultWithSources):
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
            "changes": records(self.changes, "file", "line", "before", "after", "reason"),
            "blockers": list(self.blockers),
            "written": list(self.written),
            "backups": list(self.backups),
            "next_step": self.next_step,
            "checks": check_records(self.checks),
            **super()._json(),
        }

    def _entries(self, findings: Sequence[Finding], verbose: bool) -> list[Entry]:
        return super()._entries(_remaining(findings), verbose)

    def _outline(self, verbose: bool = False) -> Outline:
        entries = self._entries(self.findings, verbose)
        left = tally(entries)
        subject = f"{self.path} ({left}{' left' * (self.status == 'fixed')})" if left else self.path
        tables = [*reasons(self.changes), *check_tables(self.checks)]
        facts = [*self._aim(), *_facts(self)]
        return Outline(entries, self.status, subject, facts, self.diff.splitlines(), tables)

    def _brief(self, verbose: bool = False) -> Outline:
        brief, why = super()._brief(verbose), [("because", blocker) for blocker in self.blockers]
        return Outline(brief.entries, self.status, self.path, why) if self.status == "impossible" else brief


def _facts(fix: Fix) -> Iterator[tuple[str, str]]:
    yield from (("because", blocker) for blocker in fix.blockers)
    if fix.status == "fixed" or fix.proof != "matrix" or (fix.proof_note and fix.status == "unchanged"):
        yield "proof", f"{fix.proof} ({_PROOFS[fix.proof]})" + (f"; {fix.proof_note}" if fix.proof_note else "")
    if fix.unproved:
        yield "unproved", f"{', '.join(fix.unproved)} (no wheel to solve with)"
    if fix.written:
        yield "wrote", ", ".join(fix.written) + (f"; the old text is in {', '.join(fix.backups)}" * bool(fix.backups))
    elif fix.status == "fixed" and "--output" not in fix.next_step:
        how = "--output FILE to save the corrected spec" if fix.path == "<stdin>" else "--write to apply this change"
        yield "next", f"nothing was written; add {how}"
    if fix.next_step:
        yield "next", fix.next_step


def _remaining(findings: Sequence[Finding]) -> list[Finding]:
    """Without the advice to run the command that has just run."""
    advice = r"(?:^|[;,] )(?:or |and )?(?:run |let )?`envsolve fix`.*"
    return [replace(finding, help=re.sub(advice, "", finding.help)) for finding in findings]


def reasons(changes: Sequence[LineChange]) -> list[Table]:
    """A table for each file, with each reason once."""
    files: dict[str, dict[str, list[LineChange]]] = {}
    for change in changes:
        # Several reasons for one line are joined by semicolons; one within brackets belongs to its reason.
        for reason in filter(None, re.split(r"; (?![^(]{0,200}\))", change.reason)):
            files.setdefault(change.file, {}).setdefault(reason, []).append(change)
    return [Table(("line", "change", "why"), list(_rows(own)), file * (len(files) > 1)) for file, own in files.items()]


def _rows(explained: dict[str, list[LineChange]]) -> Iterator[tuple[str, str, str]]:
    """In the file's order, but led by the change that the other reasons speak of."""
    lines: dict[LineChange, list[str]] = {}
    for reason, (first, *_) in explained.items():
        lines.setdefault(first, []).append(reason)
    words = [set(re.findall(r"[\w-]+", reason)) for reason in explained]

    def mentions(change: LineChange) -> int:
        name = re.match(r"[\w-]*", _new_words(change.after, change.before))
        return sum(name[0] in own for own in words) if name else 0

    rewrites = (change for change in lines if _new_words(change.before, change.after) and mentions(change))
    leader = max(rewrites, key=mentions, default=None)
    for change in sorted(lines, key=lambda change: change != leader):
        for number, reason in enumerate(lines[change]):
            more = len(explained[reason]) - 1
            what = "" if number else _what(change) + (f", {more} more" if more else "")
            yield "" if number else str(change.line), what, reason


def _what(change: LineChange) -> str:
    new, old = _new_words(change.after, change.before), _new_words(change.before, change.after)
    text = new if new and old else f"add {new}" if new else f"remove {old}" if old else change.after.strip()
    words = [f"…/{word[2 - _WIDTH :].partition('/')[2]}" if _long_path(word) else word for word in text.split()]
    text = " ".join(words)
    if len(text) <= _WIDTH:
        return text
    whole_words = text[: _WIDTH - 1].rpartition(" ")[0]
    return f"{whole_words} …" if whole_words not in ("", "add", "remove") else text[: _WIDTH - 1] + "…"


def _long_path(word: str) -> bool:
    return len(word) > _WIDTH and "/" in word[2 - _WIDTH :]


def _new_words(line: str, other: str) -> str:
    """What one line has and the other lacks, without list marks, quotes or comments."""
    texts = (re.sub(r"(?<=\s)\[(.*)\],?\s*$", r"\1", hidden(text).split(" #")[0]) for text in (line, other))
    own, known = ([word.strip(",\\") for word in re.sub("[\"']", "", text).split()] for text in texts)
    common = {*known, "", "-"}
    return " ".join(word for word in own if word not in common)
