"""A compiled extension in the project was built for another machine.

An extension is compiled for the GPUs, the CUDA and the Python that were present at the time. Copied to another machine
with the project, or left behind by an upgrade, it fails at import or at its first kernel launch. Installing again may
not help, because the build takes the files under `build/` to be up to date.

Delete the files that the finding names, and build again with a `TORCH_CUDA_ARCH_LIST` that covers every GPU in use.
envsolve never deletes them itself. A mismatch with a Python or a CUDA that the spec leaves open is only a warning.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from envsolve.matrix import cuda
from envsolve.matrix.catalogue import Matrix
from envsolve.model.machine import Machine
from envsolve.model.stack import Stack
from envsolve.model.versions import major, minor, numbers
from envsolve.needs import compiled
from envsolve.needs.context import NO_KERNEL, RuleContext, listed

if TYPE_CHECKING:
    from envsolve.binaries.library import Library

CODE = "prebuilt-extension"


@dataclass(frozen=True, slots=True)
class Obstacle:
    """One reason why a file does not load."""

    cause: str
    """Follows the file's name in a sentence."""
    claim: str
    symptom: str
    sure: bool = True
    foreign: bool = False
    """The file is for another platform or Python, so a new build does not take it for its own."""


def obstacles(library: Library, machine: Machine, stacks: Sequence[Stack]) -> list[Obstacle]:
    """`stacks` are the environments that the project describes for the machine; one that suits the file is enough."""
    if library.platform not in ("", machine.platform):
        cause = f"is built for {library.platform}, and the target is {machine.platform}"
        return [Obstacle(cause, f"is for {library.platform}", "ImportError, or ModuleNotFoundError", foreign=True)]
    settings: Sequence[Stack | None] = stacks
    by_stack = [
        [*_hardware(library, machine, stack), *_python(library, machine, stack), *_libraries(library, stack)]
        for stack in settings or [None]
    ]
    return min(by_stack, key=lambda found: (any(obstacle.sure for obstacle in found), len(found)))


def _hardware(library: Library, machine: Machine, stack: Stack | None) -> Iterator[Obstacle]:
    driver = RuleContext(stack, machine, Matrix()).driver if stack else machine.driver
    isa = cuda.driver_isa(driver)
    for gpu in machine.distinct_gpus if library.groups else ():
        kernels = compiled.deciding(library.groups, gpu.arch)
        fit = compiled.fit(library.links, kernels, gpu.arch, driver)
        if fit == "none":
            yield Obstacle(f"has no kernels for {gpu}: it holds {kernels}", f"holds {kernels}", NO_KERNEL)
        elif fit == "ptx-too-new":
            own = max(kernels.ptx).isa
            cause = f"reaches {gpu} only through PTX {own}, and driver {driver} reads PTX up to {isa}"
            yield Obstacle(cause, f"holds {kernels}", "the provided PTX was compiled with an unsupported toolchain")
    version = compiled.built_with(library.links, next(iter(library.groups), None))
    kit = cuda.toolkit(version) if version else None
    numbered = not any(gpu.arch.tegra for gpu in machine.gpus)
    if kit and driver and numbered and not driver.at_least(floor := kit.floor(driver.windows)):
        cause = f"needs driver {floor} or newer for CUDA {version}, and the driver is {driver}"
        yield Obstacle(cause, f"is built with CUDA {version}", "CUDA driver version is insufficient")


def _python(library: Library, machine: Machine, stack: Stack | None) -> Iterator[Obstacle]:
    tag = compiled.python_tag(library.name)
    python = stack.python if stack else machine.python or machine.active_python
    if not tag or python in ("", tag):
        return
    stated = stack.python_stated if stack else bool(machine.python)
    cause = f"is built for Python {tag}, and the environment {'has' if stated else 'is assumed to have'} {python}"
    # A spec that compiles while it installs makes a file for its own Python beside this one.
    sure = stated and not (stack and stack.extensions) and bool(library.groups or library.links)
    yield Obstacle(cause, f"is named for Python {tag}", "ModuleNotFoundError, or cannot import name", sure, stated)


def _libraries(library: Library, stack: Stack | None) -> Iterator[Obstacle]:
    if not stack:
        return
    if stack.glibc and numbers(library.glibc) > numbers(stack.glibc):
        cause = f"needs glibc {library.glibc}, and the system has {stack.glibc}"
        yield Obstacle(cause, f"needs glibc {library.glibc}", f"version `GLIBC_{library.glibc}' not found")
    wanted = compiled.linked_cuda(library.links)
    users = [package for package in stack.packages.values() if package.kind.computes and package.cuda]
    present = {*(package.cuda for package in users), *(copy.version for copy in stack.copies("cudart"))}
    if not wanted or not present or any(_supplies(version, wanted) for version in present):
        return
    soname = next(link for link in library.links if compiled.linked_cuda([link]) == wanted)
    cause = f"links {soname}, and the environment has CUDA {listed(sorted(set(map(minor, present)), key=numbers))}"
    settled = all(not (package.floats or package.doubt) for package in users) and bool(users or stack.system.complete)
    yield Obstacle(cause, f"links {soname}", f"ImportError: {soname}: cannot open shared object file", settled)


def _supplies(version: str, wanted: str) -> bool:
    """A version that is known only in part gets the benefit of the doubt."""
    exact = "." in wanted and "." in version
    return not version or (minor(version) == wanted if exact else major(version) == major(wanted))
