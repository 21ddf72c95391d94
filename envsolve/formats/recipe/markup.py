"""Markdown and reStructuredText, reduced to headings, lines of prose and blocks of code."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from envsolve.formats.shell.text import Stretch, lines

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

SUMMARY, BOLD = 7, 8
"""The levels of what serves as a heading without being one: a `<summary>` or a tab, and a line in bold."""
_ADORNMENT = re.compile(r"""([=\-~^"'`#*+_])\1{2,}\s*$""")
_CODE_DIRECTIVE = re.compile(r"\s*\.\. (?:code|code-block|sourcecode|prompt|parsed-literal)::")


@dataclass(frozen=True, slots=True)
class Heading:
    start: int
    level: int
    title: str
    """Empty where a section ends and no other starts, as at `</details>`."""


@dataclass(frozen=True, slots=True)
class Prose:
    start: int
    line: str


@dataclass(frozen=True, slots=True)
class CodeBlock:
    lines: list[Stretch]


Element = Heading | Prose | CodeBlock


@cache
def _parser() -> MarkdownIt:
    """HTML is left as prose, so that a fence directly under `<details>` is still found."""
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).disable(["inline", "text_join", "reference"])


def markdown(text: str, offset: int) -> Iterator[Element]:
    text = _without_comments(text)
    rows, done = list(lines(text, offset)), 0
    tokens = _parser().parse(text)
    for number, token in enumerate(tokens):
        if token.type not in ("fence", "code_block", "heading_open") or not token.map:
            continue
        first, end = token.map
        yield from map(_markdown_line, rows[done:first])
        done = end
        if token.type == "heading_open":
            yield Heading(rows[first][0], int(token.tag[1]), tokens[number + 1].content)
        else:
            content = zip(rows[first + (token.type == "fence") : end], token.content.split("\n")[:-1], strict=False)
            yield CodeBlock([(at + len(row) - len(code.lstrip()), code.lstrip()) for (at, row), code in content])
    yield from map(_markdown_line, rows[done:])


def _without_comments(text: str) -> str:
    return re.sub(r"(?s)<!--.*?(?:-->|\Z)", lambda comment: re.sub(r"[^\r\n]", " ", comment[0]), text)


def _markdown_line(row: Stretch) -> Heading | Prose:
    start, line = row[0], row[1][:300]
    if title := re.search(r'<summary[^>]*>(.+?)(?:</summary>|$)|^\s*=== "(.+)"', line):
        return Heading(start, SUMMARY, re.sub(r"<[^>]*>", "", title[1] or title[2]))
    if title := re.search(r"<h([1-6])\b[^>]*>(.+?)</h", line):
        return Heading(start, int(title[1]), re.sub(r"<[^>]*>", "", title[2]))
    if title := re.fullmatch(r"\*\*([^*`]{2,60})\*\*:?\s*", line):
        return Heading(start, BOLD, title[1])
    return Heading(start, SUMMARY, "") if "</details>" in line else Prose(*row)


def restructured(text: str, offset: int) -> Iterator[Element]:
    """docutils keeps no columns and few line numbers, so the few constructs that matter are found here."""
    rows, styles, number = list(lines(text, offset)), list[str](), 0
    while number < len(rows):
        start, line = rows[number]
        number += 1
        if _ADORNMENT.match(line):
            continue
        if line.strip() and number < len(rows) and (under := _ADORNMENT.match(rows[number][1])):
            style = under[1] * (2 if number > 1 and _ADORNMENT.match(rows[number - 2][1]) else 1)
            styles += [style] * (style not in styles)
            yield Heading(start, min(styles.index(style) + 1, 6), line.strip())
        elif tab := re.match(r"\s*\.\. (?:group-)?tab(?:-item)?:: (.+)", line):
            yield Heading(start, SUMMARY, tab[1])
        elif _CODE_DIRECTIVE.match(line) or (line.rstrip().endswith("::") and not line.lstrip().startswith("..")):
            if line.strip(" :") and not _CODE_DIRECTIVE.match(line):
                yield Prose(start, line)
            first, indent = number, len(line) - len(line.lstrip(" \t*-"))
            while number < len(rows) and not rows[number][1][: indent + 1].strip():
                number += 1
            yield CodeBlock([(at + len(row) - len(row.lstrip()), row.lstrip()) for at, row in rows[first:number]])
        else:
            yield Prose(start, line)
