"""What a compiled file says of itself when no data names its package: its deciding kernels, CUDA and Python."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from envsolve.matrix import cuda
from envsolve.model.build import Build
from envsolve.model.kernels import Arch, Fit, Group
from envsolve.model.machine import Driver
from envsolve.model.versions import major
from envsolve.needs import kernels

BEST_FIRST: tuple[Fit, ...] = ("native", "jit", "ptx-too-new", "none")
_NVIDIA = re.compile(r"(lib)?(cu(blas|dart|dnn|fft|rand|solver|sparse|tensor)|nccl|npp|nv(blas|infer|jpeg|rtc|shmem))")
_NUMBERED_AS_CUDA = re.compile(r"lib(cudart|cublas|nvrtc)(?:-[0-9a-f]{8})?\.so\.(\d+)(?:\.(\d))?")


def generations(group: Group) -> set[int]:
    return {target.arch.major for target in (*group.sass, *group.ptx)}


def deciding(groups: Sequence[Group], gpu: Arch) -> Group:
    """The most common of a library's lists, leaving aside sets of kernels among which it picks at run time.

    Those are lists for one generation each, beside others like them. When a library holds nothing else, the list
    that suits the GPU best is the one that it would pick.
    """
    special = [group for group in groups if len(generations(group)) == 1]
    alternatives = special if len({min(generations(group)) for group in special}) > 1 else []
    if general := [group for group in groups if group not in alternatives]:
        return max(general, key=lambda group: (group.size, len(group.sass), len(group.ptx)))
    return min(alternatives, key=lambda group: (BEST_FIRST.index(group.fit(gpu)), -group.size))


def fit(links: Iterable[str], group: Group, gpu: Arch, driver: Driver | None) -> Fit:
    """What the driver does with one group of a library that links these sonames."""
    build = Build("", "", "unknown", "", cuda=built_with(links, group), kernels=group)
    return kernels.fit(build, gpu, driver) or "none"


def is_nvidias(name: str) -> bool:
    """Whether a file is one of the CUDA libraries that packages carry along."""
    return bool(_NVIDIA.match(name))


def linked_cuda(links: Iterable[str]) -> str:
    """The CUDA that sonames stand for: `X.Y` up to 10.2, and from 11 on only the major. The runtime's comes first."""
    found = sorted(filter(None, map(_NUMBERED_AS_CUDA.match, links)), key=lambda match: match[1] != "cudart")
    if not found:
        return ""
    _, first, second = found[0].groups()
    return f"{first}.{second}" if second and int(first) < 11 else str(first)


def built_with(links: Iterable[str], group: Group | None) -> str:
    """As `linked_cuda`. A runtime that is linked statically leaves only the PTX ISA to tell the major."""
    isas = {target.isa for target in group.ptx} if group else set()
    majors = {major(kit.version) for kit in cuda.toolkits() if kit.ptx_isa in isas}
    return linked_cuda(links) or (str(max(majors)) if majors else "")


def python_tag(name: str) -> str:
    """The one Python that imports a module: `_C.cpython-38-x86_64-linux-gnu.so` and `_C.cp38-win_amd64.pyd` are 3.8."""
    match = re.search(r"\.(?:cpython-|cp)(\d)(\d{1,2})[a-z]*[-.]", name)
    return f"{match[1]}.{match[2]}" if match else ""
