"""Telling `setup.py` and `setup.cfg` from other files."""

from __future__ import annotations

import re

from envsolve.formats.claims import Claim, Sample

_PYTHON_START = re.compile(r"""import \w|from [\w.]+ import |r?"{3}|r?'{3}|[\w.]+ ?[=(]|try:|(?:if|def) .*:$""")
_IMPORT = r"(?:from|import)[ \t]+(?:setuptools|distutils|skbuild)\b"


def claim(sample: Sample) -> Claim | None:
    if "[options" in sample.text and sample.has_line(r"\[options[\].]"):
        return Claim(1) if sample.lines[0].startswith(("[", ";")) else Claim(0.6)
    if "setup" in sample.text and sample.has_line(_IMPORT) and re.search(r"\bsetup\s*\(", sample.text):
        return Claim(1) if _PYTHON_START.match(sample.lines[0]) else None
    return None


def is_named(sample: Sample) -> bool:
    return sample.name in ("setup.py", "setup.cfg")
