"""conda's `environment.yml`: a conda step, then a pip step when it has a pip section."""

from __future__ import annotations

import os
import re
from dataclasses import replace

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from envsolve.formats.context import Context, check_count
from envsolve.formats.requirements.read import Requirements, logical_lines
from envsolve.formats.syntax.conda_syntax import channel_name, parse_matchspec, selector_marker
from envsolve.formats.syntax.yaml_nodes import compose, end_of, items, mapping, pairs, scalar, span
from envsolve.model.errors import InputError
from envsolve.model.spec import Gap, Mention, Pin, Source, Spec, Step, Variant
from envsolve.model.text import Document, Span

_SELECTOR = re.compile(r"""["']?[ \t,]{0,200}#[^\[\r\n]{0,200}\[([^\[\]\r\n]{1,200})\][ \t]*(?:[\r\n]|\Z)""")


def read(document: Document, context: Context) -> Spec:
    top = mapping(compose(document))
    if "dependencies" not in top:
        raise InputError("not a conda environment: it has no `dependencies` list", document.path)
    dependencies = _list(document, top, "dependencies")
    check_count(len(dependencies) + sum(len(items(mapping(node).get("pip"))) for node in dependencies), document.path)
    reader = _Reader(document, context)
    for node in dependencies:
        reader.add(node)
    channels = tuple(
        Source("channel", channel_name(scalar(node)), span(document, node))
        for node in _list(document, top, "channels")
        if scalar(node)
    )
    steps = [Step("conda", tuple(reader.pins), channels, span(document, top["dependencies"]))]
    if reader.pip_span:
        reader.pip.options.add("upgrade")  # conda runs `pip install -U -r`.
        steps.append(reader.pip.step(reader.pip_span))
    variant = Variant(tuple(steps), variables=_variables(document, top.get("variables")))
    gaps = sorted([*reader.gaps, *reader.pip.gaps], key=lambda gap: (gap.span.file, gap.span.start))
    return Spec(
        document.path, "environment", (variant,), {document.path: document, **reader.pip.documents}, tuple(gaps)
    )


def block_entries(document: Document, node: Node) -> list[tuple[int, str]]:
    """conda writes the pip section to a requirements file, so each line of a `|` block is an entry."""
    start, end = node.start_mark.index, node.end_mark.index
    return [(start + offset, text) for offset, text in logical_lines(document.text[start:end])][1:]


def _list(document: Document, top: dict[str, Node], key: str) -> list[Node]:
    node = top.get(key)
    if node is not None and not isinstance(node, SequenceNode) and node.value not in ("", "~", "null"):
        raise InputError(f"`{key}` must be a list", document.path, span(document, node).line)
    return items(node)


def _variables(document: Document, node: Node | None) -> dict[str, Mention]:
    entries = node.value if isinstance(node, MappingNode) else ()
    return {scalar(key): Mention(scalar(value), span(document, value)) for key, value in entries if scalar(key)}


class _Reader:
    def __init__(self, document: Document, context: Context) -> None:
        self.document = document
        self.pins: list[Pin] = []
        self.gaps: list[Gap] = []
        self.pip = Requirements(context, os.path.dirname(document.path))
        self.pip_span: Span | None = None

    def add(self, node: Node) -> None:
        if isinstance(node, ScalarNode):
            self._add_conda(node, "")
        elif isinstance(node, SequenceNode):
            self._unreadable(node, "expected a package, not a list")
        for key, value in pairs(node):
            if key == "pip":
                self._add_pip_section(value)
            elif selector := re.fullmatch(r"sel\((.*)\)", key):
                self._add_conda(value, selector_marker(selector[1]))
            else:
                self._unreadable(node, "only `pip:` can start a section here")

    def _add_conda(self, node: Node, marker: str) -> None:
        if not node.value:
            return
        place = span(self.document, node)
        try:
            pin = parse_matchspec(scalar(node), place)
        except ValueError as error:
            runs_on = " - " in scalar(node)
            self._unreadable(node, "the next line is indented too far, and joins this one" if runs_on else str(error))
        else:
            marker = marker or self._selector(place)
            self.pins.append(pin._replace(marker=marker) if marker else pin)

    def _add_pip_section(self, section: Node) -> None:
        self.pip_span = self.pip_span or span(self.document, section)
        if section.value and not isinstance(section, SequenceNode):
            self._unreadable(section, "`pip:` must be followed by a list")
        for node in items(section):
            if not isinstance(node, ScalarNode):
                self._unreadable(node, "expected a requirement")
            elif node.style == "|":
                for start, text in block_entries(self.document, node):
                    self.pip.add_entry(self.document, text, self.document.span(start, start + len(text)))
            elif text := re.sub(r"#(?<!\S#).*", "", node.value).strip():
                place, first = span(self.document, node), len(self.pip.pins)
                self.pip.add_entry(self.document, text, place)
                if marker := self._selector(place):
                    self.pip.pins[first:] = [_limited(pin, marker) for pin in self.pip.pins[first:]]

    def _selector(self, place: Span) -> str:
        comment = _SELECTOR.match(self.document.text, place.end)
        return selector_marker(comment[1]) if comment else ""

    def _unreadable(self, node: Node, reason: str) -> None:
        place = span(self.document, node)
        if not isinstance(node, ScalarNode):
            place = replace(place, end=end_of(node))
        self.gaps.append(Gap("unreadable", reason, place))


def _limited(pin: Pin, marker: str) -> Pin:
    return pin._replace(marker=f"({pin.marker}) and ({marker})" if pin.marker else marker)
