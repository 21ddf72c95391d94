"""What cannot be told offline about a package: its GPU code, or which CUDA or release the installer would pick."""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix import cuda
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.labels import cuda_in, is_gpu_name
from envsolve.matrix.places import PYPI
from envsolve.model.build import Build
from envsolve.model.machine import Gpu
from envsolve.model.spec import Pin
from envsolve.model.stack import SCANNED, Package, PackageRole
from envsolve.model.versions import holds_no_version, major, pip_allows
from envsolve.needs import requirements
from envsolve.needs.context import RuleContext
from envsolve.needs.kernels import predates_ampere
from envsolve.needs.markers import Interpreter


def is_part(context: RuleContext, package: Package) -> bool:
    """Whether it only comes along with another GPU package, which is judged or reported in its own right."""
    bringers = (own for own in context.packages if own.name == package.via)
    return not package.named and (any(bringers) or not package.kind.computes)


def why_unknown(context: RuleContext, package: Package) -> str:
    """Why nothing is known of the package's GPU code; empty when something is."""
    build = package.build
    if any(made.package is package for made in context.stack.extensions):
        return ""
    if package.step < 0 or SCANNED in context.stack.variant.steps[package.step].options:
        return ""
    if build and build.unscanned:
        return "holds compiled code that has not been scanned"
    if build and build.platform != "source" and not build.origin.endswith("unknown"):
        empty = lacks_gpu_code(build, package.kind, context.matrix)
        return "shows no GPU code, and may be a placeholder" if empty else ""
    if "no-kernels" in package.kind.traits or (build and "jit" in package.kind.traits):
        return ""
    return (
        "is installed from source here, which was not judged"
        if build and build.platform == "source"
        else "is not in the matrix"
    )


def lacks_gpu_code(build: Build, kind: PackageRole, matrix: Matrix) -> bool:
    """Whether a GPU-only framework's wheel on PyPI, unlike its others, neither holds GPU code nor requires any."""
    if not (kind.computes and SCANNED in kind.traits and {"cpu-too", "jit", "no-kernels"}.isdisjoint(kind.traits)):
        return False
    if (
        build.origin != PYPI
        or build.cpu_only
        or build.unscanned
        or build.platform == "source"
        or _shows_gpu_code(build)
    ):
        return False
    roles = (matrix.role(pin.name, "pip") for pin in map(requirements.parsed, build.requires) if pin)
    return not any(role and role.uses_gpu for role in roles) and any(map(_shows_gpu_code, matrix.builds(build.name)))


def _shows_gpu_code(build: Build) -> bool:
    return bool(build.kernels or build.links or build.opens or build.provides)


def is_left_to_installer(context: RuleContext, package: Package) -> bool:
    """Whether the spec asks for it for the GPU's sake, and neither a scan nor a compiler says what it would be."""
    if not package.named or package.step < 0 or context.bystander(package):
        return False
    compiled = any(made.package is package for made in context.stack.extensions)
    return not compiled and SCANNED not in context.stack.variant.steps[package.step].options


def open_choice(context: RuleContext, package: Package) -> str:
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


def against_cuda(context: RuleContext, version: str) -> str:
    """Why nothing that is built for a CUDA release runs on the machine; empty when something may."""
    kit, driver = cuda.toolkit(version), context.driver
    if kit and driver and not kit.starts_on(driver, any(gpu.arch.tegra for gpu in context.gpus)):
        return f"needs driver {kit.floor(driver.windows)} or newer"
    unserved = (gpu for gpu in context.gpus if kit and (gpu.arch < kit.archs[0] or predates_ampere(version, gpu.arch)))
    return next((f"has no kernels for {gpu}" for gpu in unserved), "")


def _is_marked(pin: Pin) -> bool:
    """conda's names keep their dots: `-cuda11.1`."""
    return is_gpu_name(pin) or bool(pin.ecosystem == "conda" and cuda_in(pin.name))


def marked_pins(context: RuleContext) -> Iterator[Pin]:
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


def conda_names(context: RuleContext) -> Iterator[tuple[Pin, str]]:
    """The pip requirements that name a framework as only conda does, each with pip's name for it."""
    steps = (step for step in context.stack.variant.steps if not step.resolved and "uninstall" not in step.options)
    for pin in (pin for step in steps for pin in step.pins if pin.ecosystem == "pip" and not pin.url):
        role = None if context.matrix.role(pin.name, "pip") else context.matrix.role(pin.name, "conda")
        if role and role.computes and role.project != pin.name and context.matrix.role(role.project, "pip"):
            yield pin, role.project
