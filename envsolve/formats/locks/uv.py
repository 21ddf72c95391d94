"""`uv.lock`: the project's base set, and one variant for each of its extras and groups."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from envsolve.formats.context import Context
from envsolve.formats.extras import is_alternative
from envsolve.formats.locks.lockfile import beside, lock_spec, pip_file
from envsolve.formats.locks.reach import Edge, Part, marked, reach
from envsolve.formats.locks.toml_lock import Locked, Table, TomlLock, inner, listed, one_of_each, tables, text, texts
from envsolve.formats.pyproject import markers
from envsolve.formats.pyproject.python_version import narrowed
from envsolve.formats.pyproject.reading import DependencySet
from envsolve.model.spec import Mention, Spec, Step, Variant
from envsolve.model.text import Document

_TABLES = {"extra": "optional-dependencies", "group": "dev-dependencies"}


def read(document: Document, context: Context) -> Spec:
    lock = TomlLock(document, "package")
    python = lock.python("requires-python", text(lock.root, "requires-python"))
    variants = _UvGraph(lock).variants(narrowed(python, os.path.dirname(document.path), context))
    return lock_spec(document, context, variants, lock.gaps, beside(document, "pyproject.toml"), "uv lock")


class _UvGraph:
    def __init__(self, lock: TomlLock) -> None:
        self._lock = lock
        self._packages = [_sourced(package) for package in lock.packages()]
        self._by_name: dict[str, list[Locked]] = {}
        for package in self._packages:
            self._by_name.setdefault(package.pin.name, []).append(package)
        self._manifest = inner(lock.root, "manifest")
        members = set(texts(self._manifest, "members"))
        self._members = [each for each in self._packages if each.pin.name in members or each.pin.url == "."]

    def variants(self, python: Mention | None) -> Iterator[Variant]:
        conflicts = [side for sides in listed(self._lock.root, "conflicts") for side in tables({"": sides}, "")]
        conflicting = {(kind, text(side, kind)) for side in conflicts for kind in _TABLES}
        for choice in self._choices():
            reached = reach(self._roots(choice), partial(self._edges, self._switches(choice)))
            pins = [marked(each, reached[each]) for each in self._packages if each in reached and each.pin.url != "."]
            optional = is_alternative(choice.name) or (bool(choice.name) and (choice.kind, choice.name) in conflicting)
            step = Step("uv", one_of_each(pins), resolved=True)
            yield Variant((step,), choice.label, python=python, optional=optional)

    def _choices(self) -> list[DependencySet]:
        found = [DependencySet()]
        for member in self._members:
            found += [DependencySet("extra", name) for name in inner(member.table, _TABLES["extra"])]
            found += [DependencySet("group", name) for name in inner(member.table, _TABLES["group"])]
        found += [DependencySet("group", name) for name in inner(self._manifest, "dependency-groups")]
        return list(dict.fromkeys(found))

    def _switches(self, choice: DependencySet) -> frozenset[str]:
        """The names by which markers refer to a choice, and to the members' extras that it asks for in turn."""
        names = set()
        for member in self._members if choice.kind else ():
            own = member.pin.name
            names.add(f"{choice.kind}-{len(own)}-{own}-{choice.name}")
            for edge in tables(inner(member.table, _TABLES[choice.kind]), choice.name):
                other = text(edge, "name")
                names.update(f"extra-{len(other)}-{other}-{extra}" for extra in texts(edge, "extra"))
        return frozenset(names)

    def _roots(self, choice: DependencySet) -> Iterator[Edge]:
        for member in self._members:
            yield (member, ""), markers.EVERYWHERE
            yield (member, choice.label), markers.EVERYWHERE
        loose = tables(self._manifest, "requirements")
        if choice.kind == "group":
            loose += tables(inner(self._manifest, "dependency-groups"), choice.name)
        for requirement in loose:
            yield from self._follow(requirement, frozenset(), None)
        if not self._members and not loose and not inner(self._manifest, "dependency-groups"):
            yield from (((each, ""), self._forks(each, frozenset())) for each in self._packages)

    def _edges(self, switches: frozenset[str], part: Part) -> Iterator[Edge]:
        package, label = part
        choice = DependencySet.labelled(label)
        holder = inner(package.table, _TABLES[choice.kind]) if label else package.table
        for edge in tables(holder, choice.name or "dependencies"):
            yield from self._follow(edge, switches, package)

    def _follow(self, edge: Table, switches: frozenset[str], origin: Locked | None) -> Iterator[Edge]:
        marker = self._lock.condition(text(edge, "marker"), origin.pin.span if origin else None, switches)
        for target in self._by_name.get(text(edge, "name"), ()) if marker is not None else ():
            if all(edge[key] == target.table.get(key) for key in ("version", "source") if key in edge):
                places = markers.places(marker) & self._forks(target, switches)
                for extra in ("", *texts(edge, "extra"), *texts(edge, "extras")):
                    yield (target, extra), places

    def _forks(self, package: Locked, switches: frozenset[str]) -> int:
        """Where its `resolution-markers` hold."""
        forks = texts(package.table, "resolution-markers")
        marker = self._lock.condition(" or ".join(forks), package.pin.span, switches)
        return 0 if marker is None else markers.places(marker)


def _sourced(package: Locked) -> Locked:
    source, pin = inner(package.table, "source"), package.pin
    if "registry" in source:
        return Locked(package.table, pin._replace(source=text(source, "registry")))
    address = next(
        (text(source, key) for key in ("url", "path", "directory", "editable", "virtual") if key in source), ""
    )
    if address.endswith(".whl"):
        with suppress(ValueError):
            pin = pin._replace(build=pip_file(address).build)
    return Locked(package.table, pin._replace(url=f"git+{text(source, 'git')}" if "git" in source else address))
