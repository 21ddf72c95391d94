"""`conda-lock.yml`: one variant for each platform, and one more for each category beyond the usual ones."""

from __future__ import annotations

import os
from collections.abc import Iterator
from shlex import quote

from yaml import Node

from envsolve.formats.context import Context
from envsolve.formats.extras import is_alternative
from envsolve.formats.locks.lockfile import beside, conda_steps, lock_spec, pip_file
from envsolve.formats.syntax.conda_syntax import parse_package_address
from envsolve.formats.syntax.yaml_nodes import compose, items, mapping, scalar, span
from envsolve.model.spec import Gap, Pin, Source, Spec, Variant
from envsolve.model.text import Document, Span

_INSTALLED_BY_DEFAULT = ("main", "dev")


def read(document: Document, context: Context) -> Spec:
    root = mapping(compose(document))
    metadata = mapping(root.get("metadata"))
    platforms: dict[str, dict[str, list[Pin]]] = {scalar(name): {} for name in items(metadata.get("platforms"))}
    gaps = []
    for node in items(root.get("package")):
        fields = mapping(node)
        place = span(document, fields.get("name", node))
        try:
            pin = _pin(fields, place)
        except ValueError as error:
            gaps.append(Gap("unreadable", str(error), place))
            continue
        for category in [scalar(each) for each in items(fields.get("categories"))] or [scalar(fields.get("category"))]:
            key = "" if category in _INSTALLED_BY_DEFAULT else category
            platforms.setdefault(scalar(fields.get("platform")), {}).setdefault(key, []).append(pin)
    addresses = [mapping(channel).get("url", channel) for channel in items(metadata.get("channels"))]
    channels = [Source("channel", scalar(address), span(document, address)) for address in addresses]
    sources = [scalar(source) for source in items(metadata.get("sources"))] or ["environment.yml"]
    files = " ".join(f"-f {quote(source)}" for source in sources)
    relock = f"conda-lock {files} --lockfile {quote(os.path.basename(document.path))}"
    return lock_spec(document, context, _variants(platforms, channels), gaps, beside(document, *sources), relock)


def _pin(fields: dict[str, Node], place: Span) -> Pin:
    name, version, address = (scalar(fields.get(key)) for key in ("name", "version", "url"))
    if not name or not address:
        raise ValueError("a locked package needs a name and an address")
    if scalar(fields.get("manager")) != "pip":
        return parse_package_address(address, place)
    return pip_file(address, name, "" if "source" in fields else version)._replace(span=place)


def _variants(platforms: dict[str, dict[str, list[Pin]]], channels: list[Source]) -> Iterator[Variant]:
    for platform, categories in platforms.items():
        for category in dict.fromkeys(["", *categories]):
            pins = {(pin.ecosystem, pin.name): pin for key in ("", category) for pin in categories.get(key, ())}
            steps = conda_steps(list(pins.values()), channels)
            yield Variant(steps, category, platform=platform, optional=is_alternative(category))
