"""`pixi.lock`, versions 4 to 7: one variant for each environment and platform."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from yaml import Node

from envsolve.formats.context import Context
from envsolve.formats.extras import is_alternative
from envsolve.formats.locks.lockfile import beside, conda_steps, lock_spec, pip_file
from envsolve.formats.syntax.conda_syntax import parse_package_address
from envsolve.formats.syntax.yaml_nodes import compose, items, mapping, scalar, span
from envsolve.model.spec import Gap, Pin, Source, Spec, Variant
from envsolve.model.text import Document

_UNUSED_LIST = re.compile(r"(?m)^  (?:depends|constrains|requires_dist|purls):\r?\n(?:  - [^\r\n]*\r?\n)+")


def read(document: Document, context: Context) -> Spec:
    lock = _Lock(document)
    manifest = beside(document, "pixi.toml", "pyproject.toml")
    return lock_spec(document, context, lock.variants(), lock.gaps, manifest, "pixi lock")


class _Lock:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._root = mapping(compose(replace(document, text=_UNUSED_LIST.sub(_as_comment, document.text))))
        records = map(mapping, items(self._root.get("packages")))
        self._records = {scalar(each.get("pypi") or each.get("url") or each.get("path")): each for each in records}
        self._platforms = {scalar(each.get("name")): each for each in map(mapping, items(self._root.get("platforms")))}
        self.gaps: list[Gap] = []

    def variants(self) -> Iterator[Variant]:
        environments = mapping(self._root.get("environments"))
        named = any(map(is_alternative, environments))
        for name, environment in environments.items():
            fields = mapping(environment)
            addresses = [mapping(channel).get("url", channel) for channel in items(fields.get("channels"))]
            channels = [Source("channel", scalar(node), span(self._document, node)) for node in addresses]
            indexes = [
                Source("extra-index" if place else "index", scalar(node), span(self._document, node))
                for place, node in enumerate(items(fields.get("indexes")))
            ]
            platforms = mapping(fields.get("packages"))
            subdirs = [scalar(self._platforms.get(key, {}).get("subdir")) or key for key in platforms]
            for subdir, (key, entries) in zip(subdirs, platforms.items(), strict=True):
                steps = conda_steps([pin for entry in items(entries) for pin in self._pin(entry)], channels, indexes)
                several = subdirs.count(subdir) > 1
                yield Variant(steps, f"{name}/{key}" if several else name, platform=subdir, optional=named or several)

    def _pin(self, entry: Node) -> list[Pin]:
        fields = mapping(entry)
        node = fields.get("conda") or fields.get("pypi") or fields.get("conda_source") or entry
        address, place = scalar(node), span(self._document, node)
        try:
            if "pypi" in fields:
                record = self._records.get(address, {})
                name, version, index = (scalar(record.get(key)) for key in ("name", "version", "index"))
                return [pip_file(address.removeprefix("direct+"), name, version)._replace(source=index, span=place)]
            if not address:
                raise ValueError("expected `conda:` or `pypi:` with an address")
            built_here = "conda_source" in fields or not re.search(r"://.*\.(?:conda|bz2)$|/.*-.*-", address[-400:])
            return [] if built_here else [parse_package_address(address, place)]
        except ValueError as error:
            self.gaps.append(Gap("unreadable", str(error), place))
            return []


def _as_comment(match: re.Match[str]) -> str:
    """Most of a lock is lists that an audit has no use for. As comments they keep every place and cost no nodes."""
    return "#" + match[0][1:].replace("\n ", "\n#")
