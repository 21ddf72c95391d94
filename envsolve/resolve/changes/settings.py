"""Cures that change a setting rather than a package: the architecture list, the library path, the host compiler."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from envsolve.matrix import cuda
from envsolve.model.changes import Change, PinChange, SettingChange
from envsolve.model.findings import Finding
from envsolve.model.kernels import Arch
from envsolve.model.needs import OwnCopyNeed, SonameNeed
from envsolve.model.spec import Pin
from envsolve.model.stack import Extension, Package, Stack
from envsolve.model.versions import major
from envsolve.needs import arch_list
from envsolve.needs.libraries import SYSTEM_FOLDERS


def architectures(extension: Extension, stack: Stack, archs: Sequence[Arch], through_ptx: bool) -> str:
    """A list that the compilers accept and that serves every GPU; empty when the spec's own does, or none is found."""
    written = extension.variables.get(arch_list.VARIABLE, "")
    old = arch_list.values(written)
    by_torch = extension.torch or (old and extension.package.kind.base)  # It may be judged apart from its torch.
    if not (by_torch and archs) or (written and not old) or not (old or (stack.image and through_ptx)):
        return ""
    nvcc, torch = (tool.version if tool else "" for tool in (extension.nvcc, extension.torch))
    accepted = arch_list.values(arch_list.serving([], nvcc, torch, old))
    if old and set(accepted) == set(old) and all(arch_list.group(old).fit(arch) != "none" for arch in archs):
        return ""
    value = arch_list.serving(archs, nvcc, torch, old)
    native = all(arch_list.group(arch_list.values(value)).fit(arch) == "native" for arch in archs)
    return value if native or through_ptx else ""


def for_extensions(stack: Stack, archs: Sequence[Arch]) -> Iterator[Change]:
    for extension in stack.extensions:
        if value := architectures(extension, stack, archs, through_ptx=arch_list.VARIABLE in extension.variables):
            reason = f"targets that the compilers accept, and that serve {', '.join(map(str, archs))}"
            yield SettingChange("variable", value, reason, arch_list.VARIABLE)
            break
    for extension in stack.extensions[:1]:
        yield from _host_compiler(extension, stack)


def _host_compiler(extension: Extension, stack: Stack) -> Iterator[Change]:
    """Move a gcc that the spec chose back to one that nvcc accepts: the distribution's own, if that will do."""
    kit = cuda.toolkit(extension.nvcc.version) if extension.nvcc and extension.nvcc.version else None
    if not (kit and extension.gcc) or major(extension.gcc.version) <= kit.max_gcc:
        return
    version = min(major(stack.image.distro_gcc) or kit.max_gcc, kit.max_gcc) if stack.image else kit.max_gcc
    reason = f"nvcc {kit.version} accepts gcc up to {kit.max_gcc}"
    for number, step in enumerate(stack.variant.steps):
        yield from (PinChange(number, pin, new, reason) for pin in step.pins if (new := _other_gcc(pin, version)))
    for name, value in extension.variables.items():
        if name in ("CC", "CXX", "CUDAHOSTCXX") and re.search(r"-\d+$", value):
            yield SettingChange("variable", re.sub(r"\d+$", str(version), value), reason, name)


def _other_gcc(pin: Pin, version: int) -> Pin | None:
    if pin.ecosystem == "apt" and re.fullmatch(r"(gcc|g\+\+)-\d+", pin.name):
        return pin._replace(name=re.sub(r"\d+$", str(version), pin.name), constraint="")
    if pin.ecosystem == "conda" and re.fullmatch(r"g(cc|xx)(_linux-64)?", pin.name):
        return pin._replace(constraint=f"{version}.*", build="")
    return None


def library_path(stack: Stack, findings: Sequence[Finding]) -> Iterator[Change]:
    """Take off LD_LIBRARY_PATH the folders whose copy of a library displaces a wheel's own."""
    path = stack.variant.variables.get("LD_LIBRARY_PATH")
    folders = [SYSTEM_FOLDERS[own.need.subject] for own in findings if isinstance(own.need, OwnCopyNeed)]
    if path and folders:
        kept = [own for own in path.value.split(":") if not re.search("|".join(folders), own)]
        reason = "the wheel's own libraries must be found before the system's"
        yield SettingChange("variable", ":".join(kept), reason, "LD_LIBRARY_PATH")


def missing_libraries(stack: Stack, findings: Sequence[Finding]) -> Iterator[Change]:
    """The libraries, and their folders, that a scanned package loads and does not ask for."""
    users = {own.name: own for own in stack.packages.values()}
    additions: dict[tuple[int, Pin], Package] = {}
    folders: dict[str, None] = {}
    for finding in findings:
        if isinstance(finding.need, SonameNeed) and finding.needs_repair and finding.package in users:
            additions |= dict.fromkeys(finding.need.additions, users[finding.package])
            folders |= dict.fromkeys(finding.need.folders)
    for (step, pin), user in additions.items():
        yield PinChange(step, None, pin, f"a library that {user.release} loads")
    if folders:
        old = stack.variant.variables.get("LD_LIBRARY_PATH")
        value = ":".join([*folders, *([old.value] if old else [])])
        yield SettingChange("variable", value, "where those libraries lie", "LD_LIBRARY_PATH")
