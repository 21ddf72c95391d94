"""`[tool.uv]`: indexes, per-package sources, conflicts, constraints and overrides."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from fnmatch import fnmatch

from envsolve.formats.context import Context
from envsolve.formats.pyproject import markers
from envsolve.formats.pyproject.reading import DependencySet, Manifest, direct_address
from envsolve.formats.pyproject.standard import Wanted
from envsolve.formats.pyproject.ties import Tie, tied
from envsolve.formats.syntax.toml_nodes import TomlNode
from envsolve.model.errors import InputError
from envsolve.model.spec import Pin, Source, Step
from envsolve.model.versions import canonical

_SETTINGS = ("index-strategy", "resolution")
"""`torch-backend` is not among them: only `uv pip` heeds it, and a project is installed by `uv sync`."""


class Uv:
    def __init__(self, reading: Manifest) -> None:
        self._reading = reading
        own = reading.root["tool"]["uv"]
        workspace = None if own["workspace"] else _workspace(reading)
        self._tables = [(each, each.root["tool"]["uv"]) for each in (reading, workspace) if each]
        self._settings = [*_configuration(reading), *self._tables]
        self._addresses = {
            index["name"].text: index["url"].text for _, table in self._tables[::-1] for index in table["index"].items
        }
        self._entries = {
            canonical(entry.key): (owner, entry)
            for owner, table in self._tables[::-1]
            for entry in owner.entries(table["sources"])
        }
        self._constraints = reading.requirements(own["constraint-dependencies"])
        self._overrides = reading.requirements(own["override-dependencies"])
        self._excluded = set(map(canonical, own["exclude-dependencies"].texts))

    @property
    def in_use(self) -> bool:
        return any(table for _, table in self._settings)

    def conflicting(self) -> set[DependencySet]:
        sides = [side for conflict in self._tables[0][1]["conflicts"].items for side in conflict.items]
        return {choice_of(side) for side in sides} - {DependencySet()}

    def step(self, wanted: Wanted) -> Step:
        pins = [pin for pin in self._overridden(wanted.pins) if pin.name not in self._excluded]
        pins += [pin._replace(only_constrains=True) for pin in self._constraints]
        pins = [each for pin in pins for each in tied(self._reading, pin, self.ties(pin.name, wanted))]
        return Step("uv", tuple(pins), tuple(self._sources()), options=frozenset(self._options()))

    def phases(self, step: Step) -> tuple[Step, ...]:
        """uv installs the packages that are built without isolation after all the others."""
        names = {canonical(name) for _, table in self._settings for name in table["no-build-isolation-package"].texts}
        later = tuple(pin for pin in step.pins if pin.name in names and not pin.only_constrains)
        if not later:
            return (step,)
        first = tuple(pin for pin in step.pins if pin not in later)
        options = step.options | {"no-build-isolation"}
        return step._replace(pins=first), step._replace(pins=later, options=options)

    def ties(self, name: str, wanted: Wanted) -> list[Tie]:
        """The entries of `[tool.uv.sources]` that apply to a package in one variant."""
        if name not in self._entries:
            return []
        owner, entries = self._entries[name]
        ties = []
        for entry in entries.each:
            choice = choice_of(entry)
            if choice.kind and choice.name not in (wanted.extras if choice.kind == "extra" else wanted.groups):
                continue
            with owner.tolerating(owner.entry_span(entry)):
                marker = markers.settle(entry["marker"].text, wanted.extras)
                if marker is not None:
                    ties.append(Tie(entry, marker, self._index(entry), self._address(owner, entry, name)))
        return [tie for tie in ties if choice_of(tie.node).kind and not tie.marker] or ties

    def _index(self, entry: TomlNode) -> str:
        name = entry["index"].text
        if name and name not in self._addresses:
            raise ValueError(f"no `[[tool.uv.index]]` is named `{name}`")
        return self._addresses[name] if name else ""

    def _address(self, owner: Manifest, entry: TomlNode, name: str) -> str:
        if entry["workspace"].value is True:
            return f"./{name}"
        if entry["path"].text and owner is not self._reading:
            return os.path.relpath(os.path.join(owner.directory, entry["path"].text), self._reading.directory or ".")
        return direct_address(entry)

    def _overridden(self, pins: list[Pin]) -> list[Pin]:
        """An override takes the place of every requirement on its package, but asks for nothing by itself."""
        overridden = {pin.name for pin in self._overrides}
        asked = {pin.name: pin for pin in pins if pin.name in overridden}
        return [pin for pin in pins if pin.name not in overridden] + [
            pin._replace(only_constrains=pin.name not in asked, overrides=True) for pin in self._overrides
        ]

    def _sources(self) -> Iterator[Source]:
        for owner, table in self._settings:
            for index in table["index"].items:
                if index["format"].text == "flat" and index["explicit"].value is not True:
                    yield from owner.source("find-links", index["url"])
                elif index["explicit"].value is not True:
                    yield from owner.source("index" if index["default"].value is True else "extra-index", index["url"])
            yield from owner.source("index", table["index-url"])
            for address in table["extra-index-url"].each:
                yield from owner.source("extra-index", address)
            for address in table["find-links"].each:
                yield from owner.source("find-links", address)
            if table["no-index"].value is True:
                yield Source("no-index", "", owner.entry_span(table["no-index"]))

    def _options(self) -> Iterator[str]:
        for name in _SETTINGS:
            if value := next((table[name].text for _, table in self._settings if table[name].text), ""):
                yield f"{name}={value}"
        yield from self._cut_off()
        if any(table["prerelease"].text == "allow" for _, table in self._settings):
            yield "pre"

    def _cut_off(self) -> Iterator[str]:
        for owner, table in self._settings:
            if table["exclude-newer-package"]:
                self._unmodelled(owner, table["exclude-newer-package"])
        owner, table = next((each for each in self._settings if each[1]["exclude-newer"]), self._settings[0])
        if (node := table["exclude-newer"]).value:
            stated = re.match(r"\d{4}-\d\d-\d\d", str(node.value))
            if day := stated[0] if stated else days_ago(node.text):
                yield f"exclude-newer={day}"
            else:
                self._unmodelled(owner, node)

    def _unmodelled(self, owner: Manifest, node: TomlNode) -> None:
        reason = f"`{node.key}` can change which versions uv picks, and is not modelled"
        at_hand = owner is self._reading or owner.document.path in self._reading.context.documents
        span = owner.entry_span(node) if at_hand else self._reading.document.span(0, 0)
        self._reading.gap("not-judged", reason, span, node.key)


def days_ago(duration: str) -> str:
    """The day that a cool-down such as `1 week` or `P7D` leads back to; empty for anything else."""
    found = re.fullmatch(r"(?i)(?:PT?)?(\d{1,4}) ?([hdw])[a-z]*", duration.strip())
    hours = int(found[1]) * {"h": 1, "d": 24, "w": 168}[found[2].lower()] if found else 0
    return str(date.today() - timedelta(hours=hours)) if found else ""


def choice_of(entry: TomlNode) -> DependencySet:
    """The extra or group that a source or one side of a conflict names."""
    if entry["extra"].text:
        return DependencySet("extra", canonical(entry["extra"].text))
    return DependencySet("group", canonical(entry["group"].text)) if entry["group"].text else DependencySet()


def _configuration(reading: Manifest) -> list[tuple[Manifest, TomlNode]]:
    path = os.path.join(reading.directory, "uv.toml")
    if not os.path.isfile(path):
        return []
    settings = Manifest.of(reading.context.load(path), reading.context)
    return [(settings, settings.root)]


def _workspace(member: Manifest) -> Manifest | None:
    """The nearest project above this one, if it counts this one as a member. Its sources then apply here."""
    own = folder = os.path.abspath(member.directory)
    while folder != (folder := os.path.dirname(folder)):
        path = os.path.join(folder, "pyproject.toml")
        if not os.path.isfile(path):
            continue
        path = path if os.path.isabs(member.document.path) else os.path.relpath(path)
        try:
            above = Manifest.of(Context(member.context.overrides).load(path), member.context)
        except InputError:
            return None
        table, place = above.root["tool"]["uv"]["workspace"], os.path.relpath(own, folder)
        listed, excluded = (
            any(fnmatch(place, os.path.normpath(glob)) for glob in table[key].texts) for key in ("members", "exclude")
        )
        return replace(above, gaps={}) if listed and not excluded else None
    return None
