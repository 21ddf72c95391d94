"""Scanning the compiled files of installed distributions. What was read is kept until those files change."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from envsolve import __version__
from envsolve.formats.installed.records import InstalledRecord
from envsolve.indexes import cache
from envsolve.matrix import rows
from envsolve.model.build import Build

if TYPE_CHECKING:
    from envsolve.binaries.contents import ScanResult

_KIND = "installed-1"


class ScanCache:
    """For each record of one environment, the build that was derived and the sizes and times of the files behind it."""

    def __init__(self, entries: dict[str, Any]) -> None:
        self._old = entries
        self.entries: dict[str, Any] = {}

    def build(self, record: InstalledRecord, beside: str, scan: Callable[[], Build | None]) -> Build | None:
        """`beside` stands for all else that the result depends on."""
        with suppress(KeyError, TypeError, ValueError, AttributeError):
            entry = self._old[record.place]
            if entry["beside"] == beside and entry["stamps"] == _stamps(entry["stamps"]):
                build = entry["row"] and rows.from_row(record.pin.name, entry["row"])
                self.entries[record.place] = entry
                return build or None
        stamps = _stamps([record.place, *(os.path.join(record.root, path) for path in compiled_files(record))])
        build = scan()
        self.entries[record.place] = {"beside": beside, "stamps": stamps, "row": build and rows.to_row(build)}
        return build


@contextmanager
def scan_cache(prefix: str) -> Iterator[ScanCache]:
    key = f"{__version__} {os.path.realpath(prefix)}"
    try:
        old = json.loads(cache.load(_KIND, key) or "{}")
    except (ValueError, RecursionError):
        old = {}
    yield (scans := ScanCache(old))
    if scans.entries != old:
        cache.store(_KIND, key, json.dumps(scans.entries).encode())


def _stamps(paths: Iterable[str]) -> dict[str, list[int]]:
    stamps: dict[str, list[int]] = {}
    for path in paths:
        stamps[path] = []
        with suppress(OSError, ValueError):
            stat = os.stat(path)
            stamps[path] = [stat.st_size, stat.st_mtime_ns]
    return stamps


def compiled_files(record: InstalledRecord) -> list[str]:
    return [path for path in record.files if ".so" in path or path.endswith((".dll", ".pyd"))]


def gpu_contents(record: InstalledRecord) -> ScanResult | None:
    """None for a distribution without GPU code, which its libraries' headers suffice to tell."""
    from envsolve.binaries import contents
    from envsolve.binaries.containers import library_at
    from envsolve.binaries.search import LibrarySearch, is_compiled

    search = LibrarySearch(on_error=lambda error: None)
    paths = (path for path in compiled_files(record) if is_compiled(os.path.basename(path)))
    libraries = (library_at(record.root, path, search) for path in paths)
    # conda's solver supplies the libraries that its packages link, and many link CUDA for one optional part.
    if any(library and (library.groups or (library.links and record.installer != "conda")) for library in libraries):
        return contents.of_files(record.root, record.files)
    return None


def scanned(record: InstalledRecord, build: Build, frameworks: Iterable[InstalledRecord]) -> Build | None:
    """What the files show. Undefined symbols are held against the very framework that is installed."""
    from envsolve.binaries import facts

    if not (found := gpu_contents(record)):
        return None
    build = facts.measured(build, found)
    if build.conda:
        return build._replace(links=(), opens=(), abi=(), runtime="")
    for framework in frameworks if any(library.linkage.imports for library in found.libraries) else ():
        build = facts.beside(build, found, framework.pin.name, framework.pin.exact, framework.exports)
    return build
