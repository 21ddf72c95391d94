"""Follow a variant's steps in order, for one Python, and gather what ends up installed."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from envsolve.matrix import packages
from envsolve.model.build import Build, Image
from envsolve.model.machine import Machine, System
from envsolve.model.spec import Step, Variant
from envsolve.model.stack import Extension, LibraryCopy, MissingBuild, Package, Stack
from envsolve.needs import libraries
from envsolve.needs.markers import Interpreter
from envsolve.resolve import conda_step, described, pip_step


def assemble(variant: Variant, machine: Machine, image: Image | None, python: str) -> Stack:
    system = image.system if image else variant.system or (None if variant.image else machine.system) or System()
    glibc = system.glibc or ("" if variant.image else machine.glibc)
    if variant.image and "alpine" in variant.image.value.rpartition("/")[2]:
        glibc = "musl"
    ceiling = machine.driver.cuda if machine.driver and not variant.image else ""
    build = _Assembly(variant, image, system, Interpreter(python, variant.platform or machine.platform, glibc, ceiling))
    for number, step in enumerate(variant.steps):
        build.run(number, step)
    return build.stack()


@dataclass(eq=False, repr=False)
class _Assembly:
    """An environment as it grows."""

    variant: Variant
    image: Image | None
    system: System
    interpreter: Interpreter
    present: dict[str, Package] = field(default_factory=dict)
    shadowed: list[Package] = field(default_factory=list)
    misses: list[MissingBuild] = field(default_factory=list)
    extensions: list[Extension] = field(default_factory=list)
    held: list[LibraryCopy] = field(default_factory=list)

    def __post_init__(self) -> None:
        span = self.variant.image.span if self.variant.image and self.image else None
        self.held = libraries.of_system(self.system, self.image.reference if self.image else "this system", span)
        same_python = not self.image or self.image.python in ("", self.interpreter.python)
        for build in self.image.packages if self.image and same_python else ():
            if kind := packages.kind(build.name, "pip"):
                whole = described.completed(build, self.interpreter)
                self._add(Package(whole.name, kind, build.version, whole, via="the base image", span=span))

    def run(self, number: int, step: Step) -> None:
        if step.installer == "apt":
            gcc = self.image.distro_gcc if self.image else ""
            self.held[:0] = [supply for pin in step.pins for supply in libraries.of_apt(pin, gcc)]
            return
        if "uninstall" in step.options:
            gone = {pin.name for pin in step.pins}
            self.present = {project: kept for project, kept in self.present.items() if kept.name not in gone}
            self.shadowed = [kept for kept in self.shadowed if kept.name not in gone]
            return
        installer = conda_step if step.installer == "conda" else pip_step
        added, misses = installer.install(step, number, self.present, self.interpreter)
        self.misses += misses
        for package in added:
            self._add(self._as_found(package))
        for package in added:
            if _compiles(package) and not step.resolved and "copied" not in step.options:
                self.extensions.append(self._extension(package, step))

    def _add(self, package: Package) -> None:
        earlier = self.present.get(package.project)
        if earlier and earlier.name != package.name:
            self.shadowed.append(earlier)
        self.present[package.project] = package

    def _as_found(self, package: Package) -> Package:
        """What an environment's own files say of a build outranks the matrix's guess at it."""
        found = next((build for build in self.variant.installed if _is(build, package)), None)
        if found is None or (package.build and package.build.conda and not found.kernels):
            return package
        if package.build and (package.build.cuda, package.build.cpu_only) == (found.cuda, found.cpu_only):
            found = replace(found, origin=package.build.origin)
        build = described.completed(found, self.interpreter)
        return (
            package
            if build is found and package.build and not (found.cuda or found.cpu_only)
            else replace(package, build=build)
        )

    def _supplies(self) -> list[LibraryCopy]:
        return [*libraries.of_packages(self.present.values()), *self.held]

    def _extension(self, package: Package, step: Step) -> Extension:
        variables = {name: mention.value for name, mention in self.variant.variables.items() if not self.variant.image}
        variables.update(step.variables)
        nvcc, gcc = (libraries.compiler(self._supplies(), tool, variables) for tool in ("nvcc", "gcc"))
        return Extension(package, self.present.get("torch") if package.kind.base else None, nvcc, gcc, variables)

    def stack(self) -> Stack:
        path = self.variant.variables.get("LD_LIBRARY_PATH")
        ahead = libraries.on_library_path(
            self.system, self.held, path.value if path else "", path.span if path else None
        )
        return Stack(
            self.variant,
            self.interpreter.python,
            self.present,
            tuple(self.shadowed),
            tuple(self.misses),
            self.image,
            self.system,
            (*ahead, *self._supplies()),
            tuple(self.extensions),
            self.interpreter.glibc,
            self.interpreter.platform,
        )


def _is(build: Build, package: Package) -> bool:
    return build.name in (package.name, package.project) and build.version == package.version


def _compiles(package: Package) -> bool:
    """Whether installing it runs nvcc."""
    pin, build, kind = package.pin, package.build, package.kind
    if pin is None or pin.ecosystem != "pip" or package.via or (pin.url and pin.build):
        return False
    if build and build.platform == "source":
        return kind.role in ("extension", "framework", "companion")
    from_repository = bool(pin.url) or "from-repository" not in kind.traits
    return pin.compiles or (kind.role == "extension" and build is None and from_repository)
