"""Which indexes and channels `--source` and `--wheelhouse` allow."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from envsolve.indexes.addresses import is_path, is_remote, local_path, within
from envsolve.solvers.outcomes import SolveOptions

_INDEX_PATH = re.compile(r"/(\+?simple|whl|wheels?)(/|$)|\.html?$")


@dataclass(frozen=True, slots=True)
class Allowed:
    """The sources that may be contacted. Directories on this machine always may."""

    limited: bool
    pypi: bool
    named: tuple[str, ...]

    @staticmethod
    def by(options: SolveOptions) -> Allowed:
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


def is_channel_directory(path: str) -> bool:
    return os.path.isfile(os.path.join(path, "noarch", "repodata.json"))


def _serves_pip(source: str) -> bool:
    if is_path(source):
        return not is_channel_directory(local_path(source))
    return is_remote(source) and bool(_INDEX_PATH.search(urlsplit(source).path))
