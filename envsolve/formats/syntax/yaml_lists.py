"""Changing the items of a YAML list, in block or flow style, in the manner of the items already there."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field

from yaml import MappingNode, Node, ScalarNode

from envsolve.formats.syntax.line_edits import LineEdits
from envsolve.formats.syntax.yaml_nodes import end_of, items, span
from envsolve.model.changes import NotEditable


def scalar_text(text: str, style: str | None = "", flow: bool = False) -> str:
    """A string as a YAML scalar: in the given quotes, or in none where it needs none."""
    unsafe = r"^[\s!&*\[\]{}|>@`\"'%#,?]|^-(?:\s|$)|:(?:\s|$)|\s#|\s$" + (r"|[,\[\]{}?]" if flow else "")
    if not style and text and not re.search(unsafe, text):
        return text
    if style == "'" or (style != '"' and '"' in text):
        return "'" + text.replace("'", "''") + "'"
    return json.dumps(text, ensure_ascii=False)


def set_scalar(lines: LineEdits, node: Node, text: str, reason: str, flow: bool = False) -> None:
    style = node.style if isinstance(node, ScalarNode) and node.style in ("'", '"') else ""
    inside, quote = span(lines.document, node), len(style)
    lines.replace(inside.start - quote, inside.end + quote, scalar_text(text, style, flow), reason)


@dataclass
class YamlList:
    """The list under `key`. It may be empty or null."""

    lines: LineEdits
    key: Node
    node: Node
    _removed: dict[int, str] = field(default_factory=dict)
    _added: dict[int, list[tuple[str, str]]] = field(default_factory=dict)
    _uncommented: set[int] = field(default_factory=set)

    @property
    def items(self) -> list[Node]:
        return items(self.node)

    @property
    def flow(self) -> bool:
        return bool(getattr(self.node, "flow_style", False))

    @property
    def emptied(self) -> bool:
        return bool(self._removed) and len(self._removed) == len(self.items) and not self._added

    def reason(self) -> str:
        """Why the list changes at all."""
        return next(iter([*self._removed.values(), *(why for added in self._added.values() for _, why in added)]))

    def remove(self, index: int, reason: str, keep_comment: bool = True) -> None:
        if not keep_comment:
            self._uncommented.add(index)
        self._removed.setdefault(index, reason)

    def insert(self, index: int, text: str, reason: str, comment: str = "") -> None:
        """Add a string before the item at `index`."""
        if comment and self.flow:
            raise NotEditable(f"{self.lines.document.path}: a list in brackets has no room for `{comment}`")
        self._added.setdefault(index, []).append((self._scalar(text) + (comment and f"  {comment}"), reason))

    def add_section(self, name: str, texts: list[str], reason: str, comments: list[str]) -> None:
        """Add `name:` with a list of its own at the end."""
        if self.flow:
            section = f"{{{name}: [{', '.join(map(self._scalar, texts))}]}}"
        else:
            indent, _, gap = self.mark().partition("-")
            step = indent if "\t" in indent or len(indent) > len(gap) else " " * (len(gap) + 1)
            entries = (f"{self._scalar(text)}  {note}".rstrip() for text, note in zip(texts, comments, strict=True))
            section = "\n".join([f"{name}:", *(f"{indent}{step}-{gap}{text}" for text in entries)])
        self._added.setdefault(len(self.items), []).append((section, reason))

    def mark(self) -> str:
        """The indent and dash that start an item of a block list."""
        for item in self.items:
            if found := re.fullmatch(r"[ \t]*-[ \t]+", self._before(item)):
                return found[0]
        if self.items:
            return re.sub(r"[^\t]", " ", self._before(self.node)) + "- "
        return re.sub(r"[^\t]", " ", self._before(self.key)) + "  - "

    def finish(self) -> None:
        """Turn what was asked for into edits."""
        if not self._added and not self._removed:
            return
        bounds = [self.node.start_mark.index, *(item.start_mark.index for item in self.items)]
        if bounds != sorted(bounds) or self.node.start_mark.index < self.key.end_mark.index:
            raise NotEditable(f"{self.lines.document.path}: `{self.key.value}` is shared through a YAML alias")
        if self.flow:
            self._finish_flow()
        else:
            self._finish_block()

    def _finish_block(self) -> None:
        lines, mark = self.lines, self.mark()
        if not self.items and isinstance(self.node, ScalarNode) and self.node.value:
            lines.replace(self.key.end_mark.index, self.node.end_mark.index, ":", self.reason())
        for index, added in sorted(self._added.items()):
            previous = self.items[index - 1] if index else self.key
            for text, reason in added:
                lines.insert(lines.line_at(end_of(previous) - 1) + 1, mark + text, reason)
        for index, reason in self._removed.items():
            item = self.items[index]
            dash = lines.document.text.rfind("-", 0, item.start_mark.index)
            (lines.remove if index in self._uncommented else lines.remove_keeping_comment)(dash, end_of(item), reason)

    def _finish_flow(self) -> None:
        """Each run of new and removed items is one edit, which reaches to the kept item beside it for its comma."""
        kept = [index for index in range(len(self.items)) if index not in self._removed]
        for before, after in zip([-1, *kept], [*kept, len(self.items)], strict=True):
            added = [entry for index in range(before + 1, after + 1) for entry in self._added.get(index, ())]
            removed = self.items[before + 1 : after]
            reasons = [*(reason for _, reason in added), *(self._removed[index] for index in range(before + 1, after))]
            if reasons:
                start, end, text = self._flow_run(before, after, removed, [text for text, _ in added])
                self.lines.replace(start, end, text, "; ".join(dict.fromkeys(reasons)))

    def _flow_run(self, before: int, after: int, removed: list[Node], texts: list[str]) -> tuple[int, int, str]:
        if after < len(self.items):
            end = self.items[after].start_mark.index
            return removed[0].start_mark.index if removed else end, end, "".join(f"{text}, " for text in texts)
        if before >= 0:
            start = self.items[before].end_mark.index
            return start, removed[-1].end_mark.index if removed else start, "".join(f", {text}" for text in texts)
        return self.node.start_mark.index, self.node.end_mark.index, f"[{', '.join(texts)}]"

    def _scalar(self, text: str) -> str:
        styles = {item.style or "" for item in self.items if isinstance(item, ScalarNode)}
        return scalar_text(text, styles.pop() if styles in ({"'"}, {'"'}) else "", self.flow)

    def _before(self, node: Node) -> str:
        start = node.start_mark.index
        return self.lines.document.text[self.lines.document.line_bounds(self.lines.line_at(start))[0] : start]


def entry(node: Node | None, name: str) -> tuple[Node, Node] | None:
    """A mapping's last key of that name in any letter case, with its value."""
    entries = node.value if isinstance(node, MappingNode) else []
    return next(((key, value) for key, value in reversed(entries) if str(key.value).lower() == name.lower()), None)
