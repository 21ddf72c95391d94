"""The nearest release of one side of a broken import at which the import works."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from envsolve.imports.site import Site
from envsolve.imports.walk import BrokenImport, ImportWalk
from envsolve.indexes.contents import Contents
from envsolve.model.versions import order


class ReleaseSource(Protocol):
    def dates(self, name: str) -> dict[str, str]:
        """The day of each release that the target can install, oldest release first."""

    def contents(self, name: str, version: str) -> Contents | None: ...


class Bound(NamedTuple):
    name: str
    constraint: str
    nearest: str
    """The release next to the bound, on its good side."""


def bound(name: str, breaks: Sequence[BrokenImport], site: Site, source: ReleaseSource, least: bool) -> Bound | None:
    """Move `name`, which is one side of breaks that all have the same two sides.

    A release from the other side's time is tried first, as the two were used together. With `least`, or
    without one, the gap to the present release is then halved until it is closed.
    """
    dates, present = source.dates(name), site.releases[name].file.version
    versions = sorted({*dates, present}, key=order)
    here = versions.index(present)
    other = next((site.releases.get(side) for side in breaks[0].sides if side != name), None)

    def works(place: int) -> bool:
        contents = source.contents(name, versions[place])
        return bool(contents and _cured(name, breaks, site.with_release(contents)))

    day = other.file.uploaded[:10] if other else ""
    of_that_time = max((place for place, each in enumerate(versions) if dates.get(each, "9") <= day), default=here)
    strides = [here + sign * 2**power for power in range(0, 8, 2) for sign in (-1, 1)]
    guesses = dict.fromkeys(min(max(place, 0), len(versions) - 1) for place in (of_that_time, *strides))
    good = next((place for place in guesses if place != here and works(place)), None)
    if good is None:
        return None
    if good == of_that_time > here and not least:
        return Bound(name, f">={_short(versions[good])}", versions[good])
    bad = here
    while abs(good - bad) > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if works(middle) else (good, middle)
    constraint = f">={_short(versions[good])}" if good > here else f"<{_short(versions[bad])}"
    return Bound(name, constraint, versions[good])


def _cured(moved: str, breaks: Sequence[BrokenImport], site: Site) -> bool:
    """Whether the importer's own code now finds all that it takes from the provider."""
    importer, provider = breaks[0].sides
    # Reading all that the importer takes from each release tried would be slow; the next round finds any more.
    names_only = moved == provider and not any(each.row for each in breaks)
    walk = ImportWalk(site, within="" if names_only else importer)
    for entry in dict.fromkeys(each.use if names_only else each.entry for each in breaks):
        walk.follow(entry)
    gone = walk.absent.keys() & {use.module.partition(".")[0] for each in breaks for use in (each.use, each.entry)}
    return not gone and not any(each.provider in (provider, importer) for each in walk.breaks)


def _short(version: str) -> str:
    return re.sub(r"(?:\.0)+$", "", version.partition("+")[0])
