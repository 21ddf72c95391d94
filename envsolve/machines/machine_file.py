"""The machine file: the JSON that `envsolve probe` writes. Every later release must go on reading version 1."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, TypeVar

from envsolve.machines import drivers, reported
from envsolve.machines.fleet import FleetNode
from envsolve.machines.request import WSL, platform_name, python_version
from envsolve.model.errors import InputError
from envsolve.model.machine import Driver, Gpu, Machine, System
from envsolve.model.stack import CUDNN

VERSION = 1
_SYSTEM_VERSIONS = ("cuda", "nvcc", CUDNN, "gcc", "glibc", "compat")
_TYPE_NAMES = {str: "a string", list: "a list", dict: "an object", bool: "true or false", int: "a whole number"}
_T = TypeVar("_T")


def to_json(machine: Machine, host: str = "") -> dict[str, Any]:
    """The object to serialise. The host's name defaults to that of the machine's first node."""
    return {
        "schema": VERSION,
        "host": host or next(iter(machine.nodes), ""),
        "gpus": [_gpu_to_json(gpu) for gpu in machine.gpus],
        "driver": _driver_to_json(machine.driver) if machine.driver else None,
        "platform": machine.platform,
        "glibc": machine.glibc,
        "python": machine.python or machine.active_python,
        "system": _system_to_json(machine.system) if machine.system else None,
        "fault": machine.fault,
        "absent": machine.absent,
    }


def _gpu_to_json(gpu: Gpu) -> dict[str, Any]:
    return {
        "name": gpu.name,
        "compute_capability": gpu.arch.dotted,
        "segment": gpu.segment,
        "uuid": gpu.uuid,
        "memory_mib": gpu.memory_mib,
    }


def _driver_to_json(driver: Driver) -> dict[str, Any]:
    return {"version": driver.version, "cuda": driver.cuda, "windows": driver.windows}


def _system_to_json(system: System) -> dict[str, Any]:
    versions = {key: getattr(system, key) for key in _SYSTEM_VERSIONS}
    return {**versions, "library_path": dict(system.library_path), "complete": system.complete}


class MachineFileReader:
    """Reads machine objects, passing over keys that it does not know. Each kind of machine is built once."""

    def __init__(self) -> None:
        self._machines: dict[tuple[frozenset[Gpu], str], Machine] = {}

    def node(self, data: dict[str, Any]) -> FleetNode:
        version = _get(data, "schema", int, VERSION)
        if version > VERSION:
            raise InputError(f"machine file version {version} is newer than this envsolve reads; upgrade envsolve")
        if "gpus" not in data:
            raise InputError("this JSON is neither a machine file (it has no `gpus`) nor a list of Kubernetes nodes")
        gpus = frozenset(map(_gpu, _get(data, "gpus", list, [])))
        rest = [data.get(key) for key in ("driver", "platform", "glibc", "python", "system", "fault", "absent")]
        key = gpus, repr(rest)
        machine = self._machines.get(key) or self._machines.setdefault(key, _machine(data, gpus))
        return FleetNode(_get(data, "host", str, ""), machine, bool(data.get("platform")))


def _get(data: dict[str, Any], key: str, kind: type[_T], default: _T) -> _T:
    value = data.get(key)
    if value is None:
        return default
    if type(value) is not kind:
        raise InputError(f"`{key}` must be {_TYPE_NAMES[kind]}")
    return value


def _object(value: object, key: str, short_for: str) -> dict[str, Any]:
    """A file written by hand may give a string where the probe writes an object."""
    if isinstance(value, dict):
        return value
    if not isinstance(value, str):
        raise InputError(f"{key} must be an object or a string")
    return {short_for: value}


def _gpu(value: object) -> Gpu:
    data = _object(value, "each of `gpus`", "name")
    gpu = reported.gpu(_get(data, "name", str, ""), _get(data, "compute_capability", str, ""))
    segment = "" if gpu.segment else _get(data, "segment", str, "")
    return replace(gpu, segment=segment) if segment else gpu


def _machine(data: dict[str, Any], gpus: frozenset[Gpu]) -> Machine:
    driver = _object(data.get("driver") or {}, "`driver`", "version")
    platform, python = _platform(_get(data, "platform", str, "")), _get(data, "python", str, "")
    machine = reported.machine(
        gpus,
        _get(driver, "version", str, ""),
        _get(driver, "cuda", str, ""),
        "linux-64" if platform == WSL else platform,
        _get(driver, "windows", bool, False) or platform == WSL,
        _get(data, "fault", str, ""),
    )
    system = _get(data, "system", dict, {})
    machine = replace(
        machine,
        glibc=_version(data, "glibc"),
        active_python=python_version(python) if python else "",
        system=_system(system) if system else None,
        absent="" if gpus or machine.fault else _get(data, "absent", str, "") or "the machine file lists no GPU",
    )
    return replace(machine, compat_driver=drivers.through_compat(machine))


def _platform(text: str) -> str:
    """A probe may have run where no target can be, such as osx-arm64."""
    return (
        text
        if not text or re.fullmatch(r"osx-\w+|linux-(ppc|s390|armv|i686)\w*|win-arm64", text)
        else platform_name(text)
    )


def _version(data: dict[str, Any], key: str) -> str:
    version = _get(data, key, str, "")
    if version and not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9}){0,5}", version):
        raise InputError(f"`{key}` must be a version, not {version[:40]!r}")
    return version


def _system(data: dict[str, Any]) -> System:
    libraries = _get(data, "library_path", dict, {})
    return System(
        **{key: _version(data, key) for key in _SYSTEM_VERSIONS},
        library_path=tuple((name, _version(libraries, name)) for name in sorted(libraries)),
        complete=_get(data, "complete", bool, False),
    )
