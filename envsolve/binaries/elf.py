"""The parts of a 64-bit ELF file that say where it can load."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from struct import Struct

from envsolve.binaries.source import BinaryFile, Extent
from envsolve.model.versions import numbers

MAGIC = b"\x7fELF\x02\x01"
"""64-bit and little-endian, like every host that CUDA runs on."""
# Machine, section table offset, entry size, entry count, index of the names section.
_HEADER = Struct("<18xH20xQ10xHHH")
# Name, type, offset, size, link.
_SECTION = Struct("<II16xQQI20x")
_DYNAMIC_ENTRY = Struct("<qQ")
# Count, first version and next library of a needed library; name and next version of a needed version.
_VERNEED, _VERNAUX = Struct("<2xH4xII"), Struct("<8xII")
# Name, binding and type, section.
_SYMBOL = Struct("<IBxH16x")
_SHT_DYNAMIC, _SHT_NOBITS, _SHT_DYNSYM, _SHT_VERNEED = 6, 8, 11, 0x6FFFFFFE
_DT_NULL, _DT_NEEDED, _DT_SONAME, _DT_RPATH, _DT_RUNPATH = 0, 1, 14, 15, 29
_STB_LOCAL, _STB_GLOBAL = 0, 1
_ESCAPE = 0xFFFF
_MAX_SECTIONS = 2**18
_MAX_NEEDS = 4096
_MAX_NAME = 4096
_PLATFORMS = {21: "linux-ppc64le", 62: "linux-64", 183: "linux-aarch64"}


@dataclass(frozen=True, slots=True)
class _Section:
    name: int
    kind: int
    extent: Extent
    link: int


class Elf:
    def __init__(self, source: BinaryFile) -> None:
        self._source = source
        machine, offset, entry_size, count, names = source.unpack(_HEADER, 0, "the ELF header")
        if not offset or entry_size != _SECTION.size:
            raise source.error("has no usable section table, so its kernels cannot be found")
        # Numbers too large for the header are kept in the first section's entry.
        *_, long_count, long_names = source.unpack(_SECTION, offset, "the section table")
        count = count or long_count
        if count > _MAX_SECTIONS:
            raise source.error(f"damaged: it claims {count} sections")
        table = source.read(offset, count * _SECTION.size, "the section table")
        self._sections = [
            _Section(name, kind, Extent(start, size), link)
            for name, kind, start, size, link in _SECTION.iter_unpack(table)
        ]
        self._names = long_names if names == _ESCAPE else names
        self.platform = _PLATFORMS.get(machine, "")

    def fat_sections(self) -> list[Extent]:
        """Linked code first, then relocatable code, which no driver loads on its own."""
        return self._named(b".nv_fatbin\0", b"__nv_relfatbin\0")

    def constants(self) -> list[Extent]:
        """Where string literals lie."""
        return self._named(b".rodata\0")[:1]

    def needed(self) -> list[str]:
        """The sonames that the loader must find."""
        return self._dynamic(_DT_NEEDED)

    def soname(self) -> str:
        return next(iter(self._dynamic(_DT_SONAME)), "")

    def runpath(self) -> list[str]:
        """The folders in which the loader looks for them, `$ORIGIN` unexpanded."""
        paths = self._dynamic(_DT_RUNPATH) or self._dynamic(_DT_RPATH)
        return [folder for path in paths for folder in path.split(":") if folder]

    def symbols(self, wanted: re.Pattern[bytes]) -> tuple[set[str], set[str]]:
        """Of the dynamic symbols that start with a pattern, those that it cannot load without and those it defines."""
        undefined, defined = set[str](), set[str]()
        if section := self._first(_SHT_DYNSYM):
            strings, extent = self._section(section.link).extent, section.extent
            names = self._source.read(strings.offset, strings.size, "its symbol names")
            table = self._source.read(extent.offset, extent.size - extent.size % _SYMBOL.size, "its symbol table")
            for start, info, place in _SYMBOL.iter_unpack(table):
                if wanted.match(names, start) and (info >> 4 != _STB_LOCAL if place else info >> 4 == _STB_GLOBAL):
                    name = names[start : start + _MAX_NAME].partition(b"\0")[0]
                    (defined if place else undefined).add(name.decode("ascii", "replace"))
        return undefined, defined

    def _named(self, *wanted: bytes) -> list[Extent]:
        table = self._section(self._names).extent
        names = self._source.read(table.offset, table.size, "the section names")
        return [
            section.extent
            for name in wanted
            for section in self._sections
            if section.kind != _SHT_NOBITS and names.startswith(name, section.name)
        ]

    def _dynamic(self, wanted: int) -> list[str]:
        section = self._first(_SHT_DYNAMIC)
        if section is None:
            return []
        size = min(section.extent.size // _DYNAMIC_ENTRY.size, _MAX_NEEDS) * _DYNAMIC_ENTRY.size
        values = []
        for tag, value in _DYNAMIC_ENTRY.iter_unpack(self._source.read(section.extent.offset, size, "its link table")):
            if tag == _DT_NULL:
                break
            if tag == wanted:
                values.append(self._string(section, value))
        return values

    def glibc(self) -> str:
        """The highest glibc symbol version that it needs."""
        found = (re.fullmatch(r"GLIBC_(\d+(?:\.\d+)+)", version) for version in self._needed_versions())
        return max((match[1] for match in found if match), key=numbers, default="")

    def _needed_versions(self) -> Iterator[str]:
        section = self._first(_SHT_VERNEED)
        if section is None:
            return
        library, budget = section.extent.offset, _MAX_NEEDS
        while True:
            count, first, next_library = self._source.unpack(_VERNEED, library, "its symbol versions")
            if (budget := budget - count - 1) < 0:
                raise self._source.error("damaged: its list of symbol versions does not end")
            version = library + first
            for _ in range(count):
                name, next_version = self._source.unpack(_VERNAUX, version, "its symbol versions")
                yield self._string(section, name)
                version += next_version
            if not next_library:
                return
            library += next_library

    def _first(self, kind: int) -> _Section | None:
        return next((section for section in self._sections if section.kind == kind), None)

    def _section(self, index: int) -> _Section:
        if index >= len(self._sections):
            raise self._source.error(f"damaged: it refers to section {index} of {len(self._sections)}")
        return self._sections[index]

    def _string(self, owner: _Section, offset: int) -> str:
        table = self._section(owner.link).extent
        if offset >= table.size:
            raise self._source.error("damaged: a name lies outside its string table")
        data = self._source.read(table.offset + offset, min(_MAX_NAME, table.size - offset), "a string table")
        return data.partition(b"\0")[0].decode("ascii", "replace")
