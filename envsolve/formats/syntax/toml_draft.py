"""A TOML document being edited. Each operation sees what the earlier ones wrote, and follows the file's own style."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from envsolve.formats.syntax import toml_nodes
from envsolve.formats.syntax.line_edits import trimmed
from envsolve.formats.syntax.toml_nodes import Path, TomlNode
from envsolve.model.text import Document, Edit

Value = str | int | Sequence["Value"] | Mapping[str, "Value"]

_COMMA = re.compile(r"\s*(?:#[^\r\n]*[\r\n]\s*)*,")
_REST_OF_LINE = re.compile(r"[ \t]*(#[^\r\n]*)?(\r\n?|\n|\Z)")


@dataclass(frozen=True, slots=True)
class _Splice:
    """The original's characters `start:end` have become `length` others."""

    start: int
    end: int
    length: int
    reasons: tuple[str, ...]

    @property
    def growth(self) -> int:
        return self.length - (self.end - self.start)


class TomlDraft:
    def __init__(self, document: Document) -> None:
        self._original = self.document = document
        self._newline = document.newline
        self._root: TomlNode | None = None
        self._splices: list[_Splice] = []
        self.reason = ""
        """The reason for the operations that follow."""
        strings = [node for node in self.root.walk() if node.text]
        self._quote = "'" if 2 * sum(document.text[node.start] == "'" for node in strings) > len(strings) else '"'
        self._padding = "" if len(re.findall(r"= \{\w", document.text)) > document.text.count("= { ") else " "

    @property
    def root(self) -> TomlNode:
        self._root = self._root or toml_nodes.parse(self.document)
        return self._root

    @property
    def _text(self) -> str:
        return self.document.text

    def edits(self) -> list[Edit]:
        edits, shift = [], 0
        for splice in self._splices:
            text = self._text[splice.start + shift :][: splice.length]
            shift += splice.growth
            if text != self._original.text[splice.start : splice.end]:
                edits.append(Edit(self._original.span(splice.start, splice.end), text, "; ".join(splice.reasons)))
        return edits

    def set(self, path: Path, value: Value) -> None:
        node = self.root.at(path)
        if not node:
            self._create(node, value)
        elif node.value != value:
            self._splice(node.start, node.end, self._render(value, self._text[node.start]))

    def update(self, path: Path, fields: Mapping[str, Value | None]) -> None:
        """Set keys of a table, and remove those whose value is None."""
        for key, value in sorted(fields.items(), key=lambda field: field[1] is None):
            if value is None:
                self.remove((*path, key))
            else:
                self.set((*path, key), value)

    def rename(self, path: Path, key: str) -> None:
        node = self.root.at(path)
        if node.form in ("dotted", "implied", "tables"):
            self.set((*path[:-1], key), node.value)
            self.remove(path)
        else:
            self._splice(node.key_start, node.key_end, _key(key))

    def append(self, path: Path, value: Value) -> None:
        """Add an item to a list, which is made if need be, from the one value that stands there if there is one."""
        node = self.root.at(path)
        if node.form == "array":
            like = self._text[node.items[-1].start] if node.items else ""
            self._add_member(node, node.items, self._render(value, like))
        elif node.form == "tables":
            self.add_table(path, value)
        elif node.form in ("scalar", "inline"):
            self._splice(node.start, node.end, f"[{self._text[node.start : node.end]}, {self._render(value)}]")
        else:
            self.remove(path)
            self.set(path, [node.value, value] if node else [value])

    def prepend(self, path: Path, value: Value) -> None:
        items = self.root.at(path).items
        if not items or items[0].form == "header":
            self.append(path, value)
            return
        first, indent = items[0], self._indent(items[0].entry)
        gap = " " if indent is None else self._newline + indent
        self._splice(first.start, first.start, f"{self._render(value, self._text[first.start])},{gap}")

    def add_table(self, path: Path, fields: Value) -> None:
        """Add to an array of tables."""
        node = self.root.at(path)
        if node.form == "array" or _within_value(node) or not isinstance(fields, Mapping):
            self.append(path, fields)
        else:
            self._add_section(node, f"[[{_dotted(path)}]]", fields)

    def remove(self, path: Path) -> None:
        node = self.root.at(path)
        if node.form in ("dotted", "implied", "tables", "header"):
            for part in [*node.children.values(), *node.items][::-1]:
                if node.form != "header" or part.start >= node.end:
                    self.remove(part.path)
            if node.form == "header":
                self._remove_section(self.root.at(path))
        elif node:
            self._remove_entry(node)

    def _create(self, missing: TomlNode, value: Value) -> None:
        path, table = missing.path, _existing(missing)
        holder = _holder(table)
        new_table = table is not missing.parent or table.form == "implied"
        if new_table and not _within_value(missing) and not any(isinstance(step, int) for step in path):
            self._add_section(missing, f"[{_dotted(path[:-1])}]", {missing.key: value})
            return
        entry = f"{_dotted(path[len(holder.path) :])} = {self._render(value)}"
        if holder.form == "inline":
            self._add_member(holder, sorted(_entries(holder), key=lambda node: node.start), entry)
        else:
            indent = self._indent(max(node.entry for node in [holder, *_entries(holder)])) or ""
            end = self._line_end(holder.end)
            self._splice(end, end, self._newline + indent + entry)

    def _add_section(self, node: TomlNode, header: str, fields: Mapping[str, Value]) -> None:
        """After the sections of the same tool, or else at the end of the file."""
        lines = [header, *(f"{_key(key)} = {self._render(value)}" for key, value in fields.items())]
        if node.parent and node.parent.form == "implied" and not header.startswith("[["):
            start = self._line_start(node.parent.start)
            if start and not self._text[self._line_start(len(self._text[:start].rstrip())) :].lstrip().startswith("#"):
                self._splice(start, start, self._newline.join([*lines, "", ""]))  # A table before its subtables.
                return
        family = node or self.root.at(node.path[:2] if node.path[0] in ("tool", "feature") else node.path[:1])
        ends = [each.end for each in family.walk() if each.form == "header"]
        end = self._line_end(max(ends)) if ends and family.form != "dotted" else len(self._text.rstrip("\r\n"))
        self._splice(end, end, self._newline.join(["", "", *lines] if end else [*lines, ""]))

    def _add_member(self, holder: TomlNode, members: Sequence[TomlNode], text: str) -> None:
        if not members:
            inside = self._text[holder.start + 1 : holder.end - 1]
            padding = self._padding if holder.form == "inline" and not inside else ""
            text = f"{self._newline}    {text}," if "\n" in inside else padding + text + padding
            self._splice(holder.start + 1, holder.start + 1, text)
            return
        last = members[-1]
        comma, indent = _COMMA.match(self._text, last.end), self._indent(last.entry)
        rest = _REST_OF_LINE.match(self._text, comma.end() if comma else last.end)
        if indent is None or not rest:
            gap = " " if indent is None else self._newline + indent
            self._splice(last.end, last.end, f",{gap}{text}")
            return
        self._splice(rest.start(2), rest.start(2), self._newline + indent + text + ("," if comma else ""))
        if not comma:
            self._splice(last.end, last.end, ",")

    def _remove_entry(self, node: TomlNode) -> None:
        start, end = node.entry, node.end
        if comma := _COMMA.match(self._text, end):
            self._splice(comma.end() - 1, comma.end(), "")
        rest, indent = _REST_OF_LINE.match(self._text, end), self._indent(start)
        before = self._text[:start].rstrip(" \t")
        if indent is not None and rest and not rest[1]:
            start, end = start - len(indent), rest.end()
            start -= len(self._newline) * (not rest[2] and start > 0)
        elif not comma and before.endswith(","):
            start = len(before) - 1
        elif rest and indent is None:
            start = len(before)
        else:
            end += len(self._text[end : end + 80]) - len(self._text[end : end + 80].lstrip(" \t"))
        self._splice(start, end, "")

    def _remove_section(self, node: TomlNode) -> None:
        start, end = len(self._text[: node.start].rstrip()), self._line_end(node.end)
        comments = re.findall(r"(?m)(?:^|\s)(#[^\"'\r\n]*)\r?$", self._text[node.start : end])
        self._splice(start, end, "".join(self._newline + comment for comment in comments))

    def _render(self, value: Value, like: str = "") -> str:
        if isinstance(value, str):
            literal = (like if like in ("'", '"') else self._quote) == "'" and not re.search(r"['\x00-\x1f]", value)
            return f"'{value}'" if literal else json.dumps(value, ensure_ascii=False)
        if isinstance(value, Mapping):
            fields = ", ".join(f"{_key(key)} = {self._render(inner)}" for key, inner in value.items())
            return f"{{{self._padding}{fields}{self._padding}}}"
        if isinstance(value, Sequence):
            return f"[{', '.join(self._render(item) for item in value)}]"
        return str(value).lower()

    def _line_start(self, offset: int) -> int:
        return max(self._text.rfind("\n", 0, offset), self._text.rfind("\r", 0, offset)) + 1

    def _line_end(self, offset: int) -> int:
        rest = _REST_OF_LINE.match(self._text, offset)
        return rest.start(2) if rest else offset

    def _indent(self, offset: int) -> str | None:
        """None when something else stands before the offset on its line."""
        before = self._text[self._line_start(offset) : offset]
        return None if before.strip() else before

    def _splice(self, start: int, end: int, text: str) -> None:
        """Change the draft's text, and fold the change into those that it touches."""
        if start < end and text:
            start, end, text = trimmed(self._text, start, end, text)
        kept, reasons, shift = [], [self.reason], 0
        low, high, earlier, touched = start, end, 0, 0
        for splice in self._splices:
            first = splice.start + shift
            shift += splice.growth
            if first + splice.length < start or first > end:
                kept.append(splice)
                earlier += splice.growth * (first < start)
            else:
                low, high = min(low, first), max(high, first + splice.length)
                touched += splice.growth
                reasons[-1:-1] = splice.reasons
        length = high - low + len(text) - (end - start)
        merged = _Splice(low - earlier, high - earlier - touched, length, tuple(dict.fromkeys(reasons)))
        self._splices = sorted([*kept, merged], key=lambda splice: splice.start)
        self.document = replace(self.document, text=self._text[:start] + text + self._text[end:])
        self._root = None


def _existing(node: TomlNode) -> TomlNode:
    return node if node or node.parent is None else _existing(node.parent)


def _holder(node: TomlNode) -> TomlNode:
    """The table in whose text a dotted key stands."""
    return _holder(node.parent) if node.form == "dotted" and node.parent else node


def _within_value(node: TomlNode) -> bool:
    return _holder(_existing(node)).form in ("inline", "array")


def _entries(table: TomlNode) -> Iterator[TomlNode]:
    """Each `key = value` in a table's own text."""
    for node in table.children.values():
        if node.form == "dotted":
            yield from _entries(node)
        elif node.form in ("scalar", "array", "inline"):
            yield node


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else json.dumps(key)


def _dotted(path: Path) -> str:
    return ".".join(_key(str(step)) for step in path)
