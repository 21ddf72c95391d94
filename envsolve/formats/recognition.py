"""Which format a document has: the one whose reader accounts for most of its lines.

Each format's `recognise` module has `claim(sample)`, which looks at content alone, and `is_named(sample)`, which
counts only for a file that no format claims.
"""

from __future__ import annotations

import os
from importlib import import_module
from types import ModuleType

from envsolve.formats.claims import Claim, Sample
from envsolve.matrix import catalogue
from envsolve.matrix.catalogue import Matrix
from envsolve.model.text import Document

FORMATS = (
    "dockerfile",
    "script",
    "setup_files",
    "pipfile",
    "pixi",
    "pyproject",
    "locks",
    "environment",
    "listing",
    "requirements",
)
"""The folders under `formats/`. Of two equal claims, the earlier wins."""
_LIKELY = {".txt": ("listing", "requirements"), ".yml": ("locks", "environment"), ".yaml": ("locks", "environment")}
"""Asked first, which spares importing the others when one of them accounts for the whole file."""


def recognise(document: Document, matrix: Matrix | None = None) -> str:
    """The format's folder; empty for a document that is no spec.

    A file that is only named like a spec gets that reader, which can then say what is wrong with it.
    """
    sample = Sample(document, matrix or catalogue.load())
    return _claimant(sample) or next((name for name in FORMATS if _recogniser(name).is_named(sample)), "")


def by_content(document: Document, matrix: Matrix | None = None) -> str:
    """Like `recognise`, for a file whose name is no reason to take it for a spec."""
    return _claimant(Sample(document, matrix or catalogue.load()))


def is_named_like_requirements(path: str) -> bool:
    return bool(_recogniser("requirements").has_usual_name(path))


def _claimant(sample: Sample) -> str:
    claims: dict[str, Claim] = {}
    likely = _LIKELY.get(os.path.splitext(sample.name)[1], ())
    for name in dict.fromkeys([*likely, *FORMATS]):
        if claim := _recogniser(name).claim(sample):
            if claim.share >= 1:
                return name
            claims[name] = claim
    if not any(claim.share > 0.5 or claim.amid_prose for claim in claims.values()):
        return ""
    return max(claims, key=lambda name: (claims[name].share, -FORMATS.index(name)))


def _recogniser(name: str) -> ModuleType:
    return import_module(f"{__package__}.{name}.recognise")
