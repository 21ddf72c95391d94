"""Scanning a whole package at an address. The result is cached by the file's hash."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from envsolve.binaries import contents
from envsolve.binaries.contents import ScanResult
from envsolve.indexes import cache
from envsolve.indexes.addresses import is_remote, local_path
from envsolve.model.network import Network

if TYPE_CHECKING:
    from envsolve.indexes.listing import IndexFile
    from envsolve.indexes.web import Web

_KIND = f"scan-{contents.VERSION}"


def cached(key: str) -> ScanResult | None:
    with suppress(ValueError, RecursionError):
        return contents.from_entry(json.loads(cache.load(_KIND, key) or "")) if key else None
    return None


def keep(key: str, found: ScanResult) -> ScanResult:
    if key:
        cache.store(_KIND, key, json.dumps(contents.to_entry(found), separators=(",", ":")).encode())
    return found


def download(web: Web, url: str, filename: str, sha256: str) -> ScanResult:
    """Raises FetchError."""
    from envsolve.indexes.web import retrying

    def scan() -> ScanResult:
        with web.download(url) as file:
            return contents.of_archive(file, filename)

    return keep(sha256, retrying(filename, scan))


def scan(file: IndexFile, network: Network, say: Callable[[str], object]) -> ScanResult:
    """A file that an index or a folder offers. Raises FetchError, InputError or OSError."""
    if found := cached(file.sha256):
        return found
    say(f"scanning {file.filename}" + (f" ({file.size >> 20} MB)" if file.size >> 20 else ""))
    if is_remote(file.url):
        from envsolve.indexes import web

        return download(web.client(network), file.url, file.filename, file.sha256)
    with open(local_path(file.url), "rb") as wheel:
        return keep(file.sha256, contents.of_archive(wheel, file.filename))
