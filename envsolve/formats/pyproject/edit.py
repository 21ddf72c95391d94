"""Edits to a `pyproject.toml`. Only uv, Poetry, PDM and pixi can be told of an index there; pip cannot."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from envsolve.formats.context import Context
from envsolve.formats.pixi import edit as pixi
from envsolve.formats.pyproject import edit_pins, python_version
from envsolve.formats.pyproject.edit_indexes import IndexTables, PdmIndexes, PoetryIndexes, UvIndexes
from envsolve.formats.pyproject.edit_pins import NO_ADDRESS, IndexMove, is_string, node_of, same_address
from envsolve.formats.pyproject.read import NO_SOURCES, tool_of
from envsolve.formats.pyproject.reading import DependencySet, Manifest, named, project_table
from envsolve.formats.pyproject.standard import BASE, dynamic_files
from envsolve.formats.syntax.entries import refuse_later
from envsolve.formats.syntax.toml_draft import TomlDraft, Value
from envsolve.formats.syntax.toml_nodes import Path, TomlNode
from envsolve.model.changes import Change, NotEditable, PinChange, SettingChange, SourceChange
from envsolve.model.spec import Pin, Spec, Variant
from envsolve.model.text import Edit
from envsolve.model.versions import canonical, pip_allows


def edits(spec: Spec, variant: Variant, changes: Sequence[Change]) -> list[Edit]:
    if not changes:
        return []
    step = variant.steps[0]
    reading = Manifest.of(spec.documents[spec.path], Context(spec.documents, installer=step.installer))
    tool = tool_of(reading)
    if tool == "pip" or NO_SOURCES in step.options:
        _refuse_indexes(changes)
    if tool == "pixi" and NO_SOURCES not in step.options:
        return pixi.edits(spec, variant, changes)
    if step.installer == "conda":
        raise NotEditable("this project's dependencies are conda-lock's; change them by hand and lock again")
    if tool != "uv":
        refuse_later(changes, "this project")
    spec = replace(spec, variants=tuple(map(_in_one_step, spec.variants)))
    return _Project(spec, _in_one_step(variant), tool).edits(list(dict.fromkeys(changes)))


def _in_one_step(variant: Variant) -> Variant:
    """uv's two phases are written in the same lists."""
    pins = tuple(pin for step in variant.steps for pin in step.pins)
    return variant._replace(steps=(variant.steps[0]._replace(pins=pins),))


class _Project:
    def __init__(self, spec: Spec, variant: Variant, tool: str) -> None:
        self._spec = spec
        self._variant = variant
        self._tool = tool
        self._draft = TomlDraft(spec.documents[spec.path])
        self._original = self._draft.root
        kinds: dict[str, type[IndexTables]] = {"poetry": PoetryIndexes, "pdm": PdmIndexes}
        self._indexes = kinds.get(tool, UvIndexes)(self._draft, spec, variant)
        self._elsewhere: list[Edit] = []

    def edits(self, changes: list[Change]) -> list[Edit]:
        _refuse_conda(changes)
        moves = edit_pins.moves(self._variant, changes)
        if self._tool == "poetry":
            moves.update(_find_links_as_moves(changes))
        pins = [change for change in changes if isinstance(change, PinChange)]
        self._change_pins(pins + self._undeclared(moves, pins))
        for change in changes:
            self._draft.reason = change.reason
            if isinstance(change, SettingChange):
                self._set(change)
            elif isinstance(change, PinChange) and change.later and change.new:
                unisolated = self._draft.root["tool"]["uv"]["no-build-isolation-package"]
                if change.new.name not in map(canonical, unisolated.texts):
                    self._draft.append(unisolated.path, change.new.name)
            elif isinstance(change, SourceChange):
                new = change.new
                self._indexes.change(change, any(new and same_address(m.address, new.address) for m in moves.values()))
        self._indexes.move({**self._abandoned(pins), **moves})
        self._indexes.tidy()
        return self._draft.edits() + self._elsewhere

    def _undeclared(self, moves: dict[str, IndexMove], changes: list[PinChange]) -> list[PinChange]:
        """An index can be tied only to a package that the project names itself."""
        names = {pin.name for pin in self._variant.steps[0].pins if not pin.only_constrains}
        names |= {change.new.name for change in changes if change.new} | {c.old.name for c in changes if c.old}
        missing = {name: move for name, move in moves.items() if move.address and name not in names}
        return [PinChange(0, None, Pin(name, "pip"), move.reason) for name, move in missing.items()]

    def _abandoned(self, changes: list[PinChange]) -> dict[str, IndexMove]:
        """The ties of packages that the project no longer names."""
        gone = [change for change in changes if change.old and (change.old.source or change.old.url)]
        spans = {
            change.old.span for change in gone if change.old and not (change.new and change.new.name == change.old.name)
        }
        left = {pin.name for variant in self._spec.variants for pin in variant.steps[0].pins if pin.span not in spans}
        left |= {change.new.name for change in changes if change.new}
        return {c.old.name: IndexMove("", c.reason, c.old) for c in gone if c.old and c.old.name not in left}

    def _change_pins(self, changes: list[PinChange]) -> None:
        """Replacements and additions leave every path as it was, so removals come last."""
        included = [change for change in changes if change.old and not self._is_here(change.old)]
        found = [(node_of(self._original, c.old), c.old, c) for c in changes if c.old and self._is_here(c.old)]
        written = list({node.path: (node, old, change) for node, old, change in found}.values())
        home = self._home([node for node, _, _ in written], changes)
        renames: dict[Path, str] = {}
        for node, old, change in written:
            self._draft.reason = change.reason
            if change.new:
                self._replace(node, old, self._fit_to_share(old, change.new))
                if change.new.name != old.name and not is_string(node):
                    renames[node.path[:-1] if isinstance(node.step, int) else node.path] = change.new.name
        for change in changes:
            self._draft.reason = change.reason
            if change.new and not change.old:
                if isinstance(home, str):
                    included.append(change)
                else:
                    self._add(home, change.new)
        for node, _, change in sorted(written, key=lambda each: -each[0].start):
            self._draft.reason = change.reason
            if not change.new:
                self._remove(node.path)
        for path, name in renames.items():
            self._rename(path, name)
        self._change_included(included, home if isinstance(home, str) else "")

    def _is_here(self, pin: Pin) -> bool:
        return pin.span is None or pin.span.file == self._spec.path

    def _change_included(self, changes: list[PinChange], path: str) -> None:
        if changes:
            from envsolve.formats.setup_files.edit import pin_edits

            plain = [replace(c, new=c.new and c.new._replace(source="")) for c in changes]
            beside = self._spec.documents[path].span(0, 0) if path else None
            self._elsewhere += pin_edits(self._spec.documents, plain, beside)

    def _home(self, changed: list[TomlNode], changes: list[PinChange]) -> Path | str:
        """Where new pins go: beside those that change, or else into the variant's own set. A string names a file."""
        for node in changed:
            path = node.path[:-1] if is_string(node) or isinstance(node.step, str) else node.path[:-2]
            if path[:2] != ("tool", "uv") and "resolution" not in path:
                return path
        for change in changes:
            if change.old and change.old.span and not self._is_here(change.old):
                return change.old.span.file
        root, choice = self._original, DependencySet.labelled(self._variant.name)
        files = dynamic_files(root)
        if listed := files.get(choice) or files.get(BASE):
            return os.path.normpath(os.path.join(os.path.dirname(self._spec.path), listed[0].text))
        tables = root["project"]["optional-dependencies"] if choice.kind == "extra" else root["dependency-groups"]
        if choice.kind and (own := named(tables, choice.name)):
            return own.path
        if self._tool == "poetry" and not root["project"]["dependencies"].items:
            return "tool", "poetry", "dependencies"
        if BASE in files and any(change.new and not change.old for change in changes):
            raise NotEditable("the dependencies are dynamic; add the package where the build computes them")
        return *project_table(root).path, "dependencies"

    def _fit_to_share(self, old: Pin, new: Pin) -> Pin:
        """A requirement that serves several indexes, by platform or extra, cannot name the local version of one."""
        same = (pin for variant in self._spec.variants for pin in variant.steps[0].pins if pin.span == old.span)
        shared = any((pin.source, pin.url) != (old.source, old.url) for pin in same)
        in_base = any(pin.span == old.span for pin in self._spec.variants[0].steps[0].pins)
        restated = any(pin.name == old.name and pin.span != old.span for pin in self._variant.steps[0].pins)
        if "+" in new.exact and (shared or (in_base and restated and self._variant.optional)):
            return new._replace(constraint=new.constraint.partition("+")[0])
        return new

    def _replace(self, node: TomlNode, old: Pin, new: Pin) -> None:
        if is_string(node):
            self._draft.set(node.path, edit_pins.rewritten(node.text, old, new))
            if isinstance(self._indexes, PoetryIndexes) and new.constraint != old.constraint:
                self._update_additions(self._indexes.additions(old.name, IndexMove("", "", old)), new)
        elif "overrides" in node.path:
            self._draft.set(node.path, new.url or new.constraint)
        else:
            before, after = _poetry_fields(old), _poetry_fields(new)
            fields = {key: value for key, value in after.items() if value != before[key]}
            if old.url != new.url:
                fields = {**NO_ADDRESS, **fields, "version": after["version"]}
            if "markers" in fields:
                fields.update(python=None, platform=None)
            edit_pins.update_entry(self._draft, node.path, fields)

    def _update_additions(self, paths: list[Path], new: Pin) -> None:
        for path in paths:
            entry = self._draft.root.at(path)
            if entry.text or entry["version"] or entry["url"]:
                edit_pins.update_entry(self._draft, path, {"version": _poetry_fields(new)["version"], "url": None})

    def _add(self, home: Path, pin: Pin) -> None:
        if pin.only_constrains and self._tool == "uv":
            self._draft.append(("tool", "uv", "constraint-dependencies"), edit_pins.requirement(pin))
        elif home[:2] != ("tool", "poetry"):
            self._draft.append(home, edit_pins.requirement(pin))
        elif existing := named(self._draft.root.at(home), pin.name):
            for option in existing.each:
                written = (option["version"] or option).text
                version = ",".join(filter(None, (written.strip("*") and written, pin.constraint))) or "*"
                edit_pins.update_entry(self._draft, option.path, {"version": version})
        else:
            self._draft.set(existing.path, edit_pins.entry_value(_poetry_fields(pin)))

    def _remove(self, path: Path) -> None:
        node = self._draft.root.at(path)
        alone = not is_string(node) and node.parent is not None and len(node.parent.items) == 1
        self._draft.remove(path[:-1] if alone else path)
        if not is_string(node) and (alone or isinstance(node.step, str)):
            for item in self._listed_in_extras(path[:-1] if alone else path)[::-1]:
                self._draft.remove(item)

    def _rename(self, path: Path, name: str) -> None:
        for item in self._listed_in_extras(path):
            self._draft.set(item, name)
        if named(self._draft.root.at(path[:-1]), name):
            self._draft.remove(path)
        else:
            self._draft.rename(path, name)

    def _listed_in_extras(self, path: Path) -> list[Path]:
        """Poetry's extras list their packages by name."""
        extras = self._draft.root["tool"]["poetry"]["extras"].children.values() if len(path) == 4 else ()
        return [
            item.path for extra in extras for item in extra.items if canonical(item.text) == canonical(str(path[3]))
        ]

    def _set(self, change: SettingChange) -> None:
        if change.kind != "python":
            raise NotEditable(f"a pyproject.toml cannot set {change.name or 'a base image'}; {change.value} is needed")
        root, stated = self._draft.root, self._variant.python
        standard, poetry = project_table(root)["requires-python"], root["tool"]["poetry"]["dependencies"]["python"]
        if stated and stated.span and stated.span.file.endswith(python_version.FILE):
            self._elsewhere.append(Edit(stated.span, change.value, change.reason))
            if pip_allows(standard.text, f"{change.value}.99"):
                return
        if self._tool == "poetry" and (poetry or not root["project"]):
            ranged = edit_pins.python_constraint(poetry.text, change.value)
            self._draft.set(poetry.path, ranged if "<" in poetry.text else f"~{change.value}")
        if standard or (root["project"] and not poetry) or self._tool != "poetry":
            self._draft.set(standard.path, edit_pins.python_constraint(standard.text, change.value))


def _refuse_indexes(changes: Sequence[Change]) -> None:
    for change in changes:
        new = None if isinstance(change, SettingChange) else change.new
        if address := new.source if isinstance(new, Pin) else new and new.address:
            raise NotEditable(
                f"pip reads no index from a pyproject.toml, and {address} is needed; uv does (`--installer uv`)"
            )


def _refuse_conda(changes: list[Change]) -> None:
    for change in changes:
        if isinstance(change, PinChange) and change.new and change.new.ecosystem != "pip":
            raise NotEditable(f"this project cannot name the {change.new.ecosystem} package {change.new}")
        if isinstance(change, SourceChange) and change.new and change.new.kind == "channel":
            raise NotEditable(f"this project cannot name the conda channel {change.new.address}")


def _find_links_as_moves(changes: list[Change]) -> dict[str, IndexMove]:
    """To Poetry, a page of links is a source like any other."""
    return {
        name: IndexMove(change.new.address, change.reason)
        for change in changes
        if isinstance(change, SourceChange) and change.new and change.new.kind == "find-links"
        for name in change.serves
    }


def _poetry_fields(pin: Pin) -> dict[str, Value | None]:
    if pin.url and not re.match(r"https?://", pin.url):
        address = {"git": pin.url.removeprefix("git+")} if pin.url.startswith("git+") else {"path": pin.url}
    else:
        address = {"url": pin.url}
    return {
        "version": None if pin.url else re.sub(r"^==(?=[^=,]*$)", "", pin.constraint) or "*",
        **{key: address.get(key) or None for key in ("url", "git", "path")},
        "extras": list(pin.extras) or None,
        "markers": pin.marker or None,
    }
