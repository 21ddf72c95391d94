"""Will the project's code survive a move? Its uses of APIs that a later release of a package has removed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from envsolve.matrix.cuda import evidence
from envsolve.matrix.tables import table
from envsolve.model.findings import Evidence
from envsolve.model.text import Document, Span
from envsolve.model.versions import numbers
from envsolve.project import cpp_uses
from envsolve.project.notebook_code import python_in
from envsolve.project.python_uses import ApiHit, PythonScanner
from envsolve.project.sources import CPP, ProjectSources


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
    documents = ProjectSources(directory).read((".py", ".pyx", ".ipynb", *CPP))
    found = [(document, hit) for document in documents for hit in _hits(document, python)]
    uses = (_use(document, hit) for document, hit in found if hit.api not in python.patched)
    return tuple(sorted(uses, key=lambda use: (use.span.file, use.span.start)))


def in_extension(sources: ProjectSources, folder: str) -> list[tuple[Use, Document]]:
    """The removed headers and macros that the C++ and CUDA sources in a folder use."""
    documents = sources.read(CPP, folder)
    return [(_use(own, hit), own) for own in documents for hit in cpp_uses.hits(own.text, _rows("cpp"))]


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


def _hits(document: Document, python: PythonScanner) -> Iterable[ApiHit]:
    if document.path.lower().endswith(CPP):
        return cpp_uses.hits(document.text, _rows("cpp"))
    if not document.path.lower().endswith(".ipynb"):
        return python.hits(document.text)
    code = python_in(document.text)
    return [ApiHit(hit.row, hit.api, *code.bounds(hit.start, hit.end)) for hit in python.hits(code.value)]


def _use(document: Document, hit: ApiHit) -> Use:
    row = hit.row
    claim = evidence(f"{hit.api} stops working in {row['package']} {row['version']}", row)
    span = document.span(hit.start, hit.end)
    return Use(row["package"], row["version"], hit.api, row["replacement"], span, claim, row["restored"])
