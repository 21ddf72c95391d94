"""The tables that every tool shares: `[project]` with its extras, and `[dependency-groups]`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from envsolve.formats.pyproject import markers
from envsolve.formats.pyproject.reading import DependencySet, Manifest
from envsolve.formats.syntax.toml_nodes import TomlNode
from envsolve.model.errors import InputError
from envsolve.model.spec import Pin
from envsolve.model.versions import canonical

BASE = DependencySet()


@dataclass(frozen=True, slots=True)
class Wanted:
    """The pins of one variant, and the extras and groups that are switched on in it."""

    pins: list[Pin]
    extras: frozenset[str]
    groups: frozenset[str]


@dataclass
class Sets:
    """A project's requirements, by the set that lists them."""

    name: str
    pins: dict[DependencySet, list[Pin]] = field(default_factory=lambda: {BASE: []})
    includes: dict[DependencySet, list[DependencySet]] = field(default_factory=dict)

    def add(self, choice: DependencySet, pins: Iterable[Pin]) -> None:
        self.pins.setdefault(choice, []).extend(pins)

    def wanted(self, choice: DependencySet, with_base: bool = True) -> Wanted:
        """A set with those that it refers to, through `include-group` or the project's own name."""
        pending = [(choice, ""), (BASE, "")] if with_base else [(choice, "")]
        seen: dict[DependencySet, str] = {}
        pins: list[Pin] = []
        while pending:
            current, condition = pending.pop()
            if current in seen:
                continue
            seen[current] = condition
            pending += [(group, condition) for group in self.includes.get(current, ())]
            for pin in self.pins.get(current, ()):
                marker = markers.both(pin.marker, condition) if condition else pin.marker
                if pin.name == self.name:
                    pending += [(DependencySet("extra", extra), marker) for extra in pin.extras]
                else:
                    pins.append(pin._replace(marker=marker) if condition else pin)
        extras, groups = (frozenset(each.name for each in seen if each.kind == kind) for kind in ("extra", "group"))
        return Wanted(_settled(pins, extras), extras, groups)


def _settled(pins: list[Pin], extras: frozenset[str]) -> list[Pin]:
    left = [(pin, markers.settle(pin.marker, extras)) for pin in pins]
    return [pin if marker == pin.marker else pin._replace(marker=marker) for pin, marker in left if marker is not None]


def read_sets(reading: Manifest) -> Sets:
    project, tool = reading.project, reading.root["tool"]
    sets = Sets(canonical(project["name"].text or tool["poetry"]["name"].text))
    sets.add(BASE, reading.requirements(project["dependencies"]))
    for extra in reading.entries(project["optional-dependencies"]):
        sets.add(DependencySet("extra", canonical(extra.key)), reading.requirements(extra))
    _add_dynamic(reading, sets)
    for group in reading.entries(reading.root["dependency-groups"]) + reading.entries(tool["pdm"]["dev-dependencies"]):
        _add_group(reading, sets, DependencySet("group", canonical(group.key)), group)
    if development := tool["uv"]["dev-dependencies"]:
        _add_group(reading, sets, DependencySet("group", "dev"), development)
    return sets


def _add_group(reading: Manifest, sets: Sets, choice: DependencySet, group: TomlNode) -> None:
    sets.add(choice, ())
    for item in reading.items(group):
        if other := item["include-group"].text:
            sets.includes.setdefault(choice, []).append(DependencySet("group", canonical(other)))
        else:
            sets.add(choice, reading.requirement(item))


def dynamic_files(root: TomlNode) -> dict[DependencySet, list[TomlNode]]:
    """The requirements files from which setuptools or Hatch fill the sets that are declared `dynamic`."""
    declared = root["project"]["dynamic"].texts
    setuptools, hatch = root["tool"]["setuptools"]["dynamic"], root.at(("tool", "hatch", "metadata", "hooks"))
    hook = hatch["requirements_txt"]
    files: dict[DependencySet, list[TomlNode]] = {}
    if "dependencies" in declared:
        files[BASE] = setuptools["dependencies"]["file"].each + hook["files"].each + hook["filename"].each
    if "optional-dependencies" in declared:
        for name, extra in (setuptools["optional-dependencies"] or hook["optional-dependencies"]).children.items():
            files[DependencySet("extra", canonical(name))] = (extra["file"] or extra).each
    return files


def _add_dynamic(reading: Manifest, sets: Sets) -> None:
    files = dynamic_files(reading.root)
    for choice, nodes in files.items():
        sets.add(choice, [pin for file in nodes for pin in _included(reading, file)])
    dynamic = reading.project["dynamic"]
    missing = {"dependencies", "optional-dependencies"} & set(dynamic.texts)
    missing -= {"optional-dependencies" if choice.kind else "dependencies" for choice, each in files.items() if each}
    if not missing or reading.root["tool"]["poetry"] or _add_from_setup(reading, sets, missing):
        return
    if "dependencies" in missing:
        reason = "the dependencies are dynamic, so only building the project would show them"
        reading.gap("not-judged", reason, reading.span(dynamic), "dependencies")


def _add_from_setup(reading: Manifest, sets: Sets, keys: set[str]) -> bool:
    from envsolve.formats.setup_files.declared import declared, setup_file

    if not (path := setup_file(reading.directory)):
        return False
    found = declared(reading.context.load(path), reading.context)
    for extra, pins in found.sets.items():
        if ("optional-dependencies" if extra else "dependencies") in keys:
            sets.add(DependencySet.labelled(extra), pins)
    reading.gaps.update(gap for gap in found.gaps.items() if "dependencies" in keys or gap[0].kind != "not-judged")
    return True


def _included(reading: Manifest, file: TomlNode) -> tuple[Pin, ...]:
    from envsolve.formats.requirements.read import include

    path = os.path.join(reading.directory, file.text)
    try:
        reading.context.load_included(path)
    except InputError as error:
        span = reading.span(file)
        raise InputError(f"included file {file.text}: {error.cause}", span.file, span.line) from None
    pins, _, gaps = include(path, reading.context)
    reading.gaps.update(dict.fromkeys(gaps))
    return pins
