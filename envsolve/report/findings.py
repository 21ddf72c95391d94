"""From findings to a report's entries: each thing said once, with its source line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from envsolve.model.findings import Finding
from envsolve.model.machine import Machine
from envsolve.model.text import Span
from envsolve.report.outline import Entry
from envsolve.report.style import count, plain

__all__ = ["carets", "entries", "machines_of", "merged", "tally", "to_json"]

Lines = Callable[[Span], str | None]
"""The text of the line that a span starts on."""

_WIDTH = 100
_PLACES = 5


def entries(findings: Sequence[Finding], machines: Sequence[Machine], lines: Lines, verbose: bool) -> list[Entry]:
    found: list[Entry] = []
    quoted: set[Span | None] = set()
    fleet = len(machines) > 1
    for finding, *others in merged(findings, machines):
        span, last = finding.span, found[-1].finding if found else None
        same_help = last is not None and (last.help, last.file) == (finding.help, finding.file)
        same_fault = last is not None and _fault(last) == _fault(finding)
        seen = same_fault or (finding.severity == "note" and span in quoted)
        text = lines(span) if span and span.line and not seen else None
        quoted.add(span)
        facts = [
            ("also at", _places(others, verbose or finding.severity == "error")),
            ("machine", finding.machine or "" if fleet and finding.machine != "all" else ""),
            ("symptom", "" if same_fault else finding.symptom),
            *(("evidence", f"{fact.claim} ({fact.basis}: {fact.source})") for fact in finding.evidence if verbose),
            ("help", "" if same_help else finding.help),
        ]
        excerpt = _excerpt(text, span) if span and text else None
        found.append(Entry(finding, _place(finding), excerpt, [fact for fact in facts if fact[1]], 1 + len(others)))
    return found


def merged(findings: Sequence[Finding], machines: Sequence[Machine]) -> list[list[Finding]]:
    """The findings of each entry: those that differ only in their GPU or their place."""
    return list(_by_place(_by_gpu(findings, machines) if len(machines) > 1 else findings))


def machines_of(finding: Finding, machines: Sequence[str]) -> list[str]:
    """Those of the machines that a finding holds for."""
    named = (finding.machine or "all").split("; ")
    return [machine for machine in machines if machine in named or named == ["all"]]


def _fault(finding: Finding) -> tuple[object, ...]:
    return finding.code, finding.severity, finding.span, finding.label, finding.symptom


def _by_gpu(findings: Sequence[Finding], machines: Sequence[Machine]) -> Iterator[Finding]:
    """Findings that differ only in the GPU that they name become one that names them all."""
    holders: dict[str, set[str]] = {}
    for machine in machines:
        for gpu in machine.gpus:
            holders.setdefault(str(gpu), set()).add(str(machine))
    groups: dict[object, list[Finding]] = {}
    for found in findings:
        key = (_fault(found), found.help, found.for_gpus(""), found.gpu != "" or found.machine)
        groups.setdefault(key, []).append(found)
    for group in groups.values():
        first = group[0]
        if not first.gpu:
            yield first
            continue
        *names, final = dict.fromkeys(found.gpu for found in group)
        affected = dict.fromkeys(own for found in group for own in (found.machine or "").split("; "))
        evident = set(affected) == {own for found in group for own in holders.get(found.gpu, ())}
        yield replace(
            first,
            message=first.for_gpus(f"{', '.join(names)} or {final}" if names else final),
            machine="" if evident else "; ".join(affected),
            evidence=tuple(dict.fromkeys(fact for found in group for fact in found.evidence)),
        )


def _by_place(findings: Iterable[Finding]) -> Iterable[list[Finding]]:
    """Findings that differ only in their place."""
    groups: dict[object, list[Finding]] = {}
    for number, found in enumerate(findings):
        key = (found.code, found.severity, found.message, found.help, found.machine) if found.span else number
        groups.setdefault(key, []).append(found)
    return groups.values()


def _place(finding: Finding) -> str:
    """A span on line 0 stands for its whole file."""
    span = finding.span
    if not span:
        return ""
    position = f":{span.line}:{span.column}" if span.line else ""
    return span.file + position + (f" ({finding.variant})" if finding.variant else "")


def _places(findings: Sequence[Finding], every: bool) -> str:
    shown = findings if every else findings[:_PLACES]
    rest = len(findings) - len(shown)
    return ", ".join(map(_place, shown)) + (f" and {rest} more (--verbose lists them)" if rest else "")


def _excerpt(line: str, span: Span) -> tuple[str, str, str]:
    """The line, made plain, in three parts around the span. A long one is cut down to the span's surroundings."""
    start = span.column - 1
    end = min(start + span.end - span.start, len(line))
    # Each part is made plain as a prefix of the whole, so that credentials which straddle a cut stay hidden.
    whole = plain(line.replace("\t", " "))
    left, right = (min(len(plain(line[:cut].replace("\t", " "))), len(whole)) for cut in (start, end))
    before, marked, after = whole[:left], whole[left:right], whole[max(left, right) :]
    if len(whole) > _WIDTH:
        before = before if len(before) <= 40 else "…" + before[-39:]
        marked = marked if len(marked) <= _WIDTH else marked[: _WIDTH - 1] + "…"
        room = max(_WIDTH - len(before) - len(marked), 1)
        after = after if len(after) <= room else after[: room - 1] + "…"
    return before, marked, after


def carets(excerpt: tuple[str, str, str]) -> str:
    return " " * _columns(excerpt[0]) + "^" * max(_columns(excerpt[1]), 1)


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(letter) else 1 + (east_asian_width(letter) in "WF") for letter in text)


def tally(findings: Sequence[Finding]) -> str:
    """`1 error, 2 warnings`; empty when there is neither."""
    counts = Counter[str](finding.severity for finding in findings)
    return ", ".join(count(counts[severity], severity) for severity in ("error", "warning") if counts[severity])


def to_json(finding: Finding) -> dict[str, Any]:
    return {
        "code": finding.code,
        "severity": finding.severity,
        "package": finding.package,
        "message": finding.message,
        "help": finding.help,
        "symptom": finding.symptom,
        "file": finding.file,
        "line": finding.line or None,
        "column": finding.span.column if finding.span and finding.line else None,
        "variant": finding.variant or None,
        "machine": finding.machine,
        "evidence": [{"claim": fact.claim, "basis": fact.basis, "source": fact.source} for fact in finding.evidence],
    }
