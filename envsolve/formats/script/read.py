"""A script's metadata block, read as uv reads it: as the `[project]` and `[tool]` tables of a manifest."""

from __future__ import annotations

import re
from dataclasses import replace

from envsolve.formats.context import Context
from envsolve.formats.pyproject import read as pyproject
from envsolve.formats.syntax.pasted import blank
from envsolve.model.errors import InputError
from envsolve.model.spec import Spec
from envsolve.model.text import Document

_LINE_START = r"(?:^|(?<=\r))"
_BLOCK = re.compile(rf"(?mi){_LINE_START}# /// script[ \t]*(?:\r\n?|\n)((?:#(?: [^\r\n]*)?(?:\r\n?|\n))*)# ///(?!\S)")


def read(document: Document, context: Context) -> Spec:
    spec = pyproject.read(as_toml(document), context)
    return replace(spec, format="script", documents={**spec.documents, document.path: document})


def as_toml(document: Document) -> Document:
    """The file up to its block's end, with everything but the TOML blanked, so that offsets hold for both."""
    text = document.text
    start = next((line.start() for line in re.finditer(rf"(?mi){_LINE_START}# /// script", text)), 0)
    block = _BLOCK.match(text, start)
    if not block:
        cause = "the `# /// script` block needs `# ` before each line, and a last line `# ///`"
        raise InputError(cause, document.path, document.span(start, start).line)
    before = re.sub(r"[^\r\n]+", blank, text[: block.start(1)])
    return replace(document, text=before + re.sub(rf"(?m){_LINE_START}#", " ", block[1]))
