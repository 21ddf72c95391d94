"""GitHub-flavoured Markdown, for a job summary or a comment. The verdict comes first."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from envsolve.report.base import Result
from envsolve.report.findings import carets
from envsolve.report.outline import Entry, Facts, Table
from envsolve.report.style import plain

_WORD = re.compile(r"(?:`[^`]+`|\S)+")
_QUOTED = re.compile(r"(\(?)`([^`]+)`([.,;:)]*)")
# GitHub makes links, mentions and emoji of these even when they are escaped, but not within code.
_LIVE = re.compile(r"://|www\.|@|#\d|:[\w+-]+:|`", re.IGNORECASE)
_MARKUP = re.compile(r"[\\*\[\]<>&|~$#]|(?<![^\W_])_|_(?![^\W_])")


def render(result: Result, quiet: bool, verbose: bool) -> str:
    outline = result._brief(verbose) if quiet else result._outline(verbose)
    blocks = [
        f"### envsolve {outline.verdict}: {prose(outline.subject)}" if outline.verdict else "",
        _facts([*outline.lead, *outline.facts]),
        *(block for table in outline.fleet for block in _table(table)),
        _fenced("diff", outline.diff),
        *(block for table in outline.tables for block in _table(table)),
        *(block for entry in outline.entries for block in _entry(entry)),
    ]
    return "\n\n".join(filter(None, blocks))


def prose(text: str) -> str:
    """Text that stays text. Only `code` keeps its meaning."""
    return _WORD.sub(lambda match: _word(match[0]), plain(text).strip())


def _word(word: str) -> str:
    if quoted := _QUOTED.fullmatch(word):
        return quoted[1] + _code(quoted[2]) + quoted[3]
    return _code(word) if _LIVE.search(word) else _MARKUP.sub(r"\\\g<0>", word)


def _code(text: str) -> str:
    fence, space = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{space}{text}{space}{fence}"


def _fence(text: str, shortest: int) -> str:
    return "`" * max(shortest, max(map(len, re.findall("`+", text)), default=0) + 1)


def _fenced(language: str, lines: Sequence[str]) -> str:
    body = "\n".join(map(plain, lines))
    fence = _fence(body, 3)
    return f"{fence}{language}\n{body}\n{fence}" if lines else ""


def _facts(facts: Facts) -> str:
    return "\n".join(f"- **{name}:** {prose(text)}" for name, text in facts)


def _entry(entry: Entry) -> Iterator[str]:
    finding = entry.finding
    yield f"**{finding.severity}** `{finding.code}`: {prose(finding.message)}"
    if entry.excerpt:
        number = str(finding.line)
        marks = f"{' ' * len(number)} | {carets(entry.excerpt)} {finding.label}".rstrip()
        yield _fenced("text", [entry.place, f"{number} | {''.join(entry.excerpt)}", marks])
    yield _facts([*[("at", entry.place)] * bool(entry.place and not entry.excerpt), *entry.facts])


def _table(table: Table) -> Iterator[str]:
    if table.title:
        yield f"#### {prose(table.title)}"
    rows = [table.header, ["---"] * len(table.header), *(map(_cell, row) for row in table.rows)]
    yield "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(text: str) -> str:
    """A bar ends a cell even within code."""
    return re.sub(r"(?<!\\)\|", r"\\|", prose(text))
