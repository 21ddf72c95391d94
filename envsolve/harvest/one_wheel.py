"""The row of a wheel that is newer than the matrix, derived by its project's recipe as `matrix update` would."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from envsolve.harvest import measure
from envsolve.harvest.describe import describe
from envsolve.harvest.notes import read_notes
from envsolve.harvest.recipes import Recipe
from envsolve.harvest.releases import ListedRelease
from envsolve.harvest.scans import from_entry, scan_release
from envsolve.indexes import cache
from envsolve.indexes.listing import IndexFile
from envsolve.model.build import Build
from envsolve.model.network import Network

_KIND = "recipe-scan-1"


def row(listed: Build, file: IndexFile, recipe: Recipe, network: Network, say: Callable[[str], object]) -> Build:
    """What was read is cached by the file's hash. Raises FetchError."""
    as_published = listed._replace(origin="pytorch-index" if listed.local else "pypi", variant=listed.local)
    release = ListedRelease(as_published, file.filename, file.url)
    key = f"{file.sha256} {recipe}"
    read = _cached(key) if file.sha256 else None
    if read is None:
        say(f"scanning {file.filename}")
        read = _read(release, recipe, network)
        if file.sha256:
            cache.store(_KIND, key, json.dumps(read).encode())
    build = measure.measured(describe(release, read["notes"], recipe), from_entry(read["scan"]), recipe, file.filename)
    return build._replace(origin=listed.origin)


def _cached(key: str) -> Any:
    with suppress(ValueError):
        return json.loads(cache.load(_KIND, key) or "")
    return None


def _read(release: ListedRelease, recipe: Recipe, network: Network) -> dict[str, Any]:
    from envsolve.indexes.web import client, retrying

    notes = retrying(release.filename, partial(read_notes, client(network), release, recipe))
    build = describe(release, notes, recipe)
    scan = partial(scan_release, client(network), release, recipe)
    wanted = measure.is_scanned(build, recipe) and not build.cpu_only
    return {"notes": notes, "scan": retrying(release.filename, scan) if wanted else {}}
