"""A notebook's code cells, with the place of every line in the notebook's own JSON text."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

from envsolve.formats.shell.text import Text

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_SOURCE = re.compile(rf'(?<!\\)"(?:source|input)"\s*:\s*(\[\s*(?:{_STRING}\s*(?:,\s*)?)*\]|{_STRING})')
_TYPE = re.compile(r'(?<!\\)"cell_type"\s*:\s*"(\w+)"')
_RUN = re.compile(r"\\u[dD][89abAB]..\\u....|\\u....|\\.|[^\\]+")
_ESCAPED_LINE = re.compile(r"(?m)^[ \t]*(?:![ \t]*|%(?=(?:pip|conda|mamba|uv|cd)\b))((?:.*\\\n)*.*)")


def cells(text: str) -> Iterator[Text]:
    """Where types and sources do not pair up, a type precedes its source."""
    types, sources = list(_TYPE.finditer(text)), list(_SOURCE.finditer(text))
    starts = [match.start() for match in types]
    for number, source in enumerate(sources if types else ()):
        kind = types[number if len(types) == len(sources) else max(0, bisect_right(starts, source.start()) - 1)]
        strings = re.compile(_STRING).finditer(text, *source.span(1)) if kind[1] == "code" else ()
        runs = [run for string in strings for run in _RUN.finditer(text, string.start() + 1, string.end() - 1)]
        try:
            stretches = [(run.start(), json.loads(f'"{run[0]}"') if run[0][0] == "\\" else run[0]) for run in runs]
        except ValueError:
            continue
        if stretches:
            yield replace(Text.join(stretches), escapes=dict(run.span() for run in runs if run[0][0] == "\\"))


def commands(text: str) -> Iterator[Text]:
    """What the cells hand to a shell: `!` lines, `%pip` and its kin, and `%%bash` cells."""
    for cell in cells(text):
        if magic := re.match(r"\s*%%(?:bash|sh|shell)\b.*\n", cell.value):
            yield cell.slice(magic.end(), len(cell.value))
            continue
        for line in _ESCAPED_LINE.finditer(cell.value):
            python = re.match(r"\{sys\.executable\} -m ", line[1])
            yield cell.slice(line.start(1) + (python.end() if python else 0), line.end(1))
