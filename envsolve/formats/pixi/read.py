"""pixi's manifest, as `pixi.toml` or under `[tool.pixi]`: one variant for each environment and platform."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

from envsolve.formats.context import Context
from envsolve.formats.extras import is_alternative
from envsolve.formats.pyproject.reading import DependencySet, Manifest, direct_address
from envsolve.formats.pyproject.standard import BASE, read_sets
from envsolve.formats.syntax.conda_syntax import channel_name, parse_matchspec, parse_package_address, parse_version
from envsolve.formats.syntax.pip_syntax import parse_constraint, parse_requirement
from envsolve.formats.syntax.toml_nodes import TomlNode
from envsolve.model.spec import Mention, Pin, Source, Spec, Step, Variant
from envsolve.model.text import Document
from envsolve.model.versions import canonical, numbers

CUDA = "CONDA_OVERRIDE_CUDA"
"""pixi solves for the CUDA that the manifest declares, whatever the host has. This is how conda says the same."""
_CONDA_TABLES = ("build-dependencies", "host-dependencies", "dependencies")


def read(document: Document, context: Context) -> Spec:
    reading = Manifest.of(document, context)
    return reading.spec("pixi", Workspace(reading).variants())


@dataclass(frozen=True, slots=True)
class Platform:
    """An entry of `platforms`: a subdir, or a table that adds a name and virtual packages to one."""

    node: TomlNode

    @property
    def subdir(self) -> str:
        return self.node.text or self.node["platform"].text or self.node["name"].text

    @property
    def cuda(self) -> TomlNode:
        return self.node["cuda"]["driver"] or self.node["cuda"]

    @property
    def name(self) -> str:
        suffix = f"-cuda-{self.cuda.text.replace('.', '-')}" if self.cuda.text else ""
        return self.node["name"].text or self.subdir + suffix

    def matches(self, selector: str) -> bool:
        family = self.subdir.partition("-")[0]
        families = (self.subdir, family, "unix" if family != "win" else "windows", "macos" * (family == "osx"))
        return selector in families or fnmatchcase(self.name, selector)


@dataclass(frozen=True, slots=True)
class PixiEnvironment:
    """One environment on one platform."""

    name: str
    platform: Platform
    features: tuple[TomlNode, ...]
    """The one that takes precedence first."""

    def layers(self, feature: TomlNode) -> list[TomlNode]:
        """A feature's own tables and then those of its targets, which override them."""
        targets = feature["target"].children.values()
        return [feature, *(target for target in targets if self.platform.matches(target.key))]

    @property
    def cuda(self) -> TomlNode:
        """The highest CUDA version declared; a missing node when there is none."""
        declared = [feature["system-requirements"]["cuda"] for feature in self.features]
        return max([self.platform.cuda, *declared], key=lambda node: numbers(node.text))


class Workspace:
    def __init__(self, reading: Manifest) -> None:
        self._reading = reading
        embedded = reading.root["tool"]["pixi"]
        self._embedded = bool(embedded["workspace"] or embedded["project"])
        self.default = embedded if self._embedded else reading.root
        """The default feature, which is the manifest's top level."""
        self.header = self.default["project"] if not self.default["workspace"] else self.default["workspace"]
        self._sets = read_sets(reading) if self._embedded else None

    def variants(self) -> Iterator[Variant]:
        environments = list(self.environments())
        declared = {(each.platform.subdir, bool(each.cuda.text)) for each in environments}
        named = any(is_alternative(each.name) for each in environments)
        python = self._reading.python(self._reading.root["project"]["requires-python"]) if self._embedded else None
        for environment in environments:
            subdir = environment.platform.subdir
            yield Variant(
                (self._conda_step(environment), self._pypi_step(environment)),
                environment.name,
                python=python,
                platform=subdir,
                variables=self._activation(environment),
                optional=named or {(subdir, True), (subdir, False)} <= declared,
            )

    def environments(self) -> Iterator[PixiEnvironment]:
        tables = {"default": self.default["environments"]["default"], **self.default["environments"].children}
        platforms = [Platform(node) for node in self.header["platforms"].items] or [Platform(self.header["platforms"])]
        for name, table in tables.items():
            features = [table] if isinstance(table.value, dict) else []
            features += [self.default["feature"][each] for each in (table["features"].texts or table.texts)]
            own = [feature["platforms"].texts for feature in features if feature["platforms"].texts]
            if table["no-default-feature"].value is not True:
                features.append(self.default)
            for platform in platforms + _added_platforms(features, platforms):
                if all(platform.name in names or platform.subdir in names for names in own):
                    several = sum(other.subdir == platform.subdir for other in platforms) > 1
                    yield PixiEnvironment(f"{name}/{platform.name}" if several else name, platform, tuple(features))

    def channels(self, environment: PixiEnvironment) -> list[TomlNode]:
        """The entries of every `channels` list, in order of priority."""
        lists = [feature["channels"] for feature in environment.features if feature is not self.default]
        if self.default in environment.features or not any(lists):
            lists.append(self.header["channels"])
        entries = [item for each in lists for item in each.items]
        return sorted(entries, key=lambda item: -(item["priority"].value if type(item["priority"].value) is int else 0))

    def _conda_step(self, environment: PixiEnvironment) -> Step:
        pins = [pin for entry in self._entries(environment, *_CONDA_TABLES) for pin in self._conda_pin(entry)]
        limits = [pin for entry in self._entries(environment, "constraints") for pin in self._conda_pin(entry)]
        channels: dict[str, Source] = {}
        for item in self.channels(environment):
            for source in self._reading.source("channel", item["channel"] or item):
                channels.setdefault(source.address, source)
        priorities = [each["channel-priority"].text for each in (*environment.features, self.header)]
        strict = next(filter(None, priorities), "strict") == "strict"
        return Step(
            "conda",
            (*pins, *(pin._replace(only_constrains=True) for pin in limits)),
            tuple(channels.values()),
            self._reading.span(self.default["dependencies"] or self.header),
            options=frozenset(["override-channels", *(["strict-channel-priority"] if strict else [])]),
            variables={CUDA: environment.cuda.text},
        )

    def _pypi_step(self, environment: PixiEnvironment) -> Step:
        pins = [pin for entry in self._entries(environment, "pypi-dependencies") for pin in self._pypi_pin(entry)]
        indexes = {pin.name: pin.source for pin in pins}
        standard = [pin for feature in environment.features for pin in self._standard_pins(feature)]
        pins += [pin._replace(source=indexes.get(pin.name, "")) for pin in standard]
        tables = self.pypi_options(environment)
        overrides = [entry for table in tables for entry in self._reading.entries(table["dependency-overrides"])]
        for override in (pin for entry in overrides for pin in self._pypi_pin(entry)):
            others = [pin for pin in pins if pin.name != override.name]
            pins = [*others, override._replace(only_constrains=len(others) == len(pins), overrides=True)]
        strategies = [f"index-strategy={table['index-strategy'].text}" for table in tables if table["index-strategy"]]
        span = self._reading.span(self.default["pypi-dependencies"] or self.header)
        sources = tuple(source for table in tables for source in self._indexes(table))
        return Step("uv", tuple(pins), sources, span, options=frozenset(strategies[:1]))

    def pypi_options(self, environment: PixiEnvironment) -> list[TomlNode]:
        return [each["pypi-options"] for each in (*environment.features, self.header) if each["pypi-options"]]

    def _indexes(self, table: TomlNode) -> Iterator[Source]:
        yield from self._reading.source("index", table["index-url"])
        for item in table["extra-index-urls"].items:
            yield from self._reading.source("extra-index", item)
        for item in table["find-links"].items:
            yield from self._reading.source("find-links", item["url"] or item["path"])

    def _standard_pins(self, feature: TomlNode) -> list[Pin]:
        """In a `pyproject.toml` the base set belongs to the default feature, and each extra or group is a feature."""
        if not self._sets:
            return []
        name = canonical(feature.key)
        choices = [BASE] if feature is self.default else [DependencySet("extra", name), DependencySet("group", name)]
        return [pin for choice in choices for pin in self._sets.wanted(choice, with_base=False).pins]

    def _entries(self, environment: PixiEnvironment, *tables: str) -> Iterator[TomlNode]:
        for feature in environment.features[::-1]:
            found = [layer[table] for layer in environment.layers(feature) for table in tables]
            yield from {entry.key.lower(): entry for each in found for entry in self._reading.entries(each)}.values()

    def _conda_pin(self, entry: TomlNode) -> list[Pin]:
        span = self._reading.entry_span(entry)
        shared = self.header["dependencies"][entry.key]
        table = shared if entry["workspace"].value is True and shared else entry
        with self._reading.tolerating(span):
            if table["url"].text.endswith((".conda", ".tar.bz2")):
                return [parse_package_address(table["url"].text, span)]
            pin = parse_matchspec(entry.key, span)
            constraint = parse_version(_version(table) or "*")
            build = (entry["build"].text or table["build"].text).lower()
            channel = channel_name(entry["channel"].text or table["channel"].text)
            return [pin._replace(constraint=constraint, build=build, source=channel, url=direct_address(table))]
        return []

    def _pypi_pin(self, entry: TomlNode) -> list[Pin]:
        span = self._reading.entry_span(entry)
        with self._reading.tolerating(span):
            version, marker = _version(entry).strip(), entry["env-markers"].text
            pin = parse_requirement(f"{entry.key}; {marker}" if marker else entry.key, span)._replace(
                constraint="" if version == "*" else parse_constraint(re.sub(r"^(?=\d)", "==", version)),
                source=entry["index"].text,
                extras=tuple(map(canonical, entry["extras"].texts)),
            )
            pins = [self._reading.addressed(pin, direct_address(entry))]
            if self._sets and pin.name == self._sets.name:
                choices = [DependencySet("extra", extra) for extra in pin.extras]
                pins += [each for choice in choices for each in self._sets.wanted(choice, with_base=False).pins]
            return pins
        return []

    def _activation(self, environment: PixiEnvironment) -> dict[str, Mention]:
        layers = [layer for feature in environment.features[::-1] for layer in environment.layers(feature)]
        entries = [entry for layer in layers for entry in layer["activation"]["env"].children.values()]
        return {entry.key: Mention(entry.text, self._reading.span(entry)) for entry in entries}


def _added_platforms(features: list[TomlNode], declared: list[Platform]) -> list[Platform]:
    """Those that only a feature lists."""
    known = {name for platform in declared for name in (platform.name, platform.subdir)}
    listed = {item.text: item for feature in features for item in feature["platforms"].items}
    return [Platform(item) for name, item in listed.items() if name not in known and re.fullmatch(r"\w+-\w+", name)]


def _version(entry: TomlNode) -> str:
    version = entry["version"] if isinstance(entry.value, dict) else entry
    if version and not isinstance(version.value, str):
        raise ValueError("expected a version in quotes")
    return version.text
