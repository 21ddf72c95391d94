"""Fat binaries: a container header, then for each cubin or PTX image an entry header and its payload."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from struct import Struct

from envsolve.binaries.source import BinaryFile, Extent
from envsolve.model.kernels import Arch, Group, Target

MAGIC = b"\x50\xed\x55\xba"
# Magic, header size, size of the entries.
_CONTAINER = Struct("<4s2xHQ")
# Kind, header size, payload size, ISA minor, ISA major, SM, flags.
_ENTRY = Struct("<H2xIQ8xHHI8xQ")
_PTX, _CUBIN = 1, 2
_ARCH_ONLY, _FAMILY = 0x100000, 0x200000
_MAX_TARGETS = 256
_MAX_GROUPS = 4096

_Image = tuple[int, str, str]
"""SM, suffix and PTX ISA: a Target that is cheap to make and hash."""


def read_groups(source: BinaryFile, sections: Sequence[Extent]) -> list[tuple[Group, Extent]]:
    """Each group with the first of its fat binaries, the most common group first."""
    for section in sections:
        source.require(section, "a fat binary section")
    if sum(section.size for section in sections) > source.size:
        raise source.error("damaged: its fat binary sections overlap")
    counts: Counter[frozenset[_Image]] = Counter()
    samples: dict[frozenset[_Image], Extent] = {}
    for section in sections:
        for extent, images in _fat_binaries(source, section):
            counts[images] += 1
            samples.setdefault(images, extent)
            if len(counts) > _MAX_GROUPS:
                raise source.error(f"damaged: more than {_MAX_GROUPS} different target lists")
    return [(_group(images, count), samples[images]) for images, count in counts.most_common() if images]


def _group(images: frozenset[_Image], count: int) -> Group:
    targets = sorted(Target(Arch.of(sm), suffix, isa) for sm, suffix, isa in images)
    return Group(tuple(t for t in targets if not t.isa), tuple(t for t in targets if t.isa), count)


def _fat_binaries(source: BinaryFile, section: Extent) -> Iterator[tuple[Extent, frozenset[_Image]]]:
    offset = section.offset
    while (offset := _past_padding(source, offset, section.end)) < section.end:
        magic, header_size, size = source.unpack(_CONTAINER, offset, "a fat binary header")
        if magic != MAGIC or header_size < _CONTAINER.size:
            raise source.error(f"damaged: no fat binary header at byte {offset}")
        extent = Extent(offset, header_size + size)
        if extent.end > section.end:
            raise source.error(f"truncated: the fat binary at byte {offset} runs past its section")
        yield extent, _images(source, offset + header_size, extent.end)
        offset = extent.end


def _past_padding(source: BinaryFile, offset: int, end: int) -> int:
    step = 64
    while offset < end:
        chunk = source.read(offset, min(step, end - offset), "a fat binary section")
        rest = chunk.lstrip(b"\0")
        offset += len(chunk) - len(rest)
        if rest:
            break
        step = 2**16
    return offset


def _images(source: BinaryFile, offset: int, end: int) -> frozenset[_Image]:
    images: set[_Image] = set()
    while offset < end:
        kind, header_size, size, isa_minor, isa_major, sm, flags = source.unpack(_ENTRY, offset, "a fat binary entry")
        if header_size < _ENTRY.size or offset + header_size + size > end:
            raise source.error(f"damaged: the fat binary entry at byte {offset} has impossible sizes")
        if kind in (_PTX, _CUBIN):
            if not 10 <= sm <= 999 or len(images) > _MAX_TARGETS:
                raise source.error(f"damaged: the fat binary entry at byte {offset} has an impossible target")
            suffix = "a" if flags & _ARCH_ONLY else "f" if flags & _FAMILY else ""
            images.add((sm, suffix, f"{isa_major}.{isa_minor}" if kind == _PTX else ""))
        offset += header_size + size
    return frozenset(images)
