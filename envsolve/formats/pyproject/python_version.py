"""`.python-version`, by which uv picks one Python out of those that a project allows."""

from __future__ import annotations

import os
import re

from envsolve.formats.context import Context
from envsolve.model.spec import Mention
from envsolve.model.versions import pip_allows

FILE = ".python-version"


def narrowed(allowed: Mention | None, directory: str, context: Context) -> Mention | None:
    path = os.path.join(directory, FILE)
    if not os.path.isfile(path):
        return allowed
    document = context.load(path)
    match = re.search(r"(?m)^[ \t]*(?:cpython[@-]?)?(([23]\.\d{1,2})(?:\.\d{1,3})?)\b", document.text)
    if not match or (allowed and not any(pip_allows(allowed.value, each) for each in (match[1], f"{match[2]}.99"))):
        return allowed
    return Mention(f"=={match[2]}.*", document.span(*match.span(1)))
