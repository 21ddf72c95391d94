"""`pip list --format json` and `conda list --json`."""

from __future__ import annotations

import json
import re
from typing import Any

from envsolve.formats.syntax.conda_syntax import channel_name
from envsolve.model.errors import InputError
from envsolve.model.spec import Gap, Pin
from envsolve.model.text import Document, Span
from envsolve.model.versions import canonical

_BEFORE_RECORD = re.compile(r"\s*[\[,]\s*(?=\{)")


def records(document: Document, start: int) -> tuple[list[Pin], list[Gap]]:
    """The packages of the list that opens at `start`. Raises InputError when it is broken or cut short."""
    text, position = document.text, start
    pins, gaps = [], []
    while before := _BEFORE_RECORD.match(text, position):
        try:
            record, position = json.JSONDecoder().raw_decode(text, before.end())
        except (ValueError, RecursionError):
            break
        span = document.span(before.end(), position)
        name, version = (str(record.get(key) or "").strip() for key in ("name", "version"))
        if re.fullmatch(r"[\w.+-]+", name, re.ASCII) and version:
            pins.append(_pin(name.lower(), f"=={version.lower()}", record, span))
        else:
            gaps.append(Gap("unreadable", "expected a package's `name` and `version`", span))
    if not re.compile(r"[\s,]*\]").match(text, position):
        line = document.span(position, position).line
        raise InputError("the JSON list of packages is broken or cut short", document.path, line)
    return pins, gaps


def _pin(name: str, constraint: str, record: dict[str, Any], span: Span) -> Pin:
    build, channel = str(record.get("build_string", "")), str(record.get("channel", ""))
    if not build or channel == "pypi":
        return Pin(canonical(name), "pip", constraint, span=span)
    return Pin(name, "conda", constraint, build, channel_name(channel), span=span)
