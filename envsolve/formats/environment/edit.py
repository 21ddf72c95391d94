"""Edits to an `environment.yml`, and to the requirements files that its pip sections include."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

from yaml import MappingNode, Node

from envsolve.formats.environment.read import block_entries
from envsolve.formats.requirements import edit as requirements
from envsolve.formats.requirements.read import relative_paths
from envsolve.formats.syntax.conda_syntax import channel_name, parse_matchspec, selector_marker
from envsolve.formats.syntax.entries import changed, is_conda, pin_text, place, refuse_later, source_text
from envsolve.formats.syntax.line_edits import LineEdits
from envsolve.formats.syntax.yaml_lists import YamlList, entry, scalar_text, set_scalar
from envsolve.formats.syntax.yaml_nodes import compose, end_of, items, mapping, scalar, span
from envsolve.model.changes import Change, NotEditable, PinChange, SettingChange, SourceChange
from envsolve.model.spec import Pin, Source, Spec, Variant
from envsolve.model.text import Document, Edit, Span

_ItemChange = PinChange | SourceChange


def edits(spec: Spec, variant: Variant, changes: Sequence[Change]) -> list[Edit]:
    """A change with an `old` is made where its span lies, which may be an included requirements file.

    An addition goes to the list of its ecosystem. Step numbers are not looked at. Give all the changes in one call.
    """
    refuse_later(changes, "a pip section")
    documents, path = spec.documents, spec.path
    changes = [each for change in changes for each in requirements.after_main_index(change, variant)]
    here: list[Change] = []
    included: list[Change] = []
    for change in dict.fromkeys(part for whole in changes for part in _unmoved(whole)):
        elsewhere = not isinstance(change, SettingChange) and change.old and place(change).file != path
        (included if elsewhere else here).append(change)
    editor = _EnvironmentFile(documents[path], requirements.sets_index(documents, path))
    editor.carry_comments(changes)
    return [*editor.edits(here), *requirements.file_edits(documents, path, included)]


def paths(document: Document) -> list[tuple[int, int]]:
    """conda runs pip in the file's folder, so local projects are named from there too."""
    found: list[tuple[int, int]] = []
    for section in items(mapping(compose(document)).get("dependencies")):
        for node in items(mapping(section).get("pip")):
            plain = [(span(document, node).start, scalar(node))]
            for start, text in block_entries(document, node) if getattr(node, "style", "") == "|" else plain:
                local = re.match(r"(?:(?:-e|--editable)[ =]+)?(\.[^\s\[;#]*|\w[\w-]*/[^\s\[;#]*)", text)
                found += [(start + local.start(1), start + local.end(1))] if local else relative_paths(text, start)
    return found


def _unmoved(change: Change) -> Iterator[Change]:
    """What moves between conda and pip is removed from one list and added to the other."""
    if isinstance(change, PinChange) and change.old and change.new and change.old.ecosystem != change.new.ecosystem:
        yield replace(change, new=None)
        yield replace(change, old=None, new=change.new._replace(marker=change.new.marker or change.old.marker))
    elif (
        isinstance(change, SourceChange) and change.old and change.new and is_conda(change.old) != is_conda(change.new)
    ):
        yield replace(change, new=None)
        yield replace(change, old=None)
    else:
        yield change


class _EnvironmentFile:
    def __init__(self, document: Document, includes_index: bool) -> None:
        self._includes_index = includes_index
        self._document = document
        self._lines = LineEdits(document)
        self._comments: dict[Pin | Source, str] = {}
        self._carried: set[Span] = set()
        self._root = compose(document)
        dependencies = self._list(self._root, "dependencies")
        if not dependencies:
            raise NotEditable(f"{document.path} has no `dependencies` list of its own")
        self._conda = dependencies
        self._channels = self._list(self._root, "channels")
        sections = ((index, self._list(item, "pip")) for index, item in enumerate(dependencies.items))
        self._sections = {index: section for index, section in sections if section}
        self._lists = [*filter(None, [self._channels]), *self._sections.values(), dependencies]

    def carry_comments(self, changes: Sequence[Change]) -> None:
        """The comment on a package that moves between conda and pip goes with it."""
        if any(owner.flow for owner in self._lists if owner is not self._channels):
            return
        for change in changes:
            if isinstance(change, PinChange) and change.old and change.new and not change.old.marker:
                moves = change.old.ecosystem != change.new.ecosystem and place(change).file == self._document.path
                if moves and (comment := self._lines.comment_after(place(change).end)):
                    self._comments[change.new] = comment
                    self._carried.add(place(change))

    def edits(self, changes: list[Change]) -> list[Edit]:
        listed: list[_ItemChange] = [change for change in changes if not isinstance(change, SettingChange)]
        settings = [change for change in changes if isinstance(change, SettingChange)]
        if any(setting.kind == "image" for setting in settings):
            raise NotEditable("an environment file has no base image")
        listed += [self._python_change(setting) for setting in settings if setting.kind == "python"]
        self._change_items([change for change in listed if change.old])
        added = [(change.new, change.reason) for change in listed if change.new and not change.old]
        self._add_channels([(new.address, why) for new, why in added if isinstance(new, Source) and is_conda(new)])
        for new, reason in added:
            if isinstance(new, Pin) and is_conda(new):
                self._add_conda(new, reason)
        for_pip = sorted((pair for pair in added if not is_conda(pair[0])), key=lambda pair: isinstance(pair[0], Pin))
        self._add_pip(for_pip, any(isinstance(new, Pin) and new.name == "pip" for new, _ in added))
        self._finish_lists()
        self._set_variables([setting for setting in settings if setting.kind == "variable"])
        return self._lines.edits()

    def _list(self, parent: Node | None, name: str) -> YamlList | None:
        found = entry(parent, name)
        return YamlList(self._lines, *found) if found else None

    def _named(self, name: str) -> Node | None:
        pattern = rf"(?i)(?:\S*::)?{name}(?![\w.+-])"
        return next((item for item in self._conda.items if re.match(pattern, scalar(item))), None)

    def _python_change(self, setting: SettingChange) -> PinChange:
        node = self._named("python")
        try:
            old = parse_matchspec(scalar(node), span(self._document, node)) if node else None
        except ValueError as error:
            raise NotEditable(f"{self._document.path}: its Python pin cannot be read: {error}") from None
        new = Pin("python", "conda", f"{setting.value}.*", source=old.source if old else "")
        return PinChange(0, old, new, setting.reason)

    def _change_items(self, changes: list[_ItemChange]) -> None:
        slots = sorted(
            ((item.start_mark.index, index, owner) for owner in self._lists for index, item in enumerate(owner.items)),
            key=lambda slot: slot[0],
        )
        groups: dict[int, list[_ItemChange]] = {}
        for change in changes:
            groups.setdefault(bisect_right(slots, place(change).start, key=lambda slot: slot[0]) - 1, []).append(change)
        for number, group in groups.items():
            _, index, owner = slots[number]
            self._change_item(owner, index, group)

    def _change_item(self, owner: YamlList, index: int, changes: list[_ItemChange]) -> None:
        node = owner.items[index]
        if isinstance(node, MappingNode):  # `sel(linux): package`
            node = node.value[0][1]
        if getattr(node, "style", "") == "|" and owner is not self._conda:
            self._change_block(node, changes)
            return
        inside = span(self._document, node)
        reason = "; ".join(dict.fromkeys(change.reason for change in changes))
        if not inside.start <= place(changes[0]).start <= inside.end:
            raise NotEditable(f"{self._document.path}:{place(changes[0]).line}: the entry is not in a plain list")
        if text := changed(scalar(node), inside.start, [_within(change, inside.start, node) for change in changes]):
            set_scalar(self._lines, node, text, reason, owner.flow)
        else:
            owner.remove(index, reason, keep_comment=place(changes[0]) not in self._carried)

    def _change_block(self, node: Node, changes: list[_ItemChange]) -> None:
        for start, written in block_entries(self._document, node):
            end = start + len(written)
            own = [change for change in changes if start <= place(change).start < end]
            reason = "; ".join(dict.fromkeys(change.reason for change in own))
            if own and (text := changed(self._document.text[start:end], start, own)):
                self._lines.replace(start, end, text, reason)
            elif own:
                self._lines.remove_keeping_comment(start, end, reason)

    def _add_channels(self, channels: list[tuple[str, str]]) -> None:
        if not channels:
            return
        if not self._channels:
            self._add_key("channels", [scalar_text(name) for name, _ in channels], channels[0][1], self._conda.key)
            return
        for name, reason in channels:
            self._channels.insert(0, name, reason)
            for index, item in enumerate(self._channels.items):
                if channel_name(scalar(item)) == name:
                    self._channels.remove(index, reason)

    def _add_conda(self, pin: Pin, reason: str) -> None:
        """After the last package that comes before any pip section."""
        end = min(self._sections, default=len(self._conda.items))
        self._conda.insert(end, pin_text(pin), reason, _selector(pin) or self._comments.get(pin, ""))

    def _add_pip(self, additions: list[tuple[Pin | Source, str]], adds_pip: bool) -> None:
        texts = [pin_text(new) if isinstance(new, Pin) else source_text(new) for new, _ in additions]
        if self._sections:
            # conda installs only the last pip section of a file.
            section = self._sections[max(self._sections)]
            for text, (new, reason) in zip(texts, additions, strict=True):
                index = len(section.items) if isinstance(new, Pin) else _after_options(section, self._includes_index)
                section.insert(index, text, reason, self._comments.get(new, ""))
        elif additions:
            if not adds_pip and not self._named("pip"):
                self._add_conda(Pin("pip", "conda"), "the new pip section needs pip")
            reason = "; ".join(dict.fromkeys(reason for _, reason in additions))
            self._conda.add_section("pip", texts, reason, [self._comments.get(new, "") for new, _ in additions])

    def _finish_lists(self) -> None:
        """A list that has lost all its items goes too."""
        for index, section in self._sections.items():
            if section.emptied and section.flow:
                self._conda.remove(index, section.reason())
            else:
                section.finish()
        self._conda.finish()
        if self._channels:
            self._channels.finish()
        for owner in self._lists:
            if owner.emptied and not owner.flow and owner is not self._conda:
                self._lines.remove(owner.key.start_mark.index, owner.key.end_mark.index, owner.reason())

    def _set_variables(self, settings: list[SettingChange]) -> None:
        key, table = entry(self._root, "variables") or (None, None)
        stated = {scalar(name): value for name, value in table.value} if isinstance(table, MappingNode) else {}
        flow = bool(getattr(table, "flow_style", False))
        new = [setting for setting in settings if setting.name not in stated]
        for setting in settings:
            if node := stated.get(setting.name):
                text = ("" if node.value or getattr(node, "style", "") else " ") + scalar_text(setting.value, '"')
                self._lines.replace(node.start_mark.index, node.end_mark.index, text, setting.reason)
        texts = [f"{setting.name}: {scalar_text(setting.value, chr(34))}" for setting in new]
        if not new:
            return
        if not key or not table:
            self._add_key("variables", texts, new[0].reason, None)
        elif flow:
            inside = table.start_mark.index + 1
            self._lines.replace(inside, inside, ", ".join([*texts, ""] if stated else texts), new[0].reason)
        else:
            indent = self._indent(table.value[0][0]) if stated else self._indent(key) + "  "
            line = self._lines.line_at(end_of(table if stated else key) - 1) + 1
            self._lines.insert(line, "\n".join(indent + text for text in texts), new[0].reason)

    def _add_key(self, name: str, texts: list[str], reason: str, before: Node | None) -> None:
        """A new top-level list before another key, or a new top-level table after the last one."""
        if not self._root or getattr(self._root, "flow_style", False):
            raise NotEditable(f"{self._document.path} is written as one flow mapping; add `{name}` to it by hand")
        indent = self._indent(self._conda.key)
        if before:
            mark = f"{indent}  - " if self._conda.flow else self._conda.mark()
            line = self._lines.line_at(before.start_mark.index)
        else:
            mark, line = f"{indent}  ", self._lines.line_at(end_of(self._root) - 1) + 1
        self._lines.insert(line, "\n".join([f"{indent}{name}:", *(mark + text for text in texts)]), reason)

    def _indent(self, node: Node) -> str:
        line = self._document.line(self._lines.line_at(node.start_mark.index))
        return line[: len(line) - len(line.lstrip(" \t"))]


def _within(change: _ItemChange, start: int, node: Node) -> _ItemChange:
    """Escapes make a quoted scalar's text longer than its value, which is what gets rewritten."""
    end = start + len(scalar(node))
    if isinstance(change, PinChange) and change.old and place(change).end > end:
        return replace(change, old=change.old._replace(span=replace(place(change), end=end)))
    return change


def _after_options(section: YamlList, includes_index: bool) -> int:
    preceding = [requirements.precedes_sources(scalar(item), includes_index) for item in section.items]
    return max((number + 1 for number, precedes in enumerate(preceding) if precedes), default=0)


def _selector(pin: Pin) -> str:
    """The comment that limits a conda pin as its marker does."""
    if not pin.marker:
        return ""
    for name in ("linux", "osx", "win", "unix", "linux64", "osx64", "x86_64", "aarch64", "arm64", "ppc64le"):
        for selector in (name, f"not {name}"):
            if selector_marker(selector) == pin.marker.replace("'", '"'):
                return f"# [{selector}]"
    raise NotEditable(f"conda has no way to limit {pin.name} to `{pin.marker}`")
