"""The `Key: value` fields of a report, whether each has its own line or all are run together."""

from __future__ import annotations

import re

from envsolve.model.versions import cuda_numbered

DOTTED = r"\d+(?:\.\d+)+"


def field(text: str, key: str, value: str = DOTTED) -> re.Match[str] | None:
    """The first field of that key whose value starts as the pattern says. The value is the group `value`."""
    return re.search(rf"(?i)\b{key}[ \t]{{0,60}}:[ \t]{{0,60}}(?P<value>{value})", text)


def value_of(text: str, key: str, value: str = DOTTED) -> str:
    found = field(text, key, value)
    return found["value"] if found else ""


def cuda_version(code: str) -> str:
    """CUDA's own numbering, where 11040 is 11.4; empty for anything else."""
    return cuda_numbered(int(code)) if re.fullmatch(r"[1-9]\d{3,4}", code) else ""
