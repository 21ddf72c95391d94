"""nvcc is absent, differs from the framework's CUDA, or rejects the gcc.

A CUDA extension that is built from source needs nvcc, which only `devel` images and conda's `cuda-nvcc` hold: torch's
wheels and `cudatoolkit` have none. torch refuses an nvcc of another CUDA major than its own, and each nvcc refuses any
gcc newer than it knows. Some packages compile with a few CUDA majors only, and some call nvcc when they are imported.

Match the image or `cuda-nvcc` to the framework's CUDA, and point `CC` and `CXX` at a gcc that it accepts.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix import cuda
from envsolve.model.findings import Finding
from envsolve.model.needs import LibraryNeed
from envsolve.model.stack import Extension
from envsolve.model.versions import major, minor
from envsolve.needs import arch_list, source_builds
from envsolve.needs.context import RuleContext, caution, fault, unmet
from envsolve.rules.unknown_build import is_guessed

CODE = "compiler-mismatch"


def check(context: RuleContext) -> Iterator[Finding]:
    for extension in context.stack.extensions:
        if extension.nvcc is None:
            yield _absent(context, extension)
        elif not source_builds.has_trait(extension.package, "fetches-wheel"):
            yield from _versions(context, extension)
        for refusal in (own for own in source_builds.refusals(extension, context.stack, context.matrix) if own.certain):
            yield fault(CODE, extension.package, refusal.cause, refusal.evidence, library="nvcc")
    stack = context.stack
    for compilation in stack.variant.compilations if stack.image and stack.system.complete else ():
        if compilation.by == "nvcc" and not stack.copies("nvcc"):
            need = LibraryNeed(code=CODE, library="nvcc", found=False, symptom="nvcc: not found")
            message = f"nvcc compiles {compilation.name}, and the image has none"
            yield unmet(need, None, message, help="use a devel image", span=compilation.span)


def _absent(context: RuleContext, extension: Extension) -> Finding:
    package, torch = extension.package, extension.torch
    wanted = f"nvcc {major(torch.cuda)}" if torch and torch.cuda else "nvcc"
    if not context.stack.system.complete or context.stack.copies("nvcc"):
        message = f"{package.name} is compiled while it installs, with the host's nvcc; the spec does not supply one"
        return caution(fault(CODE, package, message, help=f"make sure that the host has {wanted}"), "note")
    optional = "cpu-too" in package.kind.traits
    symptom = "an extension without CUDA" if optional else "OSError: CUDA_HOME environment variable is not set"
    symptom = symptom if package.kind.base else "the build does not find nvcc, or cuda.h"
    finding = unmet(
        LibraryNeed(code=CODE, library="nvcc", found=False, symptom=symptom),
        package,
        f"{package.name} is compiled while it installs, and the image has no nvcc",
        help=f"use a devel image, which has {wanted}",
    )
    return caution(finding) if optional and not (package.pin and package.pin.compiles) else finding


def _versions(context: RuleContext, extension: Extension) -> Iterator[Finding]:
    package, nvcc, gcc, torch = extension.package, extension.nvcc, extension.gcc, extension.torch
    kit = cuda.toolkit(nvcc.version) if nvcc and nvcc.version else None
    if not (nvcc and kit):
        return
    if torch and torch.cuda and major(torch.cuda) != major(nvcc.version):
        row = arch_list.builder(torch.version)[1]
        finding = fault(
            CODE,
            package,
            f"{package.name} is compiled with nvcc {minor(nvcc.version)} from {nvcc.holder}, "
            f"but {torch.release} is built for CUDA {torch.cuda}",
            cuda.evidence("torch's BuildExtension compares the two from 1.10", row),
            library="nvcc",
            symptom="The detected CUDA version mismatches the version that was used to compile PyTorch",
        )
        sure = row["checks_cuda"] and not torch.doubt and not is_guessed(torch, context.stack)
        yield finding if sure else caution(finding)
    if gcc and major(gcc.version) > kit.max_gcc:
        yield fault(
            CODE,
            package,
            f"nvcc {kit.version} accepts gcc up to {kit.max_gcc}, and {gcc.holder} gives gcc {major(gcc.version)}",
            cuda.evidence(f"CUDA {kit.version} accepts gcc up to {kit.max_gcc}", kit.row),
            library="gcc",
            help=f"install gcc-{kit.max_gcc} and g++-{kit.max_gcc}, and point CC and CXX at them",
            symptom="unsupported GNU version",
        )
