"""The driver is older than the build's CUDA runtime, or the image, requires.

Up to CUDA 10.2 the driver must be at least the one that shipped with the toolkit. From CUDA 11 one minimum serves a
whole major version: 450.80.02, then R525, then R580. Base images are stricter: they demand a driver that supports
their CUDA minor version. Their forward-compatibility library lifts that, but only on datacentre GPUs and only for
certain driver branches.

Updating the driver is often the cheaper cure, since it changes nothing in the spec. Otherwise use a build, or an image,
for an older CUDA.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix import cuda
from envsolve.matrix.cuda import Toolkit
from envsolve.model.findings import ALL, Finding
from envsolve.model.machine import Driver
from envsolve.model.stack import Package
from envsolve.model.versions import major, numbers
from envsolve.needs import jit, libraries, source_builds
from envsolve.needs.context import RuleContext, about, caution, fault
from envsolve.rules.unknown_build import hedged

CODE = "driver-too-old"
_SYMPTOM = "CUDA driver version is insufficient for CUDA runtime version, or a silent fall back to the CPU"


@hedged
def check(context: RuleContext) -> Iterator[Finding]:
    driver = context.driver
    if not driver:
        return
    yield from _image(context, driver)
    yield from _newer_image(context, driver)
    yield from _bindings(context, driver)
    for package in context.packages:
        version, build = libraries.cuda_in_use(context.stack, package), package.build
        kit = cuda.toolkit(version) if version else None
        if kit and build and not _runs(context, driver, kit):
            floor = kit.floor(driver.windows)
            finding = fault(
                CODE,
                package,
                f"{package} needs driver {floor} or newer for CUDA {version}, and the driver is {driver}",
                cuda.evidence(f"CUDA {kit.version} needs driver {floor}", kit.row),
                about(build, f"{build} is built for CUDA {build.cuda}") if build.cuda else None,
                scope=ALL if package.kind.computes else f"the kernels of {package.name}",
                floor=floor,
                help=_help(floor),
                symptom=_SYMPTOM,
            )
            yield caution(finding) if context.bystander(package) else finding
    for made in jit.compilations(context):
        if not made.ptx and not made.package.cuda and not _runs(context, driver, made.toolkit):
            floor = made.toolkit.floor(driver.windows)
            yield fault(
                CODE,
                made.package,
                f"{made.package} compiles with {made.compiler}, whose cubins need driver {floor}, not {driver}",
                made.evidence,
                scope=made.row["scope"],
                floor=floor,
                help=_help(floor),
                symptom="CUDA error: device kernel image is invalid",
            )


def _bindings(context: RuleContext, driver: Driver) -> Iterator[Finding]:
    """Their version is that of the CUDA which they bind."""
    for package in context.stack.packages.values():
        binds = package.named and package.version and source_builds.has_trait(package, "cuda-driver")
        kit = cuda.toolkit(str(major(package.version))) if binds else None
        if kit and not _runs(context, driver, kit) and not _is_held_back(context, package):
            floor = kit.floor(driver.windows)
            yield fault(
                CODE,
                package,
                f"{package.release} needs driver {floor} or newer, and the driver is {driver}",
                cuda.evidence(f"CUDA {kit.version} needs driver {floor}", kit.row),
                scope="its calls to the CUDA runtime",
                floor=floor,
                help=f"update the driver to {floor} or newer, or pin {package.name}<{major(package.version)}",
                symptom="cudaErrorInsufficientDriver",
            )


def _is_held_back(context: RuleContext, package: Package) -> bool:
    """Whether another package of its step bounds the bindings, which the resolver does not follow."""
    names = context.matrix.with_trait("cuda-driver", "pip")
    others = (need for own, need in context.needs if own is not package and own.step == package.step)
    return package.floats and any(need.project in names for need in others)


def _help(floor: str) -> str:
    return f"update the driver to {floor} or newer, or run `envsolve fix` to move to an older CUDA"


def _runs(context: RuleContext, driver: Driver, kit: Toolkit) -> bool:
    return kit.starts_on(driver, any(gpu.arch.tegra for gpu in context.gpus))


def _newer_image(context: RuleContext, driver: Driver) -> Iterator[Finding]:
    """NGC's images start on any driver of their CUDA major, but say at start-up that it is too old."""
    image = context.stack.image
    if image and driver.cuda and numbers(image.requires_cuda) <= numbers(driver.cuda) < numbers(context.image_cuda):
        message = f"{image.reference} is built on CUDA {context.image_cuda}, and driver {driver} stops at {driver.cuda}"
        finding = fault(
            CODE,
            None,
            f"{message}; its cubins run, but not its PTX",
            image.evidence,
            help="update the driver, or use an older image",
            symptom="This container was built for a later NVIDIA Driver Release, and compatibility mode is UNAVAILABLE",
            span=context.stack.image_span,
        )
        yield caution(finding)


def _image(context: RuleContext, driver: Driver) -> Iterator[Finding]:
    image = context.stack.image
    kit = cuda.toolkit(image.requires_cuda) if image and image.requires_cuda else None
    if not (image and kit and driver.cuda) or numbers(driver.cuda) >= numbers(kit.version):
        return
    segments = {gpu.segment for gpu in context.gpus}
    if segments == {"datacentre"} and not driver.windows:
        why = f"its forward-compatibility library does not accept branch {major(driver.version)}"
    else:
        why = "forward compatibility is for datacentre GPUs on Linux"
    finding = fault(
        CODE,
        None,
        f"{image.reference} demands a driver for CUDA {image.requires_cuda}, "
        f"and driver {driver} stops at {driver.cuda}; {why}",
        image.evidence,
        help=f"update the driver to {kit.own_driver(driver.windows)} or newer, or let `envsolve fix` move the image",
        symptom=f"unsatisfied condition: cuda>={image.requires_cuda}, or CUDA error 803 or 804",
        span=context.stack.image_span,
    )
    waived = "NVIDIA_DISABLE_REQUIRE" in context.stack.variant.variables
    unsure = (waived or not all(segments) or not segments) and _runs(context, driver, kit)
    yield caution(finding) if unsure else finding
