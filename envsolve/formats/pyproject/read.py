"""`pyproject.toml`: the base set, and one variant for each extra or group on top of it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

from envsolve.formats.context import Context
from envsolve.formats.extras import is_alternative
from envsolve.formats.pyproject import pdm
from envsolve.formats.pyproject.poetry import Poetry
from envsolve.formats.pyproject.python_version import narrowed
from envsolve.formats.pyproject.reading import DependencySet, Manifest
from envsolve.formats.pyproject.standard import Wanted, read_sets
from envsolve.formats.pyproject.uv import Uv
from envsolve.model.spec import Spec, Step, Variant
from envsolve.model.text import Document

Tool = Literal["pixi", "poetry", "pdm", "uv", "pip"]
NO_SOURCES = "no-sources"
"""The option of a step whose installer reads no table of indexes."""


def read(document: Document, context: Context) -> Spec:
    reading = Manifest.of(document, context)
    tool = tool_of(reading)
    if tool == "pixi":
        from envsolve.formats.pixi.read import Workspace

        return reading.spec("pyproject", Workspace(reading).variants())
    return reading.spec("pyproject", _variants(reading, tool))


def as_package(reading: Manifest, installer: str) -> Spec:
    """The project as `pip install .` or `uv pip install .` sees it, whatever tool its authors use."""
    reading.context = replace(reading.context, installer=installer)
    standard = reading.project["dependencies"] or not reading.root["tool"]["poetry"]
    tool: Tool = "poetry" if not standard else "uv" if installer == "uv" else "pip"
    variants = (each for each in _variants(reading, tool, split=False) if not each.name.startswith("group:"))
    return reading.spec("pyproject", map(_without_sources, variants) if tool != "uv" else variants)


def _without_sources(variant: Variant) -> Variant:
    """pip knows nothing of the indexes that other tools' tables tie packages to."""
    pins = tuple(pin._replace(source="") for pin in variant.steps[0].pins)
    return variant._replace(steps=(Step("pip", pins, span=variant.steps[0].span, options=frozenset([NO_SOURCES])),))


def tool_of(reading: Manifest) -> Tool:
    """The user's word decides between pip and uv."""
    tool, wanted = _own_tool(reading), reading.context.installer
    return tool if tool not in ("pip", "uv") or wanted not in ("pip", "uv") else "uv" if wanted == "uv" else "pip"


def _own_tool(reading: Manifest) -> Tool:
    """The tool that installs a project: the one with dependencies or sources in it, or else with a lock beside it."""
    tool = reading.root["tool"]
    if reading.project is reading.root:
        return "uv"
    if tool["pixi"]["workspace"] or tool["pixi"]["project"]:
        return "pixi"
    poetry = any(tool["poetry"][key] for key in ("dependencies", "group", "dev-dependencies", "source"))
    if poetry and not (reading.root["project"]["dependencies"] and (tool["uv"]["sources"] or tool["uv"]["index"])):
        return "poetry"
    if tool["uv"]:
        return "uv"
    if any(tool["pdm"][key] for key in ("source", "resolution", "dev-dependencies")):
        return "pdm"
    lockers: tuple[Tool, ...] = ("uv", "poetry", "pdm")
    for locker in lockers:
        if os.path.isfile(os.path.join(reading.directory, f"{locker}.lock")):
            return locker
    return "poetry" if tool["poetry"] else "uv" if Uv(reading).in_use else "pip"


def _variants(reading: Manifest, tool: Tool, split: bool = True) -> Iterator[Variant]:
    project = reading.project
    sets, python = read_sets(reading), reading.python(project["requires-python"])
    conflicting: set[DependencySet] = set()
    install: Callable[[Wanted], Step] = partial(pdm.step, reading) if tool == "pdm" else _pip_step
    phases: Callable[[Step], tuple[Step, ...]] = partial(_steps, reading)
    if tool == "poetry":
        poetry = Poetry(reading)
        poetry.add_to(sets)
        install, python = poetry.step, poetry.python() or python
    elif tool == "uv":
        uv = Uv(reading)
        install, conflicting = uv.step, uv.conflicting()
        phases = phases if reading.root["tool"]["conda-lock"] else uv.phases
        python = narrowed(python, reading.directory, reading.context)
    holder = project["dependencies"] or reading.root["tool"]["poetry"]["dependencies"] or project
    for choice in sets.pins:
        step = install(sets.wanted(choice))._replace(span=reading.span(holder))
        optional = choice in conflicting or is_alternative(choice.name)
        yield Variant(phases(step) if split else (step,), choice.label, python=python, optional=optional)


def _pip_step(wanted: Wanted) -> Step:
    return Step("pip", tuple(wanted.pins))


def _steps(reading: Manifest, step: Step) -> tuple[Step, ...]:
    if not reading.root["tool"]["conda-lock"]["channels"]:
        return (step,)
    from envsolve.formats.pyproject import conda_lock

    return conda_lock.steps(reading, step)
