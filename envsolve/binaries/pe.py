"""Where a Windows library keeps its fat binaries."""

from __future__ import annotations

from struct import Struct

from envsolve.binaries.source import BinaryFile, Extent

MAGIC = b"MZ"
_STUB = Struct("<60xI")
# Signature, machine, section count, size of the optional header.
_HEADER = Struct("<4sHH12xH2x")
# Name, size in memory, size and offset in the file.
_SECTION = Struct("<8sI4xII16x")
_PLATFORMS = {0x8664: "win-64", 0xAA64: "win-arm64"}


def read_pe(source: BinaryFile) -> tuple[str, list[Extent], list[Extent]]:
    """The platform, the fat binary sections (whose names PE cuts to eight characters), and the constant data."""
    (offset,) = source.unpack(_STUB, 0, "the DOS header")
    signature, machine, count, optional = source.unpack(_HEADER, offset, "the PE header")
    if signature != b"PE\0\0":
        raise source.error("damaged: it has no PE header")
    table = source.read(offset + _HEADER.size + optional, count * _SECTION.size, "the section table")
    sections = [(name, Extent(start, min(used, stored))) for name, used, stored, start in _SECTION.iter_unpack(table)]

    def named(*wanted: bytes) -> list[Extent]:
        return [extent for each in wanted for name, extent in sections if name.rstrip(b"\0") == each]

    return _PLATFORMS.get(machine, ""), named(b".nv_fatb", b"__nv_rel"), named(b".rdata")[:1] + named(b".idata")[:1]
