"""A report for the terminal: findings as a compiler prints them, and the verdict last."""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.report.findings import carets
from envsolve.report.outline import COLOURS, Entry, Facts, Outline, Table, diff_colour
from envsolve.report.style import Style

_LABEL_ROOM = 30


def render(outline: Outline, style: Style) -> list[str]:
    """Each block is followed by an empty line."""
    blocks = [
        list(_facts(outline.lead, style, "")),
        [style(line, diff_colour(line)) for line in outline.diff],
        *(_table(table, style) for table in outline.tables),
        *(list(_entry(entry, style)) for entry in outline.entries),
        *(_table(table, style) for table in outline.fleet),
        list(_summary(outline, style)),
    ]
    return [line for block in blocks if block for line in (*block, "")]


def _entry(entry: Entry, style: Style) -> Iterator[str]:
    finding = entry.finding
    colour = COLOURS[finding.severity]
    number = f"{finding.line or '':>2}"
    pad = " " * len(number)
    heading = [(f"{finding.severity}[{finding.code}]", colour), (": ", "bold")]
    yield from style.hanging(heading, finding.message, "bold", indent=len(pad) + 3)
    if entry.place:
        yield style(f"{pad}--> ", "blue") + style(entry.place)
    if entry.excerpt:
        yield style(f"{number} | ", "blue") + "".join(entry.excerpt)
        gutter, marks = (f"{pad} | ", "blue"), carets(entry.excerpt)
        if not finding.label:
            yield style(*gutter) + style(marks, colour)
        else:
            cramped = style.width - len(marks) < _LABEL_ROOM
            yield from style.hanging([gutter, (f"{marks} ", colour)], finding.label, colour, (len(pad) + 3) * cramped)
    for name, text in entry.facts:
        yield from style.hanging([(f"{pad} = ", "blue"), (f"{name}: ", "bold")], text)


def _table(table: Table, style: Style) -> list[str]:
    title = [style(table.title, "bold")] if table.title else []
    return title + style.table(table.header, table.rows, [COLOURS.get(row[0], "") for row in table.rows])


def _summary(outline: Outline, style: Style) -> Iterator[str]:
    if outline.verdict:
        yield from style.hanging([(outline.verdict, COLOURS[outline.verdict]), (": ", "")], outline.subject)
    yield from _facts(outline.facts, style, "  ")


def _facts(facts: Facts, style: Style, indent: str) -> Iterator[str]:
    width = max((len(name) for name, _ in facts), default=0)
    for (above, _), (name, text) in zip([("", ""), *facts], facts, strict=False):
        yield from style.hanging([(f"{indent}{name * (name != above):<{width}}  ", "dim")], text)
