"""Telling `environment.yml` from other files."""

from __future__ import annotations

import re

from envsolve.formats.claims import Claim, Sample

_DEPENDENCIES = r"""(?m)^(?:\{.{0,400}?)?["']?dependencies["']?[ \t]*:"""
# An export amid prose is no YAML. Its `name=version=build` rows are left to the listing's reader, which can read them.
_OWN_LINE = r"(?:name|channels|dependencies|prefix|variables):|- (?![^=\s]+=[^=\s*]+=[^=\s*]+$)"


def claim(sample: Sample) -> Claim | None:
    if "dependencies" not in sample.text:
        return None
    indented = sample.has_line(r'"?channels"?[ \t]*:') and sample.has_line(r'"?dependencies"?[ \t]*:')
    return sample.as_yaml(_OWN_LINE) if indented or re.search(_DEPENDENCIES, sample.text) else None


def is_named(sample: Sample) -> bool:
    return sample.name.endswith((".yml", ".yaml"))
