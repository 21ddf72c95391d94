"""Something that bears on the GPU was not judged, so the verdict is undecided (exit status 3).

That is a GPU package whose files have not been scanned, a GPU base image that the matrix lacks, or a requirements file
or installer option that could not be read. A package counts as GPU code when the matrix says so, or its name or
version does (`-gpu`, `-cu12`, `+cu118`). An ordinary package, or a repository that nothing marks, does not.

`envsolve audit --solve` downloads and scans such a wheel, and `envsolve audit --env` scans what is installed. A private
matrix file (`--matrix`) can describe an image or a package. `--ignore not-judged` accepts the gap.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from envsolve.matrix import cuda
from envsolve.matrix.labels import cuda_in, is_gpu_image, is_gpu_name
from envsolve.model.findings import Finding, Severity
from envsolve.model.machine import Gpu
from envsolve.model.spec import Gap, Pin
from envsolve.model.stack import SCANNED, Package
from envsolve.model.text import Span
from envsolve.model.versions import holds_no_version, major, pip_allows
from envsolve.needs import requirements
from envsolve.needs.context import RuleContext, listed
from envsolve.needs.kernels import predates_ampere
from envsolve.needs.markers import Interpreter

CODE = "not-judged"
_SCAN = "`envsolve audit --solve` scans the wheel"
_SOLVE = "`envsolve audit --solve` asks a solver what would be installed"
_EVERY_EXTRA = "all"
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
        elif _is_left_to_installer(context, package) and (why := _open_choice(context, package)):
            help = _SOLVE if package.from_conda and package.kind.computes else _INSTALLED
            yield _finding(package.name, f"{package.release} {why}", help, package.span)
    yield from _unfollowed_extras(context)
    yield from _unused_toolkit(context)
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


def _is_left_to_installer(context: RuleContext, package: Package) -> bool:
    """Whether the spec asks for it for the GPU's sake, and neither a scan nor a compiler says what it would be."""
    if not package.named or package.step < 0 or context.bystander(package):
        return False
    compiled = any(made.package is package for made in context.stack.extensions)
    return not compiled and SCANNED not in context.stack.variant.steps[package.step].options


def _open_choice(context: RuleContext, package: Package) -> str:
    """Why the little that is known of an unlisted build does not settle it; empty when it does."""
    build, kind, matrix = package.build, package.kind, context.matrix
    if kind.computes and "no-kernels" in kind.traits:
        if not _has_known_cuda(context, package):
            return "may be built for any CUDA: nothing here says which"
        gpu = None if package.version else _ruled_out_by_some_release(context, package)
        return f"has releases that fail on {gpu}, and which one would be installed is not known" if gpu else ""
    if kind.computes or not (build and package.cuda) or build.kernels or not build.origin.endswith("unknown"):
        return ""
    base = context.stack.packages.get(kind.base)
    if not kind.base:
        return f"is prebuilt for CUDA {package.cuda}, with kernels that are not known"
    tied = matrix.rows("ties", package.project, package.version)
    if base and base.cuda and major(base.cuda) != major(package.cuda) and not tied:
        return f"is built for CUDA {package.cuda}, unlike {base}, and its kernels and libraries are not known"
    return ""


def _has_known_cuda(context: RuleContext, package: Package) -> bool:
    """Its own, that of a package which it requires, or that of the libraries or the compiler that it finds."""
    build, kind = package.build, package.kind
    if package.cuda or kind.loads or (build and build.platform == "source" and SCANNED not in kind.traits):
        return True
    required = {pin.name for pin in map(requirements.parsed, build.requires if build else ()) if pin}
    return any(own.cuda for own in context.packages if own.name in required or own.via == package.name)


def _ruled_out_by_some_release(context: RuleContext, package: Package) -> Gpu | None:
    """A GPU on which a release that the pin admits is known to fail."""
    constraint = package.pin.constraint if package.pin else ""
    rows = [
        row
        for row in context.matrix.table("defects")
        if package.project in row["project"].split() and row["gpus"] and row["versions"]
        if not holds_no_version(f"{row['versions']},{constraint}")
    ]
    return next((gpu for gpu in context.gpus for row in rows if pip_allows(row["gpus"], gpu.arch.dotted)), None)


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
        if SCANNED not in steps[package.step].options and (why := _against_cuda(context, package.version)):
            message = f"{package.release} {why}, and what would use it is not known"
            yield _finding(package.name, message, _INSTALLED, package.span)
            return


def _against_cuda(context: RuleContext, version: str) -> str:
    """Why nothing that is built for a CUDA release runs on the machine; empty when something may."""
    kit, driver = cuda.toolkit(version), context.driver
    if kit and driver and not kit.starts_on(driver, any(gpu.arch.tegra for gpu in context.gpus)):
        return f"needs driver {kit.floor(driver.windows)} or newer"
    unserved = (gpu for gpu in context.gpus if kit and (gpu.arch < kit.archs[0] or predates_ampere(version, gpu.arch)))
    return next((f"has no kernels for {gpu}" for gpu in unserved), "")


def _is_marked(pin: Pin) -> bool:
    """conda's names keep their dots: `-cuda11.1`."""
    return is_gpu_name(pin) or bool(pin.ecosystem == "conda" and cuda_in(pin.name))


def _marked_pins(context: RuleContext) -> Iterator[Pin]:
    """In an installed environment, a package that the scan passed over holds no GPU code."""
    stack = context.stack
    interpreter, marked = Interpreter(stack.python, stack.platform), dict[str, Pin]()
    for step in (step for step in stack.variant.steps if SCANNED not in step.options):
        for pin in filter(_is_marked, step.pins):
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
