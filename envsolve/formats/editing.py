"""From changes to edits of the text. Each format has a module, imported when a spec of its kind is repaired."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module

from envsolve.formats import splice
from envsolve.model.changes import Change, NotEditable
from envsolve.model.spec import Spec, Variant
from envsolve.model.text import Document, Edit


def edits(spec: Spec, variant: Variant, changes: Sequence[Change]) -> list[Edit]:
    """Edits after which reading the spec gives the variant with the changes made. Raises NotEditable."""
    if spec.format == "lock":
        again = f", then run `{spec.relock}`" if spec.relock else " and lock again"
        raise NotEditable(f"a lock is not edited by hand: fix {spec.manifest or 'the file it was made from'}{again}")
    if spec.format == "installed":
        raise NotEditable("an installed environment has no file to edit: fix the spec that it was made from")
    result: list[Edit] = import_module(f"{__package__}.{spec.format}.edit").edits(spec, variant, changes)
    return result


def relocated(document: Document, format: str, path: str) -> Document:
    """The document as it must read at another path, so that its relative paths lead where they did."""
    old, new = (os.path.dirname(os.path.abspath(each)) for each in (document.path, path))
    moves = []
    if old != new and format in ("requirements", "environment"):
        for start, end in import_module(f"{__package__}.{format}.edit").paths(document):
            text = os.path.relpath(os.path.join(old, document.text[start:end]), new).replace(os.sep, "/")
            text = text if text.startswith(".") else f"./{text}"
            quoted = " " in text and document.text[start - 1] not in "'\""
            moves.append(Edit(document.span(start, end), f'"{text}"' if quoted else text, ""))
    return replace(splice.apply({document.path: document}, moves).get(document.path, document), path=path)
