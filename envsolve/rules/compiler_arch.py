"""nvcc, NVRTC or ptxas cannot target the GPU, or the architecture list leaves it out.

A compiler knows only the GPUs of its time. Precompiled kernels may load (sm_86 serves sm_89) while everything compiled
at run time fails: CuPy's kernels, Triton's, and some of torch's operators. For extensions, each value of
`TORCH_CUDA_ARCH_LIST` must be known to both nvcc and torch, and one of them must serve the GPU. The same goes for
`CMAKE_CUDA_ARCHITECTURES`, and for the targets written in an nvcc command or a project's `setup.py`.

The cure is a toolkit that knows the GPU. For an extension, the newest known value with `+PTX` also does.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from envsolve.matrix import cuda
from envsolve.matrix.cuda import Toolkit
from envsolve.model.compilation import Compilation
from envsolve.model.findings import Finding
from envsolve.model.kernels import Target
from envsolve.model.machine import Gpu
from envsolve.model.stack import Extension, Package
from envsolve.needs import arch_list, jit, libraries, targets
from envsolve.needs.arch_list import VARIABLE
from envsolve.needs.context import NO_KERNEL, RuleContext, caution, fault
from envsolve.needs.source_builds import has_trait
from envsolve.rules.unknown_build import hedged

CODE = "compiler-arch"


@hedged
def check(context: RuleContext) -> Iterator[Finding]:
    yield from _at_run_time(context)
    for compilation in context.stack.variant.compilations:
        yield from _own_code(context, compilation)
    for extension in context.stack.extensions:
        kind = extension.package.kind
        if not kind.base and (group := targets.of_cmake(extension.variables)):
            package, kit = extension.package, cuda.toolkit(extension.nvcc.version) if extension.nvcc else None
            yield from targets.check(context, CODE, package.name, group, kit, setting=targets.CMAKE, package=package)
        elif not has_trait(extension.package, "fetches-wheel"):
            yield from _extension(context, extension)


def _extension(context: RuleContext, extension: Extension) -> Iterator[Finding]:
    package = extension.package
    own = package.kind.trait("own-targets") if has_trait(package, "own-targets") else ""
    if own in extension.variables:
        return
    if has_trait(package, "default-targets"):
        yield from _by_default(context, extension)
    elif package.kind.base and not own and (listed := extension.variables.get(VARIABLE)):
        yield from _listed(context, extension, listed)
    else:
        yield from _detected(context, extension, own or VARIABLE)


def _at_run_time(context: RuleContext) -> Iterator[Finding]:
    for made in jit.compilations(context):
        known, package = made.toolkit.archs, made.package
        known_targets = cuda.evidence(
            f"CUDA {made.toolkit.version} targets {known[0]} to {known[-1]}", made.toolkit.row
        )
        if made.target not in known:
            message = f"{package} compiles with {made.compiler}, which cannot target {made.gpu}"
            symptom = "invalid value for --gpu-architecture (-arch)"
            yield fault(
                CODE,
                package,
                message,
                made.evidence,
                known_targets,
                gpu=made.gpu,
                library=made.library,
                scope=made.row["scope"],
                symptom=symptom,
            )
        elif not made.ptx and not Target(made.target).cubin_runs_on(made.gpu.arch):
            finding = fault(
                CODE,
                package,
                f"{package} compiles with {made.compiler} for {made.target}, which does not run on {made.gpu}",
                made.evidence,
                known_targets,
                gpu=made.gpu,
                library=made.library,
                scope=made.row["scope"],
                symptom=f"CUDA_ERROR_NO_BINARY_FOR_GPU: {NO_KERNEL}",
            )
            switch = made.row["ptx_switch"]
            stopgap = f"; {switch}=1 is a stopgap" if switch else ""
            yield replace(finding, help=finding.help + stopgap, stopgap=stopgap)


def _listed(context: RuleContext, extension: Extension, text: str) -> Iterator[Finding]:
    package, nvcc, torch = extension.package, extension.nvcc, extension.torch
    kit = cuda.toolkit(nvcc.version) if nvcc and nvcc.version else None
    values = arch_list.values(text)
    mention = context.stack.variant.variables.get(VARIABLE)
    span = mention.span if mention and mention.value == text else None
    if not values:
        return
    if torch and torch.version and not (torch.build and torch.build.origin == "image"):
        accepted, row = arch_list.builder(torch.version)
        if unknown := [value for value in values if value.removesuffix("+PTX") not in accepted]:
            message = f"{VARIABLE} holds {unknown[0]}, which torch {torch.version} does not accept"
            evidence = cuda.evidence(f"torch {torch.version} accepts {' '.join(sorted(accepted))}", row)
            yield fault(CODE, package, message, evidence, symptom="ValueError: Unknown CUDA arch", span=span)
            return
    group = arch_list.group(values)
    yield from targets.check(context, CODE, package.name, group, kit, setting=VARIABLE, package=package, span=span)


def _own_code(context: RuleContext, compilation: Compilation) -> Iterator[Finding]:
    """Where the spec supplies no nvcc, an extension needs one of its framework's CUDA."""
    stack, group = context.stack, targets.of_nvcc(compilation.targets)
    nvcc = libraries.compiler(
        stack.supplies, "nvcc", {name: own.value for name, own in stack.variant.variables.items()}
    )
    builders = (own.cuda for own in stack.packages.values() if "builds-extensions" in own.kind.traits)
    version = nvcc.version if nvcc else next(builders, "") if compilation.by in ("setup", "load") else ""
    kit, name = cuda.toolkit(version) if version else None, compilation.name
    if group:
        yield from targets.check(
            context, CODE, name, group, kit, setting=f"the target list of {name}", span=compilation.span
        )


def _detected(context: RuleContext, extension: Extension, variable: str) -> Iterator[Finding]:
    """With no list the build asks the GPU, and torch lowers the answer to its own newest architecture."""
    package, nvcc, torch = extension.package, extension.nvcc, extension.torch
    kit = cuda.toolkit(nvcc.version) if nvcc and nvcc.version else None
    if not torch:
        return
    if context.stack.variant.image and not (torch.build and torch.build.origin == "image"):
        message = f"{package.name} is compiled during an image build, which sees no GPU, and {variable} is not set"
        symptom = "IndexError: list index out of range, or an extension without CUDA"
        yield caution(fault(CODE, package, message, help=f"set {variable} before this line", symptom=symptom))
    own = torch.build.kernels.sass if torch.build and torch.build.kernels else ()
    by_torch = own and torch.version and variable == VARIABLE
    clamps = by_torch and arch_list.builder(torch.version)[1]["clamps"]
    for gpu in context.gpus if kit else ():
        arch = min(gpu.arch, max(own).arch) if clamps else gpu.arch
        if kit and arch not in kit.archs:
            yield _beyond_nvcc(package, kit, gpu, f"nvcc fatal : Unsupported gpu architecture 'compute_{arch.sm}'")


def _by_default(context: RuleContext, extension: Extension) -> Iterator[Finding]:
    """Its set-up has a list of its own and asks no GPU, but that list can hold only what nvcc knows."""
    kit = cuda.toolkit(extension.nvcc.version) if extension.nvcc and extension.nvcc.version else None
    for gpu in context.gpus:
        if kit and not any(Target(arch).cubin_runs_on(gpu.arch) for arch in kit.archs):
            yield _beyond_nvcc(extension.package, kit, gpu, NO_KERNEL)


def _beyond_nvcc(package: Package, kit: Toolkit, gpu: Gpu, symptom: str) -> Finding:
    message = f"{package.name} is compiled with nvcc {kit.version}, which cannot target {gpu}"
    evidence = cuda.evidence(f"CUDA {kit.version} targets {kit.archs[0]} to {kit.archs[-1]}", kit.row)
    return fault(CODE, package, message, evidence, gpu=gpu, library="nvcc", symptom=symptom)
