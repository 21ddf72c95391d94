"""The Python in a notebook's cells, and the way back from it to the notebook's own text."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_SOURCE = re.compile(rf'(?<!\\)"(?:source|input)"\s*:\s*(\[\s*(?:{_STRING}\s*(?:,\s*)?)*\]|{_STRING})')
_TYPE = re.compile(r'(?<!\\)"cell_type"\s*:\s*"(\w+)"')
_OTHER_LANGUAGE = re.compile(r"\s*%%(?!time|capture|prun|(?:write)?file.*\.py)")
_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u....|\\u....|\\.|.")


class Notebook:
    def __init__(self, text: str) -> None:
        self._text = text
        self._starts: list[int] = []
        self._places: list[int] = []
        pieces, length = [], 0
        for strings in self._cells():
            for place, piece in strings:
                self._starts.append(length)
                self._places.append(place)
                pieces.append(piece)
                length += len(piece)
            pieces.append("\n")
            length += 1
        self.code = re.sub(r"(?m)^[ \t]*(?:!|%(?!time)).*", lambda match: " " * len(match[0]), "".join(pieces))

    def place(self, offset: int) -> int:
        """Where an offset into `code` lies in the file."""
        index = bisect_right(self._starts, offset) - 1
        characters = _ESCAPE.finditer(self._text, self._places[index])
        return next(islice(characters, offset - self._starts[index], None)).start()

    def _cells(self) -> Iterator[list[tuple[int, str]]]:
        """The strings of each code cell. Where types and sources do not pair up, a type precedes its source."""
        types = list(_TYPE.finditer(self._text))
        sources = list(_SOURCE.finditer(self._text))
        starts = [match.start() for match in types]
        for number, source in enumerate(sources if types else ()):
            kind = types[number if len(types) == len(sources) else max(0, bisect_right(starts, source.start()) - 1)]
            strings = re.compile(_STRING).finditer(self._text, *source.span(1))
            try:
                cell = [(string.start() + 1, json.loads(string[0])) for string in strings]
            except ValueError:
                continue
            if kind[1] == "code" and cell and not _OTHER_LANGUAGE.match(cell[0][1]):
                yield cell
