"""Telling locks from other files."""

from __future__ import annotations

import re

from envsolve.formats.claims import Claim, Sample

_TOML = r"\[\[packages?\]\]|lock-version[ \t]*="
_YAML = (
    r"[ \t]content_hash:"
    r"|version:[ \t]*\d+[ \t]*(?:#.*)?\n(?:[ \t]*(?:#.*)?\n){0,20}(?:environments|metadata|platforms):"
)


def claim(sample: Sample) -> Claim | None:
    text = sample.text
    if "@explicit" in text and sample.has_line(r"@explicit\b"):
        return Claim(sample.share(re.compile(r"@explicit|\S+\.(?:conda|tar\.bz2)\b").match), amid_prose=True)
    if ("[[package" in text or "lock-version" in text) and sample.has_line(_TOML):
        return sample.as_toml()
    if ("version:" in text or "content_hash:" in text) and sample.has_line(_YAML):
        return sample.as_yaml(r"- |[\w-]+:")
    return None


def is_named(sample: Sample) -> bool:
    return sample.name.endswith(".lock") or sample.name.startswith(("pylock.", "conda-lock."))
