"""`poetry.lock`. From version 2.1 each package states its groups and markers; before, the edges have to be followed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from envsolve.formats.context import Context
from envsolve.formats.extras import is_alternative
from envsolve.formats.locks.lockfile import beside, lock_spec, pip_file
from envsolve.formats.locks.reach import Edge, Part, marked, reach
from envsolve.formats.locks.toml_lock import Locked, Table, TomlLock, inner, listed, one_of_each, text, texts
from envsolve.formats.pyproject import markers, poetry_versions
from envsolve.formats.pyproject.reading import DependencySet
from envsolve.model.errors import InputError
from envsolve.model.spec import Pin, Spec, Step, Variant
from envsolve.model.text import Document
from envsolve.model.versions import canonical, pip_allows


def read(document: Document, context: Context) -> Spec:
    lock, manifest = TomlLock(document, "package"), beside(document, "pyproject.toml")
    return lock_spec(document, context, _variants(lock, manifest, context), lock.gaps, manifest, "poetry lock")


def _variants(lock: TomlLock, manifest: str, context: Context) -> Iterator[Variant]:
    packages, python = [_sourced(package) for package in lock.packages()], None
    with suppress(ValueError):
        constraint = poetry_versions.constraint(text(inner(lock.root, "metadata"), "python-versions"))
        python = lock.python("python-versions", constraint, last=True)
    stated = any("groups" in package.table for package in packages)
    sets = _stated(lock, packages) if stated else _PoetryGraph(lock, packages).sets(_declared(manifest, context))
    seen: set[tuple[Pin, ...]] = set()
    for label, pins in sets:
        for source, kept in _by_source(pins).items():
            if source and kept in seen:
                continue
            seen.add(kept)
            name = "/".join(filter(None, (label, source)))
            optional = bool(source) or is_alternative(DependencySet.labelled(label).name)
            yield Variant((Step("poetry", kept, resolved=True),), name, python=python, optional=optional)


def _stated(lock: TomlLock, packages: list[Locked]) -> Iterator[tuple[str, list[Pin]]]:
    groups = dict.fromkeys(group for package in packages for group in texts(package.table, "groups"))
    choices = [DependencySet("extra", canonical(name)) for name in inner(lock.root, "extras")]
    for choice in [DependencySet(), *choices, *(DependencySet("group", name) for name in groups if name != "main")]:
        pins = []
        for package in packages:
            table, extras = package.table, [choice.name] * (choice.kind == "extra")
            active = [
                name for name in texts(table, "groups") if name == "main" or DependencySet("group", name) == choice
            ]
            written = [text(table, "markers") or text(inner(table, "markers"), name) for name in active]
            holding = [
                each for marker in written if (each := lock.condition(marker, package.pin.span, extras)) is not None
            ]
            if holding:
                pins.append(package.pin._replace(marker=" or ".join(dict.fromkeys(holding)) if all(holding) else ""))
        yield choice.label, pins


def _by_source(pins: list[Pin]) -> dict[str, tuple[Pin, ...]]:
    """Poetry can lock one package from two sources for the same place. Each source then makes an alternative."""
    taken: dict[str, list[Pin]] = {}
    rivals: dict[str, None] = {}
    for pin in pins:
        for other in taken.setdefault(pin.name, [])[-8:]:
            if other.source != pin.source and markers.places(pin.marker) & markers.places(other.marker):
                rivals.update(dict.fromkeys((other.source, pin.source)))
        taken[pin.name].append(pin)
    if not rivals:
        return {"": one_of_each(pins)}
    return {source.rstrip("/").rpartition("/")[2] or "pypi": _preferring(source, pins) for source in rivals}


def _preferring(source: str, pins: list[Pin]) -> tuple[Pin, ...]:
    return one_of_each(pins, lambda pin: pin.source == source)


def _declared(manifest: str, context: Context) -> tuple[Variant, ...]:
    from envsolve.formats.pyproject import read as pyproject

    apart = Context(context.overrides)
    with suppress(InputError):
        return pyproject.read(apart.load(manifest), apart).variants if manifest else ()
    return ()


class _PoetryGraph:
    def __init__(self, lock: TomlLock, packages: list[Locked]) -> None:
        self._lock = lock
        self._packages = packages
        self._by_name: dict[str, list[Locked]] = {}
        for package in packages:
            self._by_name.setdefault(package.pin.name, []).append(package)

    def sets(self, declared: tuple[Variant, ...]) -> Iterator[tuple[str, list[Pin]]]:
        """The manifest gives the roots. Without it, they are the packages that nothing else is sure to bring."""
        roots = {each.name: [edge for pin in each.steps[-1].pins for edge in self._asked(pin)] for each in declared}
        for label, edges in (roots if any(roots.values()) else {"": self._unasked()}).items():
            reached = reach(edges, self._edges)
            yield label, [marked(each, reached[each]) for each in self._packages if each in reached]

    def _asked(self, pin: Pin) -> Iterator[Edge]:
        locked = self._by_name.get(pin.name, [])
        fitting = [each for each in locked if pin.allows(each.pin.exact) and each.pin.url == pin.url]
        same = [each for each in fitting if each.pin.source.rstrip("/") == pin.source.rstrip("/")]
        return self._to(same or fitting or locked, pin.marker, pin.extras)

    def _unasked(self) -> list[Edge]:
        needed = {name for each in self._packages for name, edge in _dependencies(each) if "optional" not in edge}
        roots = [edge for name, locked in self._by_name.items() if name not in needed for edge in self._to(locked)]
        reached = {package.pin.name for package in reach(roots, self._edges)}
        unreached = [locked for name, locked in self._by_name.items() if name not in reached]
        return roots + [edge for locked in unreached for edge in self._to(locked)]

    def _edges(self, part: Part) -> Iterator[Edge]:
        package, extra = part
        offered = {canonical(name): name for name in inner(package.table, "extras")}
        asked = texts(inner(package.table, "extras"), offered.get(extra, ""))
        names = {canonical(match[0]) for line in asked if (match := re.match(r"[\w.-]+", line))}
        for name, edge in _dependencies(package):
            if name in names if extra else not edge.get("optional"):
                marker = self._lock.condition(text(edge, "markers"), package.pin.span, [extra])
                if marker is not None:
                    yield from self._to(self._fitting(name, text(edge, "version")), marker, texts(edge, "extras"))

    def _fitting(self, name: str, constraint: str) -> list[Locked]:
        locked = self._by_name.get(name, [])
        with suppress(ValueError):
            sides = poetry_versions.alternatives(constraint) if len(locked) > 1 else [""]
            return [each for each in locked if any(pip_allows(side, each.pin.exact) for side in sides)] or locked
        return locked

    def _to(self, targets: list[Locked], marker: str = "", extras: Sequence[str] = ()) -> Iterator[Edge]:
        for target in targets:
            places = markers.places(marker)
            with suppress(ValueError):
                if len(targets) > 1:
                    places &= markers.places(poetry_versions.python_marker(text(target.table, "python-versions")))
            yield from (((target, canonical(extra)), places) for extra in ("", *extras))


def _dependencies(package: Locked) -> Iterator[tuple[str, Table]]:
    table = inner(package.table, "dependencies")
    for name in table:
        for edge in listed(table, name):
            yield canonical(name), edge if isinstance(edge, dict) else {"version": edge}


def _sourced(package: Locked) -> Locked:
    source, pin = inner(package.table, "source"), package.pin
    kind, address = text(source, "type"), text(source, "url")
    if kind in ("", "legacy"):
        return Locked(package.table, pin._replace(source=address))
    if address.endswith(".whl"):
        with suppress(ValueError):
            pin = pin._replace(build=pip_file(address).build)
    return Locked(package.table, pin._replace(url=f"git+{address}" if kind == "git" else address))
