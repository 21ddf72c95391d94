"""Whether the CUDA libraries that a scanned build links or opens are there, under the very names that it asks for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from envsolve.matrix import cuda
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.labels import cuda_in
from envsolve.matrix.roles import Row
from envsolve.model import sonames
from envsolve.model.findings import ALL, Finding
from envsolve.model.needs import SonameNeed
from envsolve.model.spec import Pin
from envsolve.model.stack import CUDNN, LibraryCopy, Package, Stack
from envsolve.model.versions import major
from envsolve.needs import requirements
from envsolve.needs.context import RUN_FIX, RuleContext, about, caution, unmet
from envsolve.needs.markers import Interpreter
from envsolve.needs.supplies import has_instead

_OWN_NUMBERS = ("cufft", "curand", "cusolver", "cusparse")
"""The parts of the toolkit whose sonames do not follow CUDA's version; `sonames.csv` has them."""
_TOOLKIT = ("cudart", "cublas", "nvrtc", *_OWN_NUMBERS)
_NCCL = "nccl"
_Lacking = Mapping[str, list[LibraryCopy]]
"""The sonames that nothing answers to, each with the copies of its library that are of another version."""


def needed(package: Package) -> list[str]:
    """What it cannot run on the GPU without, one entry for each library. conda's solver supplies its packages' own."""
    build = package.build
    if not build or build.conda or build.runtime != "system" or package.kind.loads or build.platform == "win-64":
        return []
    names = [name for name in (*build.links, *build.opens) if name not in build.optional]
    parsed = ((sonames.first(name), name) for name in reversed(names))
    return sorted({own.library: name for own, name in parsed if own.version and not own.of_driver}.values())


class _Cure(NamedTuple):
    """What supplies all that a package lacks. Empty unless it cures all."""

    additions: tuple[tuple[int, Pin], ...] = ()
    folders: tuple[str, ...] = ()


def _from_conda(stack: Stack, lacking: _Lacking) -> _Cure:
    """Where conda supplies the toolkit, it also has the two libraries that are not part of it."""
    toolkits = (copy.package for copy in stack.copies("cublas") if copy.kind == "conda")
    toolkit = next((own for own in toolkits if own and own.named), None)
    missing = list(map(sonames.first, lacking))
    wanted = [own for own in missing if own.library in (CUDNN, _NCCL)]
    of_another_version = any(stack.copies(own.library) for own in wanted)
    if not toolkit or of_another_version or any(own.library in _TOOLKIT for own in missing):
        return _Cure()
    return _Cure(tuple((toolkit.step, Pin(own.library, "conda", f"{major(own.version)}.*")) for own in wanted))


def _from_wheels(context: RuleContext, package: Package, lacking: _Lacking) -> _Cure:
    """With the wheels' folders, if the package must be shown them."""
    stack, rows = context.stack, list[Row]()
    site = "" if package.build and package.build.finds_wheels else _site_packages(stack, package)
    for names, copies in lacking.items():
        library = sonames.first(names).library
        # Two cuDNN wheels would write the same folder.
        taken = library == CUDNN and any(copy.kind in ("wheel", "bundled") for copy in copies)
        if site is None or taken or not (found := _wheels(package, names, context.matrix)):
            return _Cure()
        rows.append(found[0])
    folders = dict.fromkeys(f"{site}/nvidia/{row['folder']}/lib" for row in rows if site)
    return _Cure(tuple((package.step, Pin(row["wheel"], "pip", row["constraint"])) for row in rows), tuple(folders))


def _lacking(context: RuleContext, package: Package) -> _Lacking:
    present = {names: _copies(context.stack, sonames.first(names).library, context.matrix) for names in needed(package)}
    return {names: copies for names, copies in present.items() if not any(answers_to(copy, names) for copy in copies)}


def _site_packages(stack: Stack, package: Package) -> str | None:
    """Known only where pip installs into the interpreter of one of Python's own images."""
    official = stack.image and re.match(r"([\w.:-]+/)*python:", stack.image.reference)
    step = stack.variant.steps[package.step]
    moved = step.installer != "pip" or not {"VIRTUAL_ENV", "PATH"}.isdisjoint(step.variables)
    return f"/usr/local/lib/python{stack.python}/site-packages" if official and not moved else None


def _wheels(package: Package, names: str, matrix: Matrix) -> list[Row]:
    """The rows of `library_wheels.csv` that supply one of these sonames for the package's CUDA."""
    wanted = {sonames.first(name)[:2] for name in names.split("|")}
    rows = (row for row in matrix.table("library_wheels") if sonames.first(row["soname"])[:2] in wanted)
    return [row for row in rows if not package.cuda or int(row["cuda"]) == major(package.cuda)]


def answers_to(copy: LibraryCopy, names: str) -> bool:
    """A copy of unknown version is given the benefit of the doubt."""
    if not copy.version:
        return True
    wanted = [sonames.first(name) for name in names.split("|")]
    if copy.library in (CUDNN, _NCCL):
        return any(major(soname.version) == major(copy.version) for soname in wanted)
    if copy.library in _OWN_NUMBERS:
        own = copy.package and "own-numbering" in copy.package.kind.traits and not cuda_in(copy.package.name)
        have = str(major(copy.version)) if own else cuda.soname(copy.library, copy.version)
        return any(have == soname.version for soname in wanted)
    have = cuda.soname(copy.library, copy.version)
    return any(have == cuda.soname(copy.library, soname.version) or _same_file(copy, soname) for soname in wanted)


def _same_file(copy: LibraryCopy, soname: sonames.Soname) -> bool:
    """`libcublas.so.10` serves CUDA 10.1 and 10.2."""
    return soname.version == "10" and major(copy.version) == 10 and not copy.version.startswith("10.0")


def check(context: RuleContext, code: str) -> Iterator[Finding]:
    """cuDNN has a code of its own; of the other libraries, the first that is missing speaks for all."""
    judged = (CUDNN,) if CUDNN in code else (*_TOOLKIT, _NCCL)
    for package in (package for package in context.packages if package.step >= 0):
        names = [name for name in needed(package) if sonames.first(name).library in judged]
        found = [finding for name in names if (finding := _unmet(context, code, package, name))]
        yield from sorted(found, key=lambda finding: not finding.needs_repair)[:1]


def _unmet(context: RuleContext, code: str, package: Package, names: str) -> Finding | None:
    stack, build, library = context.stack, package.build, sonames.first(names).library
    assert build
    others = (other.build for other in stack.packages.values() if other.build and other is not package)
    if any(name in other.provides for other in others for name in names.split("|")):
        return None
    wanted, copies = names.replace("|", " or "), _copies(stack, library, context.matrix)
    serving = [copy for copy in copies if answers_to(copy, names)]
    if any(_in_reach(stack, package, copy) for copy in serving):
        return None
    row = next(iter(_wheels(package, names, context.matrix)), None)
    lacking = _lacking(context, package)
    by_conda = _from_conda(stack, lacking)
    cure = by_conda if by_conda.additions else _from_wheels(context, package, lacking)
    need = SonameNeed(
        code=code,
        library=library,
        additions=cure.additions,
        folders=cure.folders,
        scope=ALL if package.kind.computes else f"the GPU code of {package.name}",
        evidence=about(build, f"{build} {'links' if names in build.links else 'opens'} {wanted}"),
        symptom=f"{names.partition('|')[0]}: cannot open shared object file",
    )
    on_path = f"add site-packages/nvidia/{row['folder'] if row else library}/lib to LD_LIBRARY_PATH"
    if serving:
        message = f"{package} needs {wanted}, and does not look in the folder where {serving[0].holder} puts it"
        return caution(unmet(need, package, message, help=on_path))
    if not copies and not stack.system.complete:
        message = f"{package} takes {wanted} from the host; the spec does not supply it"
        finding = unmet(need, package, message, help=f"make sure that the host has {wanted}")
        return caution(finding, "warning" if context.machine.system and not context.bystander(package) else "note")
    has = has_instead(copies[0]) if copies else "nothing here supplies it"
    install = (
        f"install {row['wheel']}{row['constraint']}" + (f" and {on_path}" * (not build.finds_wheels)) if row else ""
    )
    if by_conda.additions:
        install = f"add {' and '.join(pin.name for _, pin in by_conda.additions)} to conda's packages"
    finding = unmet(need, package, f"{package} needs {wanted}, but {has}", help=install or RUN_FIX)
    if context.bystander(package):
        return caution(finding)
    if stack.system.complete or any(copy.kind == "image" for copy in copies):
        return finding
    return replace(finding, severity="warning", feature_fails=finding.needs_repair)


def _copies(stack: Stack, library: str, matrix: Matrix) -> list[LibraryCopy]:
    """A framework that bundles CUDA has it loaded for whatever is imported afterwards."""
    if library == _NCCL:
        return [*stack.copies(library), *_possible_nccl(stack)]
    bundling = (other for other in stack.packages.values() if library in (*other.kind.loads, "cublas", "nvrtc"))
    bundled = [
        LibraryCopy(library, other.build.cudnn if library == CUDNN else other.cuda, "bundled", str(other), other)
        for other in bundling
        if other.kind.loads and other.cuda and other.build and other.build.runtime == "bundled"
    ]
    return [*stack.copies(library), *bundled, *(_unlisted(stack, library, matrix) if library in _OWN_NUMBERS else ())]


def _possible_nccl(stack: Stack) -> Iterator[LibraryCopy]:
    """The copies that cannot be ruled out. No table records NCCL for a system's toolkit or for what packages bring."""
    if stack.system.cuda:
        yield LibraryCopy(_NCCL, "", "image" if stack.image else "host", "the system")
    for own in stack.packages.values():
        requires = own.build.requires if own.build else ()
        brings_libraries = own.kind.loads and own.cuda and own.build and own.build.runtime != "system"
        if brings_libraries or any(_NCCL in text for text in requires):
            yield LibraryCopy(_NCCL, "", "bundled", str(own), own)


def _unlisted(stack: Stack, library: str, matrix: Matrix) -> Iterator[LibraryCopy]:
    """The copies that `providers.csv` does not spell out: in a package named for the library, or a whole toolkit."""
    for own in stack.packages.values():
        if own.kind.role == "provider" and _brings(own.name, library):
            version = cuda_in(own.name) or (own.version if library in own.name else "")
            yield LibraryCopy(library, version, "conda" if own.from_conda else "wheel", own.release, own, own.span)
        # The resolver leaves these out when they only come along.
        followed = own.step < 0 or "no-deps" not in stack.variant.steps[own.step].options
        if own.build and not own.build.conda and followed:
            pins = requirements.of_wheel(own.build, own.extras, Interpreter(stack.python, stack.platform), matrix)
            names = {pin.name for pin in pins if _brings(pin.name, library)} - stack.packages.keys()
            rows = (row for row in matrix.table("library_wheels") if row["wheel"] in names)
            yield from (LibraryCopy(library, row["cuda"], "wheel", row["wheel"], own) for row in rows)
    for copy in stack.copies("cusolver"):
        if copy._replace(library="nvrtc") in stack.supplies:
            yield copy._replace(library=library)


def _brings(name: str, library: str) -> bool:
    """cuSOLVER's packages require cuSPARSE's."""
    words = name.removeprefix("lib").split("-")
    return library in words or (library == "cusparse" and "cusolver" in words)


def _loads(package: Package, library: str) -> bool:
    return any(sonames.first(name).library == library for name in needed(package))


def _in_reach(stack: Stack, package: Package, copy: LibraryCopy) -> bool:
    """A wheel's folder is on no search path. A package that requires the wheel is trusted to find it.

    So is one that requires a package which loads the same library from there, and is imported first.
    """
    if copy.kind != "wheel" or "LD_LIBRARY_PATH" in stack.variant.variables:
        return True
    asked_for = copy.package is not None and (copy.package.pin is package.pin or copy.package.via == package.name)
    requires = package.build.requires if package.build else ()
    if asked_for or any(text.startswith(("nvidia-", "cuda-toolkit")) for text in requires):
        return True
    required = {pin.name for pin in map(requirements.parsed, requires) if pin and not pin.marker}
    loaders = [own for own in stack.packages.values() if own.name in required and _loads(own, copy.library)]
    return any(own.build and own.build.finds_wheels for own in (package, *loaders))
