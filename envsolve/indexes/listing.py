"""The files that a project's page, a page of links or a directory offers (PEP 503 and PEP 691)."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from packaging.tags import Tag
from packaging.utils import InvalidSdistFilename, InvalidWheelFilename, parse_sdist_filename, parse_wheel_filename

from envsolve.indexes import cache
from envsolve.indexes.addresses import is_remote, local_path, public, with_login
from envsolve.indexes.errors import CannotAsk
from envsolve.model.network import Network


@dataclass(frozen=True, slots=True)
class IndexFile:
    name: str
    version: str
    tags: frozenset[Tag]
    """Empty for a source distribution."""
    filename: str = ""
    requires_python: str = ""
    yanked: bool = False
    uploaded: str = ""
    sha256: str = ""
    size: int = 0
    link: str = ""
    page: str = ""

    @property
    def url(self) -> str:
        return with_login(urljoin(self.page, self.link).partition("#")[0], self.page)


def describe(filename: str, **details: Any) -> IndexFile | None:
    """What a file's name says; None when it is no distribution."""
    try:
        if filename.endswith(".whl"):
            name, version, _, tags = parse_wheel_filename(filename)
            return IndexFile(name, str(version), tags, filename, **details)
        # pip and uv also take the two archive types that the standard has dropped.
        name, version = parse_sdist_filename(filename.replace(".tar.bz2", ".tar.gz").replace(".tgz", ".tar.gz"))
    except (InvalidWheelFilename, InvalidSdistFilename):
        return None
    return IndexFile(name, str(version), frozenset(), filename, **details)


def at_address(url: str) -> IndexFile | None:
    """The file that a direct address names."""
    file = describe(unquote(urlsplit(url).path.rpartition("/")[2]), link=url)
    return replace(file, sha256=_fragment_hash(url)) if file else None


def listed(url: str, network: Network, timeout: float) -> tuple[IndexFile, ...]:
    if is_remote(url):
        return _fetched(url, network, timeout, cache.period())
    path = Path(os.path.abspath(local_path(url)))
    index = path / "index.html" if url.endswith("/") else path
    try:
        if index.is_file():
            return _parse(index.read_text(encoding="utf-8", errors="replace"), index.as_uri())
        return tuple(filter(None, (describe(each.name, link=each.as_uri()) for each in sorted(path.iterdir()))))
    except OSError:
        return ()


def knock(url: str, network: Network, timeout: float) -> None:
    """Raises CannotAsk when the address is remote and its host does not answer."""
    if is_remote(url):
        from envsolve.indexes import web

        web.client(network, timeout).knock(url)


@lru_cache(maxsize=2048)
def _fetched(url: str, network: Network, timeout: float, period: int) -> tuple[IndexFile, ...]:
    from envsolve.indexes import web

    try:
        return _parse(*web.client(network, timeout).page(url))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise CannotAsk(f"{public(url)} is not a list of a project's files") from None


def _parse(text: str, page: str) -> tuple[IndexFile, ...]:
    rows = json.loads(text)["files"] if text.lstrip().startswith("{") else _anchors(text)
    files = (
        describe(
            row["filename"],
            requires_python=row.get("requires-python") or "",
            yanked=bool(row.get("yanked")),
            uploaded=row.get("upload-time") or "",
            sha256=row.get("hashes", {}).get("sha256", ""),
            size=row.get("size") or 0,
            link=row["url"],
            page=page,
        )
        for row in rows
    )
    return tuple(filter(None, files))


class _AnchorParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.anchors: list[dict[str, str | None]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.anchors.append({name.removeprefix("data-"): value for name, value in attrs})


def _anchors(text: str) -> Iterator[dict[str, Any]]:
    """The links of an HTML page, with the keys of the JSON form."""
    parser = _AnchorParser()
    parser.feed(text)
    for anchor in parser.anchors:
        if url := anchor.get("href"):
            filename = unquote(urlsplit(url).path.rpartition("/")[2])
            hashes = {"sha256": _fragment_hash(url)}
            yield {**anchor, "filename": filename, "url": url, "hashes": hashes, "yanked": "yanked" in anchor}


def _fragment_hash(url: str) -> str:
    return url.partition("#sha256=")[2][:64]
