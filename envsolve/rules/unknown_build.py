"""The matrix does not know the build that would be installed.

It may be newer than the matrix, a nightly, or from a source that the matrix lists only in part, such as conda-forge.
For a pinned framework the verdict is then undecided (exit status 3); for other packages this is a note.

`envsolve matrix update` fetches newer releases, `envsolve inspect` reads any file, and `envsolve audit --solve` scans
the wheel that a real solver picks.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import wraps

from envsolve.matrix import cuda
from envsolve.matrix.labels import is_gpu_image
from envsolve.model.findings import Finding
from envsolve.model.stack import SCANNED, Package, Stack
from envsolve.needs.context import RuleContext, caution, fault

CODE = "unknown-build"
_STALE_DAYS = 90
_HELP = "`envsolve matrix update` may add it, and `envsolve inspect` reads any wheel or conda package"
_Check = Callable[[RuleContext], Iterator[Finding]]
_DOUBT = " (not certain: the build in the image is inferred)"


def check(context: RuleContext) -> Iterator[Finding]:
    for package in context.packages:
        left_to_others = "no-kernels" in package.kind.traits or SCANNED in package.kind.traits
        if left_to_others or any(made.package is package for made in context.stack.extensions):
            continue
        if package.kind.computes:
            yield from _framework(context, package)
        elif (
            not package.build
            and package.pin
            and package.pin.ecosystem == "pip"
            and context.matrix.releases(package.name)
        ):
            yield caution(fault(CODE, package, f"the matrix does not know {package}", help=_HELP), "note")
    if (image := context.stack.variant.image) and not context.stack.image and not is_gpu_image(image.value):
        message = f"what {image.value} holds is not known"
        yield caution(fault(CODE, None, message, help="", span=context.stack.image_span), "note")


def _framework(context: RuleContext, package: Package) -> Iterator[Finding]:
    build, name = package.build, package.release
    if build and build.kernels:
        if package.floats and package.pin and _stale(context.matrix.updated(package.name)):
            day = context.matrix.updated(package.name)
            message = f"{package.name} floats, and the matrix of {day} may have missed its pick"
            yield caution(fault(CODE, package, message, help="run `envsolve matrix update`"), "note")
        return
    base = context.stack.packages.get(package.kind.base)
    compiles_its_own = "jit" in package.kind.traits and context.matrix.jit(package.project, package.version)
    if build and (compiles_its_own or (not build.cuda and base and base.cuda)):
        return
    kit = cuda.toolkit(package.cuda) if package.cuda else None
    listed = build and not build.origin.endswith("unknown")
    if listed and kit and all(gpu.arch <= kit.archs[-1] for gpu in context.gpus):
        message = f"the kernels of {name} are not known, though its CUDA {package.cuda} can target the GPU"
        yield caution(fault(CODE, package, message, help=""), "note")
        return
    finding = caution(fault(CODE, package, f"the matrix does not know this build of {name}", help=_HELP))
    yield replace(finding, undecided=not package.floats and not context.bystander(package))


def _stale(updated: str) -> bool:
    return updated < time.strftime("%Y-%m-%d", time.gmtime(time.time() - _STALE_DAYS * 86400))


def hedged(check: _Check, *, companions: bool = False) -> _Check:
    """The rule only warns of a build that a base image is inferred to hold and, if asked, of its companions."""

    @wraps(check)
    def softened(context: RuleContext) -> Iterator[Finding]:
        guessed = _guessed(context.stack, companions)
        for finding in check(context):
            if finding.package in guessed and finding.severity == "error":
                finding = replace(finding, severity="warning", unsure=True, message=finding.message + _DOUBT)
            yield finding

    return softened


def hedged_with_companions(check: _Check) -> _Check:
    return hedged(check, companions=True)


def is_guessed(package: Package, stack: Stack) -> bool:
    held = stack.image.packages if stack.image and package.step < 0 else ()
    return any(build.name == package.name and build.basis == "inferred" for build in held)


def _guessed(stack: Stack, companions: bool) -> set[str]:
    kept = {own.name for own in stack.packages.values() if is_guessed(own, stack)}
    return kept | {own.name for own in stack.packages.values() if companions and own.kind.base in kept}
