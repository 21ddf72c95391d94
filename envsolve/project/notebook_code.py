"""The Python in a notebook's cells."""

from __future__ import annotations

import re
from dataclasses import replace

from envsolve.formats.recipe import notebook
from envsolve.formats.shell.text import Stretch, Text

_OTHER_LANGUAGE = re.compile(r"\s*%%(?!time|capture|prun|(?:write)?file.*\.py)")


def python_in(text: str) -> Text:
    """The cells one after another, with shell lines and magics blanked."""
    stretches: list[Stretch] = [(0, "")]
    for cell in notebook.cells(text):
        if not _OTHER_LANGUAGE.match(cell.value):
            ends = (*cell.cuts[1:], len(cell.value))
            stretches += [(at, cell.value[a:b]) for at, a, b in zip(cell.origins, cell.cuts, ends, strict=True)]
            stretches.append((cell.bounds(0, len(cell.value))[1], "\n"))
    code = Text.join(stretches)
    return replace(code, value=re.sub(r"(?m)^[ \t]*(?:!|%(?!time)).*", lambda match: " " * len(match[0]), code.value))
