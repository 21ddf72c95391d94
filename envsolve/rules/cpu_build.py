"""The spec yields a CPU build where a GPU was wanted.

PyPI's torch is CPU-only on Windows, and on Arm before 2.11. TensorFlow has no GPU support on native Windows after 2.10,
and plain `jax` none anywhere. conda's CPU builds depend on no CUDA package, so when the CUDA pins match no CUDA build,
the solver succeeds with the CPU one; `cpuonly` keeps it there.

A CPU build that is asked for by name, beside another framework that uses the GPU, is only a note. A
jaxlib that only comes along with another package is a warning.

Name the CUDA build outright, with a local version such as `+cu126` or a build string such as `*cuda*`.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix.labels import lacks_cuda
from envsolve.model.findings import Finding
from envsolve.model.stack import Package, Stack
from envsolve.needs.context import RuleContext, about, caution, fault

CODE = "cpu-build"


def check(context: RuleContext) -> Iterator[Finding]:
    present = context.stack.packages.values()
    for package in present:
        build = package.build
        plugged = any(other.kind.role == "plugin" and other.kind.base == package.project for other in present)
        plugged |= _may_be_unlisted(context.stack, package)
        if not (build and build.cpu_only and package.kind.role == "framework") or plugged:
            continue
        # Its front is not followed when that only comes along, so an extra may yet bring the plugin.
        bringer = next((own for own in present if own.name == package.via), None)
        along = "plugins" in package.kind.traits and bringer and bringer.kind.role == "dependent"
        along = along and not any(own.kind.trait("front-of") == package.project for own in present)
        if along and package.pin and package.pin.extras:
            continue
        asked, why = _why(context, package)
        finding = fault(
            CODE,
            package,
            f"{package.name} {build.full_version} is a build without CUDA: {why}",
            None if asked else about(build, f"{build} has no GPU support"),
            symptom="no GPU is found, and everything runs on the CPU",
        )
        beside = any(other.kind.computes and other.cuda for other in context.packages)
        if (asked and not context.gpus) or (beside and (asked or "cpu-too" in package.kind.traits)):
            yield caution(finding, "note")
        else:
            yield finding if (context.gpus or build.conda) and not along else caution(finding)


def _forces_cpu(selector: Package, package: Package) -> bool:
    return selector.kind.trait("flavour") == "cpu" and selector.kind.trait("selects-for") == package.name


def _may_be_unlisted(stack: Stack, package: Package) -> bool:
    """A partial listing, such as collect_env's, does not show a framework's plugins."""
    return (
        "plugins" in package.kind.traits
        and package.step >= 0
        and "partial" in stack.variant.steps[package.step].options
    )


def _why(context: RuleContext, package: Package) -> tuple[bool, str]:
    """Whether the spec asks for the CPU build in so many words, and how it comes about."""
    stack, build, pin = context.stack, package.build, package.pin
    if forcing := next((own.name for own in stack.packages.values() if _forces_cpu(own, package)), ""):
        return True, f"`{forcing}` forces it"
    if build and build.local == "rocm":
        return False, "the page lists a ROCm build too, and `+rocm` sorts above every `+cu`"
    if build and (lacks_cuda(build.local) or (pin and lacks_cuda(pin.build))):
        return True, "the spec asks for that build"
    if build and build.conda:
        selectors = context.matrix.with_trait("selects-cuda", "conda")
        pins = [str(stack.packages[name].pin) for name in selectors if name in stack.packages]
        cause = f"no CUDA build of it matches {' and '.join(pins)}" if pins else "nothing selects a CUDA build"
        return False, f"{cause}, so the solver takes this one"
    return False, f"that is what PyPI has for {stack.platform}" if package.step >= 0 else "the image holds that build"
