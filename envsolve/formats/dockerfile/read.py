"""Dockerfiles: each stage's base image and installs, followed into the files of the build context."""

from __future__ import annotations

import os
from collections.abc import Iterator

from envsolve.formats.context import Context
from envsolve.formats.dockerfile.build import stages
from envsolve.formats.dockerfile.stage import DockerSpec, Stage
from envsolve.formats.shell import variants
from envsolve.formats.shell.files import SourceTree
from envsolve.formats.shell.state import ScriptReading
from envsolve.model.errors import InputError
from envsolve.model.spec import Spec, Variant
from envsolve.model.text import Document

MAX_CHARACTERS = 2**19


def read(document: Document, context: Context) -> Spec:
    if len(document.text) > MAX_CHARACTERS:
        raise InputError(f"larger than the limit of {MAX_CHARACTERS >> 10} KiB for a Dockerfile", document.path)
    if context.build_context and not os.path.isdir(context.build_context):
        raise InputError("the build context is not a directory", context.build_context)
    reading = _reading(document, context, context.build_context or os.path.dirname(document.path))
    built = stages(reading)
    if not context.build_context and (root := reading.context.likelier_root()):
        reading = _reading(document, context, root)
        built = stages(reading)
    judged = list(_judged(built, _target(built, context.stage, document), every=not context.stage))
    made = [(variant, stage) for stage, optional in judged for variant in _variants(stage, optional, len(built) > 1)]
    gaps = [gap for stage, _ in judged for each in (stage, *(s for s, _ in stage.copies)) for gap in each.gaps]
    context.documents.update(reading.context.documents)
    return DockerSpec(
        document.path,
        "dockerfile",
        tuple(variant for variant, _ in made),
        {**reading.context.documents, document.path: document},
        tuple(dict.fromkeys([*gaps, *reading.gaps])),
        notes=reading.notes,
        sources=reading.sources,
        matrix=context.matrix,
        stages={variant.name: stage for variant, stage in made},
    )


def _reading(document: Document, context: Context, root: str) -> ScriptReading:
    return ScriptReading(document, SourceTree.of(context, root), builds_image=True)


def _target(built: list[Stage], name: str, document: Document) -> Stage:
    matches = [stage for number, stage in enumerate(built) if name.lower() in ("", stage.name, str(number))]
    if not matches:
        names = ", ".join(stage.name for stage in built[:20])
        raise InputError(f"there is no stage `{name}`; the stages are {names}", document.path)
    return matches[-1]


def _judged(built: list[Stage], target: Stage, *, every: bool) -> Iterator[tuple[Stage, bool]]:
    """The target, then each stage whose installs no judged stage holds, and whether the target can do without it."""
    needed = {target}
    held: set[Stage] = set()
    for stage in reversed(built):
        needed.update(stage.needs if stage in needed else ())
    for stage in dict.fromkeys([target, *reversed(built)]):
        if stage is target or (stage not in held and _installs(stage) and (every or stage in needed)):
            yield stage, stage not in needed
            # A builder that compiles is judged all the same, since only there can its compiler be checked.
            held.update(other for other, _ in stage.copies if not _compiles(other))
            held.add(stage)
        if stage in held and stage.parent:
            held.add(stage.parent)


def _installs(stage: Stage) -> bool:
    inherited = len(stage.parent.steps) if stage.parent else 0
    compiles = len(stage.compilations) > (len(stage.parent.compilations) if stage.parent else 0)
    return compiles or any(key is not None for key, _ in stage.steps[inherited:])


def _compiles(stage: Stage) -> bool:
    stage.reading.spend(len(stage.steps) / 10)
    pins = (pin for _, step in stage.steps if step.installer in ("pip", "uv") for pin in step.pins)
    role = stage.reading.context.matrix.role
    builds = (pin.compiles or ((kind := role(pin.name, "pip")) and kind.role == "extension") for pin in pins)
    return bool(stage.compilations) or any(builds)


def _variants(stage: Stage, optional: bool, named: bool) -> Iterator[Variant]:
    name = (f"stage {stage.name}" if stage.name.isdigit() else stage.name) if named else ""
    return (variant._replace(optional=optional) for variant in variants.of(stage, name))
