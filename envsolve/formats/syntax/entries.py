"""The text of one requirement or option, written anew or changed in the style that it already has."""

from __future__ import annotations

import re
from collections.abc import Iterable

from envsolve.model.changes import Change, NotEditable, PinChange, SourceChange
from envsolve.model.spec import SOURCE_FLAGS, Pin, Source
from envsolve.model.text import Span

_PIP_PARTS = re.compile(r"([\w.-]+)(\s*\[[^\]]*\])?([\s\\]*)([^;]*?)([\s\\]*;.*)?", re.DOTALL)
_OPTION_BEFORE = r"""(?<!\S)(?:-[A-Za-z]|--[\w-]+=?)[\s\\]*["']?$"""


def pin_text(pin: Pin) -> str:
    """A pin as it is written on a line of its own."""
    if pin.ecosystem == "conda":
        return pin.url or str(pin)
    if not pin.url:
        return f"{pin}; {pin.marker}" if pin.marker else str(pin)
    extras = f"[{','.join(pin.extras)}]" if pin.extras else ""
    text = f"{pin.name}{extras} @ {pin.url}" if "://" in pin.url else pin.url + extras
    return f"{text} ; {pin.marker}" if pin.marker else text


def source_text(source: Source) -> str:
    """A pip source as an option."""
    if source.kind == "channel":
        raise NotEditable(f"a requirements file cannot name the conda channel {source.address}")
    return "--no-index" if source.kind == "no-index" else f"{SOURCE_FLAGS[source.kind]} {_quoted(source.address)}"


def place(change: PinChange | SourceChange) -> Span:
    """Where the thing that a change replaces or removes is written."""
    if not change.old or not change.old.span:
        raise NotEditable("what has to change is not written in this file")
    return change.old.span


def refuse_later(changes: Iterable[Change], what: str) -> None:
    """For a format whose pip packages are all installed at once."""
    for change in changes:
        if isinstance(change, PinChange) and change.later and change.new:
            raise NotEditable(f"{what} is installed in one step, and {change.new.name} must be built in a later one")


def changed(text: str, offset: int, changes: Iterable[PinChange | SourceChange]) -> str:
    """An entry that starts at `offset` in its document, with changes made; empty when nothing is left of it."""
    limit = len(text)
    for change in sorted(dict.fromkeys(changes), key=lambda change: -place(change).start):
        start, end = place(change).start - offset, place(change).end - offset
        if end > limit:
            raise NotEditable(f"{place(change).file}:{place(change).line}: two changes to one entry disagree")
        if isinstance(change, SourceChange):
            text = _with_source(text, start, end, change)
        elif change.old and change.new:
            # Only a path or a repository can be editable, so `-e` goes when a release takes its place.
            before = text[:start] if change.new.url or not change.old.url else ""
            after = text[end:] if before or not start else ""
            text = before + rewritten(text[start:end], change.old, change.new) + after
        else:
            return ""
        limit = start
    return text


def rewritten(text: str, old: Pin, new: Pin) -> str:
    """`text`, which reads as `old`, changed to read as `new`. A marker stays unless `new` has another."""
    if old.ecosystem == "conda":
        return _conda(text, old, new)
    parts = None if old.url or new.url else _PIP_PARTS.fullmatch(text)
    if not parts:
        return _pip_address(text, old, new)
    name, extras, gap, versions, marker = (part or "" for part in parts.groups())
    if not versions:
        gap, marker = "", gap + marker
    if new.name != old.name:
        name = new.name
    if new.extras != old.extras:
        extras = f"[{','.join(new.extras)}]" if new.extras else ""
    if new.constraint != old.constraint:
        versions = _spaced_like(versions, new.constraint)
    if new.marker and new.marker != old.marker:
        marker = f"; {new.marker}"
    return name + extras + (gap + versions if versions else "") + marker


def _pip_address(text: str, old: Pin, new: Pin) -> str:
    if old.url and new.url and old.url in text and (old.name, old.extras) == (new.name, new.extras):
        return text.replace(old.url, new.url)
    marker = "" if new.marker or not old.marker else f"{' ' if new.url else ''}; {old.marker}"
    return pin_text(new) + marker


def _spaced_like(old: str, constraint: str) -> str:
    if re.search(r"[=<>]\s", old):
        constraint = re.sub(r"[=<>!~]+", r"\g<0> ", constraint)
    if ", " in old:
        constraint = constraint.replace(",", ", ")
    return f"({constraint})" if old.startswith("(") and constraint else constraint


def _conda(text: str, old: Pin, new: Pin) -> str:
    parts = re.fullmatch(r"(.*::)?([\w.+-]+)(\s*)([^\[]*)", text)
    if not parts or old.url or new.url:
        return pin_text(new)
    channel, name, gap, versions = (part or "" for part in parts.groups())
    if new.source != old.source:
        channel = f"{new.source}::" if new.source else ""
    if new.name != old.name:
        name = new.name
    if (new.constraint, new.build) == (old.constraint, old.build):
        return channel + name + gap + versions
    if new.constraint and gap and versions[0] not in "=<>!~":
        return f"{channel}{name}{gap}{new.exact or new.constraint} {new.build}".rstrip()
    # A build makes `=1.7` exact, so `str` keeps the `.*` of a version that is to stay open.
    plain = str(Pin("", "conda", new.constraint, new.build))
    if not new.build and new.constraint.endswith(".*") and (star := re.fullmatch(r"(=+)[\d.]+?(\.?\*)", versions)):
        plain = star[1] + plain[1:] + star[2] if re.fullmatch(r"=[\d.]+", plain) else plain
    if new.build and versions.startswith("==") and new.exact:
        plain = f"={plain}"
    if new.build or not plain or plain[0] == " ":
        return channel + name + plain
    return channel + name + gap + _spaced_like(versions.lstrip("("), plain)


def _with_source(text: str, start: int, end: int, change: SourceChange) -> str:
    old, new = change.old, change.new
    if old and new and old.kind == new.kind != "no-index":
        in_quotes = text[start - 1 : start] in ("'", '"')
        return text[:start] + (new.address if in_quotes or new.kind == "channel" else _quoted(new.address)) + text[end:]
    if old and old.address and (option := re.search(_OPTION_BEFORE, text[:start])):
        start, end = option.start(), end + (text[end : end + 1] in ("'", '"'))
    if new:
        return text[:start] + source_text(new) + text[end:]
    blank = " \t\r\n\\"
    return text[:start] + text[end:].lstrip(blank) if text[end:].strip(blank) else text[:start].rstrip(blank)


def _quoted(address: str) -> str:
    return f'"{address}"' if " " in address else address


def is_conda(thing: Pin | Source) -> bool:
    return thing.ecosystem == "conda" if isinstance(thing, Pin) else thing.kind == "channel"
