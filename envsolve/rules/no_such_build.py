"""The pin has no build for this Python, platform, index or channel.

Each release has wheels for a few Pythons only. A local version such as `+cu118` exists only on the PyTorch index, each
of whose CUDA variants covers a limited range of releases. A range such as `>=2,<2` holds no version at all.
Old image tags are withdrawn from their registry.

This is an error only where the matrix has every build of that index or channel. Elsewhere the build is unknown.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix import places
from envsolve.matrix.labels import cuda_allowed
from envsolve.model.findings import Finding
from envsolve.model.machine import Machine
from envsolve.model.spec import Pin, Spec
from envsolve.model.versions import order
from envsolve.needs import requirements
from envsolve.needs.context import RUN_FIX, RuleContext, about, caution, fault, listed

CODE = "no-such-build"


def check(context: RuleContext) -> Iterator[Finding]:
    for miss in context.stack.misses:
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
    for package in context.packages:
        if package.build and package.build.platform == "source" and "stub-source" in package.kind.traits:
            message = f"{package} is a placeholder that refuses to install; the package is now `{package.project}`"
            yield fault(CODE, package, message, about(package.build, f"{package.build} has no wheel"))
    yield from _selector(context)
    yield from _pypi_replaced(context)
    if context.stack.image and context.stack.image.withdrawn:
        message = f"{context.stack.image.reference} has been withdrawn from its registry"
        help = "use a tag that is still published, or a mirror that keeps this one"
        yield caution(
            fault(CODE, None, message, context.stack.image.evidence, help=help, span=context.stack.image_span)
        )


def _pypi_replaced(context: RuleContext) -> Iterator[Finding]:
    for step in (step for step in context.stack.variant.steps if step.installer in ("pip", "uv") and not step.resolved):
        main = next((source for source in reversed(step.sources) if source.kind == "index"), None)
        if main and all(place.origin == places.INDEX for place in places.pip_places(step)):
            others = [pin.name for pin in step.pins if not (pin.url or pin.source or _on_index(context, pin))]
            if others:
                message = f"this index replaces PyPI, and may not hold {listed(others[:3])}"
                yield caution(fault(CODE, None, message, help="--extra-index-url keeps PyPI", span=main.span), "note")


def _on_index(context: RuleContext, pin: Pin) -> bool:
    role = context.matrix.role(pin.name, "pip")
    return role is not None and role.role != "dependent"


def _selector(context: RuleContext) -> Iterator[Finding]:
    """A selector that one framework publishes for itself exists only for the CUDA releases of its builds."""
    for selector in context.stack.packages.values():
        framework = selector.kind.trait("selects-for") if selector.kind.trait("selects-cuda") else ""
        if not framework or not selector.pin or context.stack.variant.steps[selector.step].resolved:
            continue
        wanted, found = cuda_allowed(selector.pin), {}
        releases = (context.matrix.builds(framework, version) for version in context.matrix.releases(framework))
        for build in (b for builds in releases for b in builds if selector.name in requirements.of_conda(b)):
            if build.cuda in wanted:
                break
            found[build.cuda] = build
        else:
            newest = found[max(found, key=order)]
            channel = places.Place(newest.origin)
            message = f"{selector.pin} does not exist; {channel} has {', '.join(sorted(found, key=order))}"
            yield fault(CODE, selector, message, about(newest, "the channel's builds ask for no other"))


def platform_missing(spec: Spec, machine: Machine) -> Finding:
    platforms = ", ".join(dict.fromkeys(variant.platform for variant in spec.variants))
    message = f"{spec.path} has nothing for {machine.platform}, only for {platforms}"
    return Finding(code=CODE, severity="error", message=message, help="add that platform, or pass --platform")
