"""Code that is compiled for a stated list of targets: whether nvcc accepts the list, and whether it serves the GPU."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from envsolve.matrix import cuda
from envsolve.matrix.cuda import Toolkit
from envsolve.model.findings import Finding
from envsolve.model.kernels import Group, Target
from envsolve.model.stack import Package
from envsolve.model.text import Span
from envsolve.needs.context import NO_KERNEL, RuleContext, fault

CMAKE = "CMAKE_CUDA_ARCHITECTURES"


def of_nvcc(names: tuple[str, ...]) -> Group | None:
    """From `sm_70` and `compute_70`. None for a list that holds anything else, such as `native`."""
    with suppress(ValueError):
        sass, ptx = (" ".join(name for name in names if name.startswith("compute_") == wanted) for wanted in (0, 1))
        return Group.parse(sass, ptx) if names else None
    return None


def of_cmake(variables: Mapping[str, str]) -> Group | None:
    """`80` is a cubin and PTX, `80-real` only the cubin, and `80-virtual` only the PTX."""
    flags = " ".join(variables.get(name, "") for name in ("CMAKE_ARGS", "SKBUILD_CMAKE_ARGS"))
    defined = re.findall(rf"""-D{CMAKE}(?::STRING)?=["']?((?:[\w-]+\\?;?)+?)(?=["'\s]|;-D|$)""", flags)
    words = re.split(r"\\?;", defined[-1] if defined else variables.get("CUDAARCHS", ""))
    matches = [re.fullmatch(r"(\d{2,3}[af]?)(-real|-virtual)?", word) for word in words if word]
    if not matches or not all(matches):
        return None
    sass, ptx = ([Target.parse(m[1]) for m in matches if m and m[2] != other] for other in ("-virtual", "-real"))
    return Group(tuple(sass), tuple(ptx))


def check(
    context: RuleContext,
    code: str,
    name: str,
    group: Group,
    kit: Toolkit | None,
    *,
    setting: str,
    package: Package | None = None,
    span: Span | None = None,
) -> Iterator[Finding]:
    """`setting` says in words where the list is written."""
    rejected = [target.arch for target in (*group.sass, *group.ptx) if kit and target.arch not in kit.archs]
    if kit and rejected:
        yield fault(
            code,
            package,
            f"{setting} holds {rejected[0].dotted}, which nvcc {kit.version} cannot target",
            cuda.evidence(f"CUDA {kit.version} targets {kit.archs[0]} to {kit.archs[-1]}", kit.row),
            library="nvcc",
            symptom=f"nvcc fatal : Unsupported gpu architecture 'compute_{rejected[0].sm}'",
            span=span,
        )
        return
    for gpu in context.gpus:
        if group.fit(gpu.arch) == "none":
            yield fault(
                code,
                package,
                f"{name} is compiled for {group}, so it has no kernels for {gpu}",
                gpu=gpu,
                help=f"add {gpu.arch.dotted} to {setting}",
                symptom=NO_KERNEL,
                span=span,
            )
