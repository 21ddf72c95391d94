"""`kubectl get nodes -o json`, with the labels of NVIDIA's GPU feature discovery."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any

from envsolve.machines import reported
from envsolve.machines.fleet import FleetNode
from envsolve.matrix import gpus
from envsolve.model.errors import InputError
from envsolve.model.machine import Gpu, Machine

_PROCESSORS = {"amd64": "64", "arm64": "aarch64"}
_SYSTEMS = {"linux": "linux", "windows": "win"}
_PRESENT = ("nvidia.com/gpu.present", "feature.node.kubernetes.io/pci-10de.present")
_ACCELERATOR = "cloud.google.com/gke-accelerator"
_INSTANCE = "node.kubernetes.io/instance-type"
_UNLABELLED = "the node has an NVIDIA GPU, but no label names it; install NVIDIA's GPU feature discovery"


def recognises(data: dict[str, Any]) -> bool:
    return "gpus" not in data and ("items" in data or "metadata" in data)


def nodes(data: dict[str, Any]) -> list[FleetNode]:
    """The nodes that have an NVIDIA GPU."""
    items = data.get("items", [data])
    if not isinstance(items, list):
        raise InputError("`items` must be a list of nodes")
    found = [node for number, item in enumerate(items, 1) if (node := _named_node(item, number))]
    if not found and "items" in data:
        raise InputError(f"none of its {len(items)} items is a node with an NVIDIA GPU")
    return found


def _named_node(item: object, number: int) -> FleetNode | None:
    name = str(_part(item, "metadata").get("name", ""))
    try:
        if not isinstance(item, dict):
            raise InputError("not an object")
        return _node(name, item) if item.get("kind", "Node") == "Node" else None
    except InputError as error:
        raise InputError(f"{f'node {name}' if name else f'item {number}'}: {error.cause}") from None


def _part(value: object, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _node(name: str, item: dict[str, Any]) -> FleetNode | None:
    labels = _part(item, "metadata", "labels")
    product, capability = _label(labels, "gpu.product"), _dotted(labels, "gpu.compute")
    if product or capability:
        gpu: Gpu | None = reported.gpu(product, "" if capability.startswith("0") else capability)
    elif _has_gpu(labels, _part(item, "status", "capacity")):
        gpu = _from_cloud(str(labels.get(_ACCELERATOR, "")), str(labels.get(_INSTANCE, "")))
    else:
        return None
    if not gpu:
        return FleetNode(name, Machine(absent=_UNLABELLED), False)
    platform = _platform(labels, _part(item, "status", "nodeInfo"))
    machine = reported.machine(frozenset([gpu]), _version(labels, "driver"), _version(labels, "runtime"), platform)
    return FleetNode(name, machine, bool(platform) or machine.platform != "linux-64")


def _label(labels: dict[str, Any], key: str) -> str:
    return str(labels.get(f"nvidia.com/{key}", ""))


def _dotted(labels: dict[str, Any], stem: str) -> str:
    if not _label(labels, f"{stem}.major"):
        return ""
    return ".".join(filter(None, (_label(labels, f"{stem}.{part}") for part in ("major", "minor", "rev", "revision"))))


def _version(labels: dict[str, Any], of: str) -> str:
    """The current labels, then the deprecated ones. `runtime` is the newest CUDA that the driver supports."""
    current = f"cuda.{of}-version"
    return _label(labels, f"{current}.full") or _dotted(labels, current) or _dotted(labels, f"cuda.{of}")


def _has_gpu(labels: dict[str, Any], capacity: dict[str, Any]) -> bool:
    offered = (count for key, count in capacity.items() if key.startswith(("nvidia.com/gpu", "nvidia.com/mig-")))
    marked = any(labels.get(label) == "true" for label in _PRESENT)
    return marked or str(labels.get(_ACCELERATOR)).startswith("nvidia") or any(str(count) != "0" for count in offered)


@lru_cache(maxsize=1024)
def _from_cloud(*names: str) -> Gpu | None:
    for name in filter(None, names):
        with suppress(InputError):
            return gpus.find(name)
    return None


def _platform(labels: dict[str, Any], info: dict[str, Any]) -> str:
    processor = str(labels.get("kubernetes.io/arch") or info.get("architecture") or "")
    system = _SYSTEMS.get(str(labels.get("kubernetes.io/os") or info.get("operatingSystem")), "linux")
    return f"{system}-{_PROCESSORS.get(processor, processor)}" if processor else ""
