"""Edits to a script's metadata block: a manifest's edits, with `#` before each new line."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from envsolve.formats import splice
from envsolve.formats.pyproject import edit as pyproject
from envsolve.formats.script.read import as_toml
from envsolve.formats.syntax.line_edits import trimmed
from envsolve.model.changes import Change
from envsolve.model.spec import Spec, Variant
from envsolve.model.text import Edit


def edits(spec: Spec, variant: Variant, changes: Sequence[Change]) -> list[Edit]:
    document = spec.documents[spec.path]
    toml = as_toml(document)
    documents = {**spec.documents, spec.path: toml}
    found = pyproject.edits(replace(spec, documents=documents), variant, changes)
    own = [edit for edit in found if edit.span.file == spec.path]
    elsewhere = [edit for edit in found if edit.span.file != spec.path]
    if not any(re.search(r"[\r\n]", edit.text + toml.text[edit.span.start : edit.span.end]) for edit in own):
        return found
    start = document.line_bounds(toml.span(len(toml.text) - len(toml.text.lstrip()), 0).line)[0]
    lines = splice.apply(documents, own)[spec.path].text[start:].splitlines()
    block = "".join(f"# {line.removeprefix('  ')}".rstrip() + document.newline for line in lines)
    first, last, text = trimmed(document.text, start, len(toml.text), block)
    return [Edit(document.span(first, last), text, "; ".join(dict.fromkeys(edit.reason for edit in own))), *elsewhere]
