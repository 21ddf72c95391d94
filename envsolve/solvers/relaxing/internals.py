"""The packages that an export lists although the user never asked for them."""

from __future__ import annotations

from fnmatch import fnmatchcase
from functools import cache

from envsolve.matrix.tables import table
from envsolve.model.spec import Step
from envsolve.model.versions import canonical

_LIBRARIES_IN_AN_EXPORT = 4


def kind(name: str) -> str:
    """`internal`, `accelerator`, `artefact` or `library`; empty for any other package."""
    return _kinds().get(canonical(name), "")


def looks_like_library(name: str) -> bool:
    """By its name's pattern alone, which `librosa` fits as well as `libpng`."""
    return any(fnmatchcase(canonical(name), pattern) for pattern in _patterns())


def is_export(step: Step) -> bool:
    """Whether a tool wrote the list. People name few low-level libraries, and do not give nearly all a version."""
    libraries = sum(bool(kind(pin.name)) for pin in step.pins if pin.constraint)
    versioned = sum(bool(pin.constraint) for pin in step.pins)
    return step.resolved or (libraries >= _LIBRARIES_IN_AN_EXPORT and versioned >= 0.8 * len(step.pins))


@cache
def _kinds() -> dict[str, str]:
    return {canonical(row["name"]): row["kind"] for row in table("channel_internals")}


@cache
def _patterns() -> list[str]:
    return [name for name in _kinds() if "*" in name]
