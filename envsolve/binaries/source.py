"""Bounds-checked reads from a file whose every number may be wrong."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from struct import Struct
from typing import IO, Any

from envsolve.model.errors import InputError

_MAX_READ = 64 * 2**20
_CHUNK = 2**20


@dataclass(frozen=True, slots=True)
class Extent:
    """A run of bytes in a file."""

    offset: int
    size: int

    @property
    def end(self) -> int:
        return self.offset + self.size


class BinaryFile:
    """A seekable file, and the name that errors give it."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file = file
        self.name = name
        self.size = file.seek(0, os.SEEK_END)

    def error(self, cause: str) -> InputError:
        return InputError(cause, self.name)

    def require(self, extent: Extent, what: str) -> None:
        if extent.end > self.size:
            raise self.error(f"truncated: {what} ends at byte {extent.end}, the file at {self.size}")

    def read(self, offset: int, size: int, what: str) -> bytes:
        if offset + size > self.size:
            self.require(Extent(offset, size), what)
        if size > _MAX_READ:
            raise self.error(f"damaged: {what} claims {size} bytes")
        self._file.seek(offset)
        data = self._file.read(size)
        if len(data) < size:
            raise self.error(f"truncated while {what} was being read")
        return data

    def unpack(self, layout: Struct, offset: int, what: str) -> tuple[Any, ...]:
        return layout.unpack(self.read(offset, layout.size, what))

    def windows(self, overlap: int, extent: Extent | None = None) -> Iterator[bytes]:
        """An extent, or the whole file, in pieces such that any `overlap` bytes lie together in one."""
        extent = extent or Extent(0, self.size)
        for offset in range(extent.offset, extent.end, _CHUNK):
            yield self.read(offset, min(_CHUNK + overlap, extent.end - offset), "a section")
