"""What a wheel or source distribution says of itself, read without fetching its binaries."""

from __future__ import annotations

import posixpath
import re
import tarfile
from collections.abc import Iterator
from email.parser import HeaderParser
from fnmatch import fnmatchcase
from typing import IO, TypedDict

from envsolve.binaries.search import is_compiled
from envsolve.harvest.recipes import Recipe
from envsolve.harvest.releases import ListedRelease
from envsolve.indexes.web import Web

_MAX_TEXT = 2**20


class WheelNotes(TypedDict):
    requires: list[str]
    texts: dict[str, str]
    """The members that the recipe probes, by their pattern."""
    binaries: list[str]
    """The file names of its libraries."""


def read_notes(web: Web, release: ListedRelease, recipe: Recipe) -> WheelNotes:
    if release.build.platform == "source":
        return WheelNotes(requires=_source_requires(_source_texts(web, release)), texts={}, binaries=[])
    if release.has_metadata and not (recipe.probes or recipe.libraries or recipe.surveyed):
        with web.stream(release.url + ".metadata") as stream:
            return WheelNotes(requires=_requires_dist(_text(stream)), texts={}, binaries=[])
    with web.zip(release.url) as wheel:
        paths = wheel.namelist()
        metadata = [path for path in paths if re.fullmatch(r"[^/]+\.dist-info/METADATA", path)]
        probed = {glob: path for glob in recipe.probes for path in paths if fnmatchcase(path, glob)}
        return WheelNotes(
            requires=_requires_dist(_text(wheel.open(metadata[0]))) if metadata else [],
            texts={glob: _text(wheel.open(path)) for glob, path in probed.items()},
            binaries=sorted(set(filter(is_compiled, map(posixpath.basename, paths)))),
        )


def _text(stream: IO[bytes]) -> str:
    with stream:
        return stream.read(_MAX_TEXT).decode("utf-8", "replace")


def _requires_dist(metadata: str) -> list[str]:
    return [str(line) for line in HeaderParser().parsestr(metadata).get_all("Requires-Dist", [])]


def _source_texts(web: Web, release: ListedRelease) -> Iterator[tuple[str, str]]:
    """The top PKG-INFO and setuptools' requires.txt, as they come by."""
    wanted = re.compile(r"[^/]+/(PKG-INFO|(src/)?[^/]+\.egg-info/requires\.txt)").fullmatch
    if release.filename.endswith(".zip"):
        with web.zip(release.url) as archive:
            yield from ((path, _text(archive.open(path))) for path in archive.namelist() if wanted(path))
        return
    with web.stream(release.url) as stream, tarfile.open(fileobj=stream, mode="r|*") as tar:
        for member in tar:
            if member.isfile() and wanted(member.name) and (file := tar.extractfile(member)):
                yield member.name, _text(file)


def _source_requires(texts: Iterator[tuple[str, str]]) -> list[str]:
    for path, text in texts:
        if requires := _requires_dist(text) if path.endswith("PKG-INFO") else list(_egg_requires(text)):
            return requires
    return []


def _egg_requires(text: str) -> Iterator[str]:
    """requires.txt keeps an extra and a marker in section headers: `[extra:marker]`."""
    condition = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, marker = line[1:-1].partition(":")
            condition = " and ".join(filter(None, (marker and f"({marker})", extra and f'extra == "{extra}"')))
        else:
            yield f"{line} ; {condition}" if condition else line
