"""Telling `pixi.toml` from other TOML files. pixi's tables within a `pyproject.toml` are that format's to claim."""

from __future__ import annotations

import re

from envsolve.formats.claims import Claim, Sample

_TABLES = r"\[(?:workspace|(?:pypi-)?dependencies|(?:feature|target)\.[^\]\n]{1,200})\]"
_OLD_HEADER = r"(?m)^\[project\][^\[]{0,2000}(?:\[[^\[]{0,2000}){0,8}?^channels[ \t]*="


def claim(sample: Sample) -> Claim | None:
    if "[" not in sample.text or not sample.has_line(r"(?:channels|platforms)[ \t]*="):
        return None
    if sample.has_line(r"\[(?:tool\.pixi|build-system)"):
        return None
    return sample.as_toml() if sample.has_line(_TABLES) or re.search(_OLD_HEADER, sample.text) else None


def is_named(sample: Sample) -> bool:
    return sample.name == "pixi.toml"
