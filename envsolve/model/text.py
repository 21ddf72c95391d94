"""Text that came from a user's file, and places in it."""

import codecs
import json
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from envsolve.model.errors import InputError
from envsolve.model.value import Value

_MARKED = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
}


@dataclass(frozen=True, eq=False, repr=False)
class Span(Value):
    """The characters `start:end` of a document's text; `line` and `column` give `start`, counted from 1."""

    file: str
    line: int
    column: int
    start: int
    end: int


@dataclass(frozen=True, repr=False)
class Document:
    """A decoded file. Line ends are as they were, and `encode` gives the same bytes back."""

    path: str
    text: str
    encoding: str = "utf-8"
    bom: bytes = b""

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(r"\r\n?|\n", self.text))]

    @property
    def newline(self) -> str:
        """The line end that new lines should use."""
        match = re.search(r"\r\n?|\n", self.text)
        return match[0] if match else "\n"

    def span(self, start: int, end: int) -> Span:
        line = bisect_right(self._line_starts, start)
        return Span(self.path, line, start - self._line_starts[line - 1] + 1, start, end)

    def line_bounds(self, line: int) -> tuple[int, int]:
        """Where a line starts, and where the next one does."""
        starts = self._line_starts
        return starts[line - 1], starts[line] if line < len(starts) else len(self.text)

    def line(self, line: int) -> str:
        start, end = self.line_bounds(line)
        return self.text[start:end].rstrip("\r\n")

    def encode(self) -> bytes:
        return self.bom + self.text.encode(self.encoding, "surrogateescape")


def encoding_of(start: bytes) -> str:
    """The codec for a stream that starts with these bytes: UTF-8, -16 or -32, with or without a byte order mark."""
    return json.detect_encoding(start)


def decode(path: str, data: bytes) -> Document:
    """A file's text. A byte of a legacy code page becomes a lone surrogate, which encodes to that byte again."""
    encoding = encoding_of(data)
    bom = data[: len("".encode(encoding))]
    try:
        text = data.decode(encoding, "surrogateescape")
    except UnicodeDecodeError as error:
        raise InputError(f"not valid {error.encoding.upper()} at byte {error.start}", path) from None
    if "\0" in text:
        raise InputError("a binary file", path)
    return Document(path, text, _MARKED.get(bom, encoding), bom)


class Edit(NamedTuple):
    """Replace a span with new text; an empty span inserts."""

    span: Span
    text: str
    reason: str


def redact(text: str) -> str:
    """Hide the credentials that addresses carry: user information, conda tokens and secret query values."""
    if "://" not in text:
        return text
    # A password that was not percent-encoded may hold `/`, `#` or `@`.
    host_and_port = r"(?:[\w-]{1,63}\.[\w.-]{1,200}|localhost):\d{1,5}/"
    text = re.sub(
        rf"""(?<=://)(?!{host_and_port})[^\s/:@'"]{{0,200}}:(?!\$)[^\s'"]{{1,1000}}@(?=[\w\[$])""", "***@", text
    )
    text = re.sub(r"(://)(?!git@)[^/\s]+@", r"\1***@", text)
    text = re.sub(r"/t/[\w-]{8,}(?=/)", "/t/***", text)
    return re.sub(
        r"(?i)([?&][\w-]{0,40}(?:token|key|secret|sig|signature|password|credential)=)[^&\s\"']+", r"\1***", text
    )
