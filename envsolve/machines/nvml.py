"""What the NVIDIA driver says of itself and its GPUs, asked through NVML."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from envsolve.machines import host
from envsolve.model.versions import cuda_numbered

_NO_PERMISSION, _DRIVER_NOT_LOADED, _LIBRARY_NOT_FOUND, _GPU_IS_LOST, _BLOCKED, _VERSION_MISMATCH = 4, 9, 12, 15, 17, 18
_LIBRARY = "libnvidia-ml.so.1"
_WSL_LIBRARY = f"usr/lib/wsl/lib/{_LIBRARY}"
_NVIDIA_VENDOR, _DISPLAY_CLASS = "0x10de", "0x03"
_NO_DRIVER = "no NVIDIA driver is installed"
_NO_CARD = "NVIDIA's libraries are installed, but no driver is loaded and there is no NVIDIA GPU"
_MAC = "macOS has no NVIDIA driver"

NO_HARDWARE = (_NO_DRIVER, _NO_CARD, _MAC)
"""What is said of a host with no NVIDIA GPU at all, as opposed to one whose GPU cannot be seen."""


@dataclass(frozen=True, slots=True)
class Device:
    name: str
    capability: tuple[int, int] | None = None
    uuid: str = ""
    memory_mib: int | None = None
    instances: tuple[Device, ...] = ()
    """Its MIG instances."""


@dataclass(frozen=True, slots=True)
class NvmlReport:
    devices: tuple[Device, ...] = ()
    """In NVML's order, which is that of the PCI bus."""
    driver: str = ""
    cuda: str = ""
    fault: str = ""
    absent: str = ""


def read() -> NvmlReport:
    if host.platform().startswith("osx"):
        return NvmlReport(absent=_MAC)
    import pynvml

    _load_wsl_library()
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        return _why_not(error)
    try:
        return _NvmlSession(pynvml).reading()
    except pynvml.NVMLError as error:
        return _why_not(error)
    finally:
        with suppress(pynvml.NVMLError):
            pynvml.nvmlShutdown()


def _load_wsl_library() -> None:
    """WSL2's library may be off the loader's path. Once loaded, it is found by its name."""
    if os.path.exists(path := host.at(_WSL_LIBRARY)):
        import ctypes

        with suppress(OSError):
            ctypes.CDLL(path)


class _NvmlSession:
    def __init__(self, nvml: Any) -> None:
        self._nvml = nvml

    def reading(self) -> NvmlReport:
        nvml = self._nvml
        driver = _text(nvml.nvmlSystemGetDriverVersion())
        ceiling = self._ask(nvml.nvmlSystemGetCudaDriverVersion_v2) or self._ask(nvml.nvmlSystemGetCudaDriverVersion)
        devices, fault = [], ""
        for index in range(nvml.nvmlDeviceGetCount()):
            try:
                devices.append(self._device(nvml.nvmlDeviceGetHandleByIndex(index)))
            except nvml.NVMLError as error:
                # A scheduler denies access to the GPUs of other jobs, and CUDA passes over them too.
                if error.value != _NO_PERMISSION:
                    fault = fault or _unreachable(index, error)
        absent = "" if devices or fault else f"driver {driver} is loaded, but it shows no GPU to this process"
        cuda = cuda_numbered(ceiling) if ceiling else ""
        return NvmlReport(tuple(devices), driver, cuda, fault, absent)

    def _device(self, handle: object) -> Device:
        nvml = self._nvml
        name = _text(nvml.nvmlDeviceGetName(handle))
        capability = self._ask(nvml.nvmlDeviceGetCudaComputeCapability, handle)
        instances = tuple(Device(name, capability, *self._identity(each)) for each in self._instances(handle))
        return Device(name, capability, *self._identity(handle), instances)

    def _identity(self, handle: object) -> tuple[str, int | None]:
        memory = self._ask(self._nvml.nvmlDeviceGetMemoryInfo, handle)
        return _text(self._ask(self._nvml.nvmlDeviceGetUUID, handle) or ""), memory.total >> 20 if memory else None

    def _instances(self, handle: object) -> list[object]:
        nvml = self._nvml
        if not (self._ask(nvml.nvmlDeviceGetMigMode, handle) or [0])[0]:
            return []
        slots = range(self._ask(nvml.nvmlDeviceGetMaxMigDeviceCount, handle) or 0)
        handles = (self._ask(nvml.nvmlDeviceGetMigDeviceHandleByIndex, handle, slot) for slot in slots)
        return [each for each in handles if each is not None]

    def _ask(self, query: Callable[..., Any], *arguments: object) -> Any:
        """For what an old driver, a MIG parent or a chip without its own memory may decline to say."""
        try:
            return query(*arguments)
        except self._nvml.NVMLError:
            return None


def _text(value: str | bytes) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _unreachable(index: int, error: Any) -> str:
    if error.value == _GPU_IS_LOST:
        return f"GPU {index} has fallen off the bus; reboot, and check its power and seating if that recurs"
    return f"the driver cannot reach GPU {index}: {error}"


def _why_not(error: Any) -> NvmlReport:
    module = _module_version()
    if error.value == _LIBRARY_NOT_FOUND:
        return NvmlReport(absent=_no_library(module))
    if error.value == _DRIVER_NOT_LOADED and not _card_present():
        return NvmlReport(absent=_NO_CARD)
    if error.value == _DRIVER_NOT_LOADED:
        return NvmlReport(
            fault="the NVIDIA kernel module is not loaded; run `sudo modprobe nvidia`, "
            "or reinstall the driver if the kernel was updated"
        )
    if error.value == _VERSION_MISMATCH:
        library = re.search(r"libnvidia-ml\.so\.(\d+\.[\d.]+)", host.text_of(host.at("proc/self/maps"), 2**22))
        return NvmlReport(
            fault=f"the NVIDIA kernel module{f' ({module})' if module else ''} and the driver's libraries"
            f"{f' ({library[1]})' if library else ''} are different versions, as after an upgrade; reboot"
        )
    if error.value in (_NO_PERMISSION, _BLOCKED):
        return NvmlReport(fault="this process may not use the GPU; check its access to the NVIDIA device files")
    return NvmlReport(fault=f"the NVIDIA driver does not answer: {error}")


def _no_library(module: str) -> str:
    """No fault even on a GPU host: an image is built there without the GPU."""
    if module:
        return (
            f"the host runs NVIDIA driver {module}, but its library {_LIBRARY} is not here, "
            "as in an image build or a container started without --gpus"
        )
    if _card_present():
        return "there is an NVIDIA GPU, but no NVIDIA driver is installed"
    return _NO_DRIVER


def _module_version() -> str:
    found = re.search(r"NVRM version:.*?\s(\d{3}\.[\d.]+)", host.text_of(host.at("proc/driver/nvidia/version")))
    return found[1] if found else ""


def _card_present() -> bool:
    bus = host.at("sys/bus/pci/devices")
    return any(
        host.text_of(os.path.join(bus, slot, "vendor")).startswith(_NVIDIA_VENDOR)
        and host.text_of(os.path.join(bus, slot, "class")).startswith(_DISPLAY_CLASS)
        for slot in host.names_in(bus)
    )
