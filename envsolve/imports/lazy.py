"""Modules that make their names at run time but also list them. `data/lazy_modules.csv` says where each list is."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from envsolve.imports import facts
from envsolve.indexes.contents import Contents
from envsolve.model.versions import numbers

Row = Mapping[str, str]


def lacks(row: Row, contents: Contents, path: str, name: str) -> bool:
    """Whether a listing module is sure to lack a name that its source does not bind."""
    files = [each for each in (path, *row["files"].split()) if each in contents.members]
    if row["lists"] == "removed":
        holders = row["names"].split()
        return name in contents.remember(f"removed {path}", lambda: _removed(contents, files, holders))
    listed = contents.remember(f"listed {path}", lambda: _listed(contents, files))
    if row["lists"] == "stubs" and len(files) < len(row["files"].split()) + 1:
        return False
    return name not in listed and not name.startswith("_") and not _set_by_compiled_code(row, contents, name)


def _set_by_compiled_code(row: Row, contents: Contents, name: str) -> bool:
    """`names` holds patterns for what the module's lists leave out, some with a first release: `int[1-7]>=2.6`."""
    entries = (entry.partition(">=") for entry in row["names"].split())
    return any(
        fnmatchcase(name, glob) and numbers(contents.file.version) >= numbers(first) for glob, _, first in entries
    )


def in_stub(contents: Contents, path: str, name: str) -> bool:
    """Whether the stub beside a module declares a name, as it does for those that compiled code sets."""
    stub = f"{path}i"
    return stub in contents.members and name in contents.remember(f"listed {stub}", lambda: _listed(contents, [stub]))


def mentioning(contents: Contents, package: str, name: str) -> list[str]:
    """The sources of a package in which a name occurs. It saves parsing thousands to follow a chain of `import *`."""

    def search() -> list[str]:
        sources = (path for path in contents.members if path.startswith(f"{package}/") and path.endswith(".py"))
        return [path for path in sources if name.encode() in contents.read(path)]

    return contents.remember(f"mentions {package} {name}", search)


def _listed(contents: Contents, files: list[str]) -> list[str]:
    """The names that the module quotes, and those that its stubs declare."""
    names: set[str] = set()
    for path in files:
        if path.endswith(".pyi"):
            names.update(facts.of(contents.read(path), "").names)
        elif tree := facts.parse(contents.read(path)):
            names.update(facts.strings(tree))
    return sorted(names)


def _removed(contents: Contents, files: list[str], holders: list[str]) -> list[str]:
    """The keys of the variables in which a module keeps the names that it refuses."""
    removed: set[str] = set()
    for tree in filter(None, (facts.parse(contents.read(path)) for path in files)):
        keys: dict[str, list[str]] = {}
        for node in sorted((each for each in ast.walk(tree) if isinstance(each, ast.Assign)), key=lambda n: n.lineno):
            if isinstance(target := node.targets[0], ast.Name):
                keys[target.id] = list(_keys(node.value, keys))
        removed.update(name for holder in holders for name in keys.get(holder, ()))
    return sorted(removed)


def _keys(node: ast.AST | None, known: Mapping[str, list[str]]) -> Iterator[str]:
    match node:
        case ast.Constant(str(name)):
            yield name
        case ast.Dict(items) | ast.Set(items) | ast.List(items):
            yield from (name for item in items for name in _keys(item, known))
        case ast.Tuple([first, *_]):
            yield from _keys(first, known)
        case ast.DictComp(generators=[ast.comprehension(iter=ast.Name(source))]):
            yield from known.get(source, ())
