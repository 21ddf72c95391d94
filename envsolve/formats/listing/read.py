"""What people paste into bug reports: package lists and environment reports, with any prose around them."""

from __future__ import annotations

import re

from envsolve.formats.context import Context
from envsolve.formats.listing import host, reports, tables
from envsolve.formats.present import resolved_steps
from envsolve.model.errors import InputError
from envsolve.model.spec import Spec, Variant
from envsolve.model.text import Document

MAX_CHARACTERS = 2**20
ABSENT = "holds no package listing or environment report"
_DECORATION = (
    r"(?mi)\x1b\[[\d;]{0,20}m|[\xa0\u2000-\u200b\u202f\u3000]+"  # Colour, and the spaces of web pages.
    r"|^[> \t]{0,20}>|[|`│]+|\*\*|<br ?/?>|</?(?:pre|code|p|details)>"
    r"|\[[a-z]\w{0,20}\](?!\S)"  # `[pip3]` before a row, and `[mkl]` within an old one.
)
_CONTINUED_INSTALL = r"\binstall\b(?:[^\r\n\\]{0,1000}\\[ \t]{0,20}(?:\r\n?|\n)){1,1000}[^\r\n]*"
"""A command with a requirement on each line, which would pass for rows."""


def read(document: Document, context: Context) -> Spec:
    """Read the listing in a document, which may be a whole issue or log. Raises InputError when it holds none."""
    if len(document.text) > MAX_CHARACTERS:
        raise InputError(f"larger than the limit of {MAX_CHARACTERS >> 20} MiB for a listing", document.path)
    # Markdown and the tags before rows are blanked, not removed, so that offsets still hold.
    text = re.sub(_DECORATION, lambda match: " " * len(match[0]), document.text)
    text = re.sub(_CONTINUED_INSTALL, lambda match: re.sub(r"[^\r\n]", " ", match[0]), text)
    rows = tables.rows(document, text, context.matrix)
    platform = host.platform(text)
    pins, builds = reports.with_reported(document, text, rows.pins, platform, context.matrix)
    if not pins:
        raise InputError(ABSENT, document.path)
    variant = Variant(
        resolved_steps(pins, partial=not rows.whole),
        python=host.python(document, text),
        platform=platform,
        variables=host.variables(document, text),
        system=host.system(text),
        installed=tuple(builds),
    )
    documents = {document.path: document}
    return Spec(document.path, "listing", (variant,), documents, rows.gaps, host.gpus(text), host.driver(text))
