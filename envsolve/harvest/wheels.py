"""Scanning a whole package at an address. The result is cached by the file's hash."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import TYPE_CHECKING

from envsolve.binaries import contents
from envsolve.binaries.contents import ScanResult
from envsolve.indexes import cache

if TYPE_CHECKING:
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
