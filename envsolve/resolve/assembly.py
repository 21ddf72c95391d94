"""Follow a variant's steps in order, for one Python, and gather what ends up installed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from envsolve.matrix.catalogue import Matrix
from envsolve.model.build import Build, Image
from envsolve.model.machine import Machine, System
from envsolve.model.spec import Pin, Step, Variant
from envsolve.model.stack import SCANNED, Extension, LibraryCopy, MissingBuild, Package, PackageRole, Stack
from envsolve.model.versions import holds_no_version
from envsolve.needs import libraries
from envsolve.needs.markers import Interpreter
from envsolve.resolve import described


def assemble(variant: Variant, machine: Machine, image: Image | None, python: str, matrix: Matrix) -> Stack:
    system = image.system if image else variant.system or (None if variant.image else machine.system) or System()
    glibc = system.glibc or ("" if variant.image else machine.glibc)
    if variant.image and "alpine" in variant.image.value.rpartition("/")[2]:
        glibc = "musl"
    ceiling = machine.driver.cuda if machine.driver and not variant.image else ""
    interpreter = Interpreter(python, variant.platform or machine.platform, glibc, ceiling)
    build = _Assembly(variant, image, system, interpreter, matrix)
    for number, step in enumerate(variant.steps):
        build.run(number, step)
    return build.stack()


class _Assembly:
    """An environment as it grows."""

    def __init__(
        self, variant: Variant, image: Image | None, system: System, interpreter: Interpreter, matrix: Matrix
    ) -> None:
        self.variant, self.image, self.system = variant, image, system
        self.interpreter, self.matrix = interpreter, matrix
        self.present: dict[str, Package] = {}
        self.shadowed: list[Package] = []
        self.misses: list[MissingBuild] = []
        self.extensions: list[Extension] = []
        span = self.variant.image.span if self.variant.image and self.image else None
        self.held = libraries.of_system(self.system, self.image.reference if self.image else "this system", span)
        same_python = not self.image or self.image.python in ("", self.interpreter.python)
        for build in self.image.packages if self.image and same_python else ():
            if kind := self.matrix.role(build.name, "pip"):
                whole = described.completed(build, self.interpreter, self.matrix)
                self._add(Package(whole.name, kind, build.version, whole, via="the base image", span=span))

    def run(self, number: int, step: Step) -> None:
        if step.installer == "apt":
            gcc = self.image.distro_gcc if self.image else ""
            self.held[:0] = [supply for pin in step.pins for supply in libraries.of_apt(pin, gcc, self.matrix)]
            return
        if "uninstall" in step.options:
            gone = {pin.name for pin in step.pins}
            self.present = {project: kept for project, kept in self.present.items() if kept.name not in gone}
            self.shadowed = [kept for kept in self.shadowed if kept.name not in gone]
            return
        added, misses = self._install(number, step)
        self.misses += [*misses, *self._empty_ranges(number, step, {miss.pin.name for miss in misses})]
        for package in added:
            self._add(self._as_found(package))
        for package in added:
            if compiles(package, step):
                self.extensions.append(extension(package, self.variant, self.present, self._supplies()))

    def _install(self, number: int, step: Step) -> tuple[list[Package], list[MissingBuild]]:
        """An installer's model is loaded only for a step that names something of the GPU stack."""
        if not any(pin.compiles or self.matrix.role(pin.name, pin.ecosystem) for pin in step.pins):
            return [], []
        if step.installer == "conda":
            from envsolve.resolve.conda_step import install
        else:
            from envsolve.resolve.pip_step import install
        return install(step, number, self.present, self.interpreter, self.matrix)

    def _empty_ranges(self, number: int, step: Step, missing: set[str]) -> Iterator[MissingBuild]:
        """Requirements that contradict themselves or each other, on any package."""
        by_name: dict[str, list[Pin]] = {}
        for pin in step.pins if not step.resolved else ():
            if pin.constraint and pin.name not in missing and not pin.url and self.interpreter.meets(pin.marker):
                by_name.setdefault(pin.name, []).append(pin)
        for name, pins in by_name.items():
            pins = [pin for pin in pins if pin.overrides] or (pins[-1:] if step.installer == "conda" else pins)
            constraint = ",".join(dict.fromkeys(pin.constraint for pin in pins))
            if "," in constraint and holds_no_version(constraint) and not all(pin.only_constrains for pin in pins):
                from envsolve.resolve.wheels import no_version

                role = self.matrix.role(name, pins[0].ecosystem) or PackageRole(name, "dependency")
                yield MissingBuild(pins[-1], number, role, *no_version(pins[-1]._replace(constraint=constraint)))

    def _add(self, package: Package) -> None:
        earlier = self.present.get(package.project)
        if earlier and earlier.name != package.name:
            self.shadowed.append(earlier)
        if earlier and package.via and package.step > earlier.step and (earlier.named or earlier.replaces):
            package = package._replace(replaces=earlier.replaces or earlier)
        self.present[package.project] = package

    def _as_found(self, package: Package) -> Package:
        """What an environment's own files say of a build outranks the matrix's guess at it."""
        found = next((build for build in self.variant.installed if _is(build, package)), None)
        if found and (SCANNED in package.kind.traits or (package.kind.role == "extension" and found.runtime)):
            return package._replace(build=found)
        if found is None or (package.build and package.build.conda and not found.kernels):
            return package
        if package.build and (package.build.cuda, package.build.cpu_only) == (found.cuda, found.cpu_only):
            found = found._replace(origin=package.build.origin)
        build = described.completed(found, self.interpreter, self.matrix)
        return (
            package
            if build is found and package.build and not (found.cuda or found.cpu_only)
            else package._replace(build=build)
        )

    def _supplies(self) -> list[LibraryCopy]:
        return [*libraries.of_packages(self.present.values()), *self.held]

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


def extension(
    package: Package, variant: Variant, present: Mapping[str, Package], copies: Sequence[LibraryCopy]
) -> Extension:
    """What is at hand while a package compiles."""
    variables = {name: mention.value for name, mention in variant.variables.items() if not variant.image}
    variables.update(variant.steps[package.step].variables)
    nvcc, gcc = (libraries.compiler(copies, tool, variables) for tool in ("nvcc", "gcc"))
    return Extension(package, present.get(package.kind.base), nvcc, gcc, variables)


def _is(build: Build, package: Package) -> bool:
    return build.name in (package.name, package.project) and build.version == package.version


def compiles(package: Package, step: Step) -> bool:
    """Whether installing it runs nvcc."""
    pin, build, kind = package.pin, package.build, package.kind
    if step.resolved or "copied" in step.options:
        return False
    if pin is None or pin.ecosystem != "pip" or package.via or (pin.url and pin.build):
        return False
    if condition := kind.trait("compiles-if"):
        variable, _, pattern = condition.partition(":")
        return bool(re.search(pattern, step.variables.get(variable, ""), re.IGNORECASE))
    if SCANNED in kind.traits:  # Its source distribution may compile for the CPU only, or download a wheel.
        return pin.compiles
    if build and build.platform == "source":
        return kind.role in ("extension", "framework", "companion")
    from_repository = bool(pin.url) or "from-repository" not in kind.traits
    return pin.compiles or (kind.role == "extension" and build is None and from_repository)
