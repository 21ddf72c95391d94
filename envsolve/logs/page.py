"""A log's text without what terminals, CI systems and launchers add, and the way back to its line numbers."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate

from envsolve.logs.templates import Template, TemplateMatch, fold, letters
from envsolve.model.text import Span, redact

_CLIP = 240
_NARROWEST = 40
_TERMINAL_WIDTHS = (72, 76, 79, 80, 100, 120, 132)
# Colour codes as they survive a paste or JSON, then control characters, direction marks and box borders.
_DEBRIS = re.compile(r"(?:\x1b|\\u001b|\\x1b|\\033|\^\[|[\ufffd\u241b])?\[[0-9;]{1,24}m")
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2066-\u2069\ufeff\u2500-\u257f]")
_PREFIX = re.compile(
    r"""(?:[ ]{0,8}(?:
        \[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?\]?:?
      | \[?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?\]?
      | [A-Z][a-z]{2}[ ]{1,2}\d{1,2}[ ]\d\d:\d\d:\d\d[ ]\S{1,64}[ ]\S{1,64}:   # syslog
      | \[(?:rank|default)?\d{1,6}\]: | \[\d{1,6},\d{1,6}\]<std(?:out|err)>: | \d{1,5}:(?=[ ])   # torchrun, MPI, srun
      | \([\w .:-]{0,60}pid=\d{1,9}[^)]{0,60}\)                                # Ray, vLLM
      | [A-Z]{4,8}[ ]\d\d-\d\d[ ]\d\d:\d\d:\d\d[ ]\[?[\w./]{1,80}:\d{1,6}\]      # vLLM's logger
      | [EW]\d{4}[ ][\d:.]{8,16}[ ]{1,8}\d{1,20}[ ]\S{1,200}\.py:\d{1,6}\]      # torch's logger
      | \#\d{1,4}[ ]\d{1,6}\.\d{1,3}                                           # BuildKit
      | [\w.-]{1,60}[-_]\d{1,3}[ ]{1,30}\|                                     # Compose
      | >(?=[ >]|$) | E(?=[ ]{3})                                                # a quotation, pytest
    )[ ]?){1,8}""",
    re.VERBOSE,
)


class LogPage:
    def __init__(self, pieces: Iterable[tuple[int, bytes]]) -> None:
        read = [line for first, data in pieces for line in _lines(first, data)]
        self._quoted = {number for number, _, quoted in read if quoted}
        self._filled = {number for number, text, _ in read if not text.lstrip().startswith("```")}
        self.lines = [(number, text) for number, text, _ in read]
        """Numbers and texts of the lines that are not blank, spaced as they were."""
        width = _wrap_width([text for _, text in self.lines])
        self._starts: list[int] = []
        parts, size = [], 0
        for _, text in self.lines:
            cut_short = len(text) == width and not text.endswith(" ")
            parts.append(" ".join(text.split()) + ("" if cut_short else "\n"))
            self._starts.append(size)
            size += len(parts[-1])
        self.text = "".join(parts)
        self.folded = fold(self.text)
        self._skeleton = letters(self.folded)

    def find(self, template: Template) -> Iterable[TemplateMatch]:
        if not template.may_occur(self._skeleton):
            return ()
        return list(template.find(self.text, self.folded)) or self._find_across_breaks(template)

    def _find_across_breaks(self, template: Template) -> Iterator[TemplateMatch]:
        """A paste can break a line within a word, at a width that nothing else on the page shows."""
        text, folded, breaks = self._unbroken
        for match in template.find(text, folded):
            start, last = (place + bisect_right(breaks, place) for place in (match.start, match.end - 1))
            if self.text.count("\n", start, last) <= (last - start) // _NARROWEST + 1:
                yield TemplateMatch(start, last + 1, match.fields)

    @cached_property
    def _unbroken(self) -> tuple[str, str, list[int]]:
        breaks = list(accumulate(map(len, self.text.split("\n"))))
        return self.text.replace("\n", ""), self.folded.replace("\n", ""), breaks

    def around(self, start: int, end: int, after: int = 300) -> str:
        """A stretch of `text` with what stands near it on its first and last line."""
        before = self.text[max(0, start - 300) : start].rpartition("\n")[2]
        return before + self.text[start:end] + self.text[end : end + after].partition("\n")[0]

    def is_quoted(self, place: int) -> bool:
        return self._number(place) in self._quoted

    def stands_alone(self, place: int) -> bool:
        """Whether a place's line is a paragraph or a code block by itself."""
        number = self._number(place)
        return self._filled.isdisjoint((number - 1, number + 1))

    def _number(self, place: int) -> int:
        return self.lines[bisect_right(self._starts, place) - 1][0]

    def quote(self, name: str, start: int, end: int) -> tuple[Span, str]:
        """The line on which a stretch of `text` starts, clipped around it, and the stretch's place in that."""
        number, whole = self.lines[index := bisect_right(self._starts, start) - 1]
        line = " ".join(whole.split())
        start, end = start - self._starts[index], end - self._starts[index]
        cut = start - 60 if len(line) > _CLIP and start > 80 else 0
        shown = ("..." if cut else "") + line[cut : cut + _CLIP]
        shift = cut - 3 if cut else 0
        span = Span(name, number, start - shift + 1, start - shift, min(end - shift, len(shown)))
        return span, shown + ("..." if len(line) > cut + _CLIP else "")


def _lines(first: int, data: bytes) -> Iterator[tuple[int, str, bool]]:
    """The number and the text of each line that is not blank, and whether it is quoted."""
    text = _UNPRINTABLE.sub(" ", _DEBRIS.sub("", data.decode("utf-8-sig", "replace")))
    for number, line in enumerate(text.split("\n"), first):
        rest = _unescaped(line[prefix.end() :] if (prefix := _PREFIX.match(line)) else line)
        if rest.strip():
            yield number, redact(rest), line.startswith(">")


def _unescaped(line: str) -> str:
    """Undo HTML entities, and the escapes of a traceback that was logged as one JSON or Python string."""
    if "&" in line and re.search(r"&(?:#x?\w{2,4}|quot|apos|[lg]t);", line):
        import html

        line = _UNPRINTABLE.sub(" ", html.unescape(line).replace("\n", " "))
    if "\\n" in line and re.search(r"""\\n(?:[ "']|\\n|[A-Z])""", line):
        line = re.sub(r"""\\(?:[\\"']|[nrt])""", lambda found: found[0][1] if found[0][1] in "\\\"'" else " ", line)
    return line


def _wrap_width(lines: list[str]) -> int:
    """The column at which a terminal broke the lines, perhaps within a word; 0 when none did."""
    lengths = Counter(map(len, set(lines)))
    width = max(lengths, default=0)
    return width if width in _TERMINAL_WIDTHS or (width >= _NARROWEST and lengths[width] > 2) else 0
