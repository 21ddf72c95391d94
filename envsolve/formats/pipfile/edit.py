"""Edits to a Pipfile."""

from __future__ import annotations

from collections.abc import Sequence

from envsolve.formats.pyproject import edit_pins
from envsolve.formats.pyproject.edit_indexes import name_for
from envsolve.formats.pyproject.edit_pins import NO_ADDRESS, IndexMove, node_of, same_address
from envsolve.formats.pyproject.reading import named
from envsolve.formats.syntax.entries import refuse_later
from envsolve.formats.syntax.toml_draft import TomlDraft, Value
from envsolve.formats.syntax.toml_nodes import Path
from envsolve.model.changes import Change, NotEditable, PinChange, SettingChange, SourceChange
from envsolve.model.spec import Pin, Spec, Variant
from envsolve.model.text import Edit


def edits(spec: Spec, variant: Variant, changes: Sequence[Change]) -> list[Edit]:
    refuse_later(changes, "a Pipfile")
    draft = TomlDraft(spec.documents[spec.path])
    original, moves = draft.root, edit_pins.moves(variant, changes)
    pins = [change for change in dict.fromkeys(changes) if isinstance(change, PinChange)]
    paths = {change: node_of(original, change.old).path for change in pins if change.old}
    table = next((path[:-1] for path in paths.values()), (variant.name or "packages",))
    used = _indexes_in_use(draft)
    for change in changes:
        draft.reason = change.reason
        if isinstance(change, SettingChange):
            _set(draft, change)
        elif isinstance(change, SourceChange):
            _change_source(draft, change, moves)
        else:
            _change_pin(draft, change, paths.get(change), table)
    for name, move in moves.items():
        draft.reason = move.reason
        index = move.address and _index_for(draft, move.address)
        entries = [named(draft.root[key], name) for key in dict.fromkeys(("packages", variant.name))]
        for entry in filter(None, entries):
            edit_pins.update_entry(draft, entry.path, {"index": index or None})
        if index and not any(entries):
            draft.set((*table, name), {"version": "*", "index": index})
    for source in draft.root["source"].items[:0:-1]:
        if source["name"].text in used - _indexes_in_use(draft):
            draft.remove(source.path)
    return draft.edits()


def _change_pin(draft: TomlDraft, change: PinChange, path: Path | None, table: Path) -> None:
    old, new = change.old, change.new
    if new and new.ecosystem != "pip":
        raise NotEditable(f"a Pipfile cannot name the {new.ecosystem} package {new}")
    if path and old and new:
        before, after = _fields(old), _fields(new._replace(marker=new.marker or old.marker))
        fields = {key: value for key, value in after.items() if value != before[key]}
        edit_pins.update_entry(draft, path, {**NO_ADDRESS, **after} if old.url != new.url else fields)
        if old.name != new.name:
            draft.rename(path, new.name)
    elif path:
        draft.remove(path)
    elif new:
        draft.set((*table, new.name), edit_pins.entry_value(_fields(new)))


def _fields(pin: Pin) -> dict[str, Value | None]:
    return {
        "version": None if pin.url else pin.constraint or "*",
        "file": pin.url or None,
        "extras": list(pin.extras) or None,
        "markers": pin.marker or None,
    }


def _change_source(draft: TomlDraft, change: SourceChange, moves: dict[str, IndexMove]) -> None:
    new = change.new
    if new and "index" not in new.kind:
        raise NotEditable(f"a Pipfile's sources are indexes, and {new.address or new.kind} is none")
    if new and any(same_address(move.address, new.address) for move in moves.values()):
        return
    place = next((s for s in draft.root["source"].items if change.old and s["url"].text == change.old.address), None)
    if place and new:
        draft.set(place["url"].path, new.address)
    elif new or (place and place.step == 0):
        raise NotEditable("a Pipfile's first source serves every package that names no other")


def _index_for(draft: TomlDraft, address: str) -> str:
    sources = draft.root["source"].items
    if not sources:
        raise NotEditable("the Pipfile lists no source, so a new one would replace PyPI for every package")
    if known := next((source for source in sources if same_address(source["url"].text, address)), None):
        return known["name"].text
    name = name_for(address, {source["name"].text for source in sources})
    draft.add_table(("source",), {"name": name, "url": address, "verify_ssl": True})
    return name


def _indexes_in_use(draft: TomlDraft) -> set[str]:
    return {node.text for node in draft.root.walk() if node.key == "index"}


def _set(draft: TomlDraft, change: SettingChange) -> None:
    if change.kind != "python":
        raise NotEditable(f"a Pipfile cannot set {change.name or 'a base image'}; {change.value} is needed")
    draft.set(("requires", "python_version"), change.value)
    draft.remove(("requires", "python_full_version"))
