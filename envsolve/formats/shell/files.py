"""Where the files that commands name came from: the user's tree, a clone, a download or a heredoc."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Literal

from envsolve.formats.context import Context
from envsolve.formats.shell.words import Word
from envsolve.model import walking
from envsolve.model.errors import InputError
from envsolve.model.text import Document

ROOT = "/home/project"
"""Where the source tree is taken to lie on the user's machine."""
_PARENTS_TRIED = 3
_LAYERS_KEPT = 64


@dataclass
class SourceTree(Context):
    """The repository, or the directory that Docker is given. Nothing outside it is read."""

    root: str = ""
    asked: set[str] = field(default_factory=set)
    """Every path that the build looked for in it."""
    named: set[str] = field(default_factory=set)
    """Those that a `COPY` or a mount names, apart from the whole directory."""

    @staticmethod
    def of(context: Context, root: str) -> SourceTree:
        """With the options of a reading, no documents yet, and no installer, since each command names its own."""
        options = {each.name: getattr(context, each.name) for each in fields(Context)}
        return replace(SourceTree(**options), documents={}, installer="", root=root)

    def on_disk(self, relative: str) -> str:
        return os.path.normpath(os.path.join(self.root, relative))

    def holds(self, path: str) -> bool:
        return walking.is_within(self.root, path)

    def has(self, relative: str) -> bool:
        self.asked.add(relative)
        path = self.on_disk(relative)
        return (path in self.overrides or os.path.isfile(path) or os.path.isdir(path)) and self.holds(path)

    def matches(self, pattern: str) -> list[str]:
        """The paths that a `COPY` source names."""
        relative = posixpath.normpath("/" + pattern).lstrip("/") or "."
        self.asked.add(relative)
        self.named |= {relative} - {"."}
        return [relative] if set(relative).isdisjoint("*?[") else _existing(self.root, relative)

    def peek(self, relative: str) -> str:
        """The start of a file that is looked at but is no part of the spec."""
        path = self.on_disk(relative)
        if not walking.holds_file(self.root, path) or not os.access(path, os.R_OK):
            return ""
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(2**18)

    def load(self, path: str) -> Document:
        if not self.holds(path):
            raise InputError(f"outside {self.root or 'this directory'}, which is all that is read", path)
        if path not in self.overrides and os.path.exists(path) and not os.path.isfile(path):
            raise InputError("not a regular file", path)
        return super().load(path)

    def likelier_root(self) -> str | None:
        """The nearest parent, within the repository, that holds more of what the build looked for."""
        best, most, directory = None, self._count(self.root), self.root
        for _ in range(_PARENTS_TRIED):
            settled = self.named and all(_existing(directory, pattern) for pattern in self.named)
            if settled or most == len(self.asked) or os.path.exists(os.path.join(directory, ".git")):
                break
            directory = os.path.normpath(os.path.join(directory, ".."))
            if (count := self._count(directory)) > most:
                best, most = directory, count
        return best

    def _count(self, directory: str) -> int:
        return sum(bool(_existing(directory, pattern)) for pattern in self.asked)


def _existing(directory: str, pattern: str) -> list[str]:
    if set(pattern).isdisjoint("*?["):
        return [pattern] if os.path.exists(os.path.join(directory, pattern)) else []
    from glob import glob

    return sorted(glob(pattern, root_dir=directory or "."))


@dataclass(frozen=True, slots=True)
class Origin:
    """What lies at a path."""

    kind: Literal["context", "missing", "inline", "clone", "download", "made"]
    address: str = ""
    """A path in the source tree, or a URL."""
    inside: str = ""
    """The path within a cloned repository."""
    bounds: tuple[int, int] = (0, 0)
    """Where a heredoc's body lies."""
    variables: Mapping[str, Word] | None = None
    """Those that are filled into a heredoc; None when its name is quoted."""


@dataclass(frozen=True, slots=True)
class Elsewhere:
    """A path in another stage, or another place in this one as it was at some moment."""

    files: Files
    path: str
    before: int


@dataclass(slots=True)
class Files:
    context: SourceTree
    layers: dict[str, tuple[tuple[int, Origin | Elsewhere], ...]] = field(default_factory=dict)
    clock: int = 0
    patched: frozenset[str] = frozenset()
    """The projects whose clones have been edited."""

    def copy(self) -> Files:
        return replace(self, layers=dict(self.layers))

    def at(self, path: str) -> Elsewhere:
        return Elsewhere(self, path, self.clock)

    def put(self, path: str, origin: Origin | Elsewhere) -> None:
        self.layers[path] = (*self.layers.get(path, ())[-_LAYERS_KEPT:], (self.clock, origin))
        self.clock += 1

    def put_copy(self, name: str, target: str, origin: Origin | Elsewhere) -> None:
        """Whether the target is a directory is seldom known, so the copy can be found under either path."""
        self.put(target, origin)
        if name not in ("", ".", "/"):
            self.put(posixpath.join(target, name), origin)

    def forget(self, since: int, paths: list[str]) -> None:
        """Take away what was put at some paths between two moments, as when a mount ends."""
        for path in paths:
            self.layers[path] = tuple(
                layer for layer in self.layers[path] if not since <= layer[0] < since + len(paths)
            )

    def find(self, path: str) -> Origin | None:
        """The last thing put there. `missing` means that it should have come from the build context."""
        found = None
        seen: set[tuple[int, str]] = set()
        pending: list[Origin | Elsewhere] = [self.at(path)]
        while pending:
            place = pending.pop()
            if isinstance(place, Elsewhere):
                key = (id(place.files), place.path)
                if key not in seen and len(seen) < _LAYERS_KEPT:
                    seen.add(key)
                    pending += [origin for _, origin in sorted(_covering(place), key=lambda layer: layer[0])]
            elif place.kind != "context" or self.context.has(place.address):
                return place
            else:
                found = found or replace(place, kind="missing")
        return found


def _covering(place: Elsewhere) -> Iterator[tuple[int, Origin | Elsewhere]]:
    """Everything that was put at a path or above it, followed down to the path."""
    parts = place.path.split("/")
    for depth in range(1, min(len(parts), _LAYERS_KEPT) + 1):
        rest = "/".join(parts[depth:])
        for moment, origin in place.files.layers.get("/".join(parts[:depth]) or "/", ()):
            if moment < place.before and (below := _below(origin, rest, place.files.context)):
                yield moment, below


def _below(origin: Origin | Elsewhere, rest: str, context: SourceTree) -> Origin | Elsewhere | None:
    if not rest:
        return origin
    if isinstance(origin, Elsewhere):
        return replace(origin, path=posixpath.join(origin.path, rest))
    if origin.kind == "context" and not os.path.isfile(context.on_disk(origin.address)):
        return replace(origin, address=posixpath.normpath(posixpath.join(origin.address, rest)))
    return replace(origin, inside=rest) if origin.kind == "clone" else None
