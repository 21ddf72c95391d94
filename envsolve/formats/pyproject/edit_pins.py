"""Pins in TOML manifests: finding them, rewriting them, and working out which index each should come from."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from envsolve.formats.syntax.pip_syntax import parse_requirement
from envsolve.formats.syntax.toml_draft import TomlDraft, Value
from envsolve.formats.syntax.toml_nodes import Path, TomlNode
from envsolve.model.changes import Change, NotEditable, PinChange, SourceChange
from envsolve.model.spec import Pin, Variant
from envsolve.model.versions import canonical, numbers

_PARTS = re.compile(r"(\s*[\w.-]+)(\s*\[[^\]]*\])?(\s*\(?\s*)([^;()]*?)(\s*\)?\s*)(;.*)?", re.DOTALL)
NO_ADDRESS: Mapping[str, None] = dict.fromkeys(
    ("url", "path", "git", "rev", "tag", "branch", "subdirectory", "editable")
)


@dataclass(frozen=True, slots=True)
class IndexMove:
    """A package is to come from an index, or with no address from the default one."""

    address: str
    reason: str
    old: Pin | None = None


def same_address(one: str, other: str) -> bool:
    return one.rstrip("/") == other.rstrip("/")


def moves(variant: Variant, changes: Sequence[Change]) -> dict[str, IndexMove]:
    """By package. Both a pin's own `source` and a source's `serves` can ask for one; the source has the last word."""
    found: dict[str, IndexMove] = {}
    olds: dict[str, Pin] = {}
    for change in changes:
        if isinstance(change, PinChange) and (new := change.new) and new.ecosystem == "pip":
            old = change.old if change.old and change.old.name == new.name else Pin(new.name, "pip")
            if change.old:
                olds[new.name] = change.old
            if (old.source, old.url) != (new.source, new.url):
                found[new.name] = IndexMove("" if new.url else new.source, change.reason, change.old)
    step = variant.steps[-1]
    for change in changes:
        if not isinstance(change, SourceChange) or any(s and "index" not in s.kind for s in (change.old, change.new)):
            continue
        leaving = {
            pin.name: pin
            for pin in step.pins
            if change.old and pin.source and same_address(pin.source, change.old.address)
        }
        tied = {pin.name for pin in step.pins if pin.source or pin.url} | set(found)
        listed = change.old and any(same_address(source.address, change.old.address) for source in step.sources)
        served = [name for name in change.serves if change.new and (name in tied or not listed)]
        for name in dict.fromkeys([*leaving, *served]):
            if name in served or name not in found or not found[name].address:
                found[name] = IndexMove(
                    change.new.address if change.new else "", change.reason, olds.get(name) or leaving.get(name)
                )
    return found


def node_of(root: TomlNode, pin: Pin) -> TomlNode:
    """The string, the `name = ...` entry or the item of such an entry that a pin was read from."""
    span = pin.span
    for node in root.walk() if span else ():
        if span and node.form != "implied" and node.parent:
            quoted = node.text and isinstance(node.step, int) and node.start < span.start <= span.end < node.end
            if quoted or ((node.entry, node.end) == (span.start, span.end) and not _only_leads_on(node, pin)):
                return node
    raise NotEditable(f"{pin.name} is not written in this file")


def _only_leads_on(node: TomlNode, pin: Pin) -> bool:
    """In `dependencies.torch = "2"` the table has the same text as its one entry."""
    return node.form in ("dotted", "tables") and canonical(node.key) != canonical(pin.name)


def is_string(node: TomlNode) -> bool:
    """Whether a pin's node is a PEP 508 string in a list."""
    return bool(node.text) and isinstance(node.step, int)


def requirement(pin: Pin) -> str:
    text = f"{pin._replace(constraint='')} @ {pin.url}" if pin.url else str(pin)
    return f"{text}{' ' * bool(pin.url)}; {pin.marker}" if pin.marker else text


def rewritten(text: str, old: Pin, new: Pin) -> str:
    """A PEP 508 string with only those parts changed in which the pins differ."""
    parts = _PARTS.fullmatch(text) if "@" not in text and len(text) < 500 else None
    if not parts or (new.url and new.url != old.url):
        marker = parse_requirement(text.removeprefix("-e "), None).marker if new.marker == old.marker else new.marker
        return requirement(new._replace(marker=marker))
    name, extras, before, constraint, after, marker = parts.groups("")
    if new.name != old.name:
        name = new.name
    if new.extras != old.extras:
        extras = f"[{','.join(new.extras)}]" if new.extras else ""
    if new.constraint != old.constraint:
        spaced = re.search(r"[<>=] ", constraint)
        before, after = (before, after) if constraint and new.constraint else ("", "")
        constraint = re.sub(r"([<>=])(?=\d)", r"\1 ", new.constraint) if spaced else new.constraint
    if new.marker != old.marker:
        marker = f"; {new.marker}" if new.marker else ""
    return name + extras + before + constraint + after + marker


def entry_value(fields: Mapping[str, Value | None]) -> Value:
    """The value of a new `name = ...` entry: a version alone, or a table."""
    kept = {key: value for key, value in fields.items() if value is not None}
    return kept if set(kept) - {"version"} else kept.get("version", "*")


def update_entry(draft: TomlDraft, path: Path, fields: Mapping[str, Value | None]) -> None:
    """Change some keys of `name = "version"` or `name = { ... }`. None removes a key."""
    node = draft.root.at(path)
    if isinstance(node.value, dict):
        emptied = all(fields.get(key, "") is None for key in {*node.value, *fields})
        draft.update(path, {**fields, "version": "*"} if emptied else fields)
    else:
        draft.set(path, entry_value({"version": node.value, **fields}))


def python_constraint(written: str, python: str) -> str:
    """One minor release, in the manner of the constraint that it replaces."""
    major, minor = numbers(python)[:2]
    if "<" in written:
        return f">={major}.{minor},{' ' * (', ' in written)}<{major}.{minor + 1}"
    return f"~={major}.{minor}.0" if written.startswith("~=") else f"=={major}.{minor}.*"
