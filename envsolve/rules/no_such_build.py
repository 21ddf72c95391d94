"""The pin has no build for this Python, platform, index or channel.

Each release has wheels for a few Pythons only. A local version such as `+cu118` exists only on the PyTorch index, each
of whose CUDA variants covers a limited range of releases. Old image tags are withdrawn from their registry.

This is an error only where the matrix lists a source whole; elsewhere the build is reported as unknown.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix import builds, packages, places
from envsolve.matrix.labels import cuda_allowed
from envsolve.model.findings import Finding
from envsolve.model.machine import Machine
from envsolve.model.spec import Spec
from envsolve.model.versions import order
from envsolve.needs.context import RUN_FIX, RuleContext, about, caution, fault, listed
from envsolve.resolve import conda_step

CODE = "no-such-build"


def check(case: RuleContext) -> Iterator[Finding]:
    for miss in case.stack.misses:
        pip = miss.pin.ecosystem == "pip"
        yield Finding(
            code=CODE,
            severity="error",
            message=miss.cause,
            help=RUN_FIX,
            package=miss.pin.name,
            span=miss.pin.span,
            label=miss.hint,
            symptom="No matching distribution found" if pip else "PackagesNotFoundError, or an unsatisfiable solve",
            evidence=(miss.evidence,) if miss.evidence else (),
        )
    for package in case.packages:
        if package.build and package.build.platform == "source" and "stub-source" in package.kind.traits:
            message = f"{package} is a placeholder that refuses to install; the package is now `{package.project}`"
            yield fault(CODE, package, message, about(package.build, f"{package.build} has no wheel"))
    yield from _selector(case)
    yield from _pypi_replaced(case)
    if case.stack.image and case.stack.image.withdrawn:
        message = f"{case.stack.image.reference} has been withdrawn from its registry"
        help = "use a tag that is still published, or a mirror that keeps this one"
        yield caution(fault(CODE, None, message, case.stack.image.evidence, help=help, span=case.stack.image_span))


def _pypi_replaced(case: RuleContext) -> Iterator[Finding]:
    for step in (step for step in case.stack.variant.steps if step.installer in ("pip", "uv") and not step.resolved):
        main = next((source for source in reversed(step.sources) if source.kind == "index"), None)
        if main and all(place.origin == places.INDEX for place in places.pip_places(step)):
            others = [pin.name for pin in step.pins if not (pin.url or pin.source or packages.kind(pin.name, "pip"))]
            if others:
                message = f"this index replaces PyPI, and may not hold {listed(others[:3])}"
                yield caution(fault(CODE, None, message, help="--extra-index-url keeps PyPI", span=main.span), "note")


def _selector(case: RuleContext) -> Iterator[Finding]:
    selector = case.stack.packages.get("pytorch-cuda")
    if not selector or not selector.pin or case.stack.variant.steps[selector.step].resolved:
        return
    wanted, found = cuda_allowed(selector.pin), {}
    for release in builds.releases("pytorch"):
        for build in builds.builds("pytorch", release):
            if selector.name in conda_step.requirements(build):
                if build.cuda in wanted:
                    return
                found[build.cuda] = build
    message = f"{selector.pin} does not exist; the pytorch channel has {', '.join(sorted(found, key=order))}"
    yield fault(CODE, selector, message, about(found[max(found, key=order)], "the channel's builds ask for no other"))


def platform_missing(spec: Spec, machine: Machine) -> Finding:
    platforms = ", ".join(dict.fromkeys(variant.platform for variant in spec.variants))
    message = f"{spec.path} has nothing for {machine.platform}, only for {platforms}"
    return Finding(code=CODE, severity="error", message=message, help="add that platform, or pass --platform")
