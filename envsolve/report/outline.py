"""What a report says, whatever draws it. Its strings are raw: each format makes them safe in its own way."""

from collections.abc import Sequence
from typing import NamedTuple

from envsolve.model.findings import Finding

COLOURS = {
    **dict.fromkeys(("error", "fail", "failed", "impossible"), "red"),
    **dict.fromkeys(("warning", "undecided", "skipped", "not recognised"), "yellow"),
    **dict.fromkeys(("pass", "fixed", "unchanged", "cured", "ready"), "green"),
    "note": "cyan",
}
Facts = Sequence[tuple[str, str]]


class Entry(NamedTuple):
    """One finding, or several that say the same of different GPUs or places."""

    finding: Finding
    place: str
    excerpt: tuple[str, str, str] | None
    """The source line, made plain: before, within and after the span."""
    facts: Facts
    times: int = 1


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    """A first cell that is a word of COLOURS takes its colour."""
    title: str = ""


class Outline(NamedTuple):
    entries: Sequence[Entry]
    verdict: str = ""
    subject: str = ""
    facts: Facts = ()
    diff: Sequence[str] = ()
    tables: Sequence[Table] = ()
    """What comes before the findings: the reasons for a diff, and launch checks."""
    fleet: Sequence[Table] = ()
    """What stands beside the verdict: the outcome for each machine or file."""
    lead: Facts = ()
    """What the report begins with."""


def diff_colour(line: str) -> str:
    return "bold" if line[:4] in ("--- ", "+++ ") else {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")
