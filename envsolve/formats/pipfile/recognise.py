"""Telling a Pipfile from other TOML files."""

from __future__ import annotations

from envsolve.formats.claims import Claim, Sample


def claim(sample: Sample) -> Claim | None:
    return sample.as_toml() if "packages]" in sample.text and sample.has_line(r"\[(?:dev-)?packages\]") else None


def is_named(sample: Sample) -> bool:
    return sample.name == "pipfile"
