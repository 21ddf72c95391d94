"""Versions that prose names, as in "tested with PyTorch 1.7". They guide a fix, and are never judged."""

from __future__ import annotations

import re

from envsolve.matrix.catalogue import Matrix
from envsolve.model.spec import Mention
from envsolve.model.text import Document

_VERSION = r"[\s`*\[(:]{0,4}(?:version|v|[=>]=?|≥|-)?[\s`*]{0,3}(\d\.\d{1,2}(?:\.\d{1,2})?)(?!\d)"


def in_prose(document: Document, matrix: Matrix) -> dict[str, Mention]:
    """The first version given for each framework and for Python, on lines that are no install commands."""
    projects = {word: row["module"] for row in matrix.table("frameworks") for word in row["spoken"].split()}
    projects["python"] = "python"
    found: dict[str, Mention] = {}
    for match in re.finditer(rf"(?i)(?<![\w/.-])({'|'.join(projects)}){_VERSION}", document.text):
        span, project = document.span(*match.span(2)), projects[match[1].lower()]
        if project not in found and not re.search(r"(?:pip3?|conda) (?:install|create)", document.line(span.line)):
            found[project] = Mention(match[2], span)
    return found
