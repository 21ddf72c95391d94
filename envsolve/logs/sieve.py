"""Stream a log of any size, keeping its two ends and the surroundings of whatever may be a known message.

Searching 100 MB once for each of several hundred messages is too slow. Each chunk is cut into words instead, and
only a message whose words all occur is searched for.
"""

from __future__ import annotations

import codecs
import re
import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import BinaryIO

from envsolve.logs.templates import Template
from envsolve.model.errors import InputError
from envsolve.model.text import encoding_of

_CHUNK = 2**20
_BLOCK = 2**14
_WHOLE = 2**18
"""A log up to this size is kept whole, and a larger one keeps a quarter as much of each end."""
_BEFORE, _AFTER = 1500, 700
_RECOUNTS = 3
"""How many messages that were seen before are counted in an average chunk. Counts beyond that are lower bounds."""
_CROWD = 64
"""With more different messages than this in one chunk, only the first of each is sought."""
_RECHECKED = 12 * _CHUNK
"""How many bytes are searched in each chunk for messages that were sought in vain before."""
_LOOKS, _SPARE_LOOKS = 200, 500_000
"""How many occurrences of a message are compared in each chunk, and how many more in the whole log."""
_WORDINGS = 12
_WORDS = bytes(ord(char.lower()) if char in string.ascii_letters else 32 for char in map(chr, range(256)))
_COLOUR = re.compile(rb"\x1b\[[0-9;?]{0,24}[A-Za-z]")
_ARCHIVES = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh9")


@dataclass(frozen=True, slots=True)
class TemplateCount:
    """How often a template's longest fixed part occurs in the whole log, and in what was kept of it."""

    total: int
    kept: int
    exact: bool


@dataclass(frozen=True, slots=True)
class Excerpt:
    pieces: list[tuple[int, bytes]]
    """Stretches of the log, each with the number of its first line."""
    tallies: dict[Template, TemplateCount] | None = None
    """None when the log is whole."""


@dataclass(eq=False)
class _Needle:
    template: Template
    words: frozenset[bytes]
    phrase: bytes
    pattern: bytes
    once: bool
    turns: int = 0
    total: int = 0
    exact: bool = True
    wordings: set[bytes] = field(default_factory=set)


def sift(stream: BinaryIO, name: str, messages: Iterable[Template], clues: Iterable[Template]) -> Excerpt:
    chunks = _chunks(stream, name)
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) > _WHOLE:
            needles = [_needle(each, False) for each in messages] + [_needle(each, True) for each in clues]
            return _Sieve(needles).run(chain([head], chunks))
    return Excerpt([(1, head)])


def _chunks(stream: BinaryIO, name: str) -> Iterator[bytes]:
    """UTF-8 without colour codes, NULs or CRLF."""
    first = _read(stream)
    if first.startswith(_ARCHIVES):
        raise InputError("a compressed file; unpack it, or pipe it in through `zcat`", name)
    chunks: Iterator[bytes] = chain([first], iter(lambda: _read(stream), b""))
    if not (encoding := encoding_of(first)).startswith("utf-8"):
        chunks = (text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))
    # Where there are line feeds, a lone carriage return is a progress bar's and starts no line.
    line_end = b"\r\n" if b"\n" in first else b"\r"
    for chunk in chunks:
        chunk = chunk.replace(b"\0", b"")
        yield _COLOUR.sub(b"", chunk.replace(line_end, b"\n") if b"\r" in chunk else chunk)


def _read(stream: BinaryIO) -> bytes:
    """A full chunk, even from a pipe that hands over a line at a time."""
    data = bytearray()
    while len(data) < _CHUNK and (more := stream.read(_CHUNK - len(data))):
        data += more
    return bytes(data)


def _needle(template: Template, once: bool) -> _Needle:
    literals = [literal.encode().translate(_WORDS).split() for literal in template.phrases]
    longest = max(literals, key=lambda words: sum(map(len, words)))
    # A lost line break glues the first or last word to its neighbour, so a long message does without them.
    needed = longest[1:-1] if len(longest) > 5 else longest
    words = frozenset(chain(needed, *(words[1:-1] for words in literals)))
    return _Needle(template, words, b" ".join(needed), b" {1,40}".join(longest), once)


def _blocks(text: bytes) -> Iterator[list[bytes]]:
    """The words, a few at a time so that they stay in the processor's cache. Blocks overlap by more than a word."""
    return (text[start : start + _BLOCK + 100].split() for start in range(0, len(text), _BLOCK))


def _recheck(missed: list[_Needle], text: bytes) -> tuple[list[_Needle], list[_Needle]]:
    """Of the messages sought in vain before, those that get a turn now, and those of them that may be here.

    Common words make many messages possible in every chunk; a text of their words alone rules them out cheaply.
    """
    if not _RECOUNTS < len(missed) < 3 * _CROWD:
        return missed[:_RECOUNTS], missed[:_RECOUNTS]
    wanted = frozenset().union(*(needle.words for needle in missed))
    known = b" ".join([b" ".join(filter(wanted.__contains__, words)) for words in _blocks(text)])
    tried = missed[: _RECHECKED // len(known)]
    return tried, [needle for needle in tried if needle.phrase in known]


class _Sieve:
    def __init__(self, needles: list[_Needle]) -> None:
        self._needles = needles
        self._vocabulary = frozenset(word for needle in needles for word in needle.words)
        self._kept: list[tuple[int, int, bytes]] = []
        self._room = _WHOLE
        self._recounts = 50 * _RECOUNTS
        self._spare_looks = _SPARE_LOOKS
        self._buffer = b""
        self._offset = 0
        self._line = 1

    def run(self, chunks: Iterable[bytes]) -> Excerpt:
        end = _WHOLE // 4
        for number, chunk in enumerate(chunks):
            dropped = max(0, len(self._buffer) - end)
            self._offset += dropped
            self._line += self._buffer.count(b"\n", 0, dropped)
            searched = max(0, len(self._buffer) - dropped - _AFTER)
            self._buffer = self._buffer[dropped:] + chunk
            self._search(searched, len(self._buffer) - _AFTER)
            if number == 0:
                self._keep([(0, end)])
        self._search(len(self._buffer) - _AFTER, len(self._buffer))
        self._keep([(len(self._buffer) - end, len(self._buffer))])
        pieces = self._merged()
        kept = b"|".join(data for _, data in pieces).translate(_WORDS)
        counted = [needle for needle in self._needles if needle.total and not needle.once]
        return Excerpt(
            pieces, {n.template: TemplateCount(n.total, len(re.findall(n.pattern, kept)), n.exact) for n in counted}
        )

    def _search(self, start: int, stop: int) -> None:
        """Look for the messages that begin between these two places of the buffer."""
        text = self._buffer.translate(_WORDS)
        needles = self._worth_seeking(text[max(0, start - 100) :])
        find = self._first if len(needles) > _CROWD else self._unlike
        places = [
            span for needle in needles for span in find(needle, text, start, stop) if self._is_news(needle, text, *span)
        ]
        self._keep([(begin - _BEFORE, end + _AFTER) for begin, end in sorted(places)])

    def _unlike(self, needle: _Needle, text: bytes, start: int, stop: int) -> list[tuple[int, int]]:
        """Count the occurrences, and give one of each kind."""
        pattern = re.compile(needle.pattern)
        limit = max(_LOOKS, self._spare_looks if needle.template.names else 0)
        spans = [found.span() for found in islice(pattern.finditer(text, start), limit) if found.start() < stop]
        self._spare_looks -= len(spans)
        needle.total += len(spans)
        if len(spans) == limit:
            needle.total += len(pattern.findall(text, spans[-1][1])) - len(pattern.findall(text, stop))
        return sorted({text[max(0, begin - 30) : end + 30]: (begin, end) for begin, end in reversed(spans)}.values())

    @staticmethod
    def _first(needle: _Needle, text: bytes, start: int, stop: int) -> list[tuple[int, int]]:
        found = re.compile(needle.pattern).search(text, start)
        spans = [found.span()] if found and found.start() < stop else []
        needle.total += len(spans)
        needle.exact = needle.exact and not spans
        return spans

    def _worth_seeking(self, text: bytes) -> list[_Needle]:
        """Every message never sought before, and as many others in turn as keep the work bounded whatever the log."""
        absent = set(self._vocabulary)
        for words in _blocks(text):
            absent.difference_update(words)
        possible = sorted((each for each in self._needles if absent.isdisjoint(each.words)), key=lambda n: n.turns)
        fresh = [needle for needle in possible if not needle.turns]
        missed = [needle for needle in possible if needle.turns and not needle.total]
        seen = [needle for needle in possible if needle.total and not needle.once]
        tried, likely = _recheck(missed, text)
        self._recounts += _RECOUNTS
        counted = seen if len(seen) <= self._recounts else seen[:1]
        self._recounts -= len(counted)
        for needle in fresh + tried + counted:
            needle.turns += 1
        for needle in missed[len(tried) :] + seen[len(counted) :]:
            needle.exact = False
        return fresh + likely + counted

    def _is_news(self, needle: _Needle, words: bytes, start: int, end: int) -> bool:
        """Whether the words around this occurrence differ from those around the earlier ones."""
        if needle.wordings and (self._room <= 0 or len(needle.wordings) >= _WORDINGS):
            return False
        wording = b" ".join(words[max(0, start - 60) : start].split()[-3:] + words[end : end + 60].split()[:3])
        if wording in needle.wordings:
            return False
        needle.wordings.add(wording)
        self._room -= _BEFORE + _AFTER
        return True

    def _keep(self, stretches: list[tuple[int, int]]) -> None:
        place, line = 0, self._line
        for start, end in stretches:
            start = max(0, start)
            line += self._buffer.count(b"\n", place, start)
            place = start
            self._kept.append((self._offset + start, line, self._buffer[start:end]))

    def _merged(self) -> list[tuple[int, bytes]]:
        pieces: list[tuple[int, bytes]] = []
        reached = -1
        for offset, line, data in sorted(self._kept):
            if offset > reached:
                pieces.append((line, data))
            else:
                pieces[-1] = (pieces[-1][0], pieces[-1][1] + data[reached - offset :])
            reached = max(reached, offset + len(data))
        return pieces
