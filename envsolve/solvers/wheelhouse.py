"""A directory of wheels, as `pip download` leaves it."""

from __future__ import annotations

import os
from typing import NamedTuple

from envsolve.indexes.listing import describe
from envsolve.model.errors import InputError


class HeldWheel(NamedTuple):
    name: str
    version: str
    """With its local part."""
    tags: str
    """As in the file's name: `cp311-cp311-manylinux_2_28_x86_64`."""


def holdings(directory: str) -> list[HeldWheel]:
    """The wheels that lie directly in it, in the order of their names."""
    try:
        files = map(describe, sorted(os.listdir(directory)))
    except OSError as error:
        raise InputError(f"cannot be read as a wheelhouse: {error.strerror}", directory) from None
    return [
        HeldWheel(file.name, file.version, "-".join(file.filename[:-4].split("-")[-3:]))
        for file in files
        if file and file.tags
    ]
