"""What a wheel or a source distribution holds, read without installing or building it.

Of a remote wheel only the parts that are asked for travel. Whatever is worked out from a file is kept under its hash.
"""

from __future__ import annotations

import io
import json
import os
import re
import tarfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from email.parser import BytesHeaderParser
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, TypeVar, cast
from zipfile import BadZipFile, ZipFile

from envsolve.indexes import cache, source_metadata
from envsolve.indexes.addresses import is_remote, local_path
from envsolve.indexes.errors import FetchError
from envsolve.indexes.listing import IndexFile
from envsolve.indexes.source_metadata import SourceMetadata
from envsolve.model.network import Network

if TYPE_CHECKING:
    from envsolve.indexes.web import Web

T = TypeVar("T")
_KIND = "contents-2"
_BLOCK = 2**20
_LARGEST_MEMBER = 2**22
_LARGEST_SOURCE_TEXT = 2**28
_MODULES = (".py", ".pyi", ".pyc", ".so", ".pyd", ".pyx")
_TEXTS = (".py", ".pyi", "PKG-INFO", "requires.txt", "top_level.txt", "pyproject.toml")


class Contents:
    """One file of one release. Raises FetchError when the file cannot be read."""

    def __init__(self, file: IndexFile, network: Network) -> None:
        self.file, self._network = file, network
        self._changed = False
        self._sources: dict[str, bytes] = {}

    def __str__(self) -> str:
        return f"{self.file.name} {self.file.version}"

    @cached_property
    def members(self) -> dict[str, str]:
        """The modules that it installs: each one's path in site-packages, and its name in the archive."""
        prefixes: dict[str, list[str]] = self.remember("members", self._list_modules)
        return {path: prefix + path for prefix, paths in prefixes.items() for path in paths}

    def read(self, path: str) -> bytes:
        """A module's source; empty for one that is too large to be code."""
        if path not in self._sources:
            self._sources[path] = self._read(self.members[path])
        return self._sources[path]

    @property
    def source(self) -> SourceMetadata:
        """For a source distribution."""
        return SourceMetadata(*self.remember("source metadata", lambda: source_metadata.read(self._texts)))

    @property
    def requires(self) -> list[str]:
        return self._headers("Requires-Dist") if self.file.tags else self.source.requires

    @property
    def home_pages(self) -> list[str]:
        return self._headers("Home-page") + self._headers("Project-URL")

    def mentions(self, pattern: str) -> bool:
        """Whether a regular expression matches anywhere in its core metadata, the description included."""
        return self.remember(f"metadata has {pattern}", lambda: bool(re.search(pattern.encode(), self._metadata)))

    def remember(self, key: str, work: Callable[[], T]) -> T:
        """The value of `work`, which must survive JSON, from the cache if it is there."""
        if key not in self._memory:
            try:
                self._memory[key] = work()
            except (OSError, EOFError, BadZipFile, tarfile.TarError, zlib.error, NotImplementedError) as error:
                raise FetchError(f"{self.file.filename} cannot be read ({type(error).__name__})") from error
            self._changed = True
        return cast(T, self._memory[key])

    def save(self) -> None:
        if self._changed and self.file.sha256:
            cache.store(_KIND, self.file.sha256, json.dumps(self._memory, separators=(",", ":")).encode())
        self._changed = False

    @cached_property
    def _memory(self) -> dict[str, Any]:
        with suppress(ValueError):
            return dict(json.loads((self.file.sha256 and cache.load(_KIND, self.file.sha256)) or b"{}"))
        return {}

    def _headers(self, key: str) -> list[str]:
        return self.remember(key, lambda: [*map(str, BytesHeaderParser().parsebytes(self._metadata).get_all(key, ()))])

    @cached_property
    def _metadata(self) -> bytes:
        names = self._zip.namelist() if self.file.tags else self._texts
        name = next((name for name in names if re.fullmatch(r"[^/]+\.dist-info/METADATA|PKG-INFO", name)), "")
        return self._read(name) if name else b""

    def _list_modules(self) -> dict[str, list[str]]:
        if not self.file.tags:
            root, tops = source_metadata.layout(self._texts)
            inside = (name.removeprefix(root) for name in self._texts if name.startswith(root))
            return {root: [path for path in inside if path.endswith(_MODULES) and re.split(r"[/.]", path)[0] in tops]}
        found: dict[str, list[str]] = {}
        for name in self._zip.namelist():
            if name.endswith(_MODULES):
                prefix = match[0] if (match := re.match(r"[^/]+\.data/(?:pure|plat)lib/", name)) else ""
                found.setdefault(prefix, []).append(name.removeprefix(prefix))
        return found

    def _read(self, name: str) -> bytes:
        if not self.file.tags:
            return self._texts[name]
        return self._zip.read(name) if self._zip.getinfo(name).file_size <= _LARGEST_MEMBER else b""

    @cached_property
    def _zip(self) -> ZipFile:
        return ZipFile(self._open())

    @cached_property
    def _texts(self) -> dict[str, bytes]:
        """A source distribution's files by their paths under its top folder. Only code and metadata have a text."""
        texts, left = {}, _LARGEST_SOURCE_TEXT

        def add(name: str, size: int, opened: Callable[[], IO[bytes] | None]) -> None:
            nonlocal left
            stream = opened() if name.endswith(_TEXTS) and size <= min(left, _LARGEST_MEMBER) else None
            texts[name.removeprefix("./").partition("/")[2]] = stream.read() if stream else b""
            left -= size if stream else 0

        if self.file.filename.endswith(".zip"):
            for info in self._zip.infolist():
                add(info.filename, info.file_size, lambda: self._zip.open(info))  # noqa: B023
            return texts
        with self._open() as file, tarfile.open(fileobj=file, mode="r|*") as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                add(member.name, member.size, lambda: archive.extractfile(member))  # noqa: B023
        return texts

    def _open(self) -> IO[bytes]:
        url = self.file.url
        if not is_remote(url):
            return open(local_path(url), "rb")
        from envsolve.indexes import web

        return cast(IO[bytes], io.BufferedReader(_RemoteFile(web.client(self._network), self.file)))


class _RemoteFile(io.RawIOBase):
    """Read a block at a time: modules lie side by side in a wheel, and a request for each would take minutes."""

    def __init__(self, web: Web, file: IndexFile) -> None:
        self._web, self._url = web, file.url
        self._size = file.size or web.size(self._url)
        self._position = 0
        self._blocks: dict[int, bytes] = {}
        self._whole = b""
        """The file, once a server that knows no ranges has sent it."""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        # Blocks are counted from the end, where a zip file's directory is.
        number = (self._size - 1 - self._position) // _BLOCK
        end = self._size - number * _BLOCK
        start = max(0, end - _BLOCK)
        if number not in self._blocks:
            self._blocks[number] = self._whole[start:end] or self._web.part(self._url, start, end)
        if len(self._blocks[number]) > end - start:
            self._whole, self._blocks[number] = self._blocks[number], self._blocks[number][start:end]
        data = self._blocks[number][self._position - start : self._position - start + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
