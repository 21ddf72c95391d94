"""Will the project's code survive a move? Its uses of APIs that a later release of a package has removed."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice

from envsolve.formats.context import decode
from envsolve.matrix.cuda import evidence
from envsolve.matrix.tables import table
from envsolve.model.errors import InputError
from envsolve.model.findings import Evidence
from envsolve.model.machine import ENVIRONMENT_MARKS
from envsolve.model.text import Document, Span
from envsolve.model.versions import numbers
from envsolve.project import cpp_uses
from envsolve.project.notebooks import Notebook
from envsolve.project.python_uses import Hit, PythonScanner

_CPP = (".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hpp")
_SIZE_LIMITS = {".py": 2**20, ".pyx": 2**20, ".ipynb": 2**24, **dict.fromkeys(_CPP, 2**20)}
_NOT_SOURCE = frozenset({"__pycache__", "build", "dist", "dist-packages", "node_modules", "site-packages", "wandb"})
_MAX_ENTRIES = 100_000
_MAX_ENTRIES_IN_FOLDER = 5_000
_MAX_BYTES = 64 * 2**20


@dataclass(frozen=True, slots=True)
class Use:
    """One place where the project uses something that a package no longer has."""

    package: str
    removed_in: str
    api: str
    replacement: str
    span: Span
    evidence: Evidence
    restored_in: str = ""

    def fails_on(self, version: str) -> bool:
        release = (*numbers(version), 0, 0)
        return release >= numbers(self.removed_in) and not (self.restored_in and release >= numbers(self.restored_in))


def scan(directory: str) -> tuple[Use, ...]:
    """Every use in a project's Python files, notebooks and C++ or CUDA sources, by file and line. Nothing is run."""
    python = PythonScanner(_rows("python"))
    found = [(document, hit) for document in _documents(directory) for hit in _hits(document, python)]
    uses = (_use(document, hit) for document, hit in found if hit.api not in python.patched)
    return tuple(sorted(uses, key=lambda use: (use.span.file, use.span.start)))


def broken_by(uses: Iterable[Use], before: Mapping[str, str], after: Mapping[str, str]) -> tuple[Use, ...]:
    """The uses that fail after a move and are not known to fail before it. Versions are by canonical PyPI name."""
    old, new = _by_project(before), _by_project(after)
    return tuple(
        use for use in uses if use.fails_on(new.get(use.package, "")) and not use.fails_on(old.get(use.package, ""))
    )


def _by_project(versions: Mapping[str, str]) -> dict[str, str]:
    """`cupy-cuda12x` is a release of `cupy`."""
    return {re.sub(r"-(?:cuda|rocm)[\dx-]*$", "", name): version for name, version in versions.items()}


@cache
def _rows(language: str) -> list[dict[str, str]]:
    return [row for row in table("api_removals") if row["language"] == language]


def _hits(document: Document, python: PythonScanner) -> Iterable[Hit]:
    if document.path.lower().endswith(_CPP):
        return cpp_uses.hits(document.text, _rows("cpp"))
    if not document.path.lower().endswith(".ipynb"):
        return python.hits(document.text)
    notebook = Notebook(document.text)
    return [
        hit._replace(start=notebook.place(hit.start), end=notebook.place(hit.end)) for hit in python.hits(notebook.code)
    ]


def _use(document: Document, hit: Hit) -> Use:
    row = hit.row
    claim = evidence(f"{hit.api} stops working in {row['package']} {row['version']}", row)
    span = document.span(hit.start, hit.end)
    return Use(row["package"], row["version"], hit.api, row["replacement"], span, claim, row["restored"])


def _documents(directory: str) -> Iterator[Document]:
    budget = _MAX_BYTES
    for entry in _files(directory):
        limit = _SIZE_LIMITS.get(os.path.splitext(entry.name)[1].lower())
        try:
            if limit and entry.is_file() and (size := entry.stat().st_size) <= min(limit, budget):
                budget -= size
                with open(entry.path, "rb") as file:
                    yield decode(os.path.normpath(entry.path), file.read())
        except (OSError, InputError):
            continue


def _files(directory: str) -> Iterator[os.DirEntry[str]]:
    """Breadth first, so that a data set deep in the tree cannot use up the limit before the code is seen."""
    folders, left = deque([directory or "."]), _MAX_ENTRIES
    while folders and left > 0:
        try:
            with os.scandir(folders.popleft()) as listing:
                entries = sorted(islice(listing, _MAX_ENTRIES_IN_FOLDER), key=lambda entry: entry.name)
        except OSError:
            continue
        is_top, left = left == _MAX_ENTRIES, left - len(entries)
        if is_top or not any(entry.name in ENVIRONMENT_MARKS for entry in entries):
            visible = [entry for entry in entries if entry.name[0] != "." and entry.name not in _NOT_SOURCE]
            folders += [entry.path for entry in visible if entry.is_dir(follow_symlinks=False)]
            yield from visible
