"""Libraries inside wheels and conda packages.

ELF keeps its section table at the end, so each member passes through an unnamed temporary file, one at a time.
"""

from __future__ import annotations

import bz2
import gzip
import importlib
import lzma
import posixpath
import sys
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase, BytesIO
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from envsolve.binaries.library import MAGICS
from envsolve.binaries.loaders import is_source
from envsolve.binaries.search import MAX_SOURCE, LibrarySearch, Opened
from envsolve.model.errors import InputError

MAX_UNPACKED = 32 * 2**30
_MAX_RATIO = 200
_SMALL = 256 * 2**20
_MAX_TAR_HEADER = 2**20
_CHUNK = 2**20
# zipfile refuses encryption and unknown methods with RuntimeError.
_DAMAGE: tuple[type[Exception], ...] = (
    OSError,
    EOFError,
    ValueError,
    OverflowError,
    BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    RuntimeError,
)


def archive_libraries(file: IO[bytes], name: str, search: LibrarySearch) -> Opened:
    """The libraries in a wheel, a `.conda` or a compressed tar, told apart by content."""
    head = file.read(4)
    limit = min(MAX_UNPACKED, _SMALL + _MAX_RATIO * file.seek(0, 2))
    file.seek(0)
    with _readable(name):
        if head.startswith(b"PK"):
            with ZipFile(file) as archive:
                yield from zip_libraries(archive, name, search, limit)
        elif head.startswith(b"BZh"):
            yield from tar_libraries(bz2.BZ2File(file), name, search, limit)
        elif head.startswith(b"\x1f\x8b"):
            yield from tar_libraries(gzip.GzipFile(fileobj=file), name, search, limit)
        else:
            raise InputError("not a wheel, a conda package or a 64-bit library for Linux or Windows", name)


def zip_libraries(archive: ZipFile, name: str, search: LibrarySearch, limit: int = MAX_UNPACKED) -> Opened:
    """The libraries in an open wheel or `.conda`, which may be a remote one: only wanted members are read."""
    for member in archive.infolist():
        if member.filename.startswith("pkg-") and member.filename.endswith(".tar.zst"):
            zstd = zstandard(name)
            with _readable(name, zstd.ZstdError), archive.open(member) as packed:
                yield from tar_libraries(zstd.ZstdFile(packed), name, search, limit)
        elif search.wanted(posixpath.basename(member.filename)):
            limit = _spend(limit, member.file_size, name)
            with archive.open(member) as stream:
                yield from _member(stream, member.filename, name, search)
        elif search.sources is not None and is_source(member.filename):
            limit = _spend(limit, member.file_size, name)
            with archive.open(member) as stream:
                search.sources[member.filename] = stream.read(MAX_SOURCE)


def tar_libraries(stream: BufferedIOBase, name: str, search: LibrarySearch, limit: int = MAX_UNPACKED) -> Opened:
    """The libraries in an uncompressed tar stream, which is read once from start to end."""
    with tarfile.open(fileobj=stream, mode="r|", bufsize=2**16, tarinfo=_Header) as tar:
        while member := tar.next():
            # Its list of members would grow with the archive.
            tar.members.clear()  # type: ignore[attr-defined]
            _spend(limit, member.offset_data + member.size, name)
            if search.wanted(posixpath.basename(member.name)) and member.isreg() and (file := tar.extractfile(member)):
                yield from _member(file, member.name.removeprefix("./"), name, search)
            elif search.sources is not None and is_source(member.name) and member.isreg():
                search.sources[member.name] = (tar.extractfile(member) or BytesIO()).read(MAX_SOURCE)
    # tarfile takes a stream that breaks off between members for a whole one; the decompressor knows better.
    stream.read(_CHUNK)


def zstandard(name: str) -> Any:
    """The zstd module, which joined the standard library in Python 3.14."""
    try:
        return importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    except ImportError:
        raise InputError("reading it needs zstd: install envsolve with its `harvest` extra", name) from None


class _Header(tarfile.TarInfo):
    """Refuses extended headers, which tarfile reads whole, when they are too large to be honest."""

    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        if not self.isreg() and self.size > _MAX_TAR_HEADER:
            raise tarfile.ReadError(f"a header claims {self.size} bytes")
        return super()._proc_member(tar)  # type: ignore[misc,no-any-return]


def _member(stream: IO[bytes], path: str, archive: str, search: LibrarySearch) -> Opened:
    chunk = stream.read(_CHUNK)
    if not chunk.startswith(MAGICS):
        return
    with tempfile.TemporaryFile() as file:
        while chunk:
            file.write(chunk)
            chunk = stream.read(_CHUNK)
        yield from search.read(file, path, f"{archive}: {path}")


def _spend(limit: int, size: int, name: str) -> int:
    if size > limit:
        raise InputError("unpacks to more than any real package of its size", name)
    return limit - size


@contextmanager
def _readable(name: str, *more: type[Exception]) -> Iterator[None]:
    faults = _DAMAGE + more
    try:
        yield
    except faults as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"cannot be unpacked: {cause}", name) from error
