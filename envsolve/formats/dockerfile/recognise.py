"""Telling a Dockerfile from other files."""

from __future__ import annotations

import re

from envsolve.formats.claims import Claim, Sample

_FROM = re.compile(r"from\s+(?:--\S+\s+)*(?:[^\s`]+(?:\s+as\s+\S+)?\s*`?|`)$")
_INSTRUCTION = re.compile(
    r"(?:add|arg|cmd|copy|entrypoint|env|expose|from|healthcheck|label|maintainer|onbuild|run|shell|stopsignal|user"
    r"|volume|workdir)\s"
)


def claim(sample: Sample) -> Claim | None:
    first = next((number for number, line in enumerate(sample.lines) if _FROM.match(line)), None)
    if first is None:
        return None
    before = sample.lines[:first]
    continued = [False, *(line.endswith("`") for line in before)]
    if all(line.startswith(("arg ", "arg\t")) or goes_on for line, goes_on in zip(before, continued, strict=False)):
        return Claim(1)
    return Claim(sample.share(_INSTRUCTION.match))


def is_named(sample: Sample) -> bool:
    return "dockerfile" in sample.name or "containerfile" in sample.name
