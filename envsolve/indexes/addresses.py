"""Addresses of indexes and channels: locating them, comparing them, and showing them without credentials."""

from __future__ import annotations

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from envsolve.model.text import Span

_SECRET_QUERY = re.compile(r"(?i)[?&][\w-]*(?:token|key|secret|sig|signature|password|credential)=[^&#\s]*")


def is_remote(address: str) -> bool:
    return "://" in address and not address.startswith("file:")


def local_path(address: str) -> str:
    if not address.startswith("file:"):
        return os.path.expanduser(address)
    from urllib.request import url2pathname

    return url2pathname(urlsplit(address).path)


def locate(address: str, span: Span | None = None) -> str:
    """An address as a URL: variables are filled in, and a path is taken from beside the file that names it."""
    address = re.sub(r"\$\{(\w+)\}", lambda match: os.environ.get(match[1], match[0]), address)
    if is_remote(address):
        return address
    path = local_path(address)
    beside = os.path.join(os.path.dirname(span.file), path) if span else path
    return Path(os.path.abspath(beside if os.path.exists(beside) else path)).as_uri()


def public(address: str) -> str:
    """The address without its credentials. References to variables stay, as they give nothing away."""
    address = re.sub(r"://(?!git@|(?:\$\{\w+\}:?)+@)[^/\s]+@", "://", address)
    bare = _SECRET_QUERY.sub("", re.sub(r"/t/[\w-]{8,}(?=/)", "", address))
    return bare if "?" in bare or "?" not in address else bare.replace("&", "?", 1)


def with_login(url: str, index: str) -> str:
    """As pip does, send an index's login for addresses on its own host, and to no other."""
    file, home = urlsplit(url), urlsplit(index)
    same = (file.scheme, file.netloc) == (home.scheme, home.netloc.rpartition("@")[2])
    return file._replace(netloc=home.netloc).geturl() if same else url


def within(address: str, root: str) -> bool:
    """Whether an address is `root` or lies under it, whatever their credentials."""
    inner, outer = (re.sub(r"://[^/]+@", "://", public(each)).rstrip("/") + "/" for each in (address, root))
    return inner.startswith(outer)


def is_path(source: str) -> bool:
    return source.startswith(("file:", ".", "~")) or os.path.isabs(source)
