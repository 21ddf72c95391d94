"""Dockerfiles: each stage's base image and installs, followed into the files of the build context."""

from __future__ import annotations

import os
from collections.abc import Iterator

from envsolve.formats.context import Context
from envsolve.formats.dockerfile.build import stages
from envsolve.formats.dockerfile.files import BuildContext
from envsolve.formats.dockerfile.notes import DockerSpec
from envsolve.formats.dockerfile.stage import BASE, DockerBuild, Stage
from envsolve.matrix import packages
from envsolve.matrix.images import image
from envsolve.model.errors import InputError
from envsolve.model.spec import Pin, Spec, Step, Variant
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
    variants = [variant for stage, optional in judged for variant in _variants(stage, optional, len(built) > 1)]
    gaps = [gap for stage, _ in judged for each in (stage, *(s for s, _ in stage.copies)) for gap in each.gaps]
    context.documents.update(reading.context.documents)
    return DockerSpec(
        document.path,
        "dockerfile",
        tuple(variants),
        {**reading.context.documents, document.path: document},
        tuple(dict.fromkeys([*gaps, *reading.gaps])),
        notes=reading.notes,
    )


def _reading(document: Document, context: Context, root: str) -> DockerBuild:
    return DockerBuild(document, BuildContext(context.overrides, context.build_args, root=root))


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
    return any(key is not None for key, _ in stage.steps[inherited:])


def _compiles(stage: Stage) -> bool:
    stage.reading.spend(len(stage.steps) / 10)
    pins = (pin for _, step in stage.steps if step.installer in ("pip", "uv") for pin in step.pins)
    return any(pin.compiles or ((kind := packages.kind(pin.name, "pip")) and kind.role == "extension") for pin in pins)


def _variants(stage: Stage, optional: bool, named: bool) -> Iterator[Variant]:
    """The environment that the stage ends up in, then any other that holds GPU packages."""
    filled = list(dict.fromkeys(key for key, _ in reversed(stage.steps) if key is not None))
    main = active = stage.login or stage.on_path(stage.lookup("PATH"))
    others = [key for key in filled if key != active and _holds_gpu_packages(stage, key)]
    if not _holds_gpu_packages(stage, active):
        main = others[0] if others else active if active in filled or not filled else filled[0]
    variables = {name: stage.reading.mention(word) for name, word in stage.variables.items()}
    for key in dict.fromkeys([main, *others]):
        stage_name = (f"stage {stage.name}" if stage.name.isdigit() else stage.name) if named else ""
        name = stage_name if key == main else f"{stage_name} {key.removeprefix('envs/') or 'base'}".strip()
        stage.reading.notes.stages[name] = stage.bounds
        made = stage.environments.get(key)
        steps, python = _steps(stage, key), made.python if made else None
        yield Variant(steps, name, stage.image, python, stage.platform, variables, optional=optional)


def _holds_gpu_packages(stage: Stage, environment: str) -> bool:
    stage.reading.spend(len(stage.steps) / 10)
    pins = (pin for key, step in stage.steps if key == environment for pin in step.pins)
    kinds = (packages.kind(pin.name, pin.ecosystem) for pin in pins)
    return any(kind and kind.role != "dependency" for kind in kinds)


def _steps(stage: Stage, environment: str) -> tuple[Step, ...]:
    """An environment that does not see the image's packages starts by removing them."""
    made = stage.environments.get(environment)
    visible = {None, environment, made.sees if made else None}
    steps = [step for key, step in stage.steps if key in visible]
    known = image(stage.image.value) if stage.image and BASE not in visible else None
    if known and known.packages:
        pins = tuple(Pin(build.name, "pip") for build in known.packages)
        steps.insert(0, Step("pip", pins, options=frozenset({"uninstall"})))
    return tuple(steps)
