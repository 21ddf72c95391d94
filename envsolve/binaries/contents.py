"""All that one scan reads from a distribution's files, and its text form for caches."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import IO, Any

from envsolve.binaries import loaders
from envsolve.binaries.containers import library_at
from envsolve.binaries.library import Library
from envsolve.binaries.linkage import Linkage
from envsolve.binaries.loaders import Loader
from envsolve.binaries.search import MAX_SOURCE, LibrarySearch, is_compiled
from envsolve.model.errors import InputError
from envsolve.model.kernels import Group

VERSION = 1
"""Of the text form and of what the scan reads. A cached scan of another version is made again."""


@dataclass(frozen=True, slots=True)
class ScanResult:
    libraries: tuple[Library, ...] = ()
    loader: Loader = field(default_factory=Loader)
    unreadable: tuple[str, ...] = ()
    """Why each damaged library could not be read."""


def is_gpu_code(library: Library) -> bool:
    return bool(library.groups or library.links or library.linkage.opens)


def of_archive(file: IO[bytes], name: str) -> ScanResult:
    """A wheel or a conda package. Raises InputError."""
    from envsolve.binaries.archives import archive_libraries

    sources: dict[str, bytes] = {}
    errors: list[InputError] = []
    search = LibrarySearch(on_error=errors.append, linkage=True, sources=sources)
    return _contents([library for library, _ in archive_libraries(file, name, search)], lambda: sources, errors)


def of_files(root: str, paths: Iterable[str]) -> ScanResult:
    """An installed distribution, whose record lists `paths` under `root`."""
    listed = list(paths)
    errors: list[InputError] = []
    search = LibrarySearch(on_error=errors.append, linkage=True)
    compiled = [path for path in listed if is_compiled(os.path.basename(path))]
    libraries = [library for path in compiled if (library := library_at(root, path, search))]
    return _contents(libraries, lambda: _sources(root, filter(loaders.is_source, listed)), errors)


def _sources(root: str, paths: Iterable[str]) -> dict[str, bytes]:
    sources = {}
    for path in paths:
        if os.path.isfile(place := os.path.join(root, path)):
            with suppress(OSError), open(place, "rb") as file:
                sources[path] = file.read(MAX_SOURCE)
    return sources


def _contents(
    libraries: list[Library], sources: Callable[[], Mapping[str, bytes]], errors: list[InputError]
) -> ScanResult:
    """Symbols that the distribution defines itself are no need of it."""
    own = {symbol for library in libraries for symbol in library.linkage.exports}

    def outward(library: Library) -> Library:
        imports = tuple(symbol for symbol in library.linkage.imports if symbol not in own)
        return replace(library, samples=(), linkage=replace(library.linkage, imports=imports, exports=()))

    kept = tuple(sorted(map(outward, libraries), key=lambda library: library.path))
    linked = {name for library in kept for name in library.linkage.needed}
    modules = [each.path for each in kept if each.linkage.module]
    others = [each.path for each in kept if not each.linkage.module and each.name not in linked]
    relevant = any(is_gpu_code(each) or each.linkage.imports for each in kept)
    loader = loaders.read_loader(sources(), modules, others) if relevant else Loader()
    return ScanResult(kept, loader, tuple(map(str, errors)))


def to_entry(contents: ScanResult) -> dict[str, Any]:
    def entry(library: Library) -> dict[str, Any]:
        groups = [[" ".join(map(str, g.sass)), " ".join(map(str, g.ptx)), g.size] for g in library.groups]
        return {**asdict(replace(library, groups=())), "groups": groups}

    return {
        "version": VERSION,
        "libraries": [entry(library) for library in contents.libraries],
        "loader": asdict(contents.loader),
        "unreadable": contents.unreadable,
    }


def from_entry(entry: Any) -> ScanResult | None:
    """None for an entry of another version, or a damaged one."""

    def library(fields: dict[str, Any]) -> Library:
        groups = tuple(Group.parse(*group) for group in fields["groups"])
        return Library(**{**_tuples(fields), "groups": groups, "linkage": Linkage(**_tuples(fields["linkage"]))})

    with suppress(AttributeError, KeyError, TypeError, ValueError):
        if entry["version"] == VERSION:
            libraries = tuple(map(library, entry["libraries"]))
            return ScanResult(libraries, Loader(**_tuples(entry["loader"])), tuple(entry["unreadable"]))
    return None


def _tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}
