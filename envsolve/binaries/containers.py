"""Finding the libraries at a path: a file, a directory, a wheel or a conda package."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable
from typing import IO

from envsolve.binaries.library import MAGICS, Library, read_library
from envsolve.binaries.search import LibrarySearch, Opened, is_compiled
from envsolve.model import walking
from envsolve.model.errors import InputError


def scan(
    path: str, wanted: Callable[[str], bool] = is_compiled, on_error: Callable[[InputError], object] | None = None
) -> list[Library]:
    """The libraries at a path, those without kernels included.

    In a directory or archive, `wanted` picks files by name, and files of other formats (Mach-O, linker scripts) are
    passed over. A damaged one raises InputError, unless `on_error` takes it.
    """
    return sorted((library for library, _ in open_libraries(path, wanted, on_error)), key=lambda library: library.path)


def open_libraries(
    path: str, wanted: Callable[[str], bool] = is_compiled, on_error: Callable[[InputError], object] | None = None
) -> Opened:
    """Like `scan`, with each library's file open until the next is asked for, so that its `samples` can be read."""
    search = LibrarySearch(wanted, on_error)
    if os.path.isdir(path):
        yield from _directory(path, search)
        return
    with _open(path) as file:
        if _holds_code(file):
            yield read_library(file, path), file
        else:
            from envsolve.binaries.archives import archive_libraries

            yield from archive_libraries(file, path, search)


def library_at(root: str, path: str, search: LibrarySearch) -> Library | None:
    """One file under a folder. None when it is missing, or is no library."""
    found = _file_within(root, os.path.join(root, path), search) if os.path.isfile(os.path.join(root, path)) else ()
    return next(iter([library for library, _ in found]), None)


def _directory(root: str, search: LibrarySearch) -> Opened:
    seen: set[str] = set()
    paths = walking.files(root, search.wanted, enter=bool, boundaries=(), on_error=search.fail)
    # Real files first, so that a library is reported once, under its own name.
    for path in sorted(paths, key=lambda path: (os.path.islink(path), path)):
        if (real := os.path.realpath(path)) not in seen:
            seen.add(real)
            yield from _file_within(root, path, search)


def _file_within(root: str, path: str, search: LibrarySearch) -> Opened:
    try:
        file = _open(path)
    except InputError as error:
        search.fail(error)
        return
    with file:
        if _holds_code(file):
            yield from search.read(file, os.path.relpath(path, root).replace(os.sep, "/"), path)


def _holds_code(file: IO[bytes]) -> bool:
    head = file.read(8)
    file.seek(0)
    return head.startswith(MAGICS)


def _open(path: str) -> IO[bytes]:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise InputError("not a regular file", path)
        return open(path, "rb")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}", path) from None
