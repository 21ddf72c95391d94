"""What has been read from files, kept under each file's hash. A cache that cannot be used only costs time."""

from __future__ import annotations

import hashlib
import os
import tempfile
from contextlib import suppress
from time import monotonic

from envsolve.matrix.tables import cache_dir

FRESH_SECONDS = 600
"""As long as PyPI lets an installer keep a project's page."""
_STARTED = monotonic()


def period() -> int:
    """Part of the key of a source's answer that is kept in memory, so that a long-running program asks again."""
    return int((monotonic() - _STARTED) // FRESH_SECONDS)


def path(kind: str, key: str) -> str:
    """`kind` names what is kept and the version of its format, as in `imports-1`. `key` is usually a sha256."""
    return os.path.join(cache_dir(), kind, hashlib.sha256(key.encode()).hexdigest())


def load(kind: str, key: str) -> bytes | None:
    try:
        with open(path(kind, key), "rb") as file:
            return file.read()
    except OSError:
        return None


def store(kind: str, key: str, data: bytes) -> None:
    """Whole or not at all, so that two runs may share the cache."""
    target = path(kind, key)
    with suppress(OSError):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with tempfile.TemporaryDirectory(dir=os.path.dirname(target)) as folder:
            with open(os.path.join(folder, "new"), "wb") as file:
                file.write(data)
            os.replace(file.name, target)
