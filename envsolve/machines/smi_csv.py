"""Saved output of `nvidia-smi --query-gpu=... --format=csv`, with or without its header."""

from __future__ import annotations

import re
from collections.abc import Iterator

from envsolve.machines import reported
from envsolve.machines.fleet import FleetNode, Stream
from envsolve.matrix import gpus
from envsolve.model.errors import InputError
from envsolve.model.machine import Gpu

Columns = dict[str, int]

_HEADINGS = {
    "name": "name",
    "gpu_name": "name",
    "compute_cap": "capability",
    "driver_version": "driver",
    "kmd_version": "driver",
    "host": "host",
    "hostname": "host",
    "node": "host",
}
_LONGEST_LINE = 4000
_ROWS_BEFORE_DATA = 10


def nodes(stream: Stream) -> list[FleetNode]:
    """Rows are one host's GPUs, as far as their driver and any `host` column allow."""
    hosts: dict[tuple[str, str, int], tuple[int, set[Gpu]]] = {}
    for index, run, row in _records(stream):
        try:
            gpu = reported.gpu(row.get("name", ""), row.get("capability", ""))
        except InputError as error:
            raise stream.error(error.cause, index) from None
        hosts.setdefault((row.get("host", ""), row.get("driver", ""), run), (index, set()))[1].add(gpu)
    return [_node(stream, index, host, driver, found) for (host, driver, _), (index, found) in hosts.items()]


def _node(stream: Stream, index: int, host: str, driver: str, found: set[Gpu]) -> FleetNode:
    try:
        machine = reported.machine(frozenset(found), driver)
    except InputError as error:
        raise stream.error(error.cause, index) from None
    return FleetNode(host, machine, machine.platform != "linux-64")


def _records(stream: Stream) -> Iterator[tuple[int, int, dict[str, str]]]:
    """Each row's index, the index of its header, and its values."""
    columns: Columns = {}
    run = skipped = 0
    for index, line in enumerate(stream.lines):
        cells = _cells(line)
        if not any(cells) or cells[0].startswith("#"):
            continue
        if header := _header(cells):
            columns, run = header, index
            continue
        columns = columns or _guess(cells)
        if not columns:
            if (skipped := skipped + 1) > _ROWS_BEFORE_DATA:
                return
        elif max(columns.values()) >= len(cells):
            raise stream.error("this row has fewer columns than those before it", index)
        else:
            yield index, run, {key: cells[at] for key, at in columns.items() if cells[at].strip("[]") != "N/A"}


def _cells(line: str) -> list[str]:
    """nvidia-smi quotes nothing, but a spreadsheet may quote cells and change the separator."""
    separator = next((mark for mark in ";\t|" if mark in line.strip()), ",")
    return [cell.strip().strip("\"'").strip() for cell in line[:_LONGEST_LINE].split(separator)]


def _header(cells: list[str]) -> Columns:
    headings = (_HEADINGS.get(cell.lower().replace(" ", "_").replace("-", "_")) for cell in cells)
    columns = {heading: at for at, heading in enumerate(headings) if heading}
    return columns if "name" in columns or "capability" in columns else {}


def _guess(cells: list[str]) -> Columns:
    """The columns of `noheader` output, by the shape of their values."""
    names = [at for at, cell in enumerate(cells[:20]) if _is_gpu_name(cell, len(cells) > 1)]
    if not names:
        return {}
    columns = {"name": names[0]}
    # With `nounits`, a power limit such as 350.00 has a driver's shape.
    shapes = (("capability", r"[1-9]\d?\.\d"), ("driver", r"\d{3}\.\d+\.\d+"), ("driver", r"[3-9]\d\d\.(?!00)\d{2,3}"))
    for key, shape in shapes:
        if len(fitting := [at for at, cell in enumerate(cells) if re.fullmatch(shape, cell)]) == 1:
            columns.setdefault(key, fitting[0])
    return columns


def _is_gpu_name(cell: str, in_row: bool) -> bool:
    if in_row and re.match(r"(NVIDIA|Tesla|GeForce|Quadro|GRID|TITAN) [A-Z]", cell):
        return True
    # A performance state such as P4 is not the Tesla of that name.
    if not re.fullmatch(r"[A-Za-z][\w ()-]{2,60}", cell) or re.fullmatch(r"P\d+", cell):
        return False
    return gpus.is_alias(cell)
