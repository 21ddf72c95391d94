"""From a distribution's contents to what it needs and provides, with no knowledge of its name.

One library is taken as the main one. What it needs, with the libraries that it links and those that link it, the
package cannot do without; all else is optional. Where the files leave a choice, the reading that fails less is taken.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from operator import attrgetter
from typing import NamedTuple

from envsolve.binaries import exports, loaders
from envsolve.binaries.contents import ScanResult, is_gpu_code
from envsolve.binaries.library import Library
from envsolve.matrix import cuda
from envsolve.matrix.tables import table
from envsolve.model import sonames
from envsolve.model.build import KERNELS, Build
from envsolve.model.kernels import Arch, Group
from envsolve.model.versions import major, numbers, pip_allows

MEASURED = ("cuda", "runtime", "kernels", "links", "opens", "provides", "abi", "optional", "finds_wheels")
"""The fields of a build that a scan fills in, apart from its glibc."""

_EMPTY_KERNELS = 2048
"""nvcc's device link step leaves a fat binary without kernels, of fewer bytes than this."""
_MAIN_SHARE = 0.1
"""A library with less than this share of the largest one's kernels, by size and half of it by number, is a side one."""
_OWN_SHARE = 0.05
"""A target list with less than this share of the most common one's fat binaries decides nothing."""
_COMMON_SHARE = 0.5
"""Lists with this share of the most common one's fat binaries are its equals."""


def holds_gpu_code(contents: ScanResult) -> bool:
    """A name in a library's constant data is not enough: video and system tools look for the driver too."""
    return any(library.groups or library.links for library in contents.libraries)


class Anatomy(NamedTuple):
    """The parts that a distribution's libraries play."""

    libraries: list[Library]
    own: list[Library]
    """Without the CUDA libraries that it carries along."""
    main: list[Library]
    """The builds of its main library, of which it loads one."""
    core: list[Library]
    kernels: Group | None


def anatomy(contents: ScanResult, platform: str, deciding: Sequence[str] = ()) -> Anatomy:
    """`deciding` may name the main library, by patterns in order of preference, even if it is one of CUDA's."""
    libraries = [each for each in contents.libraries if platform in ("any", "", each.platform or platform)]
    own = [each for each in libraries if not _cuda_part(each) or any(fnmatchcase(each.name, one) for one in deciding)]
    main, kernels = _main(own, deciding)
    return Anatomy(libraries, own, main, _core(main, libraries), kernels)


def measured(build: Build, contents: ScanResult, deciding: Sequence[str] = ()) -> Build:
    """The build with what its files show."""
    libraries, own, main, core, kernels = anatomy(contents, build.platform, deciding)
    bundled = {name for library in libraries for name in (library.name, library.linkage.soname)}
    abi = _abi(core, own, build.platform)
    needed = {*_links(core, bundled), *_needed_opens(core, bundled), *(text for text, in_core in abi if in_core)}
    guarded = loading(core, contents) == "guarded"
    needed = set() if guarded else needed
    # A guard catches a library that does not load, not a missing kernel. Guarded operators are extras, though.
    extra = guarded and all(each.linkage.imports and not each.linkage.module for each in main)
    if kernels and not (extra or _is_specialised(kernels)):
        needed.add(KERNELS)
    linked = _links(libraries, bundled)
    links = _merged(linked, needed)
    held = {sonames.first(name).library for name in linked}
    opens = _merged([name for name in _opens(libraries, bundled) if sonames.first(name).library not in held], needed)
    requirements = tuple(text for text, _ in abi)
    outside = [name for name in (*links, *opens) if _is_needed(name, needed) and not sonames.first(name).of_driver]
    stated = (*[KERNELS] * bool(kernels), *links, *opens, *requirements)
    return build._replace(
        cuda=_cuda(build.cuda, core or libraries, main),
        runtime="system" if outside else "bundled" if kernels else "",
        glibc=max([build.glibc, *(library.glibc for library in core)], key=numbers),
        kernels=kernels,
        links=links,
        opens=opens,
        provides=tuple(sorted({name for each in libraries if (name := _provided(each))})),
        abi=requirements,
        optional=tuple(name for name in stated if not _is_needed(name, needed)),
        finds_wheels=bool(outside) and (contents.loader.finds_wheels or any(map(_reaches_wheels, core))),
        unscanned=False,
        basis="measured",
    )


def beside(build: Build, contents: ScanResult, name: str, version: str, exported: set[str]) -> Build:
    """A measured build, given what the framework beside it really exports, which outranks the table of releases."""
    parts = anatomy(contents, build.platform)
    families, in_core = _importers(parts.core, parts.own)
    if not (families and exported):
        return build
    loads = all(any(exported.issuperset(each.linkage.imports) for each in same) for same in families)
    old = next((text for text in build.abi if re.match(rf"{name}\b", text)), name)
    if pip_allows(old.removeprefix(name), version) == loads:
        return build
    new = name if loads else f"{name}!={version}"
    optional = old in build.optional or not in_core or loading(parts.core, contents) == "guarded"
    abi, others = ((*(text for text in texts if text != old),) for texts in (build.abi, build.optional))
    return build._replace(abi=(*abi, new), optional=(*others, *[new] * optional))


def _cuda_part(library: Library) -> sonames.Soname | None:
    return sonames.parse(library.linkage.soname or library.name)


def _provided(library: Library) -> str:
    """A copy that auditwheel has renamed serves no other package."""
    part = _cuda_part(library)
    return library.linkage.soname or library.name if part and not part.renamed and not part.of_driver else ""


def _families(libraries: Iterable[Library]) -> list[list[Library]]:
    """Files whose paths differ only in their numbers are builds of one library, of which the package loads one."""
    found: dict[str, list[Library]] = defaultdict(list)
    for library in libraries:
        found[re.sub(r"[\d.]+a?", "", library.path)].append(library)
    return list(found.values())


def _main(own: list[Library], deciding: Sequence[str]) -> tuple[list[Library], Group | None]:
    """The builds of the main library, and their targets. Of several large libraries, the one that serves most GPUs."""
    # A fat binary in a file of its own has no platform. It is linked into kernels that are compiled at run time.
    holders = [each for each in own if each.groups and each.platform and each.kernel_bytes > _EMPTY_KERNELS]
    named = ([each for each in holders if fnmatchcase(each.name, pattern)] for pattern in deciding)
    holders = next(filter(None, named), holders)
    if not holders:
        touching = [each for each in own if each.links] or [each for each in own if is_gpu_code(each)]
        return max(_families(touching), key=lambda family: family[0].size, default=[]), None
    size, number = (_MAIN_SHARE * max(map(measure, holders)) for measure in (attrgetter("kernel_bytes"), _count))
    large = _families(each for each in holders if each.kernel_bytes >= size or _count(each) >= max(number / 2, 3))
    options = [(family, _either(map(_library_targets, family))) for family in large]
    return max(options, key=lambda option: (_reach(option[1]), option[0][0].kernel_bytes))


def _count(library: Library) -> int:
    return sum(group.size for group in library.groups)


def _library_targets(library: Library) -> Group:
    """One of CUDA's own libraries has kernels for each GPU generation, and chooses among them at run time."""
    if not sonames.parse(re.sub(r"(.+)\.dll$", r"lib\1.so", library.name)):
        return _targets(library.groups)
    most = max(group.size for group in library.groups)
    return _either(group for group in library.groups if group.size >= _OWN_SHARE * most)


def _targets(groups: Sequence[Group]) -> Group:
    """Lists for one GPU generation are chosen among at run time, so they count only where there is nothing else."""
    general = [group for group in groups if len(_generations(group)) > 1]
    most = max(group.size for group in groups)
    if sum(group.size for group in general) < _MAIN_SHARE * most:
        return _either(groups)
    # Relocatable code shows twice, the second time linked into one fat binary. Beside other code it is a static NCCL.
    linked = {group.sass for group in groups if group.size == 1 and not group.ptx}
    others = [group for group in general if group.sass not in linked and group.size >= _OWN_SHARE * most]
    general = others or general
    # Many kernels for one generation betray a static cuBLAS, whose narrow lists can outnumber the package's own.
    static = any(len(_generations(group)) == 1 and group.size >= _MAIN_SHARE * most for group in groups)
    common = [group for group in general if group.size >= (_MAIN_SHARE if static else _COMMON_SHARE) * general[0].size]
    chosen = max(common, key=lambda group: (_reach(group), group.size))
    fillers = [group for group in groups if group.size >= _MAIN_SHARE * most and _fills_gap(group, chosen)]
    return _either([chosen, *fillers]) if fillers else chosen._replace(size=1)


def _fills_gap(group: Group, chosen: Group) -> bool:
    """Whether it is for one generation that a list skips. The two are then alternatives."""
    spanned, own = _generations(chosen), _generations(group)
    unserved = any(chosen.fit(target.arch) == "none" for target in group.sass)
    return len(own) == 1 and unserved and min(spanned) < min(own) < max(spanned) and own.isdisjoint(spanned)


def _either(groups: Iterable[Group]) -> Group:
    """The targets of alternatives, of which the one that suits the GPU is used."""
    listed = list(groups)
    sass = {target for group in listed for target in group.sass}
    return Group(tuple(sorted(sass)), tuple(sorted({target for group in listed for target in group.ptx})))


def _generations(group: Group) -> set[int]:
    return {target.arch.major for target in (*group.sass, *group.ptx)}


def _is_specialised(group: Group) -> bool:
    """Code for single chips only is a fast path beside a general one."""
    return all(target.suffix for target in (*group.sass, *group.ptx))


def _reach(group: Group) -> int:
    return sum(group.fit(Arch.of(int(row["sm"]))) != "none" for row in table("architectures"))


def _core(main: list[Library], libraries: list[Library]) -> list[Library]:
    """The main library, the smallest Python module that links it, and all that these link."""
    by_name = {name: each for each in libraries for name in (each.name, each.linkage.soname)}

    def closure(start: Iterable[Library]) -> dict[str, Library]:
        found: dict[str, Library] = {}
        pending = list(start)
        while pending:
            if (library := pending.pop()).path not in found:
                found[library.path] = library
                pending += [by_name[name] for name in library.linkage.needed if name in by_name]
        return found

    paths = {library.path for library in main}
    reaching = [found for each in libraries if each.linkage.module and paths & (found := closure([each])).keys()]
    smallest: dict[str, Library] = min(reaching, key=len, default={})
    return list((closure(main) | smallest).values())


def loading(core: list[Library], contents: ScanResult) -> loaders.Loading:
    seen = {contents.loader.loading.get(loaders.stem(library.path)) for library in core} - {None}
    return "guarded" if seen == {"guarded"} else "plain"


def _links(libraries: list[Library], bundled: set[str]) -> list[str]:
    return sorted({name for library in libraries for name in library.links} - bundled)


def _opens(libraries: list[Library], bundled: set[str]) -> list[str]:
    """A name without a version says nothing of the release that is needed."""
    names = {name for library in libraries for name in (*library.linkage.opens, *_missing_parts(library, bundled))}
    carried = {part.library for name in bundled if (part := sonames.parse(name))}
    listed = (name for name in names - bundled if (part := sonames.first(name)).version and part.library not in carried)
    return sorted({*listed, *(name for library in libraries for name in _missing_parts(library, bundled))})


def _missing_parts(library: Library, bundled: set[str]) -> list[str]:
    """cuDNN's main library only opens its parts, so a package that bundles it alone still needs the whole."""
    whole = _cuda_part(library)
    if not whole or whole.library not in sonames.NEEDED_IF_OPENED or whole.library == "cudart":
        return []
    parts = {loaders.stem(name) for name in library.linkage.opens if sonames.first(name).library == whole.library}
    parts = {name for name in parts if "_" in name}
    carried = {re.sub(r"-[0-9a-f]{8}", "", loaders.stem(name)) for name in bundled}
    return [sonames.spelt(whole, library.platform)] if parts and not parts & carried else []


def _needed_opens(core: list[Library], bundled: set[str]) -> list[str]:
    """What a library with kernels opens of the libraries that nothing stands in for, unless any version will do."""
    holders = [library for library in core if library.groups and not _cuda_part(library)]
    parts = {name: sonames.first(name) for library in holders for name in library.linkage.opens}
    loose = {part.library for part in parts.values() if not part.version}
    names = [name for name, part in parts.items() if part.library in set(sonames.NEEDED_IF_OPENED) - loose]
    return [*names, *(name for library in core for name in _missing_parts(library, bundled))]


def _merged(names: Iterable[str], needed: set[str]) -> tuple[str, ...]:
    """Versions of one library are alternatives. A library's parts are left to its main file."""
    by_file: dict[str, list[str]] = defaultdict(list)
    for name in names:
        by_file[re.sub(r"(\.so|64_)[\d._]+(\.dll)?$", "", name)].append(name)
    whole = {file: same for file, same in by_file.items() if file.partition("_")[0] not in by_file.keys() - {file}}
    return tuple("|".join([name for name in same if name in needed] or same) for same in whole.values())


def _is_needed(alternatives: str, needed: set[str]) -> bool:
    return not needed.isdisjoint(alternatives.split("|"))


def _reaches_wheels(library: Library) -> bool:
    return any("$ORIGIN" in folder and "nvidia" in folder for folder in library.linkage.runpath)


def _abi(core: list[Library], own: list[Library], platform: str) -> list[tuple[str, bool]]:
    """Each requirement, and whether the core has it. Exports are known for Linux on x86-64 only."""
    found = []
    families, in_core = _importers(core, own)
    for row in table("abis"):
        name = row["requirement"]
        if not row["symbols"]:
            marked = [library for library in own if name in library.linkage.marks]
            found += [(name, any(library in core for library in marked))] * bool(marked)
        elif platform == "linux-64" and families:
            known = exports.shipped(name)
            each = [frozenset().union(*(known.satisfying(one.linkage.imports) for one in same)) for same in families]
            if releases := frozenset.intersection(*each):
                found.append((name + known.specifier(releases), in_core))
            elif beyond := known.beyond(families[0][0].linkage.imports):
                found.append((name + beyond, in_core))
    return found


def _importers(core: list[Library], own: list[Library]) -> tuple[list[list[Library]], bool]:
    """The libraries of the core that import a framework's symbols; failing those, the one that imports most."""
    if inner := _families(library for library in core if library.linkage.imports):
        return inner, True
    others = _families(library for library in own if library.linkage.imports)
    return sorted(others, key=lambda same: len(same[0].linkage.imports))[-1:], False


def _cuda(named: str, core: list[Library], main: list[Library]) -> str:
    """Sonames give the minor only before CUDA 11. A runtime linked statically leaves only the PTX ISA to tell."""
    tiers = ([name for each in core for name in each.links], [name for each in core for name in each.linkage.opens])
    found = next(filter(None, ({sonames.first(name).cuda for name in names} - {""} for names in tiers)), set())
    if not found and not named:
        isas = {target.isa for library in main for group in library.groups for target in group.ptx}
        newest = max((kit.version for kit in cuda.toolkits() if kit.ptx_isa in isas), key=numbers, default="")
        found = {str(major(newest))} if newest else set()
    if len(set(map(major, found))) != 1:
        return "" if found else named
    version = max(found, key=numbers)
    return named if major(named) == major(version) and "." not in version else version
