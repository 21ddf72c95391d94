"""What a library takes from other libraries: the names that it links or opens, and the symbols that it imports."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from envsolve.binaries.elf import Elf
from envsolve.binaries.source import BinaryFile, Extent
from envsolve.matrix.tables import table
from envsolve.model import sonames

_LONGEST_TEXT = 128
_LINUX_NAME = sonames.LINUX.encode() + rb"(?=\0)"
_WINDOWS_END = rb"64_\d+(?:_\d+)?\.dll\0"
_WINDOWS_NAME = sonames.WINDOWS.encode() + rb"(?=\0\Z)"


@dataclass(frozen=True, slots=True)
class Linkage:
    soname: str = ""
    needed: tuple[str, ...] = ()
    """Every library that the dynamic loader must find."""
    runpath: tuple[str, ...] = ()
    opens: tuple[str, ...] = ()
    """The CUDA libraries whose names stand in its constant data. On Windows, those that it links are among them."""
    imports: tuple[str, ...] = ()
    """Its undefined symbols that belong to an ABI in `abis.csv`."""
    exports: tuple[str, ...] = ()
    """Those that it defines."""
    marks: tuple[str, ...] = ()
    """The requirements in `abis.csv` whose text it holds."""
    module: bool = False
    """Whether Python can import it."""


def of_elf(source: BinaryFile, image: Elf) -> Linkage:
    imports, exports = image.symbols(_abi_symbols())
    module = any(name.startswith("PyInit_") for name in exports)
    rules = [row for row in table("abis") if row["holds"]] if module else []
    texts = {row[key] for row in rules for key in ("holds", "lacks")}
    opens, held = set[str](), set[str]()
    for window in _windows(source, image.constants()):
        opens.update(match[0].decode() for match in re.finditer(_LINUX_NAME, window))
        held.update(text for text in texts - held if text.encode() in window)
    return Linkage(
        image.soname(),
        tuple(image.needed()),
        tuple(image.runpath()),
        tuple(sorted(opens)),
        tuple(sorted(name for name in imports if not name.startswith("PyInit_"))),
        tuple(sorted(name for name in exports if not name.startswith("PyInit_"))),
        marks=tuple(row["requirement"] for row in rules if row["holds"] in held and row["lacks"] not in held),
        module=module,
    )


def of_pe(source: BinaryFile, constants: Iterable[Extent]) -> Linkage:
    names = (
        re.search(_WINDOWS_NAME, window[max(0, end.start() - _LONGEST_TEXT) : end.end()])
        for window in _windows(source, constants)
        for end in re.finditer(_WINDOWS_END, window)
    )
    return Linkage(opens=tuple(sorted({name[0].decode() for name in names if name})))


def _windows(source: BinaryFile, extents: Iterable[Extent]) -> Iterable[bytes]:
    return (window for extent in extents for window in source.windows(_LONGEST_TEXT, extent))


@cache
def _abi_symbols() -> re.Pattern[bytes]:
    return re.compile("|".join(["PyInit_", *(row["symbols"] for row in table("abis") if row["symbols"])]).encode())
