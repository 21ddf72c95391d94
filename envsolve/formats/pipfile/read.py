"""A Pipfile: `[packages]`, and one variant for each other category on top of it.

Pipenv looks for a package in the first source alone, unless the package names another as its `index`.
"""

from __future__ import annotations

import re

from envsolve.formats.context import Context
from envsolve.formats.extras import is_alternative
from envsolve.formats.pyproject import markers
from envsolve.formats.pyproject.reading import Manifest, direct_address
from envsolve.formats.syntax.pip_syntax import parse_constraint, parse_requirement
from envsolve.formats.syntax.toml_nodes import TomlNode
from envsolve.model.spec import Pin, Spec, Step, Variant
from envsolve.model.text import Document
from envsolve.model.versions import canonical, minor

_NOT_CATEGORIES = ("source", "requires", "scripts", "pipenv", "pipfile", "packages")
_MARKER_KEYS = ("sys_platform", "platform_system", "platform_machine", "os_name", "python_version")


def read(document: Document, context: Context) -> Spec:
    reading = Manifest.of(document, context)
    root = reading.root
    stated = root["requires"]["python_version"] or root["requires"]["python_full_version"]
    python = reading.mention(stated, minor(stated.text) and f"=={minor(stated.text)}.*")
    sources = reading.source("index", root["source"][0]["url"])
    if root["pipenv"]["install_search_all_sources"].value is True:
        sources += [
            each for source in root["source"].items[1:] for each in reading.source("extra-index", source["url"])
        ]
    options = frozenset(["pre"] if root["pipenv"]["allow_prereleases"].value is True else [])
    base = _pins(reading, root["packages"])
    sets = {key: _pins(reading, table) for key, table in root.children.items() if key not in _NOT_CATEGORIES}
    variants = []
    for name, pins in {"": [], **{key: pins for key, pins in sets.items() if pins}}.items():
        step = Step("pip", (*base, *pins), tuple(sources), reading.span(root[name or "packages"]), options=options)
        variants.append(Variant((step,), name, python=python, optional=is_alternative(name)))
    return reading.spec("pipfile", variants)


def _pins(reading: Manifest, table: TomlNode) -> list[Pin]:
    found = []
    for entry in reading.entries(table):
        with reading.tolerating(reading.entry_span(entry)):
            found.append(_pin(reading, entry))
    return found


def _pin(reading: Manifest, entry: TomlNode) -> Pin:
    version = entry["version"] if isinstance(entry.value, dict) else entry
    if version and not isinstance(version.value, str):
        raise ValueError("expected a version in quotes")
    tests = [f"{key} {entry[key].text}" for key in _MARKER_KEYS if entry[key].text]
    marker = markers.both(entry["markers"].text, *tests)
    pin = parse_requirement(f"{entry.key}; {marker}" if marker else entry.key, reading.entry_span(entry))._replace(
        constraint="" if version.text.strip() == "*" else parse_constraint(re.sub(r"^(?=\d)", "==", version.text)),
        source=_address(reading.root["source"].items, entry["index"].text),
        extras=tuple(map(canonical, entry["extras"].texts)),
    )
    return reading.addressed(pin, direct_address(entry))


def _address(sources: list[TomlNode], name: str) -> str:
    """Empty for the first source, which serves every package."""
    named = next((source for source in sources if source["name"].text == name), None)
    if name and not named and name != "pypi":
        raise ValueError(f"no `[[source]]` is named `{name}`")
    return named["url"].text if name and named and named is not sources[0] else ""
