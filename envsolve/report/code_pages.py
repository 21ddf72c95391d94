"""The explanation of each finding code, which is the docstring of its module."""

from __future__ import annotations

import os
from functools import cache
from importlib import import_module

from envsolve import rules
from envsolve.model.errors import InputError


@cache
def pages() -> dict[str, str]:
    """By code, in alphabetical order."""
    names = sorted(name.removesuffix(".py") for name in os.listdir(rules.__path__[0]) if name.endswith(".py"))
    modules = (import_module(f"envsolve.rules.{name}") for name in names if not name.startswith("_"))
    return {module.CODE: (module.__doc__ or "").strip() for module in modules if hasattr(module, "CODE")}


def known(code: str) -> str:
    """A code as the user typed it. Raises InputError, with suggestions, for one that does not exist."""
    spelt = code.strip().lower().replace("_", "-")
    if spelt not in pages():
        from difflib import get_close_matches

        close = get_close_matches(spelt, pages(), n=2)
        hint = f"did you mean {' or '.join(close)}?" if close else f"the codes are {', '.join(pages())}"
        raise InputError(f"{code!r} is not a finding code; {hint}")
    return spelt
