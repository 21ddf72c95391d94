"""Which files of a directory or archive are read as libraries."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from envsolve.binaries.library import Library, read_library
from envsolve.model.errors import InputError

Opened = Iterator[tuple[Library, IO[bytes]]]
MAX_SOURCE = 2**20
_COMPILED = re.compile(r"(\.so(\.\d+)*|\.dll|\.pyd|\.fatbin)$|^ptxas[\w-]*(\.exe)?$")


def is_compiled(name: str) -> bool:
    """Whether a file's name is that of a library or of `ptxas`."""
    return bool(_COMPILED.search(name))


class LibrarySearch(NamedTuple):
    """Which files of a directory or archive to read, and who hears of those that cannot be."""

    wanted: Callable[[str], bool] = is_compiled
    on_error: Callable[[InputError], object] | None = None
    linkage: bool = False
    """Whether each library's `linkage` is read too."""
    sources: dict[str, bytes] | None = None
    """Where to put an archive's Python files, if they are wanted."""

    def read(self, file: IO[bytes], path: str, place: str) -> Opened:
        try:
            library = read_library(file, path, place, self.linkage)
        except InputError as error:
            self.fail(error)
        else:
            yield library, file

    def fail(self, error: InputError) -> None:
        if self.on_error is None:
            raise error from None
        self.on_error(error)
