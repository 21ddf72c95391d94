"""Adding a framework's new releases to its table of exported symbols."""

from __future__ import annotations

import os
from functools import partial

from envsolve.binaries import exports
from envsolve.binaries.archives import zip_libraries
from envsolve.binaries.search import LibrarySearch
from envsolve.harvest.progress import Progress
from envsolve.harvest.releases import ListedRelease
from envsolve.harvest.store import write_atomically
from envsolve.indexes.web import FetchError, Web, retrying
from envsolve.model.versions import is_prerelease


def update(web: Web, releases: list[ListedRelease], folder: str, progress: Progress) -> None:
    """For a distribution that `abis.csv` names, in a data folder that has its table."""
    name = releases[0].build.name
    if not os.path.exists(exports.path(name, folder)):
        return
    known = exports.read(name, folder).by_release()
    for release in releases:
        build = release.build
        if (build.origin, build.platform) != ("pypi", "linux-64") or is_prerelease(build.version):
            continue
        if build.version not in known:
            try:
                known[build.version] = retrying(release.filename, partial(_exported, web, release))
            except FetchError as error:
                progress.fail(str(error))
            else:
                write_atomically(exports.path(name, folder), exports.dumps(known))


def _exported(web: Web, release: ListedRelease) -> set[int]:
    search = LibrarySearch(partial(exports.is_exporter, release.build.name), linkage=True)
    with web.zip(release.url) as wheel:
        libraries = zip_libraries(wheel, release.filename, search)
        return {exports.hashed(symbol) for library, _ in libraries for symbol in library.linkage.exports}
