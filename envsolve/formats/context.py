"""How readers get at files: size limits, and text that stands in for what is on disk."""

from __future__ import annotations

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass, field

from envsolve.matrix import catalogue
from envsolve.matrix.catalogue import Matrix
from envsolve.model import text
from envsolve.model.errors import InputError
from envsolve.model.text import Document

MAX_BYTES = 32 * 2**20
MAX_LINES = 1_000_000
MAX_ENTRIES = 100_000


def decode(path: str, data: bytes) -> Document:
    """Raises InputError past the size limit."""
    if len(data) > MAX_BYTES:
        raise InputError(f"larger than the limit of {MAX_BYTES >> 20} MiB", path)
    return text.decode(path, data)


@dataclass(eq=False, repr=False)
class Context:
    """One reading of a spec: the user's options, and the documents met so far."""

    overrides: Mapping[str, Document] = field(default_factory=dict)
    """Documents to use in place of files: standard input, or a fix that is not yet written."""
    build_args: Mapping[str, str] = field(default_factory=dict)
    stage: str = ""
    build_context: str = ""
    """A Dockerfile's context directory, when the user names one."""
    documents: dict[str, Document] = field(default_factory=dict)
    matrix: Matrix = field(default_factory=catalogue.load)
    installer: str = ""
    """`pip` or `uv`, when the user says which of them installs a file that either can."""
    platform: str = ""
    """The target's platform, in conda's spelling."""

    def load(self, path: str) -> Document:
        """Read a file once, and remember it for `Spec.documents`."""
        path = os.path.normpath(path)
        if path not in self.documents:
            document = self.overrides.get(path) or decode(path, _read(path))
            if max(document.text.count("\n"), document.text.count("\r")) > MAX_LINES:
                raise InputError(f"longer than the limit of {MAX_LINES:,} lines", path)
            self.documents[path] = document
        return self.documents[path]

    def load_included(self, path: str) -> Document:
        """For a file that another names. A pipe is read only when the user names it, since opening one can hang."""
        if os.path.normpath(path) not in self.overrides and os.path.exists(path) and not os.path.isfile(path):
            raise InputError("not a regular file", path)
        return self.load(path)


def check_count(entries: int, path: str) -> None:
    """Refuse a spec with more requirements than any real one has."""
    if entries > MAX_ENTRIES:
        raise InputError(f"more than the limit of {MAX_ENTRIES:,} requirements", path)


def _read(path: str) -> bytes:
    try:
        status = os.stat(path)
        if stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode):
            raise InputError("a device, not a file", path)
        with open(path, "rb") as file:
            is_small = stat.S_ISREG(status.st_mode) and 0 < status.st_size <= MAX_BYTES
            return file.read(-1 if is_small else MAX_BYTES + 1)  # A limit is allocated whole.
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}", path) from None
