"""Telling `pyproject.toml` from other files."""

from __future__ import annotations

from envsolve.formats.claims import Claim, Sample

_TABLES = r"\[\[?[ \t]*(?:project|tool|build-system|dependency-groups)[ \t]*[.\]]"


def claim(sample: Sample) -> Claim | None:
    return sample.as_toml() if "[" in sample.text and sample.has_line(_TABLES) else None


def is_named(sample: Sample) -> bool:
    return sample.name == "pyproject.toml"
