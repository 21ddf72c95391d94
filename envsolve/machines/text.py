"""Reading a small text file as people save it."""

from __future__ import annotations

import os
import stat
import sys
from functools import lru_cache
from typing import BinaryIO

from envsolve.model.errors import InputError
from envsolve.model.text import decode


def read_text(path: str, limit: int) -> str:
    """The text of a file (`-` is standard input) in any Unicode encoding, with plain line ends."""
    text = decode(path, _bytes(path, limit)).text
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@lru_cache(maxsize=1)
def _piped(stream: BinaryIO, size: int) -> bytes:
    """A pipe can be read only once, and the target is worked out for each configuration."""
    return stream.read(size)


def _bytes(path: str, limit: int) -> bytes:
    too_large = InputError(f"larger than the limit of {limit >> 20} MiB", path)
    try:
        if path == "-":
            data = _piped(sys.stdin.buffer, limit + 1)
        else:
            status = os.stat(path)
            if stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode):
                raise InputError("a device, not a file", path)
            if status.st_size > limit:
                raise too_large
            with open(path, "rb") as file:
                data = file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}", path) from None
    if len(data) > limit:
        raise too_large
    return data
