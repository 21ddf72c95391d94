"""A stack of only one or two options, so that the audit's own rules can judge them before the rest is decided."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from envsolve.matrix import cuda, places
from envsolve.matrix.labels import stated_version
from envsolve.model.kernels import Arch
from envsolve.model.needs import PackageNeed, ReleaseNeed
from envsolve.model.spec import Pin
from envsolve.model.stack import CUDNN, Extension, Package, Stack
from envsolve.model.versions import major, minor, numbers, order
from envsolve.needs import arch_list, libraries
from envsolve.needs.markers import Interpreter
from envsolve.resolve import assembly, wheels
from envsolve.resolve.changes import settings
from envsolve.resolve.goal import Goal


def stack_of(packages: Sequence[Package], like: Stack, archs: Sequence[Arch], through_ptx: bool) -> Stack:
    """With the image and the system of `like`, and with the settings as a fix would leave them."""
    present = {package.project: package for package in packages}
    outside = (own for own in like.supplies if own.package is None and not (own.kind == "library-path" and own.span))
    copies = (*libraries.of_packages(packages), *outside)
    extensions: list[Extension] = []
    for package in packages:
        if package.step >= 0 and assembly.compiles(package, like.variant.steps[package.step]):
            extension = assembly.extension(package, like.variant, present, copies)
            if cure := settings.architectures(extension, like, archs, through_ptx):
                extension = extension._replace(variables={**extension.variables, arch_list.VARIABLE: cure})
            extensions.append(extension)
    return like._replace(packages=present, shadowed=(), misses=(), supplies=copies, extensions=tuple(extensions))


def libraries_of(package: Package, needs: Sequence[PackageNeed], stack: Stack, goal: Goal) -> list[Package]:
    """The CUDA libraries that would come with a package: the wheels that it requires, and the spec's cuDNN."""
    found = [
        Package(need.name, role, _release(need, package, stack, goal), None, package.pin, package.step, package.name)
        for need in needs
        if isinstance(need, ReleaseNeed) and (role := goal.matrix.role(need.name, "pip")) and role.supplies
    ]
    build = package.build
    from_outside = build and build.runtime == "system" and build.cudnn and CUDNN in package.kind.loads
    if from_outside and package.step >= 0 and not any(CUDNN in own.kind.supplies for own in found):
        found += _cudnn_beside(package, stack, goal)
    return found


def _release(need: ReleaseNeed, user: Package, stack: Stack, goal: Goal) -> str:
    """The release that the spec pins, or else the newest; but no cuDNN that has dropped a GPU."""
    pin, pinned = Pin(need.name, "pip", need.constraint), stack.packages.get(need.project)
    if pin.exact:
        return pin.exact
    interpreter = Interpreter(stack.python, stack.platform, stack.glibc)
    listed = (
        build.version for build in wheels.candidates([pin], [places.Place(places.PYPI)], interpreter, goal.matrix)
    )
    current = [pinned.version] if pinned and pinned.named and pinned.version and need.met_by(pinned) else []
    is_cudnn = need.code == "cudnn-mismatch"
    versions = (version for own in (current, listed) for version in own)
    return next((own for own in versions if not is_cudnn or _serves_gpus(own, user, goal)), stated_version(pin))


def _cudnn_beside(user: Package, stack: Stack, goal: Goal) -> Iterator[Package]:
    """The spec's own pin, moved if need be; or a new conda pin beside its toolkit, where the image has none to use."""
    holder = next((own.package for own in stack.copies(CUDNN) if own.package and own.package.kind.supplies), None)
    if holder is None or not holder.named:
        toolkit = next((own.package for own in stack.copies("cudart") if own.kind == "conda"), None)
        in_image = [own.version for own in stack.copies(CUDNN) if own.kind == "image"]
        lacking = (stack.system.complete or in_image) and not any(_suits(own, user, goal) for own in in_image)
        role = goal.matrix.role(CUDNN, "conda")
        if not (toolkit and lacking and role):
            return
        holder = Package(CUDNN, role, "", pin=Pin(CUDNN, "conda"), step=toolkit.step, missing=True)
    elif goal.kept(holder) or not holder.version or _suits(holder.version, user, goal):
        yield holder
        return
    fitting = [minor(version) for version in goal.matrix.releases(holder.name) if _suits(version, user, goal)]
    if fitting or not holder.missing:
        yield holder._replace(version=min(fitting, key=order, default=holder.version))


def _suits(version: str, user: Package, goal: Goal) -> bool:
    wanted = user.build.cudnn if user.build else ""
    recent = len(numbers(version)) < 2 or numbers(version)[:2] >= numbers(wanted)[:2]
    return major(version) == major(wanted) and recent and _serves_gpus(version, user, goal)


def _serves_gpus(version: str, user: Package, goal: Goal) -> bool:
    row = cuda.cudnn(version, user.cuda)
    if row is None:
        return True
    newest = 99 if row["runs_on_newer"] != "no" else Arch.of(int(row["sm_highest"])).major
    return all(arch.sm >= int(row["sm_lowest"]) and arch.major <= newest for arch in goal.archs)
