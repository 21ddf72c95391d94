"""The machine that envsolve runs on."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace

from envsolve.machines import drivers, host, nvml
from envsolve.machines.system import system
from envsolve.machines.visible import visible
from envsolve.matrix import gpus
from envsolve.model.errors import InputError
from envsolve.model.kernels import Arch
from envsolve.model.machine import Driver, Gpu, Machine


def probe(environ: Mapping[str, str] = os.environ) -> Machine:
    """Never raises: with no GPU to show, `absent` or `fault` says why."""
    reading = nvml.read()
    shown = visible(reading.devices, environ)
    fault, absent = reading.fault, reading.absent
    try:
        found = tuple(map(_gpu, shown))
    except InputError as error:
        found, fault = (), f"driver {reading.driver} does not give its GPU's compute capability: {error.cause}"
    if reading.devices and not shown:
        absent = _hidden(len(reading.devices), environ["CUDA_VISIBLE_DEVICES"])
    machine = Machine(
        gpus=found,
        driver=_driver(reading, found),
        platform=host.platform(),
        glibc=host.glibc(),
        active_python=host.active_python(environ),
        system=replace(system(environ), complete=host.in_container(environ) and host.holds_cuda(environ)),
        origin="this machine",
        fault=fault,
        absent=absent,
    )
    return replace(machine, compat_driver=drivers.through_compat(machine))


def _gpu(device: nvml.Device) -> Gpu:
    known = gpus.reported(device.name, Arch(*device.capability) if device.capability else None)
    return replace(known, uuid=device.uuid, memory_mib=device.memory_mib)


def _driver(reading: nvml.NvmlReport, found: tuple[Gpu, ...]) -> Driver | None:
    if not reading.driver:
        return None
    windows = host.platform().startswith("win") or host.under_wsl()
    try:
        return drivers.driver(reading.driver, found, windows=windows, reported_cuda=reading.cuda)
    except InputError:
        return Driver(reading.driver, reading.cuda, windows)


def _hidden(count: int, setting: str) -> str:
    what = f"all {count} GPUs" if count > 1 else "the one GPU"
    return f"CUDA_VISIBLE_DEVICES={setting!r} hides {what} of this machine"
