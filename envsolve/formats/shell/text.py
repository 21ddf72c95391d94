"""Shell text that is scattered over documents, and the way back to where it is written."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate

from envsolve.model.text import Document, Span

Stretch = tuple[int, str]
"""An offset, and the text that stands there."""


def lines(text: str, offset: int = 0) -> Iterator[Stretch]:
    """Each line without its end."""
    return ((offset + match.start(), match[1]) for match in re.finditer(r"([^\r\n]*)(?:\r\n?|\n|\Z)", text))


class SourceMap:
    """The documents of one reading laid end to end, so that one offset names a place in any of them."""

    def __init__(self, document: Document) -> None:
        self.text = document.text
        self._documents = [document]
        self._starts = {document.path: 0}
        self._offsets = [0]

    def add(self, document: Document) -> int:
        """The offset at which a document starts."""
        if document.path not in self._starts:
            self._starts[document.path] = len(self.text) + 1
            self._offsets.append(len(self.text) + 1)
            self._documents.append(document)
            self.text += "\n" + document.text
        return self._starts[document.path]

    def document_at(self, offset: int) -> Document:
        return self._documents[max(bisect_right(self._offsets, offset) - 1, 0)]

    def span(self, start: int, end: int) -> Span:
        document = self.document_at(start)
        return document.span(*(min(at - self._starts[document.path], len(document.text)) for at in (start, end)))

    def line_start(self, offset: int) -> int:
        return offset - self.span(offset, offset).column + 1


@dataclass(frozen=True, slots=True)
class Text:
    """Stretches of a document joined into one string, which remembers where each came from."""

    value: str
    cuts: tuple[int, ...]
    origins: tuple[int, ...]
    within: str = ""
    """The quote that encloses all of it, as after `bash -c`."""
    stands_for: tuple[int, int] | None = None
    """For text that was computed and is written nowhere: the place that it was computed from."""
    escapes: Mapping[int, int] = field(default_factory=dict, compare=False)
    """For each character that is written as an escape, as in JSON: where that starts, and where it ends."""

    @staticmethod
    def join(stretches: list[Stretch]) -> Text:
        origins, values = zip(*stretches, strict=True)
        return Text("".join(values), tuple(accumulate(map(len, values[:-1]), initial=0)), origins)

    @staticmethod
    def of_lines(stretches: list[Stretch]) -> Text:
        """Lines joined by line feeds, whatever ends them in the document."""
        return Text.join([part for at, line in stretches or [(0, "")] for part in ((at, line), (at + len(line), "\n"))])

    def bounds(self, start: int, end: int) -> tuple[int, int]:
        """Where `value[start:end]` lies in the document."""
        if self.stands_for:
            return self.stands_for
        first = bisect_right(self.cuts, start) - 1
        last = max(first, bisect_left(self.cuts, end) - 1)
        stop = self.origins[last] + end - self.cuts[last]
        return self.origins[first] + start - self.cuts[first], self.escapes.get(stop - 1, stop) if end > start else stop

    def slice(self, start: int, end: int) -> Text:
        inner = range(bisect_right(self.cuts, start), bisect_left(self.cuts, end))
        cuts = (0, *(self.cuts[index] - start for index in inner))
        origins = (self.bounds(start, start)[0], *(self.origins[index] for index in inner))
        return replace(self, value=self.value[start:end], cuts=cuts, origins=origins)
