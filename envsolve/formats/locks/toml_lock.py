"""TOML locks: values without the long lists of files, and the place of each package."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from envsolve.formats.context import check_count
from envsolve.formats.pyproject import markers
from envsolve.formats.syntax import toml_nodes
from envsolve.model.spec import Gap, Mention, Pin
from envsolve.model.text import Document, Span
from envsolve.model.versions import canonical, order

Table = dict[str, Any]

_FILE_ROW = re.compile(r'(?m)^[ \t]+\{ ?(?:url|file|name) = "[^"\n]*\.(?:whl|gz|zip|egg|exe)", [^\n]*\},(?=\r?$)')
_NAME_AND_VERSION = r'(?:\s+name = "[^"\r\n]*"(?:\s+version = "[^"\r\n]*")?)?'


def text(table: Table, key: str) -> str:
    value = table.get(key)
    return value if isinstance(value, str) else ""


def inner(table: Table, key: str) -> Table:
    value = table.get(key)
    return value if isinstance(value, dict) else {}


def listed(table: Table, key: str) -> list[Any]:
    value = table.get(key)
    return value if isinstance(value, list) else [] if value is None else [value]


def tables(table: Table, key: str) -> list[Table]:
    return [item for item in listed(table, key) if isinstance(item, dict)]


def texts(table: Table, key: str) -> list[str]:
    return [item for item in listed(table, key) if isinstance(item, str)]


@dataclass(frozen=True, slots=True, eq=False)
class Locked:
    """One package of a lock."""

    table: Table
    pin: Pin


class TomlLock:
    def __init__(self, document: Document, key: str) -> None:
        self._document = document
        # Nine tenths of a lock are rows of file names and hashes, and tomllib is slow.
        self.root = toml_nodes.load(_FILE_ROW.sub("", document.text), document.path)
        self.gaps: list[Gap] = []
        self._tables = tables(self.root, key)
        check_count(len(self._tables), document.path)
        headers = re.finditer(rf"\[\[{key}\]\]({_NAME_AND_VERSION})", document.text)
        self._spans = [
            document.span(match.end() - len(match[1].lstrip() or match[0]), match.end()) for match in headers
        ]
        if len(self._spans) != len(self._tables):
            located = toml_nodes.parse(document)[key].each
            self._spans = [document.span(item.start, item.end) for item in located if isinstance(item.value, dict)]

    def packages(self) -> Iterator[Locked]:
        """Each with its name, version and place."""
        for table, span in zip(self._tables, self._spans, strict=True):
            name, version = text(table, "name"), text(table, "version")
            if name:
                yield Locked(table, Pin(canonical(name), "pip", version and f"=={version}", span=span))
            else:
                self.gaps.append(Gap("unreadable", "a locked package needs a name", span))

    def python(self, key: str, constraint: str, last: bool = False) -> Mention | None:
        """The lock's own constraint on Python. Poetry writes it last, and the others first."""
        whole = self._document.text
        start = (whole.rfind if last else whole.find)(f'{key} = "')
        value = re.compile(r'"([^"\r\n]*)').search(whole, start) if start >= 0 else None
        span = self._document.span(*value.span(1)) if value else None
        return Mention(constraint.replace(" ", ""), span) if constraint else None

    def condition(
        self, marker: str, span: Span | None, extras: Iterable[str] = (), groups: Iterable[str] = ()
    ) -> str | None:
        """A marker with its extras settled; None when it holds nowhere. One that cannot be read holds everywhere."""
        try:
            left = markers.settle(marker, frozenset(extras), frozenset(groups))
            return left if left is not None and markers.places(left) else None
        except ValueError as error:
            self.gaps.append(Gap("unreadable", str(error), span or self._document.span(0, 0)))
            return ""


def one_of_each(pins: list[Pin], preferred: Callable[[Pin], bool] = bool) -> tuple[Pin, ...]:
    """Narrow markers so that no place gets a package twice. A preferred pin, then the highest, keeps its places."""
    taken: dict[str, int] = {}
    narrowed: dict[int, Pin | None] = {}
    for index, pin in sorted(
        enumerate(pins), key=lambda pair: (preferred(pair[1]), order(pair[1].exact)), reverse=True
    ):
        places, before = markers.places(pin.marker), taken.get(pin.name, 0)
        taken[pin.name] = before | places
        if places & before:
            narrowed[index] = pin._replace(marker=markers.marker_for(places & ~before)) if places & ~before else None
    return tuple(kept for index, pin in enumerate(pins) if (kept := narrowed.get(index, pin)))
