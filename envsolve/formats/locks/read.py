"""Lock files. Each gives resolved steps, and names the manifest that it came from and the command that remakes it."""

from __future__ import annotations

import re
from importlib import import_module

from envsolve.formats.context import Context
from envsolve.model.spec import Spec
from envsolve.model.text import Document

_SIGNS = (
    ("explicit", r"(?i:@explicit)\b"),
    ("pylock", r"\[\[packages\]\]|created-by[ \t]*="),
    ("poetry", r"content-hash[ \t]*=|python-versions[ \t]*="),
    ("pdm", r"content_hash[ \t]*="),
    ("uv", r"\[\[package\]\]"),
    ("pixi", r"environments:"),
    ("conda_lock", r"package:|metadata:"),
)


def read(document: Document, context: Context) -> Spec:
    head = "\n" + document.text[: 2**18].replace("\r", "\n")
    name = next((name for name, sign in _SIGNS if re.search(rf"\n[ \t]{{0,16}}(?:{sign})", head)), "")
    name = name or ("pylock" if "lock-version" in head else "conda_lock")
    spec: Spec = import_module(f"{__package__}.{name}").read(document, context)
    return spec
