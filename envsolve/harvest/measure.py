"""Which files to scan, and what a scan says of its own build and of that build's siblings."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence

from envsolve.binaries.deciding import deciding_group, same_targets
from envsolve.binaries.library import Library
from envsolve.harvest.recipes import Recipe
from envsolve.harvest.releases import ListedRelease, cuda_variant, named_cuda
from envsolve.matrix.cuda import toolkits
from envsolve.model.build import Build
from envsolve.model.kernels import Group
from envsolve.model.stack import CUDNN
from envsolve.model.versions import is_prerelease, major, minor, numbers, order, pip_allows

# Wheels tagged `any` have been known to hold Linux libraries.
_SCANNED = ("linux-64", "linux-aarch64", "any")
_CUDA_TIE = re.compile(r"(torch|nvidia-cu(blas|da-|dnn-cu)|cuda-toolkit)(?!vision|audio|codec)")


def series(releases: Iterable[ListedRelease], recipe: Recipe) -> list[list[ListedRelease]]:
    """The sets of builds that one scan can speak for: one minor release, with the same CUDA requirements."""
    found: dict[object, list[ListedRelease]] = defaultdict(list)
    for release in releases:
        build = release.build
        if is_scanned(build, recipe):
            ties = frozenset(tie.partition(";")[0] for tie in build.requires if _CUDA_TIE.match(tie))
            span = build.version if pip_allows(recipe.scan_each, build.version) else minor(build.version)
            found[span, build.origin, build.platform, build.variant, build.cuda, build.conda or ties].append(release)
    return list(found.values())


def is_scanned(build: Build, recipe: Recipe) -> bool:
    return bool(recipe.libraries) and build.platform in _SCANNED and not is_shell(build, recipe)


def representative(members: Sequence[ListedRelease], scanned: Container[str]) -> ListedRelease | None:
    """The newest that has been scanned, or else the newest worth scanning."""
    done = [release for release in members if release.key in scanned]
    worthy = [each for each in members if not is_prerelease(each.build.version) and not each.build.cpu_only]
    return max(done or worthy, key=lambda each: (not each.build.yanked, order(each.build.version)), default=None)


def is_shell(build: Build, recipe: Recipe) -> bool:
    """Whether a conda build leaves its kernels to the recipe's `part`."""
    return any(tie.split()[0].removesuffix("-dev") == recipe.part for tie in build.requires)


def from_part(build: Build, parts: Iterable[Build]) -> Build:
    """A shell with the kernels of the part that it installs."""
    for part in parts:
        if part.kernels and _flavour(part) == _flavour(build):
            return build._replace(kernels=part.kernels, links=part.links, basis=part.basis, source=part.source)
    return build


def _flavour(build: Build) -> tuple[object, ...]:
    return build.version, build.origin, build.platform, build.variant, major(build.cuda)


def measured(build: Build, libraries: Sequence[Library], recipe: Recipe, filename: str) -> Build:
    """A build, given the libraries in its file."""
    if not libraries:
        return build
    links = tuple(sorted({soname for library in libraries for soname in library.links}))
    compilers = sorted({library.compiler for library in libraries if library.compiler}, key=numbers)
    build = build._replace(
        compiler=" ".join(compilers) or build.compiler,
        basis="measured",
        source=f"scan of {filename}",
    )
    if not recipe.deciding:
        return build
    if not links and not any(library.groups for library in libraries):
        cpu = not build.cuda and order(build.version) >= order(recipe.gpu_since)
        return build._replace(variant="cpu", runtime="", kernels=None) if cpu else build._replace(kernels=None)
    kernels = deciding_group(libraries, recipe.deciding, recorded=build.kernels)
    # A distribution that is named for a CUDA major serves all of it, whichever minor built it.
    settled = "." in build.cuda or named_cuda(build.name) or recipe.is_a
    cuda = build.cuda if settled else _cuda(build.cuda, links, kernels)
    return build._replace(
        variant=build.variant or (cuda_variant(cuda) if recipe.variants else ""),
        cuda=cuda,
        cudnn=build.cudnn or _soname_version(links, CUDNN),
        glibc=max([build.glibc, *(library.glibc for library in libraries)], key=numbers),
        kernels=kernels,
        links=links,
    )


def sibling(build: Build, libraries: Sequence[Library], recipe: Recipe, filename: str) -> Build:
    """A build, given the libraries of another in its series. What it records itself outranks them."""
    like = measured(build, libraries, recipe, filename)
    if like is build or (build.kernels and not (like.kernels and same_targets(like.kernels, build.kernels))):
        return build
    return like._replace(basis="documented", source=f"same series and CUDA requirements as the scanned {filename}")


def _cuda(known: str, links: Sequence[str], kernels: Group | None) -> str:
    """A soname gives the minor only before CUDA 11; otherwise the PTX ISA does, where one toolkit has it.

    From CUDA 11 on, the ISA needs a linked runtime beside it: builds by clang, which link none, write an older one.
    """
    linked = _soname_version(links, "cudart")
    if linked and major(linked) < 11:
        return linked
    isas = {target.isa for target in kernels.ptx} if kernels else set()
    kits = [kit.version for kit in toolkits() if kit.ptx_isa in isas]
    majors = {major(linked or known)} if linked or known else set(map(major, kits))
    if len(kits) == 1 and majors == {major(kits[0])} and (linked or major(kits[0]) < 11):
        return kits[0]
    return str(majors.pop()) if len(majors) == 1 else ""


def _soname_version(links: Sequence[str], library: str) -> str:
    versions = [soname.partition(".so.")[2] for soname in links if soname.startswith(f"lib{library}.so.")]
    return versions[0] if len(versions) == 1 else ""
