"""A Dockerfile cut into instructions by BuildKit's rules: continuations, comments inside them, and heredocs."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

from envsolve.model.errors import InputError
from envsolve.model.text import Document

_Line = tuple[int, str]
_HEREDOC = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<!\S)\d{0,2}<<-?[ \t]{0,8}(["']?)([A-Za-z_][\w.-]*)\1(?![^\s;&|>)])"""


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

    @staticmethod
    def join(stretches: list[_Line]) -> Text:
        origins, values = zip(*stretches, strict=True)
        return Text("".join(values), tuple(accumulate(map(len, values[:-1]), initial=0)), origins)

    def bounds(self, start: int, end: int) -> tuple[int, int]:
        """Where `value[start:end]` lies in the document."""
        if self.stands_for:
            return self.stands_for
        first = bisect_right(self.cuts, start) - 1
        last = max(first, bisect_left(self.cuts, end) - 1)
        return self.origins[first] + start - self.cuts[first], self.origins[last] + end - self.cuts[last]

    def slice(self, start: int, end: int) -> Text:
        inner = range(bisect_right(self.cuts, start), bisect_left(self.cuts, end))
        cuts = (0, *(self.cuts[index] - start for index in inner))
        origins = (self.bounds(start, start)[0], *(self.origins[index] for index in inner))
        return replace(self, value=self.value[start:end], cuts=cuts, origins=origins)


@dataclass(frozen=True, slots=True)
class Instruction:
    keyword: str
    """In capitals."""
    start: int
    end: int
    flags: tuple[Text, ...]
    arguments: Text
    heredocs: dict[str, Text]
    script: Text
    """The arguments with their heredocs after them, as a shell gets them."""


def escape_character(document: Document) -> str:
    directives = re.match(r"(?:[ \t]*#[ \t]*\w+[ \t]*=[^\r\n]*(?:\r\n?|\n))*", document.text[:4096])
    return "`" if directives and re.search(r"(?i)#[ \t]*escape[ \t]*=[ \t]*`", directives[0]) else "\\"


def instructions(document: Document) -> Iterator[Instruction]:
    escape = escape_character(document)
    lines = ((match.start(), match[1]) for match in re.finditer(r"([^\r\n]*)(?:\r\n?|\n|\Z)", document.text))
    while stretches := _continued(lines, escape):
        text = Text.join(stretches)
        head = re.match(r"\s*(\S+)((?:\s+--\S+)*)\s*", text.value)
        if not head:
            continue
        keyword, end = head[1].upper(), max(head.end(), len(text.value.rstrip()))
        flags = tuple(text.slice(*flag.span()) for flag in re.compile(r"\S+").finditer(text.value, *head.span(2)))
        arguments = text.slice(head.end(), end)
        start, last = text.bounds(head.start(1), end)
        heredocs = {}
        if "<<" in arguments.value and keyword in ("RUN", "COPY", "ADD", "ONBUILD"):
            stretches.append((last, "\n"))
            for name in (match[2] for match in re.finditer(_HEREDOC, arguments.value) if match[2]):
                body = _heredoc(lines, name)
                if not body:
                    cause = f"the heredoc `{name[:40]}` is never closed"
                    raise InputError(cause, document.path, document.span(start, start).line)
                heredocs[name] = Text.join(body[:-2] or [(body[0][0], "")])
                stretches += body
            text = Text.join(stretches)
        script = text.slice(head.end(), len(text.value)) if heredocs else arguments
        yield Instruction(keyword, start, last, flags, arguments, heredocs, script)


def _continued(lines: Iterator[_Line], escape: str) -> list[_Line]:
    """The next instruction's lines, without their continuation marks."""
    stretches = []
    for start, line in lines:
        content = line.rstrip()
        if not content or content.lstrip().startswith("#"):
            continue
        stretches.append((start, content.removesuffix(escape)))
        if not content.endswith(escape):
            break
    return stretches


def _heredoc(lines: Iterator[_Line], name: str) -> list[_Line]:
    """Each line and its end, up to and with the closing one; empty when there is none."""
    body = []
    for start, line in lines:
        closes = line.strip() == name
        body += [(start, name if closes else line), (start + len(line), "\n")]
        if closes:
            return body
    return []
