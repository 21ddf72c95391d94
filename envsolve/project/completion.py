"""A recipe joined with what the rest of the project shows: imports that it leaves out, extensions, and prose."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import takewhile

from envsolve.formats.recipe.edit import UNDECLARED, CompletedSpec
from envsolve.formats.syntax.pip_syntax import parse_requirement
from envsolve.matrix.catalogue import Matrix
from envsolve.model.compilation import Compilation
from envsolve.model.spec import Gap, Mention, Pin, Spec, Step, Variant
from envsolve.model.text import Document
from envsolve.project.sources import ProjectSources


def completed(
    spec: Spec, sources: ProjectSources, imported: list[Pin], hints: Mapping[str, Mention], matrix: Matrix
) -> Spec:
    """A lock or a listing says all that is installed, and is left as it is."""
    if spec.format in ("lock", "listing", "installed"):
        return spec
    variants = tuple(
        own._replace(hints=hints, compilations=(*own.compilations, *_compiled(own, sources))) for own in spec.variants
    )
    fuller = tuple(_with_undeclared(variant, imported, matrix) for variant in variants)
    places = [pin.span for pin in imported] + [own.span for variant in fuller for own in variant.compilations]
    shown = {span.file: sources.documents[span.file] for span in places if span and span.file in sources.documents}
    stated = replace(spec, variants=variants, documents={**shown, **spec.documents})
    if fuller == variants:
        return stated
    return CompletedSpec(spec.path, "recipe", fuller, stated.documents, spec.gaps, stated=stated)


def from_imports(sources: ProjectSources, pins: list[Pin], hints: Mapping[str, Mention]) -> Spec | None:
    """For a project that has no recipe at all."""
    documents = {pin.span.file: sources.documents[pin.span.file] for pin in pins if pin.span}
    if not documents:
        return None
    variant = Variant((_step(pins),), hints=hints)
    variant = variant._replace(compilations=tuple(_compiled(variant, sources)))
    return CompletedSpec(next(iter(documents)), "recipe", (variant,), documents, stated=None)


def with_unread_pins(spec: CompletedSpec, unread: list[Document]) -> Spec:
    """Today's pick does not stand for an undeclared framework that a file in an unread format pins."""
    steps = (step for variant in spec.variants for step in variant.steps if UNDECLARED in step.options)
    for name in dict.fromkeys(pin.name for step in steps for pin in step.pins):
        for document in unread:
            if pinned := re.search(rf"(?<![\w.-]){re.escape(name)}(?:-gpu)? ?[=~]= ?\d[\w.+]*", document.text):
                reason = f"it asks for {pinned[0]}, in a format that is not read; add that to the recipe"
                gap = Gap("not-judged", reason, document.span(*pinned.span()), document.path)
                return replace(spec, gaps=(*spec.gaps, gap), documents={**spec.documents, document.path: document})
    return spec


def imported_frameworks(sources: ProjectSources, matrix: Matrix) -> list[Pin]:
    """What a newcomer would install for each framework that the code rests on. Its span is the import's."""
    rows = {row["module"]: row["requirement"] for row in matrix.table("frameworks")}
    return [parse_requirement(rows[found.package], found.span) for found in sources.most_imported(rows)]


def _with_undeclared(variant: Variant, imported: list[Pin], matrix: Matrix) -> Variant:
    """The step comes last, where it does nothing if a dependency has brought the framework; or before a build."""
    if variant.image or any(step.resolved for step in variant.steps):
        return variant
    pins = [pin for step in variant.steps for pin in step.pins if not pin.only_constrains]
    roles = [role for pin in pins if (role := matrix.role(pin.name, pin.ecosystem))]
    named = {role.project for role in roles} | {role.base for role in roles if role.role != "extension"}
    # One that is imported less than a framework of the recipe's often serves on the CPU, as for loading data.
    missing = list(
        takewhile(lambda pin: (role := matrix.role(pin.name, "pip")) and role.project not in named, imported)
    )
    if not missing:
        return variant
    builds = (at for at, step in enumerate(variant.steps) if any(_is_built(pin, matrix) for pin in step.pins))
    at = next(builds, len(variant.steps))
    later = (own._replace(step=own.step + 1) if own.step >= at else own for own in variant.compilations)
    return variant._replace(steps=(*variant.steps[:at], _step(missing), *variant.steps[at:]), compilations=tuple(later))


def _step(pins: list[Pin]) -> Step:
    return Step("pip", tuple(pins), span=pins[0].span, options=frozenset({UNDECLARED}))


def _is_built(pin: Pin, matrix: Matrix) -> bool:
    role = matrix.role(pin.name, "pip") if pin.ecosystem == "pip" else None
    return pin.compiles or (role is not None and role.role == "extension")


def _compiled(variant: Variant, sources: ProjectSources) -> Iterator[Compilation]:
    """The extensions in the folders that the recipe installs, and those that are compiled when the program runs."""
    folders = {pin.url: at for at, step in enumerate(variant.steps) for pin in step.pins if pin.compiles}
    by_place = {os.path.abspath(folder): (folder, at) for folder, at in folders.items()}
    for extension in sources.extensions:
        if extension.by == "load":
            yield extension
        elif found := by_place.get(os.path.abspath(extension.folder)):
            yield extension._replace(folder=found[0], step=found[1])
