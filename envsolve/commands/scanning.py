"""What `inspect` is pointed at: a file, a directory or a release on an index, read and sorted by distribution."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING

from envsolve.binaries.containers import open_libraries
from envsolve.binaries.library import Library
from envsolve.binaries.search import LibrarySearch
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.labels import cuda_in
from envsolve.model.build import Build
from envsolve.model.errors import InputError
from envsolve.model.machine import Machine
from envsolve.model.versions import canonical, numbers
from envsolve.resolve.scanned import ScannedPackage

if TYPE_CHECKING:
    from zipfile import ZipFile

_RELEASE = re.compile(r"([A-Za-z0-9][\w.-]*)\s*==\s*(\d[\w.+!-]*)")
_CONDA = re.compile(r"(.+)-(\d[^-]*)-([^-]+)\.(?:conda|tar\.bz2)")
_RECORD = re.compile(r"([^-]+)-(\d[^-]*)\.dist-info")
_DEEPEST = 6

Visit = Callable[[Library, IO[bytes]], object]


@dataclass
class Scanner:
    """`visit` is given each library while its file is open. A damaged file among many goes to `errors`."""

    matrix: Matrix
    visit: Visit = lambda library, file: None
    say: Callable[[str], object] = lambda activity: None
    errors: list[InputError] = field(default_factory=list)

    def read(self, target: str, machine: Machine, index_url: str = "") -> list[ScannedPackage]:
        if os.path.lexists(target):
            return self._local(target)
        if release := _RELEASE.fullmatch(target.strip()):
            from envsolve.commands.fetching import fetch

            name, version = canonical(release[1]), release[2]
            file, libraries, named = fetch(name, version, machine, index_url, self._in_wheel, self.say)
            return [ScannedPackage(file, libraries, self.matrix, named)]
        raise InputError("no such file or directory; a release on the index is written NAME==VERSION", target)

    def _in_wheel(self, wheel: ZipFile, name: str) -> tuple[Library, ...]:
        from envsolve.binaries.archives import zip_libraries

        self.errors.clear()  # Those of a download that broke off.
        return self._take(zip_libraries(wheel, name, LibrarySearch(on_error=self.errors.append)))

    def _take(self, opened: Iterator[tuple[Library, IO[bytes]]]) -> tuple[Library, ...]:
        libraries = []
        for library, file in opened:
            self.visit(library, file)
            libraries.append(library)
        return tuple(sorted(libraries, key=lambda library: library.path))

    def _local(self, path: str) -> list[ScannedPackage]:
        libraries = self._take(open_libraries(path, on_error=self.errors.append))
        if os.path.isdir(path):
            return _installed(path, libraries, self.matrix)
        return [ScannedPackage(os.path.basename(path), libraries, self.matrix, _of_file_name(os.path.basename(path)))]


def _build(name: str, version: str) -> Build:
    public, _, local = version.replace("%2B", "+").partition("+")
    return Build(canonical(name), public, "unknown", "", local=local, cuda=cuda_in(local))


def _of_file_name(name: str) -> Build | None:
    if name.endswith(".whl"):
        return _of_wheel_name(name.replace("%2B", "+"))
    if conda := _CONDA.fullmatch(name):
        pythons = tuple(f"3.{minor}" for minor in re.findall(r"py3\.?(\d\d?)(?!\d)", conda[3]))
        return Build(conda[1], conda[2], "conda:unknown", "", pythons=pythons, cuda=cuda_in(conda[3]))
    return None


def _of_wheel_name(name: str) -> Build | None:
    from envsolve.indexes.listing import describe

    if not (wheel := describe(name)):
        return None
    tagged = (re.fullmatch(r"cp(\d)(\d+)", tag.interpreter) for tag in wheel.tags)
    pythons = tuple(sorted({".".join(match.groups()) for match in tagged if match}, key=numbers))
    if pythons and any(tag.abi == "abi3" for tag in wheel.tags):
        return _build(wheel.name, wheel.version)._replace(requires_python=f">={pythons[0]}")
    return _build(wheel.name, wheel.version)._replace(pythons=pythons)


def _installed(root: str, libraries: tuple[Library, ...], matrix: Matrix) -> list[ScannedPackage]:
    """Files on disk belong to the distribution whose RECORD lists them."""
    records, owned = _Records(), dict[str, list[Library]]()
    for library in libraries:
        owned.setdefault(records.owner(os.path.abspath(os.path.join(root, library.path))), []).append(library)
    shipments = []
    for record, own in owned.items():
        match = _RECORD.fullmatch(record)
        named = _build(match[1], match[2]) if match else None
        shipments.append(
            ScannedPackage(f"{named.name} {named.full_version}" if named else root, tuple(own), matrix, named)
        )
    return shipments or [ScannedPackage(root, (), matrix)]


@dataclass
class _Records:
    _names: dict[str, list[str]] = field(default_factory=dict)
    _texts: dict[str, str] = field(default_factory=dict)

    def owner(self, path: str) -> str:
        """The name of the `.dist-info`, or none. Only those that start like the file's top folder are opened."""
        parts = path.split(os.sep)
        for cut in range(len(parts) - 2, max(len(parts) - 2 - _DEEPEST, 0), -1):
            site, inside = os.sep.join(parts[:cut]) + os.sep, parts[cut:]
            stem = re.split(r"[._]", inside[0].lower())[0]
            for name in self._listed(site):
                if name.lower().startswith(stem) and f"\n{'/'.join(inside)}," in self._text(site + name):
                    return name
        return ""

    def _listed(self, site: str) -> list[str]:
        if site not in self._names:
            try:
                self._names[site] = sorted(filter(_RECORD.fullmatch, os.listdir(site)))
            except OSError:
                self._names[site] = []
        return self._names[site]

    def _text(self, folder: str) -> str:
        if folder not in self._texts:
            try:
                with open(os.path.join(folder, "RECORD"), encoding="utf-8", errors="replace") as file:
                    self._texts[folder] = "\n" + file.read()
            except OSError:
                self._texts[folder] = ""
        return self._texts[folder]
