"""Judging the libraries that a package ships: which of their kernels decide, and what the rules say of those."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

from envsolve.binaries.deciding import same_targets
from envsolve.binaries.library import Library
from envsolve.matrix.catalogue import Matrix
from envsolve.model.build import Build
from envsolve.model.findings import Finding
from envsolve.model.kernels import Arch, Group
from envsolve.model.machine import Machine
from envsolve.model.needs import DriverNeed
from envsolve.model.stack import PackageRole
from envsolve.model.versions import major, order
from envsolve.needs import arch_list, compiled
from envsolve.needs.context import caution
from envsolve.needs.markers import Interpreter
from envsolve.resolve import alone
from envsolve.rules import no_gpu_package, no_such_build


@dataclass(frozen=True)
class ScannedPackage:
    """The libraries of one distribution, or those that belong to none."""

    label: str
    libraries: tuple[Library, ...]
    matrix: Matrix
    named: Build | None = None
    """What its file name or its record says it is."""

    @cached_property
    def row(self) -> Build | None:
        """The matrix's row for it."""
        named, linked = self.named, compiled.linked_cuda(self._links)
        if not named:
            return None
        platforms = {named.platform, "any", *(library.platform for library in self.libraries)}
        rows = [
            row
            for row in self.matrix.builds(named.name, named.version)
            if row.platform in platforms and (row.conda, row.local) == (named.conda, named.local)
            if not linked or major(linked) == major(row.cuda)
            if named.cuda in ("", row.cuda)
        ]
        return min(rows, key=lambda row: (row.origin != "pypi", row.basis != "measured"), default=None)

    @cached_property
    def _links(self) -> list[str]:
        return [link for library in self.libraries for link in library.links]

    @cached_property
    def patterns(self) -> tuple[str, ...]:
        """What the data names as the package's deciding libraries."""
        if not self.named:
            return ()
        from envsolve.harvest.recipes import recipe

        known = recipe(self.named.name, self.named.conda)
        return tuple(known.deciding) if known else ()

    @cached_property
    def main(self) -> Library | None:
        """The library that decides for a known package."""
        holding = sorted((each for each in self.libraries if each.groups), key=lambda each: each.path.count("/"))
        return next((each for glob in self.patterns for each in holding if fnmatchcase(each.name, glob)), None)

    @cached_property
    def deciding_libraries(self) -> list[Library]:
        """Without data, all its own. The CUDA libraries that it carries along count only when it has none."""
        holding = [library for library in self.libraries if library.groups]
        own = [library for library in holding if not compiled.is_nvidias(library.name)]
        # NVIDIA builds for many generations; a wrapper such as libcufftw holds one empty cubin for nvcc's default.
        real = [library for library in holding if not _special(library)]
        largest = sorted(real, key=lambda library: sum(group.size for group in library.groups))[-1:]
        return [self.main] if self.main else own or largest

    def deciding(self, library: Library, gpu: Arch) -> Group:
        """Statically linked libraries can outnumber a package's own kernels, so the matrix's list wins if held."""
        recorded = self.row.kernels if self.row and library is self.main else None
        held = (group for group in library.groups if recorded and same_targets(group, recorded))
        return next(held, None) or compiled.deciding(library.groups, gpu)

    def build(self, library: Library, kernels: Group) -> Build:
        base = self.row or self.named if library is self.main else None
        base = base or Build(library.path, "", "unknown", library.platform)
        version = base.cuda or compiled.built_with(library.links, kernels)
        variant = "" if base.cpu_only else base.variant
        source = f"headers of {library.path}"
        return base._replace(kernels=kernels, cuda=version, variant=variant, basis="measured", source=source)

    def for_platform(self, platform: str) -> ScannedPackage:
        """Some wheels hold libraries for several."""
        own = tuple(library for library in self.libraries if library.platform in ("", platform))
        return self if len(own) == len(self.libraries) else replace(self, libraries=own)


def findings(shipment: ScannedPackage, machine: Machine) -> list[Finding]:
    """For a machine that has a GPU."""
    here = shipment.for_platform(machine.platform)
    if not here.libraries and shipment.libraries:
        platform = shipment.libraries[0].platform
        message = f"{shipment.label} is built for {platform}, and the target is {machine.platform}"
        return [_refusal(shipment, message, f"use the build for {machine.platform}, or pass `--platform {platform}`")]
    found = list(_uninstallable(here, machine))
    for gpu in machine.distinct_gpus:
        found += _on_gpu(here, replace(machine, gpus=(gpu,)))
    return [replace(finding, machine=str(machine)) for finding in [*found, *_cpu_build(here, machine)]]


def no_kernels(label: str) -> Finding:
    return Finding(code=no_gpu_package.CODE, severity="note", message=f"{label} holds no precompiled GPU kernels")


def _refusal(shipment: ScannedPackage, message: str, help: str = "") -> Finding:
    package = shipment.named.name if shipment.named else None
    return Finding(code=no_such_build.CODE, severity="error", message=message, help=help, package=package)


def _uninstallable(shipment: ScannedPackage, machine: Machine) -> Iterator[Finding]:
    named, interpreter = shipment.named, Interpreter(machine.python, machine.platform, machine.glibc)
    if named and machine.python and not interpreter.has_python(named):
        pythons = ", ".join(named.pythons) or named.requires_python
        yield _refusal(shipment, f"{shipment.label} is for Python {pythons}, and the target has {machine.python}")
    floor = min((library.glibc for library in shipment.deciding_libraries), key=order, default="")
    if machine.glibc and order(floor) > order(machine.glibc):
        finding = _refusal(shipment, f"{shipment.label} needs glibc {floor}, and the target has {machine.glibc}")
        yield replace(finding, code="abi-mismatch")


def _cpu_build(shipment: ScannedPackage, machine: Machine) -> list[Finding]:
    """A framework that should have kernels, and has no trace of CUDA."""
    named, row = shipment.named, shipment.row
    if not named or any(library.groups or library.links for library in shipment.libraries):
        return []
    if not shipment.patterns or (row and not row.cpu_only):
        return []
    build = named._replace(variant="cpu", basis="measured", source=f"headers of {shipment.label}")
    found = alone.findings(alone.stack(build, machine.platform, shipment.matrix), machine, shipment.matrix)
    message = f"{named.name} {named.full_version} is a build without CUDA"
    return [replace(finding, message=message, help=_help(shipment, machine)) for finding in found]


def _on_gpu(shipment: ScannedPackage, machine: Machine) -> Iterator[Finding]:
    """Files whose names differ only in their numbers are builds of one library, of which the package loads one."""
    kin: dict[str, list[Library]] = {}
    for library in shipment.deciding_libraries:
        kin.setdefault(re.sub(r"\d+a?", "", library.path), []).append(library)
    results = [_best([(each, _judged(shipment, each, machine)) for each in same]) for same in kin.values()]
    general_loads = any(not _fails(found) and not _special(library) for library, found in results)
    for library, found in results:
        beside = general_loads and _special(library)
        for finding in found:
            yield caution(finding) if beside and finding.severity == "error" else finding
        if not _fails(found) and library is not shipment.main:
            yield from _minority(library, machine)


def _best(results: Sequence[tuple[Library, list[Finding]]]) -> tuple[Library, list[Finding]]:
    """One that works, with a warning when others do not."""
    working = [library.name for library, found in results if not _fails(found)]
    library, found = min(results, key=lambda result: _fails(result[1]))
    if len(working) in (0, len(results)):
        return library, found
    error = next(finding for _, each in results for finding in each if finding.severity == "error")
    message = f"of {len(results)} builds of one library, only these work here: {', '.join(working)}"
    help = "the package picks one at run time, by the GPU or by its framework's CUDA"
    return library, [*found, replace(caution(error), message=message, help=help, symptom="", package=None)]


def _judged(shipment: ScannedPackage, library: Library, machine: Machine) -> list[Finding]:
    build = shipment.build(library, shipment.deciding(library, machine.gpus[0].arch))
    # The rules hold whatever computes through cuBLAS or cuDNN to those libraries' GPUs too.
    computes = library is not shipment.main and any(
        link.startswith(("libcublas.", "libcublasLt.", "libcudnn.", "libcudnn_")) for link in library.links
    )
    stack = alone.stack(
        build, machine.platform, shipment.matrix, PackageRole(build.name, "framework") if computes else None
    )
    (package,) = stack.packages.values()
    found = [alone.as_subject(finding, package) for finding in alone.findings(stack, machine, shipment.matrix)]
    help = _help(shipment, machine)
    return [_reworded(finding, help) for finding in found]


def _reworded(finding: Finding, help: str) -> Finding:
    """There is no spec for `fix` to work on."""
    if isinstance(finding.need, DriverNeed) and finding.code != "driver-floor":
        return replace(finding, help=f"update the driver to {finding.need.subject} or newer")
    cured_by_another_build = finding.needs_repair or finding.unsure
    return replace(finding, help=help + finding.stopgap) if cured_by_another_build else finding


def _help(shipment: ScannedPackage, machine: Machine) -> str:
    named, gpu = shipment.named, machine.gpus[0].arch
    if named and shipment.matrix.releases(named.name):
        kind = shipment.matrix.role(named.name, "conda" if named.conda else "pip")
        name = kind.project if kind and kind.role == "framework" else named.name
        driver = f" --driver {machine.driver}" if machine.driver else ""
        return f"`envsolve matrix {name} --gpu {gpu}{driver}` lists the builds that work"
    value = arch_list.serving([gpu])
    return f"build it with `-gencode arch=compute_{gpu.sm},code={gpu}`; for torch, `{arch_list.VARIABLE}={value}`"


def _minority(library: Library, machine: Machine) -> Iterator[Finding]:
    gpu = machine.gpus[0]
    lacking = [group for group in library.groups if group.fit(gpu.arch) == "none"]
    if lacking:
        newer = all(gpu.arch < min((*group.sass, *group.ptx)).arch for group in lacking)
        part, whole = (sum(group.size for group in groups) for groups in (lacking, library.groups))
        yield Finding(
            code="arch-dropped" if newer else "arch-too-new",
            severity="note",
            message=f"{part} of the {whole} fat binaries of {library.path} hold no code for {gpu}; "
            "that is harmless if the library chooses among its kernels at run time",
        )


def _special(library: Library) -> bool:
    return len({generation for group in library.groups for generation in compiled.generations(group)}) == 1


def _fails(found: Sequence[Finding]) -> bool:
    return any(finding.severity == "error" for finding in found)
