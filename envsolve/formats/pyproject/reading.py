"""One reading of a TOML manifest: its nodes, the pins made from them, and what could not be read."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from envsolve.formats.context import Context, check_count
from envsolve.formats.local_projects import located
from envsolve.formats.syntax import toml_nodes
from envsolve.formats.syntax.pip_syntax import parse_constraint, parse_requirement
from envsolve.formats.syntax.toml_nodes import TomlNode
from envsolve.model.spec import Gap, GapKind, Mention, Pin, Source, Spec, Variant
from envsolve.model.text import Document, Span
from envsolve.model.versions import canonical


@dataclass(frozen=True, slots=True)
class DependencySet:
    """What is installed on top of a project's base set: an extra, a group, or nothing."""

    kind: Literal["", "extra", "group"] = ""
    name: str = ""

    @property
    def label(self) -> str:
        """The variant's name, which a manifest and its lock share."""
        return f"group:{self.name}" if self.kind == "group" else self.name

    @staticmethod
    def labelled(label: str) -> DependencySet:
        if label.startswith("group:"):
            return DependencySet("group", label.removeprefix("group:"))
        return DependencySet("extra", label) if label else DependencySet()


@dataclass
class Manifest:
    document: Document
    context: Context
    root: TomlNode
    gaps: dict[Gap, None] = field(default_factory=dict)
    _requirements: dict[TomlNode, list[Pin]] = field(default_factory=dict)
    _count: int = 0

    @staticmethod
    def of(document: Document, context: Context) -> Manifest:
        return Manifest(document, context, toml_nodes.parse(document))

    @property
    def directory(self) -> str:
        return os.path.dirname(self.document.path)

    @property
    def project(self) -> TomlNode:
        return project_table(self.root)

    def spec(self, format: str, variants: Iterable[Variant]) -> Spec:
        kept = tuple(map(self._counted, variants))
        documents = {**self.context.documents, self.document.path: self.document}
        return Spec(self.document.path, format, kept, documents, tuple(self.gaps))

    def _counted(self, variant: Variant) -> Variant:
        self._count += 1 + sum(len(step.pins) for step in variant.steps)
        check_count(self._count, self.document.path)
        return variant

    def span(self, node: TomlNode) -> Span:
        """A node's value, without its quotes."""
        text = self.document.text
        quotes = 0 if not isinstance(node.value, str) else 3 if text.startswith(('"""', "'''"), node.start) else 1
        return self.document.span(node.start + quotes, node.end - quotes)

    def entry_span(self, node: TomlNode) -> Span:
        """A requirement written as `name = ...`."""
        return self.document.span(node.entry, node.end)

    def mention(self, node: TomlNode, value: str) -> Mention | None:
        return Mention(value, self.span(node)) if value else None

    def source(self, kind: Literal["channel", "index", "extra-index", "find-links"], node: TomlNode) -> list[Source]:
        return [Source(kind, node.text, self.span(node))] if node.text else []

    def gap(self, kind: GapKind, reason: str, span: Span, subject: str = "") -> None:
        self.gaps[Gap(kind, reason, span, subject)] = None

    @contextmanager
    def tolerating(self, span: Span) -> Iterator[None]:
        """An unreadable entry costs a gap, never the file."""
        try:
            yield
        except ValueError as error:
            self.gap("unreadable", str(error), span)

    def items(self, node: TomlNode) -> list[TomlNode]:
        if node and not isinstance(node.value, list):
            self.gap("unreadable", f"`{node.key}` should be a list", self.entry_span(node))
        return node.items

    def entries(self, node: TomlNode) -> list[TomlNode]:
        if node and not isinstance(node.value, dict):
            self.gap("unreadable", f"`{node.key}` should be a table", self.entry_span(node))
        return list(node.children.values())

    def requirement(self, node: TomlNode) -> list[Pin]:
        """The pin that a PEP 508 string makes, or none."""
        if node not in self._requirements:
            self._requirements[node] = []
            with self.tolerating(self.span(node)):
                if not node.text:
                    raise ValueError("expected a requirement in quotes")
                text = re.sub(r"^-e\s+|(?:file:///)?\$\{PROJECT_ROOT\}/|\{root:uri\}/", _placeholder, node.text)
                self._requirements[node] = [self.locate(parse_requirement(text, self.span(node)))]
        return self._requirements[node]

    def requirements(self, node: TomlNode) -> list[Pin]:
        return [pin for item in self.items(node) for pin in self.requirement(item)]

    def python(self, node: TomlNode) -> Mention | None:
        with self.tolerating(self.span(node)):
            return self.mention(node, parse_constraint(node.text))
        return None

    def locate(self, pin: Pin) -> Pin:
        return located(pin, self.directory) if pin.url else pin

    def addressed(self, pin: Pin, address: str) -> Pin:
        """The pin, taken from a wheel, an archive, a repository or a folder."""
        if not address:
            return pin
        direct = parse_requirement(f"{pin.name} @ {address}", pin.span)
        moved = pin._replace(constraint=direct.constraint, build=direct.build, url=direct.url, source="")
        return self.locate(moved)._replace(name=pin.name)


def project_table(root: TomlNode) -> TomlNode:
    """`[project]`. A script's inline metadata has the same keys at its top level."""
    inline = not root["project"] and (root["dependencies"].form == "array" or root["requires-python"])
    return root if inline else root["project"]


def _placeholder(match: re.Match[str]) -> str:
    """PDM's editable mark goes, and PDM's and Hatch's names for the project's folder become a relative path."""
    return "" if match[0].startswith("-") else "./"


def direct_address(table: TomlNode) -> str:
    """The `url`, `path` or `git` of a dependency's table as pip would write it. uv, Poetry and pixi agree on these."""
    if git := table["git"].text:
        revision = table["rev"].text or table["tag"].text or table["branch"].text
        folder = table["subdirectory"].text
        return (
            f"git+{git.removeprefix('git+')}" + (revision and f"@{revision}") + (folder and f"#subdirectory={folder}")
        )
    return table["url"].text or table["path"].text or table["file"].text


def named(table: TomlNode, name: str) -> TomlNode:
    """The entry whose key is a canonical name in any spelling."""
    if table[name]:
        return table[name]
    return next((node for key, node in table.children.items() if canonical(key) == name), table[name])
