"""A machine as text. `machines.probe_text` reads this form back, so the two change together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from envsolve.model.machine import Driver, Gpu, Machine, System
from envsolve.report.style import Style

_COLOURS = {"GPU": "bold", "fault": "red", "no GPU": "yellow"}


def describe(machine: Machine, host: str, style: Style) -> list[str]:
    rows = [(key, value) for key, value in _rows(machine, host) if value]
    return [style(key.ljust(11), "dim") + style(value, _COLOURS.get(key, "")) for key, value in rows]


def _rows(machine: Machine, host: str) -> Iterator[tuple[str, str]]:
    yield "host", host or "unknown"
    yield from (("GPU", line) for line in _gpus(machine.gpus))
    yield "no GPU", machine.absent
    yield "fault", machine.fault
    yield "driver", _driver(machine.driver) if machine.driver else ""
    yield "platform", machine.platform + (f", glibc {machine.glibc}" if machine.glibc else "")
    yield "python", machine.python or machine.active_python
    if machine.system:
        yield from _system(machine.system)


def _gpus(gpus: tuple[Gpu, ...]) -> Iterator[str]:
    alike = Counter(f"{gpu}, {gpu.memory_mib} MiB" if gpu.memory_mib else str(gpu) for gpu in gpus)
    return (f"{count} x {gpu}" if count > 1 else gpu for gpu, count in alike.items())


def _driver(driver: Driver) -> str:
    ceiling = f", up to CUDA {driver.cuda}" if driver.cuda else ""
    return driver.version + ceiling + (", numbered as on Windows" if driver.windows else "")


def _system(system: System) -> Iterator[tuple[str, str]]:
    others = (("nvcc", system.nvcc), ("cuDNN", system.cudnn), ("gcc", system.gcc))
    tools = _versions((("CUDA", system.cuda), *others, ("cuda-compat", system.compat)))
    yield ("image", tools or "no CUDA libraries or compilers") if system.complete else ("system", tools)
    if system.library_path:
        yield "libraries", f"{_versions(system.library_path)} (through LD_LIBRARY_PATH)"


def _versions(pairs: tuple[tuple[str, str], ...]) -> str:
    return ", ".join(f"{name} {version}" for name, version in pairs if version)
