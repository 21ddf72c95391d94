"""The row of a wheel that is newer than the matrix, derived by its project's recipe as `matrix update` would."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from envsolve.harvest import measure
from envsolve.harvest.describe import describe
from envsolve.harvest.notes import read_notes
from envsolve.harvest.recipes import Recipe
from envsolve.harvest.releases import ListedRelease
from envsolve.harvest.scans import from_entry, scan_release
from envsolve.indexes.contents import Contents
from envsolve.model.build import Build
from envsolve.model.network import Network


def row(listed: Build, wheel: Contents, recipe: Recipe, network: Network, say: Callable[[str], object]) -> Build:
    """What was read is remembered with the wheel's other contents. Raises FetchError."""
    as_published = listed._replace(origin="pytorch-index" if listed.local else "pypi", variant=listed.local)
    release = ListedRelease(as_published, wheel.file.filename, wheel.file.url)
    read = wheel.remember(f"read by {recipe}", partial(_read, release, recipe, network, say))
    described = describe(release, read["notes"], recipe)
    build = measure.measured(described, from_entry(read["scan"]), recipe, release.filename)
    return build._replace(origin=listed.origin)


def _read(release: ListedRelease, recipe: Recipe, network: Network, say: Callable[[str], object]) -> dict[str, Any]:
    from envsolve.indexes.web import client, retrying

    say(f"scanning {release.filename}")
    notes = retrying(release.filename, partial(read_notes, client(network), release, recipe))
    build = describe(release, notes, recipe)
    scan = partial(scan_release, client(network), release, recipe)
    wanted = measure.is_scanned(build, recipe) and not build.cpu_only
    return {"notes": notes, "scan": retrying(release.filename, scan) if wanted else {}}
