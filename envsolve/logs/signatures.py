"""Load `data/signatures/`: the causes, the messages that point to them, and the clues that a log gives away."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from envsolve.logs.templates import Template
from envsolve.matrix.tables import DATA, table
from envsolve.model.findings import Basis

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

RANKS = ("cause", "error", "warning", "effect", "mention", "hint", "noise")
"""From a message that states the cause to one that harms nothing. An `error` printed as a warning is a `warning`,
and anything in a title or in a person's own sentence is a `mention`."""


@dataclass(frozen=True, slots=True)
class Cause:
    code: str
    label: str
    says: str
    check: str
    """How to tell it from the other candidates."""
    help: str
    help_for_package: str = ""
    """The next step when the code at fault came in a package, and is not the project's own."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Signature:
    """What a message means. The first of its `cases` whose `when` holds replaces it."""

    id: str
    basis: Basis = "inferred"
    source: str = ""
    templates: tuple[Template, ...] = ()
    rank: str = "error"
    causes: tuple[str, ...] = ()
    """Likeliest first. With none, the message says nothing unless a case applies."""
    package: str = ""
    message: str = ""
    help: str = ""
    fallback: bool = False
    """Marks a general message, which speaks only where no other signature matches any part of it."""
    when: Mapping[str, str] = field(default_factory=dict)
    cases: tuple[Signature, ...] = ()


@dataclass(frozen=True, slots=True)
class Clue:
    """Text that is no error but states facts: those that its templates name, and `sets`."""

    templates: tuple[Template, ...]
    sets: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Catalogue:
    causes: Mapping[str, Cause]
    signatures: Mapping[str, Signature]
    clues: tuple[Clue, ...]
    groups: Mapping[str, str]
    """Lists of globs that a `when` names as `@group`."""
    folders: Mapping[str, str]
    """The package that a folder of a source tree or of `site-packages` belongs to."""
    patterns: Mapping[str, str]
    """Regular expressions that name packages; `packages.toml` says what each is for."""
    banners: tuple[Mapping[str, str], ...]
    """Lines in which a package states its version."""


@cache
def catalogue() -> Catalogue:
    folder = os.path.join(DATA, "signatures")
    files = [_load(os.path.join(folder, name)) for name in sorted(os.listdir(folder)) if name.endswith(".toml")]

    def merged(key: str) -> dict[str, Any]:
        return {name: row for file in files for name, row in file.get(key, {}).items()}

    rows = merged("signature")
    return Catalogue(
        {name: Cause(**{"code": name, **row}) for name, row in merged("cause").items()},
        {name: _signature(name, rows) for name in rows},
        tuple(Clue(tuple(map(Template, row["match"])), row.get("sets", {})) for row in merged("clue").values()),
        merged("group"),
        merged("folder"),
        merged("pattern"),
        tuple(merged("banner").values()),
    )


def _load(path: str) -> dict[str, Any]:
    with open(path, "rb") as file:
        return tomllib.load(file)


def _signature(name: str, rows: Mapping[str, Any]) -> Signature:
    row = dict(rows[name])
    texts = [*row.pop("match", ()), *_status_texts(name)]
    cases = row.pop("case", [])
    base = Signature(id=name, **_values(row))
    # A case that names its own causes does not inherit the advice that was written for others.
    refined = [replace(base, **_values({"help": "", **case} if "causes" in case else case)) for case in cases]
    return replace(base, templates=tuple(map(Template, texts)), cases=tuple(refined))


def _values(row: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if key == "causes" else value for key, value in row.items()}


def _status_texts(signature: str) -> list[str]:
    """The names and messages that CUDA's two APIs give to the errors that this signature explains."""
    rows = [row for row in table("cuda_errors") if row["signature"] == signature]
    return [row[key] for row in rows for key in ("runtime_name", "driver_name", "message") if row[key]]
