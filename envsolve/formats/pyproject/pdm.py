"""`[tool.pdm]`: sources, which PDM merges as pip does, and overrides."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase

from envsolve.formats.pyproject.reading import Manifest
from envsolve.formats.pyproject.standard import Wanted
from envsolve.formats.syntax.pip_syntax import parse_requirement
from envsolve.formats.syntax.toml_nodes import TomlNode
from envsolve.model.spec import Pin, Source, Step
from envsolve.model.versions import canonical


def step(reading: Manifest, wanted: Wanted) -> Step:
    table = reading.root["tool"]["pdm"]
    overrides = {pin.name: pin for pin in _overrides(reading, table["resolution"]["overrides"])}
    asked = {pin.name for pin in wanted.pins}
    pins = [pin for pin in wanted.pins if pin.name not in overrides]
    pins += [pin._replace(only_constrains=name not in asked, overrides=True) for name, pin in overrides.items()]
    ordered = table["resolution"]["respect-source-order"].value is True
    return Step(
        "pip",
        tuple(_bound(pin, table["source"].items) for pin in pins),
        tuple(_sources(reading, table["source"].items)),
        options=frozenset(["index-strategy=unsafe-first-match"] if ordered else []),
    )


def _overrides(reading: Manifest, table: TomlNode) -> Iterator[Pin]:
    for entry in reading.entries(table):
        joint = " @ " if "://" in entry.text else "==" if entry.text[:1].isdigit() else ""
        with reading.tolerating(reading.entry_span(entry)):
            yield parse_requirement(entry.key + joint + entry.text, reading.entry_span(entry))


def _bound(pin: Pin, sources: list[TomlNode]) -> Pin:
    for source in sources if not pin.url else ():
        if any(fnmatchcase(pin.name, canonical(glob)) for glob in source["include_packages"].texts):
            return pin._replace(source=source["url"].text)
    return pin


def _sources(reading: Manifest, sources: list[TomlNode]) -> Iterator[Source]:
    for source in sources:
        if "*" in source["exclude_packages"].texts:
            continue
        if source["type"].text == "find_links":
            yield from reading.source("find-links", source["url"])
        else:
            yield from reading.source("index" if source["name"].text == "pypi" else "extra-index", source["url"])
