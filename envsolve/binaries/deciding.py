"""Which of a package's many target lists decides where it runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from envsolve.binaries.library import Library
from envsolve.model.kernels import Group


def deciding_group(
    libraries: Sequence[Library], patterns: Iterable[str] = ("*",), recorded: Group | None = None
) -> Group | None:
    """The targets of a package's general kernels, from the libraries that the first fruitful name pattern matches.

    Statically linked libraries can outnumber a package's own kernels, so the list that its build `recorded` wins
    if the binaries hold it. Otherwise the most common list does, leaving aside kernels for one GPU generation,
    which are chosen at run time. None when there are no kernels, or only such specialised ones.
    """
    # Of libraries with one name, the others belong to vendored packages.
    deepest_first = sorted(libraries, key=lambda library: -library.path.count("/"))
    outermost = {library.name: library for library in deepest_first}.values()
    for pattern in patterns:
        counts: Counter[Group] = Counter()
        for library in outermost:
            if fnmatchcase(library.name, pattern):
                counts.update({group._replace(size=1): group.size for group in library.groups})
        if counts:
            candidates = [group for group in counts if recorded and same_targets(group, recorded)] or [
                group for group in counts if _generations(group) > 1 or len(counts) == 1
            ]
            return max(candidates, key=lambda group: (counts[group], len(group.sass), len(group.ptx)), default=None)
    return None


def same_targets(one: Group, other: Group) -> bool:
    """Whatever their counts and PTX ISA versions, which a build's record leaves out."""
    first, second = ({(target.arch, target.suffix) for target in group.ptx} for group in (one, other))
    return set(one.sass) == set(other.sass) and first == second


def _generations(group: Group) -> int:
    return len({target.arch.major for target in group.sass + group.ptx})
