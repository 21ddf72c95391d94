"""A Dockerfile cut into instructions by BuildKit's rules: continuations, comments inside them, and heredocs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from envsolve.formats.shell.text import Stretch, Text, lines
from envsolve.model.errors import InputError
from envsolve.model.text import Document

_HEREDOC = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<!\S)\d{0,2}<<-?[ \t]{0,8}(["']?)([A-Za-z_][\w.-]*)\1(?![^\s;&|>)])"""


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
    rest = lines(document.text)
    while stretches := _continued(rest, escape):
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
                body = _heredoc(rest, name)
                if not body:
                    cause = f"the heredoc `{name[:40]}` is never closed"
                    raise InputError(cause, document.path, document.span(start, start).line)
                heredocs[name] = Text.join(body[:-2] or [(body[0][0], "")])
                stretches += body
            text = Text.join(stretches)
        script = text.slice(head.end(), len(text.value)) if heredocs else arguments
        yield Instruction(keyword, start, last, flags, arguments, heredocs, script)


def _continued(rest: Iterator[Stretch], escape: str) -> list[Stretch]:
    """The next instruction's lines, without their continuation marks."""
    stretches = []
    for start, line in rest:
        content = line.rstrip()
        if not content or content.lstrip().startswith("#"):
            continue
        stretches.append((start, content.removesuffix(escape)))
        if not content.endswith(escape):
            break
    return stretches


def _heredoc(rest: Iterator[Stretch], name: str) -> list[Stretch]:
    """Each line and its end, up to and with the closing one; empty when there is none."""
    body = []
    for start, line in rest:
        closes = line.strip() == name
        body += [(start, name if closes else line), (start + len(line), "\n")]
        if closes:
            return body
    return []
