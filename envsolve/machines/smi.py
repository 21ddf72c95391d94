"""Saved output of nvidia-smi: its table in either header style, `-L` and `-q`."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from envsolve.machines import reported
from envsolve.machines.fleet import FleetNode, Stream
from envsolve.model.errors import InputError
from envsolve.model.machine import Gpu

_LONGEST_LINE = 300
_DRIVER = "(?:Driver|KMD) Version ?: ?"
_CUDA = "CUDA (?:UMD )?Version ?: ?"
_FORMS = (
    # The table.
    rf"(?:\| ?)?NVIDIA-SMI (?P<tool>\d[\d.]*) {_DRIVER}(?P<driver>[\d.]*)(?:N/A)? ?(?:{_CUDA}(?P<cuda>[\d.]*))?",
    r"\| ?(?P<row>\d+) (?P<short_name>[^|]+?) (?P<mode>On|Off|N/A|WDDM|TCC|MCDM)\*? ?\|[^|]*\|",
    # -L
    r"GPU (?P<listed>\d+): (?P<listed_name>.+?)(?: \(UUID.*)?$",
    # -q
    r"=+(?P<log>NVSMI LOG)",
    rf"{_DRIVER}(?P<log_driver>\d[\d.]*)",
    rf"{_CUDA}(?P<log_cuda>\d[\d.]*)",
    r"GPU (?P<bus>[0-9a-f]+:[0-9a-f]+:[0-9a-f.]+)$",
    r"Product Name ?: ?(?P<product>.+)",
    r"Current ?: ?(?P<model>WDDM|TCC|MCDM)",
    # In place of any of them.
    r"(?P<fault>Failed to initialize NVML|NVIDIA-SMI has failed|Unable to determine the device handle)",
    r"(?P<absent>No devices (?:were )?found)",
)
_LINE = re.compile("|".join(_FORMS), re.IGNORECASE)


@dataclass(slots=True)
class _SmiHost:
    """What one run of each form said. A table and a list saved together describe the same host."""

    start: int
    forms: set[str] = field(default_factory=set)
    names: dict[str, tuple[str, int]] = field(default_factory=dict)
    """Each GPU's name and line, by its index or bus address."""
    tool: str = ""
    driver: str = ""
    cuda: str = ""
    windows: bool = False
    bus: str = ""
    fault: str = ""
    absent: str = ""


def nodes(stream: Stream) -> list[FleetNode]:
    hosts = [_SmiHost(0)]
    for index, line in enumerate(stream.lines):
        found = _LINE.match(" ".join(line[:_LONGEST_LINE].split()))
        if not found:
            continue
        form = "table" if found["tool"] else "log" if found["log"] else "list" if found["listed"] == "0" else ""
        if form in hosts[-1].forms or (form and hosts[-1].fault):
            hosts.append(_SmiHost(index))
        if form:
            hosts[-1].forms.add(form)
        _note(hosts[-1], found, index)
    return [_node(stream, host) for host in hosts if host.names or host.forms or host.fault or host.absent]


def _note(host: _SmiHost, found: re.Match[str], index: int) -> None:
    if found["row"]:
        host.names.setdefault(found["row"], (found["short_name"], index))
        host.windows = found["mode"].upper() in ("WDDM", "TCC", "MCDM")
    elif found["tool"]:
        host.tool, host.driver, host.cuda = found["tool"], found["driver"] or found["tool"], found["cuda"] or ""
        host.start = index
    elif found["listed"]:
        host.names[found["listed"]] = found["listed_name"], index
    elif found["product"]:
        # A vGPU's section goes on to name its licence as a product too.
        host.names.setdefault(host.bus or str(index), (found["product"], index))
    elif found["fault"]:
        host.fault = f"nvidia-smi said: {found.string}"
    else:
        host.driver = host.driver or found["log_driver"] or ""
        host.cuda = host.cuda or found["log_cuda"] or ""
        host.bus = found["bus"] or host.bus
        host.windows = host.windows or bool(found["model"])
        host.absent = host.absent or ("nvidia-smi found no GPU" if found["absent"] else "")


def _node(stream: Stream, host: _SmiHost) -> FleetNode:
    if not (host.names or host.fault or host.absent):
        raise stream.error("this nvidia-smi output is cut short before its first GPU", host.start)
    gpus = frozenset(_gpu(stream, name, index) for name, index in host.names.values())
    # Under WSL2 the tool has a Linux number, and the driver beside it a Windows one.
    under_wsl = bool(host.tool) and host.tool != host.driver and host.driver.count(".") == 1
    platform = "win-64" if host.windows and not under_wsl else ""
    try:
        machine = reported.machine(gpus, host.driver, host.cuda, platform, under_wsl or host.windows, host.fault)
    except InputError as error:
        raise stream.error(error.cause, host.start) from None
    if not (gpus or host.fault):
        machine = replace(machine, absent=host.absent)
    return FleetNode("", machine, machine.platform != "linux-64")


def _gpu(stream: Stream, name: str, index: int) -> Gpu:
    try:
        return reported.gpu(name)
    except InputError as error:
        raise stream.error(error.cause, index) from None
