"""`pip list --format json` and `conda list --json`."""

from __future__ import annotations

import json
import re
from typing import Any

from envsolve.formats.syntax.conda_syntax import channel_name
from envsolve.model.spec import Pin
from envsolve.model.text import Document, Span
from envsolve.model.versions import canonical

_BEFORE_RECORD = re.compile(r"\s*[\[,]\s*(?=\{)")


def pins(document: Document) -> list[Pin]:
    """The packages of the first list of records; none if it is some other list, or is cut short."""
    text, found = document.text, []
    opening = re.search(r'(?m)^\[\s*\{\s*"', text)
    position = opening.start() if opening else len(text)
    while gap := _BEFORE_RECORD.match(text, position):
        try:
            record, position = json.JSONDecoder().raw_decode(text, gap.end())
        except (ValueError, RecursionError):
            return []
        if not all(isinstance(record.get(key), str) for key in ("name", "version")):
            return []
        found.append(_pin(record, document.span(gap.end(), position)))
    return found if text[position:].lstrip().startswith("]") else []


def _pin(record: dict[str, Any], span: Span) -> Pin:
    name, constraint = record["name"].lower(), f"=={record['version'].lower()}"
    build, channel = str(record.get("build_string", "")), str(record.get("channel", ""))
    if not build or channel == "pypi":
        return Pin(canonical(name), "pip", constraint, span=span)
    return Pin(name, "conda", constraint, build, channel_name(channel), span=span)
