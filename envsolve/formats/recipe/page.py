"""The commands on a page, each with the headings and remarks that it stands under."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from envsolve.formats.recipe.markup import CodeBlock, Element, Heading, Prose
from envsolve.formats.shell.interpreter import INSTALLS
from envsolve.formats.shell.programs import KNOWN
from envsolve.formats.shell.text import Stretch, Text

_PROMPT = re.compile(r"(?:\([\w.-]+\)\s*)?(?:[\w@.:~/\\-]{0,80}[$>]\s+|[$!%]\s*(?=[a-z]))?")
_PROGRAM = re.compile(r"\(?(?:\w+=|export\s|\./|(?:[\w.~${}/-]*/)?([\w.-]+?)[\d.]*(?:\s|$))")
_INLINE = re.compile(r"(`+)([^`]{4,2000})\1|<code>([^<]{4,2000})</code>")
_PLACEHOLDER = re.compile(r"(?<=[\s=/])<[A-Za-z][\w /|-]{0,60}>|(?<=-n )\[[\w -]+\]")
_LIST_ITEM = re.compile(r"[\s>]*(?:[-*+]|\d+[.)])\s")
_TAGGED = re.compile(r"(?:\s|<(?:pre|code|p)\b[^>]{0,200}>)*(.*?)(?:</?(?:pre|code|p|br) ?/?>|$)")
_ENGLISH = re.compile(r"\s(?:a|and|are|can|does|for|if|in|is|it|of|or|that|the|to|will|with|you)\s|[a-z][.,:?]$|`")


@dataclass(frozen=True, slots=True)
class Label:
    """What a group of commands stands under: a heading, the prose before a block, or a comment in it."""

    kind: Literal["heading", "block", "comment"]
    start: int
    text: str


@dataclass(frozen=True, slots=True)
class PageCommand:
    text: Text
    labels: tuple[Label, ...]
    """From the outermost in."""
    in_sentence: bool = False
    """Whether it is quoted in running prose, where it is more often a remark than a step."""

    @property
    def start(self) -> int:
        return self.text.bounds(0, 0)[0]

    @property
    def headings(self) -> tuple[Label, ...]:
        return tuple(label for label in self.labels if label.kind == "heading")


@dataclass(slots=True)
class Page:
    commands: list[PageCommand] = field(default_factory=list)
    prose: list[tuple[Prose, tuple[Label, ...]]] = field(default_factory=list)
    """Each line with its headings."""


def read(elements: Iterable[Element]) -> Page:
    page, open_headings, lead, new_paragraph = Page(), list[Heading](), "", False
    headings: tuple[Label, ...] = ()
    for element in _with_bare_commands(elements):
        if isinstance(element, Heading):
            open_headings = [
                each for each in (*open_headings, element) if each.level < element.level or each is element
            ]
            headings, lead = tuple(Label("heading", own.start, own.title) for own in open_headings if own.title), ""
        elif isinstance(element, CodeBlock) and element.lines:
            page.commands += _in_block(element.lines, (*headings, Label("block", element.lines[0][0], lead)))
            lead = ""
        elif isinstance(element, Prose) and element.line.strip(" \t>"):
            page.prose.append((element, headings))
            lead = "" if new_paragraph or _LIST_ITEM.match(element.line) else lead
            inline = list(_in_line(element, headings, lead))
            page.commands += inline
            lead = "" if inline else f"{lead} {element.line.strip()}".strip()[-400:]
        new_paragraph = isinstance(element, Prose) and not element.line.strip(" \t>")
    return page


def _with_bare_commands(elements: Iterable[Element]) -> Iterator[Element]:
    """Lines that are commands from end to end form a block, as in a plain-text README or under `<pre>`."""
    rows: list[Stretch] = []
    for element in elements:
        if isinstance(element, Prose) and (tagged := _TAGGED.match(element.line[:4000])):
            row = (element.start + tagged.start(1), tagged[1].rstrip())
            if (rows and rows[-1][1].endswith("\\")) or _is_bare_command(row):
                rows.append(row)
                continue
        if rows:
            yield CodeBlock(rows)
            rows = []
        yield element
    if rows:
        yield CodeBlock(rows)


def _is_bare_command(row: Stretch) -> bool:
    code = row[1].partition(" #")[0]
    is_step = re.search(rf"{INSTALLS}|\bgit clone |\bcd \S+$", code)
    return bool(is_step and not _ENGLISH.search(code) and _command(Text.join([row])))


def _in_block(rows: list[Stretch], labels: tuple[Label, ...]) -> Iterator[PageCommand]:
    comment, used = Label("comment", rows[0][0], ""), False
    stretches: list[Stretch] = []
    for start, line in [*rows, (0, "")]:
        content = line.replace("\N{NO-BREAK SPACE}", " ").rstrip()
        if content.startswith("#"):
            if not stretches:
                said = content.lstrip("# ") if used else f"{comment.text} {content.lstrip('# ')}".strip()
                comment, used = Label("comment", start, said[-400:]), False
            continue
        if content:
            stretches.append((start, content.removesuffix("\\") + " " * content.endswith("\\")))
        if stretches and not content.endswith(("\\", "&&")):
            if command := _command(Text.join(stretches)):
                yield PageCommand(command, (*labels, comment))
            stretches, used = [], True
        if not content and used:
            comment, used = Label("comment", start, ""), False


def _in_line(prose: Prose, headings: tuple[Label, ...], lead: str) -> Iterator[PageCommand]:
    since = 0
    for match in _INLINE.finditer(prose.line):
        start, code = (
            prose.start + match.start(2 if match[2] else 3),
            (match[2] or match[3]).replace("\N{NO-BREAK SPACE}", " "),
        )
        if " " in code.strip() and (command := _command(Text.join([(start, code)]))):
            before = prose.line[since : match.start()]
            alone = not since and not re.search(r"\w", before)
            labels = (*headings, Label("block", start, lead if alone else before[-400:].strip()))
            yield PageCommand(command, labels, in_sentence=not (alone or _LIST_ITEM.match(prose.line)))
            since = match.end()


def _command(text: Text) -> Text | None:
    """A line without its prompt, and with a closing remark in brackets made a comment, if it runs a known program."""
    prompt = _PROMPT.match(text.value, len(text.value) - len(text.value.lstrip()))
    text = text.slice(prompt.end() if prompt else 0, len(text.value))
    program = _PROGRAM.match(text.value[:300])
    if not program or (program[1] and program[1] not in KNOWN and not program[1].endswith(".sh")):
        return None
    if remark := re.search(r"\s\((?![^)]*[$&;])[^()]*\s[^()]*\)\s*$|\s\(optional\)\s*$", text.value[:2000]):
        return replace(text, value=f"{text.value[: remark.start()]} #{remark[0][2:]}")
    return replace(text, value=_PLACEHOLDER.sub(_filled, text.value))


def _filled(placeholder: re.Match[str]) -> str:
    """To the shell, <name> would be two redirects. Of <a|b> the first is taken. The length stays."""
    first = placeholder[0][1:].partition("|")[0]
    return first.ljust(len(placeholder[0])) if "|" in placeholder[0] else re.sub(r"\W", "_", placeholder[0])
