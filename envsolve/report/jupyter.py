"""HTML for notebooks. Text takes the page's own colour and every tint is translucent, to suit light and dark themes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import fields
from html import escape
from typing import Any

from envsolve.model.machine import Machine
from envsolve.report.machines import describe
from envsolve.report.outline import COLOURS, Entry, Facts, Outline, Table, diff_colour
from envsolve.report.style import Style, plain

_TINTS = {"red": "229,72,77", "green": "48,164,108", "yellow": "226,163,54", "cyan": "62,144,220"}
_GREY = "128,128,128"
_CELL = "text-align:left;vertical-align:top;padding:.2em .8em"


class Probed(Machine):
    """A machine that draws itself, and equals a plain one with the same fields."""

    __slots__ = ()
    __hash__ = Machine.__hash__

    @staticmethod
    def of(machine: Machine) -> Probed:
        return Probed(*_values(machine))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Machine) and _values(self) == _values(other)

    def _repr_html_(self) -> str:
        _host, *lines = describe(self, "", Style())
        return _page(_block(list(map(_text, lines))))


def _values(machine: Machine) -> list[Any]:
    return [getattr(machine, field.name) for field in fields(Machine)]


def render(outline: Outline) -> str:
    heading = f"<div>{_badge(outline.verdict)} <b>{_prose(outline.subject)}</b></div>" if outline.verdict else ""
    diff = [_tinted(_text(line), diff_colour(line), ".2") for line in outline.diff]
    facts = _facts([*outline.lead, *outline.facts])
    parts = [heading, facts, *map(_table, outline.fleet), _block(diff), *map(_table, outline.tables)]
    return _page("".join([*parts, *map(_entry, outline.entries)]))


def _page(body: str) -> str:
    """The classes keep MathJax from reading dollar signs."""
    return f'<div class="envsolve tex2jax_ignore mathjax_ignore" style="line-height:1.5;max-width:62em">{body}</div>'


def _text(text: str) -> str:
    return escape(plain(text))


def _prose(text: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", _text(text))


def _tinted(html: str, colour: str, opacity: str, more: str = "") -> str:
    if colour not in _TINTS:
        return html
    return f'<span style="background:rgba({_TINTS[colour]},{opacity});{more}">{html}</span>'


def _badge(word: str) -> str:
    return _tinted(_text(word), COLOURS.get(word, ""), ".3", "font-weight:600;padding:.1em .5em;border-radius:.3em")


def _block(lines: Sequence[str]) -> str:
    style = f"background:rgba({_GREY},.12);color:inherit;margin:.5em 0;padding:.5em .8em;white-space:pre-wrap"
    return f'<pre style="{style}">' + "\n".join(lines) + "</pre>" if lines else ""


def _facts(facts: Facts) -> str:
    return "".join(f'<div><span style="opacity:.7">{name}:</span> {_prose(text)}</div>' for name, text in facts)


def _entry(entry: Entry) -> str:
    finding = entry.finding
    colour = COLOURS[finding.severity]
    parts = [f"<div>{_badge(finding.severity)} <code>{_text(finding.code)}</code> {_prose(finding.message)}</div>"]
    facts = [("at", entry.place), ("found", finding.label if entry.excerpt else ""), *entry.facts]
    if entry.excerpt:
        before, marked, after = map(escape, entry.excerpt)
        parts.append(_block([f"{finding.line} | {before}{_tinted(marked, colour, '.3')}{after}"]))
    parts.append(_facts([fact for fact in facts if fact[1]]))
    style = f"border-left:3px solid rgb({_TINTS[colour]});margin:1em 0;padding-left:.8em"
    return f'<div style="{style}">{"".join(parts)}</div>'


def _table(table: Table) -> str:
    title = f'<div style="margin-top:1em"><b>{_text(table.title)}</b></div>' if table.title else ""
    head = "".join(f'<th style="{_CELL}">{name}</th>' for name in table.header)
    cells = ([_badge(first), *map(_prose, rest)] for first, *rest in table.rows)
    body = "".join("<tr>" + "".join(f'<td style="{_CELL}">{cell}</td>' for cell in row) + "</tr>" for row in cells)
    style = "margin:.7em 0;color:inherit;table-layout:auto"
    return f'{title}<table style="{style}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
