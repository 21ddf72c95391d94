"""The CUDA libraries present are not the ones that the build is made for.

CuPy, TensorFlow, onnxruntime and JAX load CUDA from outside their wheel, by soname: the exact minor up to 10.2, and the
major after that, apart from NVRTC and cuSOLVER in early CUDA 11. With another version they fail at import or fall back
to the CPU.

PyTorch's wheels and some conda builds bring their own CUDA. A toolkit pinned beside one changes nothing about it, so a
pin that contradicts it is a warning. An older nvJitLink on `LD_LIBRARY_PATH` does displace the wheel's copy.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix.labels import cuda_in
from envsolve.model.findings import Evidence, Finding
from envsolve.model.needs import OwnCopyNeed
from envsolve.model.stack import CUDNN, SCANNED, Package
from envsolve.model.versions import major, minor, numbers
from envsolve.needs import libraries, sonames, ties
from envsolve.needs.context import RuleContext, about, caution, fault, listed, unmet
from envsolve.needs.supplies import not_found

CODE = "toolkit-mismatch"
_NVJITLINK = Evidence(
    "cuSPARSE of CUDA 12.x needs an nvJitLink of at least its own minor", "documented", "second-hand reports"
)


def check(context: RuleContext) -> Iterator[Finding]:
    yield from ties.broken(context, CODE)
    yield from sonames.check(context, CODE)
    users = [package for package in context.packages if package.kind.computes and package.cuda]
    users = [package for package in users if SCANNED not in package.kind.traits]
    for package in users:
        needs = [library for library in package.kind.loads if library != CUDNN]
        found = (not_found(context, CODE, package, library, f"CUDA {package.cuda}") for library in needs)
        if finding := next(filter(None, found), None):
            yield finding
        yield from _older_than_named(context, package)
        yield from _idle_toolkit(context, package, users)
        yield from _displaced(context, package)
        yield from _headers(context, package)
    if len({major(package.cuda) for package in users if not context.bystander(package)}) > 1:
        message = f"{listed(map(str, users))} load different CUDA majors into one environment"
        yield caution(fault(CODE, users[-1], message, help="use builds for one CUDA major"))


def _older_than_named(context: RuleContext, package: Package) -> Iterator[Finding]:
    """A wheel that is named for one CUDA minor loads an older one of the same sonames, but may miss symbols there."""
    named, copy = cuda_in(package.name), libraries.loaded(context.stack, package, "cudart")
    if package.build and copy and len(numbers(copy.version)) > 1 and numbers(copy.version)[:2] < numbers(named):
        message = f"{package.release} is built for CUDA {named}, and {copy.holder} has the older {minor(copy.version)}"
        evidence = about(package.build, f"{package.name} is the wheel for CUDA {named}")
        yield fault(
            CODE,
            package,
            message,
            evidence,
            library="cudart",
            scope="whatever was added in between",
            symptom="undefined symbol",
        )


def _idle_toolkit(context: RuleContext, package: Package, users: list[Package]) -> Iterator[Finding]:
    """A toolkit pin that contradicts a build which does not use it."""
    build = package.build
    if not build or build.runtime == "system" or context.stack.extensions:
        return
    used = [libraries.loaded(context.stack, user, "cudart") for user in users]
    for copy in context.stack.copies("cublas"):
        idle = copy.kind == "conda" and copy not in used and len(numbers(copy.version)) > 1
        if idle and minor(copy.version) != minor(build.cuda) and build.runtime != "conda":
            message = f"{copy.holder} contradicts {package.release}, which brings its own CUDA {build.cuda}"
            yield caution(
                fault(
                    CODE,
                    package,
                    message,
                    about(build, f"{build} holds its CUDA libraries or takes them from wheels"),
                    help=f"remove the pin, or make it {build.cuda}; {package.name} ignores it",
                    label=f"{package.name} does not use this",
                    span=copy.span,
                )
            )


def _displaced(context: RuleContext, package: Package) -> Iterator[Finding]:
    for copy in context.stack.copies("nvjitlink") if package.build and package.build.runtime == "wheels" else ():
        older = major(copy.version) == major(package.cuda) and numbers(minor(copy.version)) < numbers(package.cuda)
        if copy.kind == "library-path" and older and len(numbers(copy.version)) > 1:
            symptom = "libcusparse.so.12: undefined symbol: __nvJitLinkComplete_12_x"
            yield unmet(
                OwnCopyNeed(code=CODE, subject=copy.library, evidence=_NVJITLINK, symptom=symptom),
                package,
                f"LD_LIBRARY_PATH puts nvJitLink {minor(copy.version)} from {copy.holder} "
                f"ahead of the one that {package} needs",
                help="take the toolkit's folder out of LD_LIBRARY_PATH",
                span=copy.span,
            )
            return


def _headers(context: RuleContext, package: Package) -> Iterator[Finding]:
    since = package.kind.trait("headers-from")
    nvrtc = libraries.loaded(context.stack, package, "nvrtc") if since else None
    if (
        not nvrtc
        or nvrtc.kind != "image"
        or numbers(nvrtc.version) < numbers(since)
        or not context.stack.system.complete
    ):
        return
    if not context.stack.copies("nvcc") and all(copy.kind == "image" for copy in context.stack.copies("cudart")):
        yield fault(
            CODE,
            package,
            f"{package} needs the CUDA headers, and {nvrtc.holder} has only the libraries",
            Evidence(f"from CUDA {since} its kernels include them", "documented", "cupy/cupy:docs/source/install.rst"),
            library="nvrtc",
            scope="kernels that include cuda_fp16.h",
            help=f"use the devel image, or add nvidia-cuda-runtime-cu{major(nvrtc.version)}=={minor(nvrtc.version)}.*",
            symptom='NVRTC_ERROR_COMPILATION: cannot open source file "vector_types.h"',
        )
