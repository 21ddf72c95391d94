"""One compiled file, and what it needs of a GPU and a host."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from typing import IO

from envsolve.binaries import elf, fatbin, linkage, pe
from envsolve.binaries.linkage import Linkage
from envsolve.binaries.source import BinaryFile, Extent
from envsolve.model import sonames
from envsolve.model.kernels import Group

MAGICS = (elf.MAGIC, pe.MAGIC, fatbin.MAGIC)
_RELEASE = re.compile(rb"Cuda compilation tools, release (\d{1,3}\.\d{1,3})")


@dataclass(frozen=True, slots=True)
class Library:
    path: str
    """Inside its archive or directory, with forward slashes; as given for a file on its own."""
    groups: tuple[Group, ...] = ()
    """The most common first."""
    links: tuple[str, ...] = ()
    """The CUDA sonames that it links. Not read from Windows libraries."""
    glibc: str = ""
    """The highest glibc symbol version that it needs."""
    compiler: str = ""
    """The CUDA release of a `ptxas`."""
    platform: str = ""
    samples: tuple[Extent, ...] = ()
    """For each group, where one of its fat binaries lies in the file."""
    size: int = 0
    kernel_bytes: int = 0
    linkage: Linkage = field(default_factory=Linkage)
    """Empty unless it was asked for, as it takes a pass over the library's constant data."""

    @property
    def name(self) -> str:
        return os.path.basename(self.path)


def read_library(file: IO[bytes], path: str, place: str = "", with_linkage: bool = False) -> Library:
    """Read an ELF file, a Windows library or a bare fat binary. Errors name `place`, or else `path`."""
    source = BinaryFile(file, place or path)
    head = source.read(0, min(source.size, len(elf.MAGIC)), "the header")
    needed, glibc, linked = [], "", Linkage()
    if head == elf.MAGIC:
        image = elf.Elf(source)
        platform, sections, needed, glibc = image.platform, image.fat_sections(), image.needed(), image.glibc()
        linked = linkage.of_elf(source, image) if with_linkage else linked
    elif head.startswith(pe.MAGIC):
        platform, sections, constants = pe.read_pe(source)
        linked = linkage.of_pe(source, constants) if with_linkage else linked
    elif head.startswith(fatbin.MAGIC):
        platform, sections = "", [Extent(0, source.size)]
    else:
        raise source.error("not a 64-bit library for Linux or Windows")
    found = fatbin.read_groups(source, sections)
    return Library(
        path,
        groups=tuple(group for group, _ in found),
        links=tuple(sorted(set(filter(sonames.parse, needed)))),
        glibc=glibc,
        compiler=_release(source) if os.path.basename(path).startswith("ptxas") else "",
        platform=platform,
        samples=tuple(sample for _, sample in found),
        size=source.size,
        kernel_bytes=sum(section.size for section in sections),
        linkage=linked,
    )


def _release(source: BinaryFile) -> str:
    """What `--version` would print, found without running it."""
    matches = (_RELEASE.search(window) for window in source.windows(overlap=64))
    return next((match[1].decode() for match in matches if match), "")
