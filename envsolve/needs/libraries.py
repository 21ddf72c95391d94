"""Where each CUDA library and compiler comes from, and which copy a package would load."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from envsolve.matrix import cuda
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.labels import cuda_in
from envsolve.model.machine import System
from envsolve.model.spec import Pin
from envsolve.model.stack import CUDNN, LibraryCopy, Package, Stack
from envsolve.model.text import Span
from envsolve.model.versions import major, minor, numbers

_TOOLKIT = ("cudart", "nvrtc", "cublas", "cusolver")
SYSTEM_FOLDERS = {
    CUDNN: r"/usr/lib/\w+-linux-gnu|/usr/lib64",
    "nvjitlink": r"/usr/local/cuda[\d.-]*/(lib64|targets)",
}


def of_system(system: System, holder: str, span: Span | None) -> list[LibraryCopy]:
    """What an image (which has a span) or a host holds."""
    versions = dict.fromkeys(_TOOLKIT, system.cuda)
    versions.update(nvcc=system.nvcc, nvvm=system.nvcc, cudnn=system.cudnn, gcc=system.gcc)
    versions["nvjitlink"] = system.cuda if major(system.cuda) >= 12 else ""
    return [
        LibraryCopy(library, version, "image" if span else "host", holder, span=span)
        for library, version in versions.items()
        if version
    ]


def on_library_path(system: System, held: Iterable[LibraryCopy], path: str, span: Span | None) -> Iterator[LibraryCopy]:
    """The system's copies that LD_LIBRARY_PATH puts ahead of a wheel's own."""
    for supply in held:
        folders = SYSTEM_FOLDERS.get(supply.library)
        if folders and supply.kind in ("image", "host") and re.search(folders, path):
            yield LibraryCopy(supply.library, supply.version, "library-path", supply.holder, span=span)
    for library, version in system.library_path:
        yield LibraryCopy(library, version, "library-path", "the system")


def of_apt(pin: Pin, distro_gcc: str, matrix: Matrix) -> list[LibraryCopy]:
    """An apt package gives its version in its name (`cuda-nvcc-11-8`, `gcc-12`, `libcudnn8`) or its pin."""
    kind = matrix.role(pin.name, "apt")
    if not kind:
        return []
    pinned = re.search(r"\d+(?:\.\d+)+", pin.constraint)
    named = re.search(r"(\d+)(?:-(\d)$)?", pin.name)
    version = ".".join(filter(None, named.groups())) if named else ""
    if kind.supplies == (CUDNN,):
        version = pinned[0] if pinned else version
    if kind.supplies == ("gcc",) and not named:
        version = distro_gcc
    return [LibraryCopy(library, version, "image", pin.name, span=pin.span) for library in kind.supplies]


def of_packages(installed: Iterable[Package]) -> Iterator[LibraryCopy]:
    """conda's copies, then the wheels', then those inside frameworks."""
    installed = list(installed)
    for conda in (True, False):
        for package in installed:
            if package.kind.supplies and package.from_conda == conda:
                holder = f"{package.name} {package.version}".strip()
                version = cuda_in(package.name) if "name-numbering" in package.kind.traits else package.version
                for library in package.kind.supplies:
                    yield LibraryCopy(library, version, "conda" if conda else "wheel", holder, package, package.span)
    for package in installed:
        build = package.build
        if build and package.cuda and build.runtime in ("wheels", "conda") and package.kind.loads:
            versions = {**dict.fromkeys(_TOOLKIT, build.cuda), CUDNN: build.cudnn}
            for library, version in versions.items():
                if version:
                    yield LibraryCopy(library, version, "bundled", str(package), package, package.span)


def compiler(supplies: Iterable[LibraryCopy], library: str, variables: Mapping[str, str]) -> LibraryCopy | None:
    """The nvcc or gcc that a build would run: the one that CUDA_HOME or CC names, else the first on the path."""
    copies = [supply for supply in supplies if supply.library == library and supply.kind != "wheel"]
    names = ("CUDA_HOME", "CUDA_PATH") if library == "nvcc" else ("CUDAHOSTCXX", "CC", "CXX")
    setting = next(filter(None, map(variables.get, names)), "")
    if wanted := re.search(r"-(\d+(?:\.\d+)?)/?$", setting):
        return next((copy for copy in copies if numbers(copy.version)[:1] == numbers(wanted[1])[:1]), None)
    plain = [copy for copy in copies if not re.fullmatch(r"(gcc|g\+\+)-\d+", copy.holder)]
    if library == "gcc" and len(plain) < len(copies):
        return None  # update-alternatives may well have switched to the versioned one.
    return next(iter(plain), None)


def serves(supply: LibraryCopy, package: Package) -> bool:
    """Whether a package can load this copy. An unknown version on either side is given the benefit of the doubt."""
    build = package.build
    wanted = "" if not build else build.cudnn if supply.library == CUDNN else build.cuda
    if not wanted or not supply.version:
        return True
    if supply.library == CUDNN:
        return major(wanted) == major(supply.version)
    return cuda.soname(supply.library, wanted) == cuda.soname(supply.library, supply.version)


def reachable(stack: Stack, package: Package, library: str) -> list[LibraryCopy]:
    """The copies that a package looks at, in order. Wheels that it asked for itself come first."""
    copies = [copy for copy in stack.copies(library) if copy.kind != "library-path"]
    if package.build and package.build.runtime == "conda":
        return [copy for copy in copies if copy.kind == "conda"]
    rank = {"conda": 1, "image": 2, "host": 2, "wheel": 3, "bundled": 4}
    own = package.pin
    return sorted(
        copies,
        key=lambda copy: 0 if copy.kind == "wheel" and copy.package and copy.package.pin is own else rank[copy.kind],
    )


def loaded(stack: Stack, package: Package, library: str) -> LibraryCopy | None:
    """The copy that a package would load; None when the spec shows none that it can."""
    build = package.build
    if build and build.runtime not in ("", "system"):
        outside = [copy for copy in reachable(stack, package, library) if copy.kind in ("conda", "wheel")]
        wanted = {"conda": "conda", "wheels": "wheel"}.get(build.runtime)
        copy = next((copy for copy in outside if copy.kind == wanted and copy.version and serves(copy, package)), None)
        version = build.cudnn if library == CUDNN else build.cuda
        return copy or (
            LibraryCopy(library, version, "bundled", str(package), package, package.span) if version else None
        )
    return next((copy for copy in reachable(stack, package, library) if serves(copy, package)), None)


def cuda_in_use(stack: Stack, package: Package) -> str:
    """The CUDA release whose runtime a package would run on."""
    copy = loaded(stack, package, "cudart") if "cudart" in package.kind.loads else None
    return minor(copy.version) if copy and len(numbers(copy.version)) > 1 else package.cuda
