"""TOML with places: tomllib gives the values, and a scanner here finds where each one is written."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

from envsolve.formats.syntax.pasted import without_surroundings
from envsolve.model.errors import InputError
from envsolve.model.text import Document

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MAX_DEPTH = 64
MAX_MARKS = 250_000
"""Commas, equals signs, opening brackets and escapes, which is about the number of values."""
MAX_CHARACTERS = 6_000_000
"""Both limits keep tomllib within seconds. A lock's lists of files are taken out first, and do not count."""
Form = Literal["missing", "scalar", "array", "inline", "header", "dotted", "implied", "tables"]
"""Tables are `inline`, opened by a `header`, made by `dotted` keys, or `implied` by a longer header."""
Path = tuple[str | int, ...]

_BASIC = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_KEY_PART = rf"""[ \t]*([\w-]+|{_BASIC}|'[^'\n]*')[ \t]*"""
_KEY = re.compile(_KEY_PART)
_LONG_KEY = re.compile(rf"[\n{{,\[](?:{_KEY_PART}\.){{{MAX_DEPTH}}}")
_SCALAR = re.compile(
    rf'''"""[^"\\]*(?:(?:\\[\s\S]|"(?!""))[^"\\]*)*"{{3,5}}|\'\'\'[\s\S]*?'{{3,5}}|{_BASIC}|'[^'\n]*\''''
    r"|[\w+-][\w+:.-]*(?: \d\d:[\w+:.-]*)?"
)
_BLANK = re.compile(r"\s*(?:#[^\n]*\s*)*")
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


class TomlNode:
    """A value and its place. Indexing never fails: an absent key gives a `missing` node, which is false."""

    __slots__ = (
        "children",
        "end",
        "entry",
        "form",
        "items",
        "key_end",
        "key_start",
        "parent",
        "start",
        "step",
        "value",
    )

    def __init__(self, form: Form, parent: TomlNode | None = None, step: str | int = "", start: int = 0) -> None:
        self.form = form
        self.parent = parent
        self.step = step
        self.value: Any = None
        self.children: dict[str, TomlNode] = {}
        self.items: list[TomlNode] = []
        self.start = self.end = start
        """The value's text; for a table with a header, from the header to the end of its last entry."""
        self.entry = self.key_start = self.key_end = start
        """Where its `key = value` starts, and the last part of that key."""

    def __bool__(self) -> bool:
        return self.form != "missing"

    def __getitem__(self, step: str | int) -> TomlNode:
        if isinstance(step, int):
            return self.items[step] if step < len(self.items) else TomlNode("missing", self, step)
        return self.children.get(step) or TomlNode("missing", self, step)

    @property
    def key(self) -> str:
        return str(self.step)

    @property
    def text(self) -> str:
        """The value if it is a string, and otherwise empty."""
        return self.value if isinstance(self.value, str) else ""

    @property
    def texts(self) -> list[str]:
        return [item.text for item in self.items if item.text]

    @property
    def each(self) -> list[TomlNode]:
        """For a key that takes one value or a list of them."""
        return self.items if isinstance(self.value, list) else [self] if self else []

    @property
    def path(self) -> Path:
        return () if self.parent is None else (*self.parent.path, self.step)

    def at(self, path: Path) -> TomlNode:
        return self[path[0]].at(path[1:]) if path else self

    def walk(self) -> Iterator[TomlNode]:
        yield self
        for child in (*self.children.values(), *self.items):
            yield from child.walk()


def parse(document: Document) -> TomlNode:
    """The root table of a document."""
    values = load(document.text, document.path)
    root = _Scanner(_plain(document.text), document.path).scan()
    _fill(root, values)
    return root


def load(text: str, path: str) -> dict[str, Any]:
    """The values alone. Inline tables may run over several lines, as TOML 1.1, uv and pixi allow."""
    if len(text) > MAX_CHARACTERS or sum(map(text.count, ",=[\\")) > MAX_MARKS:
        raise InputError(f"over the limit for TOML of {MAX_MARKS:,} values and {MAX_CHARACTERS:,} characters", path)
    text = _plain(text)
    if long_key := _LONG_KEY.search("\n" + text):  # tomllib needs quadratic memory for these.
        raise InputError(_TOO_DEEP, path, _line(text, long_key.start()))
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        failure, tried = error, text
    scanner = _Scanner(text, path)
    with suppress(_Malformed):
        if "{" in text or isinstance(failure, RecursionError):
            scanner.scan()
    if scanner.loose:
        tried = _blank(text, scanner.loose)
        try:
            return tomllib.loads(tried)
        except (ValueError, RecursionError) as error:
            failure = error
    cause, _, place = str(failure).partition(" (at ")
    raise InputError(f"not valid TOML: {cause[:1].lower()}{cause[1:200]}", path, _line(text, _offset(tried, place)))


def _plain(text: str) -> str:
    """Old Mac line ends, and a paste's no-break spaces and surroundings, replaced so that offsets hold."""
    text = text.replace("\xa0", " ")
    if '"""' not in text and "'''" not in text:  # A long string may quote a terminal session.
        text = without_surroundings(text)
    return re.sub(r"\r(?!\n)", "\n", text) if "\r" in text else text


def _line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _offset(text: str, place: str) -> int:
    match = re.match(r"line (\d+), column (\d+)", place)
    if not match:
        return len(text.rstrip())
    return len(text) - len(text.split("\n", int(match[1]) - 1)[-1]) + int(match[2]) - 1


def _blank(text: str, stretches: list[tuple[int, int]]) -> str:
    pieces, done = [], 0
    for start, end in sorted(stretches):
        pieces += [text[done:start], " " * (end - start)]
        done = end
    return "".join(pieces) + text[done:]


def _fill(node: TomlNode, value: Any) -> None:
    node.value = value
    for key, child in node.children.items():
        _fill(child, value[key])
    for item, inner in zip(node.items, value if node.items else (), strict=True):
        _fill(item, inner)


class _Malformed(Exception):
    """The scanner lost its way. tomllib says why."""


class _Scanner:
    def __init__(self, text: str, path: str) -> None:
        self.text = text
        self.path = path
        self.at = 0
        self.loose: list[tuple[int, int]] = []
        """Line ends, comments and last commas in inline tables, which TOML 1.0 forbids."""

    def scan(self) -> TomlNode:
        root = table = TomlNode("header")
        while self._skip() < len(self.text):
            if self.text[self.at] == "[":
                table = self._header(root)
            else:
                self._entry(table)
            table.end = self.at
        return root

    def _skip(self) -> int:
        self.at = self._match(_BLANK).end()
        return self.at

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self.text, self.at)
        if not match:
            raise _Malformed
        return match

    def _take(self, mark: str) -> bool:
        found = self.text.startswith(mark, self.at)
        self.at += len(mark) * found
        return found

    def _key(self, table: TomlNode, between: Form) -> TomlNode:
        """Follow a dotted key. Its last node is `missing` when it is new."""
        start = self.at
        while True:
            match = self._match(_KEY)
            self.at = match.end()
            name = _unquoted(match[1])
            if name not in table.children:
                node = table.children[name] = TomlNode("missing", table, name, start)
                node.key_start, node.key_end = match.span(1)
            node = table.children[name]
            if not self._take("."):
                return node
            node.form = node.form if node else between
            table = node.items[-1] if node.items else node

    def _header(self, root: TomlNode) -> TomlNode:
        start = self.at
        repeated = self._take("[[") or not self._take("[")
        node = self._key(root, "implied")
        if not self._take("]]" if repeated else "]"):
            raise _Malformed
        if repeated:
            node.form = "tables"
            node.items.append(TomlNode("header", node, len(node.items)))
            node = node.items[-1]
        node.form = "header"
        node.entry = node.start = start
        return node

    def _entry(self, table: TomlNode) -> None:
        start = self.at
        node = self._key(table, "dotted")
        if not self._take("="):
            raise _Malformed
        node.entry = start
        self._skip()
        self._value(node, len(node.path))
        while node.parent is not None and node.parent.form == "dotted":
            node = node.parent
            node.end = self.at

    def _value(self, node: TomlNode, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError(_TOO_DEEP, self.path, _line(self.text, self.at))
        node.start = self.at
        if self._take("["):
            node.form = "array"
            self._array(node, depth + 1)
        elif self._take("{"):
            node.form = "inline"
            self._inline(node)
        else:
            node.form = "scalar"
            self.at = self._match(_SCALAR).end()
        node.end = self.at

    def _array(self, node: TomlNode, depth: int) -> None:
        while self._skip() and not self._take("]"):
            node.items.append(TomlNode("scalar", node, len(node.items), self.at))
            self._value(node.items[-1], depth)
            self._skip()
            self._take(",")

    def _inline(self, node: TomlNode) -> None:
        self._skip_loose()
        while not self._take("}"):
            self._entry(node)
            self._skip_loose()
            comma = self.at
            if self._take(","):
                self._skip_loose()
                if self.text.startswith("}", self.at):
                    self.loose.append((comma, comma + 1))

    def _skip_loose(self) -> None:
        start = self.at
        if "\n" in self.text[start : self._skip()]:
            self.loose.append((start, self.at))


def _unquoted(key: str) -> str:
    if key[0] == '"' and "\\" in key:
        try:
            return next(iter(tomllib.loads(f"{key} = 0")))
        except ValueError:
            raise _Malformed from None
    return key[1:-1] if key[0] in "\"'" else key
