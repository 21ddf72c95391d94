"""Which releases of a framework export a symbol.

`data/exports/NAME.jsonl` holds the symbols' 28-bit hashes, with one line for each set of releases. A line stores the
gaps between its sorted hashes, which compress better than the hashes do.
"""

from __future__ import annotations

import json
import os
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from itertools import accumulate, pairwise

from envsolve.binaries.containers import library_at
from envsolve.binaries.search import LibrarySearch
from envsolve.matrix.tables import DATA, read_rows, table
from envsolve.model.versions import order

FORMAT = 2


@dataclass(frozen=True)
class ExportTable:
    releases: tuple[str, ...]
    """Oldest first."""
    holders: Mapping[int, int]
    """For each symbol's hash, a bit for each release that exports it."""

    def satisfying(self, symbols: Iterable[str]) -> frozenset[str]:
        """The releases that export all of these."""
        bits = -1
        for symbol in symbols:
            bits &= self.holders.get(hashed(symbol), 0)
        return frozenset(release for place, release in enumerate(self.releases) if bits >> place & 1)

    def specifier(self, chosen: Collection[str]) -> str:
        """`>=2.2.0,<2.3.0`. A set that ends with the newest known release says nothing against later ones."""
        places = [place for place, release in enumerate(self.releases) if release in chosen]
        span, later = self.releases[places[0] : places[-1] + 1], self.releases[places[-1] + 1 :]
        clauses = [f">={span[0]}"] * (places[0] > 0) + [f"!={each}" for each in span if each not in chosen]
        return ",".join(clauses + [f"<{each}" for each in later[:1]])

    def beyond(self, symbols: Iterable[str]) -> str:
        """For symbols that no release has all of: `<OLDEST` or `>NEWEST`, if that end of the table alone has most."""
        held = [self.holders.get(hashed(symbol), 0) for symbol in symbols]
        counts = [sum(bits >> place & 1 for bits in held) for place in range(len(self.releases))]
        if len(counts) < 2 or counts.count(max(counts)) > 1:
            return ""
        return {0: f"<{self.releases[0]}", len(counts) - 1: f">{self.releases[-1]}"}.get(counts.index(max(counts)), "")

    def by_release(self) -> dict[str, set[int]]:
        return {
            release: {symbol for symbol, bits in self.holders.items() if bits >> place & 1}
            for place, release in enumerate(self.releases)
        }


def hashed(symbol: str) -> int:
    """A release has up to 68,000 symbols, so one that it lacks seems present once in 4,000 times."""
    return zlib.crc32(symbol.encode()) % 2**28


def _gaps(hashes: Iterable[int]) -> list[int]:
    return [high - low for low, high in pairwise([0, *sorted(hashes)])]


def dumps(by_release: Mapping[str, Iterable[int]]) -> str:
    releases = sorted(by_release, key=order)
    holders: dict[int, int] = defaultdict(int)
    for place, release in enumerate(releases):
        for symbol in by_release[release]:
            holders[symbol] |= 1 << place
    groups: dict[int, list[int]] = defaultdict(list)
    for symbol, bits in holders.items():
        groups[bits].append(symbol)
    header = {"format": FORMAT, "releases": releases}
    lines = [[f"{bits:x}", _gaps(symbols)] for bits, symbols in sorted(groups.items())]
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in [header, *lines])


def path(name: str, folder: str = DATA) -> str:
    return os.path.join(folder, "exports", f"{name}.jsonl")


def read(name: str, folder: str = DATA) -> ExportTable:
    """Empty where there is no table."""
    try:
        header, *lines = map(json.loads, read_rows(path(name, folder)).splitlines())
    except FileNotFoundError:
        return ExportTable((), {})
    holders: dict[int, int] = {}
    for bits, gaps in lines:
        holders.update(dict.fromkeys(accumulate(gaps), int(bits, 16)))
    return ExportTable(tuple(header["releases"]), holders)


@cache
def shipped(name: str) -> ExportTable:
    return read(name)


def patterns(name: str) -> list[str]:
    """The file names of the libraries through which a distribution exports its ABI; empty if it has none."""
    return next((row["exported_by"].split() for row in table("abis") if row["requirement"] == name), [])


def is_exporter(name: str, filename: str) -> bool:
    return any(fnmatchcase(filename, pattern) for pattern in patterns(name))


def installed(name: str, root: str, paths: tuple[str, ...]) -> set[str]:
    """The symbols that an installed framework exports."""
    search = LibrarySearch(on_error=lambda error: None, linkage=True)
    libraries = (library_at(root, path, search) for path in paths if is_exporter(name, os.path.basename(path)))
    return {symbol for library in libraries if library for symbol in library.linkage.exports}
