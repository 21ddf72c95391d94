"""Something that bears on the GPU was not judged, so the verdict is undecided (exit status 3).

That is a GPU package whose files have not been scanned, a GPU base image that the matrix lacks, or a requirements file
or installer option that could not be read. A package counts as GPU code when the matrix says so, or its name or
version does (`-gpu`, `-cu12`, `+cu118`). An ordinary package, or a repository that nothing marks, does not.

`envsolve audit --solve` downloads and scans such a wheel, and `envsolve audit --env` scans what is installed. A private
matrix file (`--matrix`) can describe an image or a package. `--ignore not-judged` accepts the gap.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix.labels import is_gpu_image, is_gpu_name
from envsolve.model.findings import Finding, Severity
from envsolve.model.spec import Gap, Pin
from envsolve.model.stack import SCANNED, Package
from envsolve.model.text import Span
from envsolve.needs.context import RuleContext
from envsolve.needs.markers import Interpreter

CODE = "not-judged"
_SCAN = "`envsolve audit --solve` scans the wheel"
_INSTALLED = "`envsolve audit --env PREFIX` scans it once it is installed"


def check(context: RuleContext) -> Iterator[Finding]:
    stack = context.stack
    for package in context.packages:
        if SCANNED in package.kind.traits and (why := _gap(context, package)):
            built = package.from_conda or bool(package.build and package.build.platform == "source")
            matters = not context.bystander(package) and not _is_part(context, package)
            yield _finding(
                package.name, f"{package.release} {why}", _INSTALLED if built else _SCAN, package.span, matters
            )
    for pin in _marked_pins(context):
        help = _SCAN if pin.ecosystem == "pip" and not (pin.url and not pin.build) else _INSTALLED
        yield _finding(pin.name, f"{pin.name} is GPU code by its name, and the matrix does not know it", help, pin.span)
    yield from _image(context) if stack.variant.image else ()


def of_gap(gap: Gap) -> Finding:
    return _finding(gap.subject, gap.reason, "`envsolve audit --env PREFIX` judges the finished environment", gap.span)


def _is_part(context: RuleContext, package: Package) -> bool:
    """Whether it only comes along with another GPU package, which is judged or reported in its own right."""
    bringers = (own for own in context.packages if own.name == package.via)
    return not package.named and (any(bringers) or not package.kind.computes)


def _gap(context: RuleContext, package: Package) -> str:
    """Why nothing is known of the package's GPU code; empty when something is."""
    build = package.build
    if any(made.package is package for made in context.stack.extensions):
        return ""
    if package.step < 0 or SCANNED in context.stack.variant.steps[package.step].options:
        return ""
    if build and build.unscanned:
        return "holds compiled code that has not been scanned"
    if build and build.platform != "source" and not build.origin.endswith("unknown"):
        return ""
    if "no-kernels" in package.kind.traits or (build and "jit" in package.kind.traits):
        return ""
    return (
        "is installed from source here, which was not judged"
        if build and build.platform == "source"
        else "is not in the matrix"
    )


def _marked_pins(context: RuleContext) -> Iterator[Pin]:
    """In an installed environment, a package that the scan passed over holds no GPU code."""
    stack = context.stack
    interpreter, marked = Interpreter(stack.python, stack.platform), dict[str, Pin]()
    for step in (step for step in stack.variant.steps if SCANNED not in step.options):
        for pin in filter(is_gpu_name, step.pins):
            if "uninstall" in step.options:
                marked.pop(pin.name, None)
            elif step.installer != "apt" and not pin.only_constrains and interpreter.meets(pin.marker):
                marked[pin.name] = pin
    compiled = {made.package.name for made in stack.extensions}
    return (
        pin for pin in marked.values() if pin.name not in compiled and not context.matrix.role(pin.name, pin.ecosystem)
    )


def _image(context: RuleContext) -> Iterator[Finding]:
    mention, image = context.stack.variant.image, context.stack.image
    assert mention
    if image and image.unreleased:
        message = f"{mention.value} names a CUDA release that is not known to exist"
        yield _finding(mention.value, message, f"`docker manifest inspect {mention.value}` settles it", mention.span)
    elif not image and is_gpu_image(mention.value):
        help = "run `envsolve audit --env` inside it, or describe it in a file for `--matrix`"
        yield _finding(mention.value, f"what the GPU image {mention.value} holds is not known", help, mention.span)


def _finding(name: str, message: str, help: str, span: Span | None, matters: bool = True) -> Finding:
    severity: Severity = "warning" if matters else "note"
    return Finding(code=CODE, severity=severity, message=message, help=help, package=name, span=span, undecided=matters)
