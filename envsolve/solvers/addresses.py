"""Addresses of indexes and channels: comparing them, and telling which of them `--source` allows."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from envsolve.model.text import Span
from envsolve.solvers.outcomes import Options

_INDEX_PATH = re.compile(r"/(\+?simple|whl|wheels?)(/|$)|\.html?$")
_SECRET_QUERY = re.compile(r"(?i)[?&][\w-]*(?:token|key|secret|sig|signature|password|credential)=[^&#\s]*")


def is_remote(address: str) -> bool:
    return "://" in address and not address.startswith("file:")


def local_path(address: str) -> str:
    return url2pathname(urlsplit(address).path) if address.startswith("file:") else os.path.expanduser(address)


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


def within(address: str, root: str) -> bool:
    """Whether an address is `root` or lies under it, whatever their credentials."""
    inner, outer = (re.sub(r"://[^/]+@", "://", public(each)).rstrip("/") + "/" for each in (address, root))
    return inner.startswith(outer)


@dataclass(frozen=True, slots=True)
class Allowed:
    """The sources that may be contacted. Directories on this machine always may."""

    limited: bool
    pypi: bool
    named: tuple[str, ...]

    @staticmethod
    def by(options: Options) -> Allowed:
        named = tuple(source for source in options.sources if source.lower() != "pypi")
        if options.wheelhouse:
            return Allowed(True, False, tuple(source for source in named if is_path(source)))
        return Allowed(bool(options.sources), not options.sources or len(named) < len(options.sources), named)

    @property
    def indexes(self) -> tuple[str, ...]:
        return tuple(source for source in self.named if _serves_pip(source))

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(source for source in self.named if not _serves_pip(source))

    def address(self, address: str) -> bool:
        return not self.limited or not is_remote(address) or any(within(address, root) for root in self.named)


def is_path(source: str) -> bool:
    return source.startswith(("file:", ".", "~")) or os.path.isabs(source)


def is_channel_directory(path: str) -> bool:
    return os.path.isfile(os.path.join(path, "noarch", "repodata.json"))


def _serves_pip(source: str) -> bool:
    if is_path(source):
        return not is_channel_directory(local_path(source))
    return is_remote(source) and bool(_INDEX_PATH.search(urlsplit(source).path))
