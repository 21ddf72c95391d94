"""Telling a script with inline metadata from other files."""

from __future__ import annotations

from envsolve.formats.claims import Claim, Sample


def claim(sample: Sample) -> Claim | None:
    """A page that quotes such a script has it in a code fence."""
    start = f"\n{sample.text}".find("\n# /// script")
    return Claim(1) if start >= 0 and "```" not in sample.document.text.partition("# /// script")[0] else None


def is_named(sample: Sample) -> bool:
    return False
