"""Applying edits to documents, leaving every other character as it was."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from envsolve.model.changes import NotEditable
from envsolve.model.text import Document, Edit


def apply(documents: Mapping[str, Document], edits: Iterable[Edit]) -> dict[str, Document]:
    """The documents that the edits change. Identical edits count once, and insertions at one point keep their order."""
    by_file: dict[str, dict[tuple[int, int, str], Edit]] = {}
    for edit in edits:
        by_file.setdefault(edit.span.file, {}).setdefault((edit.span.start, edit.span.end, edit.text), edit)
    spliced = {path: _splice(documents[path], distinct.values()) for path, distinct in by_file.items()}
    return {path: document for path, document in spliced.items() if document.text != documents[path].text}


def _splice(document: Document, edits: Iterable[Edit]) -> Document:
    pieces: list[str] = []
    position = 0
    for edit in sorted(edits, key=lambda edit: (edit.span.start, edit.span.end)):
        if edit.span.start < position:
            raise NotEditable(f"{document.path}:{edit.span.line}: two changes need different text in the same place")
        pieces += document.text[position : edit.span.start], edit.text
        position = edit.span.end
    result = replace(document, text="".join(pieces) + document.text[position:])
    try:
        result.encode()
    except UnicodeEncodeError:
        raise NotEditable(f"{document.path}: its encoding, {document.encoding}, cannot hold the new text") from None
    return result
