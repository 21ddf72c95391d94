"""Driver numbers: which are real, whose numbering they follow, and the CUDA that each supports."""

from __future__ import annotations

import re
from collections.abc import Iterable

from envsolve.matrix import cuda
from envsolve.matrix.tables import table
from envsolve.model.errors import InputError
from envsolve.model.machine import Driver, Gpu, Machine
from envsolve.model.versions import major, numbers

_FIRST_WSL_BRANCH = 470
_BRANCH_WIDTH = 5


def driver(text: str, gpus: Iterable[Gpu] = (), *, windows: bool = False, reported_cuda: str = "") -> Driver:
    """The driver of a machine with these GPUs. A CUDA version that the driver itself reported outranks the table."""
    version = _version(text)
    if any(gpu.arch.tegra for gpu in gpus):
        return Driver(version, reported_cuda)
    if major(version) < 100:
        raise InputError(_not_a_driver(text))
    branch = cuda.branch(version)
    if not branch or major(version) >= int(table("drivers")[-1]["branch"]) + _BRANCH_WIDTH:
        return Driver(version, reported_cuda, windows)
    if version == branch["branch"] and windows:
        version = _windows_number(version)
    past_branch = major(version) > int(branch["branch"]) >= _FIRST_WSL_BRANCH and version.count(".") < 2
    return Driver(version, reported_cuda or branch["cuda"], windows or past_branch)


def through_compat(machine: Machine) -> Driver | None:
    """The driver that a program sees through `cuda-compat`; None without one that this machine can use.

    It needs Linux, datacentre GPUs, and an older kernel driver of a branch that the library accepts.
    """
    kernel, version = machine.driver, machine.system.compat if machine.system else ""
    if not (kernel and version and machine.gpus) or kernel.windows or major(version) <= major(kernel.version):
        return None
    from envsolve.matrix.images import nvidia

    compat = cuda.driver(version)
    accepted = nvidia.branches(nvidia.cuda_release(compat.cuda)) if compat.cuda else None
    eligible = all(gpu.segment == "datacentre" for gpu in machine.gpus)
    return compat if eligible and (not accepted or major(kernel.version) in accepted) else None


def branch_for(ceiling: str) -> str:
    """The newest branch that reports a CUDA version, or failing that the newest below it."""
    if not re.fullmatch(r"\d\d?(\.\d+){0,2}", ceiling):
        raise InputError(f"{ceiling!r} is not a CUDA version such as 12.4")
    wanted = (*numbers(ceiling), 0)[:2]
    branches = [row["branch"] for row in table("drivers") if numbers(row["cuda"]) <= wanted]
    if not branches:
        raise InputError(f"CUDA {ceiling} is older than any driver that envsolve knows")
    return branches[-1]


def _version(text: str) -> str:
    found = re.fullmatch(r"[rv]?([1-9][0-9]{0,2}(?:\.[0-9]{1,3}){0,2})(?:\.x+|\.\*)?", text.strip().lower())
    if not found:
        raise InputError(f"{text[:40]!r} is not a driver version such as 535 or 535.104.05")
    return found[1]


def _not_a_driver(text: str) -> str:
    if "." in text and cuda.toolkit(text):
        return f"{text!r} is a CUDA version, not a driver; the driver that reports it is {branch_for(text)}"
    return f"{text!r} is not a driver version such as 535 or 535.104.05"


def _windows_number(branch: str) -> str:
    """A bare branch means its newest release, and on Windows that has a higher number: R525 reaches 528."""
    released = (number for kit in cuda.toolkits() for number in (kit.floor(True), kit.own_driver(True)))
    in_branch = [major(number) for number in released if (row := cuda.branch(number)) and row["branch"] == branch]
    return str(max(in_branch, default=branch))
