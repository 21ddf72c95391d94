"""Edits to `setup.py` and `setup.cfg`, and to the requirements files that they read."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from envsolve.formats.requirements import edit as requirements
from envsolve.formats.setup_files import values
from envsolve.formats.syntax.entries import pin_text, place, refuse_later, rewritten
from envsolve.formats.syntax.line_edits import LineEdits
from envsolve.formats.syntax.pip_syntax import parse_requirement
from envsolve.model.changes import Change, NotEditable, PinChange, SettingChange
from envsolve.model.spec import Spec, Variant
from envsolve.model.text import Document, Edit, Span


def edits(spec: Spec, variant: Variant, changes: Sequence[Change]) -> list[Edit]:
    refuse_later(changes, "`install_requires`")
    pins = [_for_pip(change) for change in dict.fromkeys(changes)]
    own = (pin.span for pin in reversed(variant.steps[0].pins))
    return pin_edits(spec.documents, pins, next(filter(None, own), None), spec.path)


def pin_edits(
    documents: Mapping[str, Document], changes: Sequence[PinChange], beside: Span | None, script: str = ""
) -> list[Edit]:
    """A new pin goes after one that changes, or else after the one at `beside`."""
    beside = next((place(change) for change in changes if change.old), beside)
    by_file: dict[str, list[PinChange]] = {}
    for change in changes:
        if not (span := place(change) if change.old else beside):
            raise NotEditable(f"the project lists no requirements; add `{change.new}` to its `install_requires`")
        by_file.setdefault(span.file, []).append(change)
    found: list[Edit] = []
    for path, group in by_file.items():
        if path == script or path.endswith((".py", ".cfg")):
            found += _SetupFile(documents[path]).edits(group, beside)
        else:
            found += requirements.file_edits(documents, path, group)
    return found


def _for_pip(change: Change) -> PinChange:
    if isinstance(change, SettingChange):
        raise NotEditable(f"setuptools cannot set {change.name or f'the {change.kind}'}; {change.value} is needed")
    if not isinstance(change, PinChange) or (change.new and change.new.source):
        raise NotEditable("`install_requires` cannot name an index")
    if change.new and change.new.ecosystem != "pip":
        raise NotEditable(f"`install_requires` cannot name the {change.new.ecosystem} package {change.new}")
    return change


class _SetupFile:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._lines = LineEdits(document)
        self._items: list[tuple[int, int]] = []
        """Where each item of a Python list or tuple is written."""
        if not re.search(r"(?im)^\[options[\].]", document.text):
            lists = (node for node in ast.walk(values.parse(document)) if isinstance(node, ast.List | ast.Tuple))
            items = (item for node in lists for item in node.elts if isinstance(item, ast.Constant))
            self._items = [values.bounds(document, item) for item in items]

    def edits(self, changes: list[PinChange], beside: Span | None) -> list[Edit]:
        for change in changes:
            if change.old and change.new:
                span = self._written(change)
                text = rewritten(self._document.text[span.start : span.end], change.old, change.new)
                self._lines.replace(span.start, span.end, self._within_quotes(text, span), change.reason)
            elif change.old:
                self._remove(self._written(change), change.reason)
            elif change.new and beside:
                self._add(self._within_quotes(pin_text(change.new), beside), beside, change.reason)
        return self._lines.edits()

    def _written(self, change: PinChange) -> Span:
        span = place(change)
        with suppress(ValueError):
            if (
                change.old
                and parse_requirement(self._document.text[span.start : span.end], None).name == change.old.name
            ):
                return span
        raise NotEditable(f"{span.file}:{span.line}: the script computes this requirement")

    def _within_quotes(self, text: str, span: Span) -> str:
        quote = self._document.text[span.start - 1]
        return text.replace(quote, "'" if quote == '"' else '"') if quote in "\"'" else text

    def _item(self, span: Span) -> tuple[int, int] | None:
        return next((item for item in self._items if item == (span.start - 1, span.end + 1)), None)

    def _indent(self, start: int, end: int) -> str | None:
        """None unless nothing but a comma and a comment share the line."""
        line = self._lines.line_at(start)
        first, last = self._document.line_bounds(line)
        before, after = self._document.text[first:start], self._document.text[end:last]
        return before if not before.strip() and re.fullmatch(r"\s*,?\s*(?:#.*\s*)?", after) else None

    def _add(self, text: str, beside: Span, reason: str) -> None:
        """After its neighbour where that ends in a comma, and otherwise before it."""
        item = self._item(beside)
        start, end = item or (beside.start, beside.end)
        quote = self._document.text[start] if item else ""
        if (indent := self._indent(start, end)) is not None:
            comma = self._document.text[end:].lstrip(" \t").startswith(",")
            line = beside.line + (comma or not item)
            self._lines.insert(line, f"{indent}{quote}{text}{quote}{',' * bool(item)}", reason)
        elif item:
            self._lines.replace(start, start, f"{quote}{text}{quote}, ", reason)
        else:
            raise NotEditable(f"{beside.file}:{beside.line}: not a plain list, so `{text}` cannot be added")

    def _remove(self, span: Span, reason: str) -> None:
        item = self._item(span)
        start, end = item or (span.start, span.end)
        if self._indent(start, end) is not None:
            self._lines.remove_keeping_comment(start, end, reason)
        elif item:
            comma = re.compile(r"[ \t]*,[ \t]*").match(self._document.text, end)
            before = self._document.text[:start].rstrip(" \t")
            first = len(before) - 1 if before.endswith(",") and not comma else start
            self._lines.replace(first, comma.end() if comma else end, "", reason)
        else:
            raise NotEditable(f"{span.file}:{span.line}: not a plain list, so the requirement cannot be removed")
