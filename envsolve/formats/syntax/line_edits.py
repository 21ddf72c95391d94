"""Edits to one document: whole lines put in or taken out, and text replaced within a line."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from envsolve.model.text import Document, Edit

_TOKEN = re.compile(r"[\w.+*]+|.", re.DOTALL)
_COMMENT = re.compile(r"""["']?[ \t,]*(#(?! ?via\b|[ \t]*\[[^\[\]\r\n]*\][ \t]*(?:[\r\n]|\Z))[^\r\n]*)""")


@dataclass
class LineEdits:
    document: Document
    _within: list[Edit] = field(default_factory=list)
    _removed: dict[int, str] = field(default_factory=dict)
    _inserted: dict[int, list[tuple[str, str]]] = field(default_factory=dict)

    def line_at(self, offset: int) -> int:
        return self.document.span(offset, offset).line

    def replace(self, start: int, end: int, text: str, reason: str) -> None:
        """Replace characters, leaving alone the words at either end that stay the same."""
        if self.document.text[start:end] == text:
            return
        old, new = _TOKEN.findall(self.document.text[start:end]), _TOKEN.findall(text)
        # One old word always remains, so that the edit cannot trade places with an insertion beside it.
        while len(old) > 1 and new and old[-1] == new[-1]:
            end -= len(old.pop())
            new.pop()
        same = 0
        while same < min(len(old) - 1, len(new)) and old[same] == new[same]:
            start += len(old[same])
            same += 1
        self._within.append(Edit(self.document.span(start, end), "".join(new[same:]), reason))

    def remove(self, start: int, end: int, reason: str) -> None:
        """Take out the lines that hold the characters `start:end`."""
        for line in range(self.line_at(start), self.line_at(max(start, end - 1)) + 1):
            self._removed.setdefault(line, reason)

    def remove_keeping_comment(self, start: int, end: int, reason: str) -> None:
        """Like `remove`, but a comment after the characters stays, on a line of its own."""
        first, last = self.line_at(start), self.line_at(max(start, end - 1))
        if comment := self.comment_after(end):
            line = self.document.line(first)
            self.insert(first, line[: len(line) - len(line.lstrip(" \t"))] + comment, reason)
        self.remove(self._start_of(first), self._end_of(last), reason)

    def comment_after(self, end: int) -> str:
        """The author's comment on an entry. A selector, or pip-compile's note of what needs the entry, is none."""
        found = _COMMENT.match(self.document.text, end)
        return found[1].rstrip() if found else ""

    def insert(self, line: int, text: str, reason: str) -> None:
        """Put new lines before a line, which may be the one past the last."""
        self._inserted.setdefault(line, []).append((text.replace("\n", self.document.newline), reason))

    def append(self, text: str, reason: str) -> None:
        """Put new lines after the last one that is not blank."""
        content = len(self.document.text.rstrip())
        self.insert(self.line_at(content - 1) + 1 if content else 1, text, reason)

    def edits(self) -> list[Edit]:
        document, newline = self.document, self.document.newline
        tail = self._open_tail()
        found = list(self._within)
        for line in sorted({*self._inserted, *self._removed}):
            # Where the file lacks a final line end, each of its last lines takes the line end before it instead.
            leading = line >= tail > 1
            start = self._end_of(line - 1) if leading else self._start_of(line)
            for text, reason in self._inserted.get(line, ()):
                found.append(Edit(document.span(start, start), newline + text if leading else text + newline, reason))
            if line in self._removed:
                end = self._end_of(line) if leading else self._start_of(line + 1)
                found.append(Edit(document.span(start, end), "", self._removed[line]))
        if tail == 1 and (last := next((edit for edit in reversed(found) if edit.text), None)):
            found[found.index(last)] = Edit(last.span, last.text.removesuffix(newline), last.reason)
        return found

    def _open_tail(self) -> float:
        """The first line from which all the rest is new or removed, in a file without a final line end."""
        text = self.document.text
        if not text or text[-1] in "\r\n":
            return float("inf")
        line = self.line_at(len(text))
        while line in self._removed:
            line -= 1
        return line + 1

    def _start_of(self, line: int) -> int:
        size = len(self.document.text)
        return self.document.line_bounds(line)[0] if line <= self.line_at(size) else size

    def _end_of(self, line: int) -> int:
        return self._start_of(line) + len(self.document.line(line))


def trimmed(whole: str, start: int, end: int, text: str) -> tuple[int, int, str]:
    """The same replacement, less the start and the end that it leaves as they are."""
    head = _shared(whole[start:end], text)
    tail = _shared(whole[start + head : end][::-1], text[head:][::-1])
    return start + head, end - tail, text[head : len(text) - tail]


def _shared(one: str, other: str) -> int:
    """The length of the common prefix."""
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
