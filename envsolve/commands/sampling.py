"""`inspect --load`: one fat binary of each group goes to the real driver, whose answers are held against the rules."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, overload

from envsolve.binaries.library import Library
from envsolve.binaries.source import Extent
from envsolve.environments import loading
from envsolve.model.findings import Evidence, Finding
from envsolve.model.kernels import Fit, Group
from envsolve.model.machine import Machine
from envsolve.needs import compiled
from envsolve.report.inspection import Load
from envsolve.report.style import count
from envsolve.resolve.scanned import ScannedPackage
from envsolve.rules import audit_disagrees

Loads = Mapping[tuple[str, Group], tuple[Load, ...]]

_EXPECTED: dict[Fit, tuple[int, ...]] = {"native": (0,), "jit": (0,), "none": (209,), "ptx-too-new": (222, 218)}
_ABOUT_TARGETS = (0, 209, 222)
_CHUNK = 2**20


class Samples(Sequence[bytes]):
    """Fat binaries, kept in a file because a package's can add up to more than memory."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._places: dict[tuple[str, Group], Extent] = {}
        self._links: dict[str, tuple[str, ...]] = {}

    def keep(self, library: Library, file: IO[bytes]) -> None:
        self._links[library.path] = library.links
        for group, sample in zip(library.groups, library.samples, strict=True):
            self._places[library.path, group] = Extent(self._spool.seek(0, os.SEEK_END), sample.size)
            file.seek(sample.offset)
            for done in range(0, sample.size, _CHUNK):
                self._spool.write(file.read(min(_CHUNK, sample.size - done)))

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, index: int) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> list[bytes]: ...
    def __getitem__(self, index: int | slice) -> bytes | list[bytes]:
        places = list(self._places.values())
        return list(map(self._read, places[index])) if isinstance(index, slice) else self._read(places[index])

    def _read(self, place: Extent) -> bytes:
        self._spool.seek(place.offset)
        return self._spool.read(place.size)

    def load(self, machine: Machine) -> Loads:
        """By library and group, the answer of each kind of GPU. Raises `loading.NoGpu`."""
        loads = {}
        for (path, group), answers in zip(self._places, loading.load(self), strict=True):
            fits = (compiled.fit(self._links[path], group, answer.gpu.arch, machine.driver) for answer in answers)
            loads[path, group] = tuple(dict.fromkeys(map(_compared, answers, fits)))
        return loads


def _compared(answer: loading.Answer, predicted: Fit) -> Load:
    """Any other status, or a crash, comes from code that must first be linked, such as NCCL's and NVSHMEM's."""
    agrees = True if answer.code in _EXPECTED[predicted] else False if answer.code in _ABOUT_TARGETS else None
    return Load(answer.gpu, predicted, answer.code, answer.name, agrees)


def findings(shipments: Sequence[ScannedPackage], loads: Loads) -> Iterator[Finding]:
    """The driver has the last word: its refusal of deciding kernels is an error, and its silence on them no pass."""
    for shipment in shipments:
        for library in shipment.libraries:
            answers = [(group, load) for group in library.groups for load in loads[library.path, group]]
            own = library in shipment.deciding_libraries
            decides = {load for group, load in answers if own and group == shipment.deciding(library, load.gpu.arch)}
            for group, load in answers:
                if load.agrees is False:
                    yield _disagreement(library, group, load, load in decides)
            if silent := [load for _, load in answers if load.agrees is None]:
                yield _silence(
                    library, silent, bool(decides.intersection(silent)) and len(shipment.deciding_libraries) == 1
                )


def _disagreement(library: Library, group: Group, load: Load, decides: bool) -> Finding:
    return Finding(
        code=audit_disagrees.CODE,
        severity="error" if decides and load.code else "warning",
        message=f"the driver answers {load.name} for {library.path} ({group}) on {load.gpu}, "
        f"where the rules predict: {load.prediction}",
        help="trust the driver",
        evidence=(Evidence(f"it answers {load.name}", "measured", "this machine's driver"),),
    )


def _silence(library: Library, loads: Sequence[Load], decides: bool) -> Finding:
    answers = ", ".join(dict.fromkeys(load.name for load in loads))
    return Finding(
        code=audit_disagrees.CODE,
        severity="note",
        message=f"the driver cannot load {count(len(loads), 'group')} of {library.path} alone ({answers}), "
        "as happens with code that is linked on the GPU; there the prediction is unproved",
        undecided=decides,
    )
