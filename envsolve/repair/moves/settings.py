"""Cures that change a setting rather than a package: the architecture list, the library path, the host compiler."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from envsolve.matrix import cuda
from envsolve.model.changes import Change, PinChange, SettingChange
from envsolve.model.findings import Finding
from envsolve.model.spec import Pin
from envsolve.model.stack import Stack
from envsolve.model.versions import major
from envsolve.needs import arch_list
from envsolve.needs.libraries import SYSTEM_FOLDERS
from envsolve.repair.goal import Cost, Goal, Move


def moves(finding: Finding, stack: Stack, goal: Goal) -> Iterator[Move]:
    if finding.code == "compiler-arch":
        yield from _architectures(stack, goal)
    if finding.code == "compiler-mismatch":
        yield from _host_compiler(stack)
    if finding.code in ("cudnn-mismatch", "toolkit-mismatch"):
        yield from _library_path(stack, "cudnn" if finding.code == "cudnn-mismatch" else "nvjitlink")


def _architectures(stack: Stack, goal: Goal) -> Iterator[Move]:
    for extension in (extension for extension in stack.extensions[:1] if extension.torch and goal.archs):
        old = arch_list.values(extension.variables.get(arch_list.VARIABLE, ""))
        nvcc, torch = (tool.version if tool else "" for tool in (extension.nvcc, extension.torch))
        value = arch_list.serving(goal.archs, nvcc, torch, old)
        group = arch_list.group(arch_list.values(value))
        reason = f"targets that the compilers accept, and that serve {', '.join(map(str, goal.archs))}"
        cost = Cost(jit=int(any(group.fit(arch) != "native" for arch in goal.archs)))
        yield Move("architectures", cost, partial(list, [SettingChange("variable", value, reason, arch_list.VARIABLE)]))


def _host_compiler(stack: Stack) -> Iterator[Move]:
    """Move a gcc that the spec chose back to one that nvcc accepts: the distribution's own, if that will do."""
    for extension in stack.extensions[:1]:
        kit = cuda.toolkit(extension.nvcc.version) if extension.nvcc and extension.nvcc.version else None
        gcc = extension.gcc
        if not (kit and gcc) or major(gcc.version) <= kit.max_gcc:
            return
        version = min(major(stack.image.distro_gcc) or kit.max_gcc, kit.max_gcc) if stack.image else kit.max_gcc
        reason = f"nvcc {kit.version} accepts gcc up to {kit.max_gcc}"
        changes: list[Change] = [
            PinChange(number, pin, new, reason)
            for number, step in enumerate(stack.variant.steps)
            for pin in step.pins
            if (new := _other_gcc(pin, version))
        ]
        for name, value in extension.variables.items():
            if name in ("CC", "CXX", "CUDAHOSTCXX") and re.search(r"-\d+$", value):
                changes.append(SettingChange("variable", re.sub(r"\d+$", str(version), value), reason, name))
        yield Move("gcc", Cost(), partial(list, changes))


def _other_gcc(pin: Pin, version: int) -> Pin | None:
    if pin.ecosystem == "apt" and re.fullmatch(r"(gcc|g\+\+)-\d+", pin.name):
        return replace(pin, name=re.sub(r"\d+$", str(version), pin.name), constraint="")
    if pin.ecosystem == "conda" and re.fullmatch(r"g(cc|xx)(_linux-64)?", pin.name):
        return replace(pin, constraint=f"{version}.*", build="")
    return None


def _library_path(stack: Stack, library: str) -> Iterator[Move]:
    if path := stack.variant.variables.get("LD_LIBRARY_PATH"):
        kept = [folder for folder in path.value.split(":") if not re.search(SYSTEM_FOLDERS[library], folder)]
        reason = "the wheel's own libraries must be found before the system's"
        yield Move(
            f"path to {library}",
            Cost(),
            partial(list, [SettingChange("variable", ":".join(kept), reason, "LD_LIBRARY_PATH")]),
        )
