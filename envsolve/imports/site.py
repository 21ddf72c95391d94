"""A solved set as Python would see it once installed: which modules exist, and which names each has."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from envsolve.imports import facts, lazy
from envsolve.imports.facts import OPAQUE, ModuleFacts, NameUse
from envsolve.indexes.contents import Contents
from envsolve.matrix.catalogue import Matrix
from envsolve.model.versions import numbers

_MODULE_FILE = re.compile(r"(.*?)(?:/__init__)?(?:\.[\w-]+)??\.(?:py|pyc|pyx|so|pyd)")


class SiteModule(NamedTuple):
    name: str
    contents: Contents
    path: str
    """Empty for a folder without `__init__.py`."""

    @property
    def is_package(self) -> bool:
        return not self.path or "/__init__." in self.path


class Site:
    def __init__(self, releases: Iterable[Contents], matrix: Matrix) -> None:
        self.releases = {contents.file.name: contents for contents in releases}
        self.matrix = matrix
        self._listing = {row["module"]: row for row in matrix.table("lazy_modules")}
        self.suppliers: dict[str, list[Contents]] = {}
        """By top-level module."""
        for contents in self.releases.values():
            for top in top_level(contents):
                self.suppliers.setdefault(top, []).append(contents)
        self.find = cache(self._find)
        self.facts = cache(self._facts)

    def with_release(self, contents: Contents) -> Site:
        return Site([*self.releases.values(), contents], self.matrix)

    def sharing(self) -> dict[str, list[Contents]]:
        """The top-level packages that several distributions write, each with a compiled module of the same name."""
        found = {
            top: [each for each in suppliers if _modules(each).get(f"{top}.{top}", "").endswith((".so", ".pyd"))]
            for top, suppliers in self.suppliers.items()
            if len(suppliers) > 1
        }
        return {top: writers for top, writers in found.items() if len(writers) > 1}

    def lacks_module(self, name: str) -> SiteModule | None:
        """The package that is sure not to hold this submodule."""
        parent = self.find(name.rpartition(".")[0])
        if not parent or self.find(name) or not parent.contents.file.tags:
            return None
        parts = parent.name.split(".")
        above = [own for length in range(len(parts)) if (own := self.find(".".join(parts[: length + 1])))]
        # A folder without `__init__.py` may be shared with a distribution that was not read.
        made = any(self.facts(own).makes_modules and own.name not in self._listing for own in above)
        return None if made or not parent.path or name.rpartition(".")[2] in self.facts(parent).names else parent

    def lacks_name(self, module: SiteModule, name: str, seen: frozenset[str] = frozenset()) -> bool:
        """Whether a module is sure to have no such attribute or submodule."""
        own = self.facts(module)
        if name in own.names or name.startswith("__") or self.find(f"{module.name}.{name}"):
            return False
        if not module.path or (module.is_package and not module.contents.file.tags):
            return False
        if row := self._listing.get(module.name):
            unlisted = lazy.lacks(row, module.contents, module.path, name) and not self._starred(module, name)
            return unlisted or (row["lists"] == "removed" and self._removed(module, name))
        return self._none_made(module, name, seen) and not lazy.in_stub(module.contents, module.path, name)

    def _none_made(self, module: SiteModule, name: str, seen: frozenset[str]) -> bool:
        """Whether neither the module's own code nor an `import *` in it can bring a name."""
        own = self.facts(module)
        stars = (self.find(star) for star in own.stars if star not in seen)
        seen |= {module.name}
        return not own.makes_names and all(star and self.lacks_name(star, name, seen) for star in stars)

    def submodule(self, module: SiteModule, name: str) -> SiteModule | None:
        """The module that an attribute is sure to be."""
        own, dotted = self.facts(module), f"{module.name}.{name}"
        target = own.names.get(name, dotted)
        if target != dotted or not (found := self.find(dotted)) or name in self.facts(found).names:
            return None  # `from .plot import *` often replaces the module `plot` with a function of that name.
        sure = name in own.names or module.name in self._listing or self._none_made(module, name, frozenset())
        return found if sure else None

    def loaded_for(self, module: SiteModule, name: str) -> NameUse | None:
        """The import that a listing module makes when one of its names is asked for."""
        if self._listing.get(module.name, {}).get("lists") != "quoted":
            return None
        holder, _, attribute = self.facts(module).names.get(name, "").rpartition(".")
        if not holder and len(defining := self._defining(module, name)) == 1:
            holder, attribute = defining[0].name, name
        return NameUse("from", holder, attribute, 0) if holder.startswith(f"{module.name}.") else None

    def _removed(self, module: SiteModule, name: str) -> bool:
        """For the few releases that dropped a name before they began to list it as dropped."""
        release = numbers(module.contents.file.version)
        return any(
            numbers(row["version"]) <= release < (numbers(row["restored"]) or (9999,))
            for row in self.matrix.table("api_removals")
            if row["form"] == "name" and f"{module.name}.{name}" in row["pattern"].split()
        )

    def _starred(self, module: SiteModule, name: str) -> bool:
        return self._listing[module.name]["lists"] != "removed" and bool(self._defining(module, name))

    def _defining(self, module: SiteModule, name: str) -> list[SiteModule]:
        """The modules under this one's `import *` that define a name themselves."""
        own = self.facts(module)
        stars = tuple(f"{star}." for star in own.stars)
        if not stars or name in own.names:
            return []
        paths = lazy.mentioning(module.contents, module.name.replace(".", "/"), name)
        found = (self.find(_module_name(path)) for path in paths)
        return [each for each in found if each and f"{each.name}.".startswith(stars) and self._defines(each, name)]

    def _defines(self, module: SiteModule, name: str) -> bool:
        def search() -> bool:
            pattern = rb"(?m)^(?:\s*(?:class|def) %b\b|\s*%b\s*[:=])|^[^#\n]*[\"']%b[\"'],?\]?$"
            return bool(re.search(pattern % ((name.encode(),) * 3), module.contents.read(module.path)))

        quoted_or_defined = module.contents.remember(f"defines {module.path} {name}", search)
        return quoted_or_defined and name in self.facts(module).names

    def _find(self, name: str) -> SiteModule | None:
        suppliers = self.suppliers.get(name.partition(".")[0], ())
        found = [SiteModule(name, each, _modules(each)[name]) for each in suppliers if name in _modules(each)]
        return max(found, key=lambda module: bool(module.path), default=None)

    def _facts(self, module: SiteModule) -> ModuleFacts:
        if not module.path.endswith(".py"):
            return OPAQUE if module.path else ModuleFacts({}, [], [], [])
        package = module.name if module.is_package else module.name.rpartition(".")[0]
        stored = module.contents.remember(module.path, lambda: facts.of(module.contents.read(module.path), package))
        own = ModuleFacts(*stored)
        folder = module.path.rpartition("/")[0]
        beside = (path for path in (module.contents.members if own.scans else ()) if path.rpartition("/")[0] == folder)
        scanned = [NameUse("import", _module_name(path), "", 0) for path in beside if path.endswith(own.scans)]
        return own._replace(uses=[*(NameUse(*use) for use in own.uses), *scanned])


@cache
def top_level(contents: Contents) -> frozenset[str]:
    names = {path.partition("/")[0].partition(".")[0] for path in contents.members}
    return frozenset(filter(str.isidentifier, names))


@cache
def _modules(contents: Contents) -> dict[str, str]:
    """Paths by module name. As in Python, a package comes before a compiled module, and that before a source file."""
    found: dict[str, str] = {}
    for path in sorted(contents.members, key=lambda path: ("/__init__." in path, not path.endswith((".py", ".pyc")))):
        if name := _module_name(path):
            found[name] = path
            while (name := name.rpartition(".")[0]) and name not in found:
                found[name] = ""
    return found


def _module_name(path: str) -> str:
    match = _MODULE_FILE.fullmatch(path)
    return match[1].replace("/", ".") if match else ""
