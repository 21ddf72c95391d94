"""envsolve could not check a part of the spec that may decide whether the GPU works, so the verdict is undecided.

The exit status is 3. The part is one of these:

- a GPU package whose files have not been scanned, or that the matrix lacks;
- a release of a GPU framework that shows no GPU code, such as an empty wheel that reserves the name;
- a kernel compiler or a library that makes its kernels while it runs, of which no scan tells (a note in a freeze);
- a package whose CUDA, release or extra decides the matter and cannot be told offline;
- a conda pin on a CUDA that the machine cannot run, when no known package uses that CUDA;
- a checkout of an extension whose published source refuses the nvcc at hand, and which may have been patched;
- a framework that pip is asked for by its conda name, such as `pytorch`;
- a GPU base image that the matrix lacks;
- a driver that is too old for its image unless forward compatibility, whose branches are not known, accepts it;
- a requirements file or an installer option that could not be read.

A package counts as a GPU package when the matrix says so, or its name or version does (`-gpu`, `-cu12`, `+cu118`). Any
other package or repository is taken to have no GPU code.

`envsolve audit --solve` downloads and scans such a wheel, and `envsolve audit --env` scans what is installed. A private
matrix file (`--matrix`) can describe an image or a package. `--ignore not-judged` accepts the gap.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from envsolve.matrix.labels import is_gpu_image
from envsolve.model.findings import Finding, Severity
from envsolve.model.spec import Gap
from envsolve.model.stack import SCANNED, Package
from envsolve.model.text import Span
from envsolve.model.versions import major, numbers
from envsolve.needs import requirements, source_builds, unknowns
from envsolve.needs.context import RuleContext, listed
from envsolve.needs.markers import Interpreter

CODE = "not-judged"
_SCAN = "`envsolve audit --solve` scans the wheel"
_SOLVE = "`envsolve audit --solve` asks a solver what would be installed"
_EVERY_EXTRA = "all"
_INSTALLED = "`envsolve audit --env PREFIX` scans it once it is installed"


def check(context: RuleContext) -> Iterator[Finding]:
    stack = context.stack
    for package in context.packages:
        if SCANNED in package.kind.traits and (why := unknowns.why_unknown(context, package)):
            matters = not context.bystander(package) and not unknowns.is_part(context, package)
            yield _finding(package.name, f"{package.release} {why}", _how_to_settle(package), package.span, matters)
        elif unknowns.is_left_to_installer(context, package) and (why := unknowns.open_choice(context, package)):
            help = _SOLVE if package.from_conda and package.kind.computes else _INSTALLED
            yield _finding(package.name, f"{package.release} {why}", help, package.span)
    yield from _unjudged(context)
    yield from _checkouts(context)
    yield from _unfollowed_extras(context)
    yield from _unused_toolkit(context)
    for pin in unknowns.marked_pins(context):
        help = _SCAN if pin.ecosystem == "pip" and not (pin.url and not pin.build) else _INSTALLED
        yield _finding(pin.name, f"{pin.name} is GPU code by its name, and the matrix does not know it", help, pin.span)
    for pin, meant in unknowns.conda_names(context):
        message = f"`{pin.name}` is conda's name for {meant}; what pip installs under that name is not {meant}"
        yield _finding(pin.name, message, f"write `{meant}`", pin.span)
    yield from _image(context) if stack.variant.image else ()
    yield from _forward_compatibility(context)


def of_gap(gap: Gap) -> Finding:
    return _finding(gap.subject, gap.reason, "`envsolve audit --env PREFIX` judges the finished environment", gap.span)


def _how_to_settle(package: Package) -> str:
    build = package.build
    if package.from_conda or (build and build.platform == "source"):
        return _INSTALLED
    if build and not build.unscanned and not build.origin.endswith("unknown"):
        return f"`envsolve matrix {package.name}` lists the releases that have kernels"
    return _SCAN


def _unjudged(context: RuleContext) -> Iterator[Finding]:
    """A freeze or a lock lists all that a framework brings, which does not show that the project uses it."""
    stack = context.stack
    frozen = any(copy.kind == "wheel" and copy.package and copy.package.named for copy in stack.copies("cublas"))
    for package in (own for own in stack.packages.values() if own.named and "unjudged" in own.kind.traits):
        message = f"{package.release} makes or finds its GPU code while it runs, so its needs are not known"
        help = "compare its documented GPUs and driver with the target; `--ignore not-judged` accepts the gap"
        matters = not (frozen or stack.variant.steps[package.step].resolved)
        yield _finding(package.name, message, help, package.span, matters)


def _checkouts(context: RuleContext) -> Iterator[Finding]:
    for extension in context.stack.extensions:
        package = extension.package
        refusals = source_builds.refusals(extension, context.stack, context.matrix)
        for refusal in (own for own in refusals if not own.certain):
            message = f"{refusal.cause}; whether this checkout is patched for that is not known"
            yield _finding(package.name, message, _INSTALLED, package.span)


def _unfollowed_extras(context: RuleContext) -> Iterator[Finding]:
    """The matrix does not record the extra that gathers a package's others, which may bring a framework."""
    stack, matrix = context.stack, context.matrix
    interpreter = Interpreter(stack.python, stack.platform)
    for package in (own for own in stack.packages.values() if _EVERY_EXTRA in own.extras and own.named):
        step = stack.variant.steps[package.step]
        if package.kind.role != "dependent" or not package.build or step.resolved or "no-deps" in step.options:
            continue
        extras = tuple(re.findall(r'extra == "([^"]+)"', " ".join(package.build.requires)))
        by_extra = set(requirements.of_wheel(package.build, extras, interpreter, matrix))
        by_extra -= set(requirements.of_wheel(package.build, package.extras, interpreter, matrix))
        roles = filter(None, (matrix.role(pin.name, "pip") for pin in by_extra))
        if absent := sorted({role.project for role in roles if role.computes} - stack.packages.keys()):
            message = f"{package.name}[{_EVERY_EXTRA}] may bring {listed(absent)}, and that extra was not followed"
            yield _finding(package.name, message, _SOLVE, package.span)


def _unused_toolkit(context: RuleContext) -> Iterator[Finding]:
    """A pinned CUDA is there for some package. When that package is not known, only a CUDA that cannot work tells."""
    packages, steps = context.stack.packages.values(), context.stack.variant.steps
    if any(own.kind.computes and (own.cuda or own.kind.loads) for own in packages):
        return
    for package in (own for own in packages if own.named and own.kind.trait("selects-cuda") and own.version):
        if SCANNED not in steps[package.step].options and (why := unknowns.against_cuda(context, package.version)):
            message = f"{package.release} {why}, and what would use it is not known"
            yield _finding(package.name, message, _INSTALLED, package.span)
            return


def _image(context: RuleContext) -> Iterator[Finding]:
    mention, image = context.stack.variant.image, context.stack.image
    assert mention
    if image and image.unreleased:
        message = f"{mention.value} names a CUDA release that is not known to exist"
        yield _finding(mention.value, message, f"`docker manifest inspect {mention.value}` settles it", mention.span)
    elif not image and is_gpu_image(mention.value):
        help = "run `envsolve audit --env` inside it, or describe it in a file for `--matrix`"
        yield _finding(mention.value, f"what the GPU image {mention.value} holds is not known", help, mention.span)


def _forward_compatibility(context: RuleContext) -> Iterator[Finding]:
    """The other rules take an unknown library to accept the driver. That decides only if the image demands more."""
    image, driver = context.stack.image, context.machine.driver
    if image and driver and image.compat_branches is None and context.forward_compatible:
        message = (
            f"{image.reference} is built on CUDA {context.image_cuda}, and driver {driver} stops at {driver.cuda}; "
            f"whether its forward-compatibility library accepts branch {major(driver.version)} is not known"
        )
        help = "update the driver, or run `envsolve verify` inside the image"
        matters = numbers(driver.cuda) < numbers(image.requires_cuda)
        yield _finding(image.reference, message, help, context.stack.image_span, matters)


def _finding(name: str, message: str, help: str, span: Span | None, matters: bool = True) -> Finding:
    severity: Severity = "warning" if matters else "note"
    return Finding(code=CODE, severity=severity, message=message, help=help, package=name, span=span, undecided=matters)
