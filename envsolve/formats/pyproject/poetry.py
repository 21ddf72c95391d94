"""`[tool.poetry]`: dependencies, groups, extras and sources, alone or as additions to `[project]`."""

from __future__ import annotations

from envsolve.formats.pyproject import markers, poetry_versions
from envsolve.formats.pyproject.reading import DependencySet, Manifest, direct_address
from envsolve.formats.pyproject.standard import BASE, Sets, Wanted
from envsolve.formats.pyproject.ties import Tie, tied
from envsolve.formats.syntax.pip_syntax import parse_requirement
from envsolve.formats.syntax.toml_nodes import TomlNode
from envsolve.model.spec import Mention, Pin, Source, Step
from envsolve.model.versions import canonical


class Poetry:
    def __init__(self, reading: Manifest) -> None:
        self._reading = reading
        self._table = reading.root["tool"]["poetry"]
        self._addresses = {each["name"].text.lower(): each["url"].text for each in self._table["source"].items}
        self._supplemental = [each["url"].text for each in self._table["source"].items if _is_supplemental(each)]
        entries = reading.entries(self._table["dependencies"])
        self._main = {canonical(entry.key): entry for entry in entries if entry.key.lower() != "python"}
        self._only_adds: set[str] = set()

    def python(self) -> Mention | None:
        node = self._table["dependencies"]["python"]
        with self._reading.tolerating(self._reading.entry_span(node)):
            return self._reading.mention(node, poetry_versions.constraint(node.text))
        return None

    def add_to(self, sets: Sets) -> None:
        """Beside `project.dependencies`, Poetry's own table only says more about the packages named there."""
        standard = bool(sets.pins[BASE])
        named = {pin.name for choice, pins in sets.pins.items() if choice.kind != "group" for pin in pins}
        self._only_adds = set(self._main) if standard else named & set(self._main)
        optional: dict[str, list[Pin]] = {}
        for name, entry in self._main.items():
            for option in entry.each if name not in self._only_adds else ():
                pins = optional.setdefault(name, []) if option["optional"].value is True else sets.pins[BASE]
                pins += self._pins(name, option)
        for extra in self._reading.entries(self._table["extras"]):
            pins = [pin for name in extra.texts for pin in optional.get(canonical(name.partition("[")[0]), ())]
            sets.add(DependencySet("extra", canonical(extra.key)), pins)
        for group in self._reading.entries(self._table["group"]):
            choice = DependencySet("group", canonical(group.key))
            self._add_group(sets, choice, group["dependencies"])
            included = [DependencySet("group", canonical(name)) for name in group["include-groups"].texts]
            sets.includes.setdefault(choice, []).extend(included)
        if self._table["dev-dependencies"]:
            self._add_group(sets, DependencySet("group", "dev"), self._table["dev-dependencies"])

    def step(self, wanted: Wanted) -> Step:
        pins = [each for pin in wanted.pins for each in tied(self._reading, pin, self.ties(pin.name, wanted))]
        options = frozenset(f"supplemental={address}" for address in self._supplemental)
        return Step("poetry", tuple(map(self._supplemented, pins)), self._sources(), options=options)

    def ties(self, name: str, wanted: Wanted) -> list[Tie]:
        ties = []
        for option in self._main[name].each if name in self._only_adds else ():
            for pin in self._pins(name, option):
                marker = markers.settle(pin.marker, wanted.extras)
                if marker is not None:
                    ties.append(Tie(option, marker, pin.source, pin.url, pin.constraint))
        return ties

    def _add_group(self, sets: Sets, choice: DependencySet, table: TomlNode) -> None:
        entries = [entry for entry in self._reading.entries(table) if entry.key.lower() != "python"]
        sets.add(choice, [pin for entry in entries for option in entry.each for pin in self._pins(entry.key, option)])

    def _pins(self, name: str, option: TomlNode) -> list[Pin]:
        span = self._reading.entry_span(option)
        with self._reading.tolerating(span):
            version = option["version"] if isinstance(option.value, dict) else option
            if version and not isinstance(version.value, str):
                raise ValueError("expected a version in quotes")
            pin = parse_requirement(name, span)._replace(
                constraint=poetry_versions.constraint(version.text),
                source=self._address(option["source"].text),
                extras=tuple(map(canonical, option["extras"].texts)),
                marker=_marker(option),
            )
            return [self._reading.addressed(pin, direct_address(option))]
        return []

    def _address(self, source: str) -> str:
        if source.lower() not in (*self._addresses, "", "pypi"):
            raise ValueError(f"no `[[tool.poetry.source]]` is named `{source}`")
        return self._addresses.get(source.lower(), "") if source else ""

    def _supplemented(self, pin: Pin) -> Pin:
        """A supplemental source is asked only for what the others lack, as PyPI lacks every local version."""
        if self._supplemental and "+" in pin.exact and not pin.source and not pin.url:
            local = pin.exact.partition("+")[2]
            return pin._replace(source=max(self._supplemental, key=lambda address: local in address))
        return pin

    def _sources(self) -> tuple[Source, ...]:
        """Primary sources. The first takes PyPI's place, unless PyPI is listed too."""
        primary = [each for each in self._table["source"].items if not _is_supplemental(each) and not is_explicit(each)]
        keeps_pypi = any(not each["url"] for each in self._table["source"].items)
        return tuple(
            source
            for place, each in enumerate(primary)
            for source in self._reading.source("extra-index" if place or keeps_pypi else "index", each["url"])
        )


def is_explicit(source: TomlNode) -> bool:
    return source["priority"].text == "explicit"


def _is_supplemental(source: TomlNode) -> bool:
    later = source["priority"].text in ("supplemental", "secondary") or source["secondary"].value is True
    return later and bool(source["url"].text)


def _marker(option: TomlNode) -> str:
    platform = option["platform"].text
    marker = markers.both(
        option["markers"].text.strip(),
        poetry_versions.python_marker(option["python"].text),
        f"sys_platform == '{platform}'" if platform not in ("", "*") else "",
    )
    markers.places(marker)
    return marker
