"""Scanning a remote package's binaries, and the text form of the result in `data/scans/`."""

from __future__ import annotations

import bz2
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from envsolve.binaries.archives import tar_libraries, zip_libraries
from envsolve.binaries.library import Library
from envsolve.binaries.search import LibrarySearch, is_compiled
from envsolve.harvest.recipes import Recipe, matches
from envsolve.harvest.releases import ListedRelease
from envsolve.indexes.web import Web
from envsolve.model.kernels import Group


def scan_remote(web: Web, url: str, filename: str, wanted: Callable[[str], bool] = is_compiled) -> list[Library]:
    """Of a wheel, only the wanted members travel; a conda package is one stream."""
    if filename.endswith(".tar.bz2"):
        with web.stream(url) as stream:
            return [library for library, _ in tar_libraries(bz2.BZ2File(stream), filename, LibrarySearch(wanted))]
    with web.zip(url) as archive:
        return [library for library, _ in zip_libraries(archive, filename, LibrarySearch(wanted))]


def scan_release(web: Web, release: ListedRelease, recipe: Recipe) -> dict[str, Any]:
    """The entry for the recipe's libraries, without the links that the package satisfies itself."""
    bundled: set[str] = set()

    def wanted(name: str) -> bool:
        if not is_compiled(name):
            return False
        bundled.add(name)
        return matches(name, recipe.libraries)

    libraries = scan_remote(web, release.url, release.filename, wanted)
    return to_entry([replace(each, links=tuple(sorted(set(each.links) - bundled))) for each in libraries])


def to_entry(libraries: Sequence[Library]) -> dict[str, Any]:
    """By path. Groups are `"cubins|PTX": count`."""
    return {library.path: _library_entry(library) for library in libraries}


def _library_entry(library: Library) -> dict[str, Any]:
    groups = {f"{' '.join(map(str, g.sass))}|{' '.join(map(str, g.ptx))}": g.size for g in library.groups}
    fields = {"groups": groups, "links": " ".join(library.links), "glibc": library.glibc, "compiler": library.compiler}
    return {key: value for key, value in fields.items() if value}


def from_entry(entry: dict[str, Any]) -> list[Library]:
    return [
        Library(
            path,
            tuple(Group.parse(*targets.split("|"), size=size) for targets, size in fields.get("groups", {}).items()),
            tuple(fields.get("links", "").split()),
            fields.get("glibc", ""),
            fields.get("compiler", ""),
        )
        for path, fields in entry.items()
    ]
