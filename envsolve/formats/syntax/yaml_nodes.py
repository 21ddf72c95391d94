"""YAML as PyYAML's nodes, which keep their places and every scalar as text, composed within fixed limits."""

from __future__ import annotations

import gc
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from envsolve.formats.syntax.pasted import without_surroundings
from envsolve.model.errors import InputError
from envsolve.model.text import Document, Span

MAX_DEPTH = 64
MAX_NODES = 600_000
"""Counted with aliases written out, so that no walk over the result can run away."""

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_REFUSED_BY_YAML = "[\t\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\xa0\u2028\u2029\udc80-\udcff\ufeff\ufffe\uffff]"
_MAX_TABBED = 2**18
_TOO_MANY = f"more than {MAX_NODES:,} YAML values"


def compose(document: Document) -> Node | None:
    """The file's one YAML document, or None when it is empty. Marks index `document.text`. Raises InputError."""
    text = document.text
    if 2 * text.count(": ") + sum(map(text.count, ("- ", ",", "-\n", ":\n"))) > MAX_NODES:
        raise InputError(_TOO_MANY, document.path)
    collecting = gc.isenabled()
    gc.disable()  # Nodes hold no cycles, and collecting among them doubles the time for a lock file.
    try:
        if len(text) < _MAX_TABBED and "\t" in text and re.search(r"(?m)^ *\t", text):
            return _compose_tabbed(document)
        return _compose(text, document.path)
    finally:
        if collecting:
            gc.enable()


def pairs(node: Node | None) -> Iterator[tuple[str, Node]]:
    """A mapping's entries in order, keys in lower case and merge keys followed; nothing for any other node."""
    for key, value in node.value if isinstance(node, MappingNode) else ():
        if key.value == "<<":
            for merged in items(value) or [value]:
                yield from pairs(merged)
        elif isinstance(key, ScalarNode):
            yield key.value.lower(), value


def mapping(node: Node | None) -> dict[str, Node]:
    return dict(pairs(node))


def items(node: Node | None) -> list[Node]:
    """A sequence's items; none for any other node."""
    return node.value if isinstance(node, SequenceNode) else []


def scalar(node: Node | None) -> str:
    """A scalar's text; empty for any other node."""
    return node.value if isinstance(node, ScalarNode) else ""


def span(document: Document, node: Node) -> Span:
    """Where a node stands. A scalar's span leaves out its quotes, anchor and tag."""
    start, end = node.start_mark.index, node.end_mark.index
    if isinstance(node, ScalarNode):
        text = document.text[start:end]
        if text.startswith(("&", "!")) and (prefix := re.match(r"(?:[&!]\S*\s+)+", text)):
            start += prefix.end()
        if node.style in ("'", '"'):
            start, end = start + 1, end - 1
    return document.span(start, end)


def end_of(node: Node) -> int:
    """Where a node's own text ends. A block's end mark lies further on, past any comments."""
    while not isinstance(node, ScalarNode) and node.value and not getattr(node, "flow_style", False):
        last = node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1]
        if last.end_mark.index < node.start_mark.index:  # An alias, whose marks are its anchor's.
            break
        node = last
    end: int = node.end_mark.index
    return end


def _compose(text: str, path: str) -> Node | None:
    # PyYAML's own composer recurses without a limit, and its C version then overruns the stack.
    loader = _Loader(_blanked(text))
    try:
        return _Composer(loader, path).root()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise InputError(f"not valid YAML: {cause}", path, mark.line + 1 if mark else None) from None
    finally:
        loader.dispose()


def _blanked(text: str) -> str:
    """Put spaces for prompts and fences, and for the characters that YAML refuses or takes for line ends."""
    text = without_surroundings(text)
    if text.replace("\n", "").isprintable():
        return text
    refused, position = re.compile(_REFUSED_BY_YAML), 0
    while found := refused.search(text, position):
        text, position = text.replace(found[0], " "), found.end()
    return text


class _Composer:
    def __init__(self, loader: Any, path: str) -> None:
        self._next = loader.get_event
        self._path = path
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._count = 0
        self._deepest = 0

    def root(self) -> Node | None:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return None
        node = self._node(self._next(), 0)
        self._next()
        if isinstance(self._next(), yaml.DocumentStartEvent) and getattr(extra := self._next(), "value", True):
            raise InputError("holds a second YAML document", self._path, extra.start_mark.line + 1)
        return node

    def _node(self, event: Any, depth: int) -> Node:
        kind, before = type(event), self._count
        if kind is yaml.AliasEvent:
            return self._alias(event, depth)
        self._count += 1
        if self._count > MAX_NODES:
            raise InputError(_TOO_MANY, self._path)
        if kind is yaml.ScalarEvent:
            node: Node = ScalarNode("", event.value, event.start_mark, event.end_mark, event.style)
            height = 0
        else:
            outside, self._deepest = self._deepest, depth
            node = self._collection(event, depth)
            height, self._deepest = self._deepest - depth + 1, max(outside, self._deepest)
        if event.anchor:
            self._anchors[event.anchor] = node, self._count - before, height
        return node

    def _collection(self, start: Any, depth: int) -> Node:
        self._check(start, depth)
        children = []
        while type(event := self._next()) not in (yaml.SequenceEndEvent, yaml.MappingEndEvent):
            children.append(self._node(event, depth + 1))
        place = start.start_mark, event.end_mark, start.flow_style
        if type(start) is yaml.SequenceStartEvent:
            return SequenceNode("", children, *place)
        return MappingNode("", list(zip(children[::2], children[1::2], strict=True)), *place)

    def _alias(self, event: Any, depth: int) -> Node:
        if event.anchor not in self._anchors:
            cause = f"not valid YAML: `*{event.anchor[:40]}` refers to no finished value"
            raise InputError(cause, self._path, event.start_mark.line + 1)
        node, count, height = self._anchors[event.anchor]
        self._count += count
        self._deepest = max(self._deepest, depth + height - 1)
        self._check(event, depth + height)
        return node

    def _check(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError(f"YAML nested more than {MAX_DEPTH} levels deep", self._path, event.start_mark.line + 1)
        if self._count > MAX_NODES:
            raise InputError(f"{_TOO_MANY} once its aliases are written out", self._path, event.start_mark.line + 1)


def _compose_tabbed(document: Document) -> Node | None:
    """YAML forbids tabs in indents. Take the tab width under which the file holds together."""
    for width in (4, 2, 8):
        with suppress(InputError):
            root = _compose_with_tabs_of(width, document)
            if not any(_runs_on(node) for node in _walk(root)):
                return root
    return _compose_with_tabs_of(4, document)


def _compose_with_tabs_of(width: int, document: Document) -> Node | None:
    lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", document.text)
    indents = [line[: len(line) - len(line.lstrip(" \t"))] for line in lines]
    wide = [indent.expandtabs(width) for indent in indents]
    text = "".join(new + line[len(old) :] for old, new, line in zip(indents, wide, lines, strict=True))
    root = _compose(text, document.path)

    def moved(mark: Any) -> Any:
        if mark.line >= len(lines):
            return yaml.Mark("", len(document.text), mark.line, 0, None, 0)
        column = max(0, mark.column - len(wide[mark.line]) + len(indents[mark.line]))
        return yaml.Mark("", document.line_bounds(mark.line + 1)[0] + column, mark.line, column, None, 0)

    for node in {id(node): node for node in _walk(root)}.values():
        node.start_mark, node.end_mark = moved(node.start_mark), moved(node.end_mark)
    return root


def _walk(node: Node | None) -> Iterator[Node]:
    pending = [node] if node else []
    while pending:
        yield (node := pending.pop())
        pending += [part for pair in node.value for part in pair] if isinstance(node, MappingNode) else items(node)


def _runs_on(node: Node) -> bool:
    """Whether a plain scalar swallowed the next line, as one does when that line is indented too far."""
    return isinstance(node, ScalarNode) and not node.style and node.start_mark.line != node.end_mark.line
