"""What a project's own code needs of other packages while it is imported, and how much of the project needs it."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import PurePath
from typing import NamedTuple

from envsolve.imports import facts
from envsolve.imports.facts import ModuleFacts, NameUse
from envsolve.model import walking
from envsolve.model.text import Span

_MOST_FILES = 3000
_LARGEST_FILE = 2**20
_NAMES_ENTRY_POINTS = r"(?i)readme|pyproject\.toml$|setup\.(?:py|cfg)$"
_NOT_THE_PRODUCT = re.compile(r"(?:^|/)(?:(?:tests?|docs?|build)/|(?:setup|conftest|hubconf|test_\w*|\w*_test)\.py$)")


class ProjectUse(NamedTuple):
    use: NameUse
    file: str
    share: float
    """The part of the project's entry points that cannot start without it, each counted by the files that it loads."""
    central: bool
    """Whether an entry point imports its file, or a file in the same folder: code is often loaded by name."""

    @property
    def span(self) -> Span:
        return Span(self.file, self.use.line, 1, 0, 0)

    @property
    def is_standard(self) -> bool:
        return self.top in sys.stdlib_module_names

    @property
    def top(self) -> str:
        return self.use.module.partition(".")[0]


class ProjectCode:
    """Entry points are the files that a README or the packaging names, and the scripts and packages at the top."""

    def __init__(self, directory: str) -> None:
        """Without a directory there is no code."""
        self.directory = directory

    @cached_property
    def uses(self) -> list[ProjectUse]:
        """Of modules that are not the project's own, the most needed first."""
        if not self._facts:
            return []
        closures = [self._closure([entry]) for entry in self._entries]
        reached = {path for closure in closures for path in closure}
        folders = {os.path.dirname(path) for path in reached} - {""}
        central = reached | self._closure(path for path in self._facts if os.path.dirname(path) in folders)
        outside = {path: [use for use in own.uses if not self._own(path, use)] for path, own in self._facts.items()}
        tops = [{use.module.partition(".")[0] for path in closure for use in outside[path]} for closure in closures]
        weights = Counter[str]()
        for closure, needed in zip(closures, tops, strict=True):
            weights.update(dict.fromkeys(needed, len(closure)))
        whole = sum(map(len, closures))
        found = [
            ProjectUse(use, os.path.normpath(os.path.join(self.directory, path)), share, path in central)
            for path, uses in outside.items()
            for use in uses
            for share in [weights[use.module.partition(".")[0]] / whole * (path in reached)]
        ]
        return sorted(found, key=lambda each: (not each.central, -each.share))

    @cached_property
    def patches(self) -> frozenset[str]:
        return frozenset(name for own in self._facts.values() for name in own.patches)

    def may_supply(self, top: str) -> bool:
        """Whether Python, or some folder of the project that a script adds to the path, has a module of this name."""
        return top in sys.stdlib_module_names or self.holds(top)

    def holds(self, top: str) -> bool:
        return top in self.names

    @cached_property
    def _paths(self) -> list[str]:
        found = walking.files(self.directory, lambda name: name.endswith(".py")) if self.directory else ()
        return [PurePath(os.path.relpath(path, self.directory)).as_posix() for path in islice(found, _MOST_FILES)]

    @cached_property
    def names(self) -> frozenset[str]:
        """Of its modules and folders."""
        return frozenset(part for path in self._paths for part in path.removesuffix(".py").split("/"))

    @cached_property
    def _facts(self) -> dict[str, ModuleFacts]:
        """A relative import is read as one from the package `<own>`, which stands for the directory."""
        paths = (path for path in self._paths if not _NOT_THE_PRODUCT.search(path))
        return {path: facts.of(self._read(path), ".".join(["<own>", *path.split("/")[:-1]])) for path in paths}

    @cached_property
    def _modules(self) -> dict[str, str]:
        """Files by their paths without `.py` or `/__init__.py`. A folder without `__init__.py` has none."""
        folders = {str(folder): "" for path in self._paths for folder in PurePath(path).parents}
        return {**folders, **{path.removesuffix(".py").removesuffix("/__init__"): path for path in self._paths}}

    @cached_property
    def _imports(self) -> dict[str, set[str]]:
        return {
            path: {file for use in own.uses if use.kind != "read" for file in self._own(path, use)} & self._facts.keys()
            for path, own in self._facts.items()
        }

    @cached_property
    def _entries(self) -> list[str]:
        manuals = (name for name in sorted(os.listdir(self.directory)) if re.match(_NAMES_ENTRY_POINTS, name))
        words = set(re.findall(r"[\w./-]*\w", b" ".join(map(self._read, manuals)).decode("utf-8", "replace")))
        words |= {word.removeprefix("./") for word in words}
        imported = {file for files in self._imports.values() for file in files}
        chosen = [
            path
            for path in self._facts
            if path in words
            or ("/" in path and path.removeprefix("src/").removesuffix(".py").replace("/", ".") in words)
            or ("/" not in path and path not in imported)
            or (re.fullmatch(r"(?:src/)?\w+/__init__\.py", path) and self._facts[path].uses and path not in imported)
        ]
        scripts = [path for path in self._facts if path not in imported and self._facts[path].uses]
        depth = min((path.count("/") for path in scripts), default=0)
        return chosen or [path for path in scripts if path.count("/") == depth] or list(self._facts)

    def _own(self, path: str, use: NameUse) -> list[str]:
        """The project's files that a use loads. An empty text stands for a folder, or a module that is not there."""
        parts = str(use).split(".")
        if parts[0] == "<own>":
            return self._along("", parts[1:]) or [""]
        folders = [f"{folder}/".removeprefix("./") for folder in PurePath(path).parents]
        roots = [root for root in folders if not root or f"{root}__init__.py" not in self._facts]
        found = (self._along(root, parts) for root in (*roots, "src/"))
        # A bare folder such as `datasets/` does not hide an installed package of that name.
        return next((files for files in found if any(files)), [])

    def _along(self, root: str, parts: list[str]) -> list[str]:
        names = (root + "/".join(parts[: length + 1]) for length in range(len(parts)))
        return [self._modules[name] for name in names if name in self._modules]

    def _closure(self, paths: Iterable[str]) -> set[str]:
        reached, waiting = set(), list(paths)
        while waiting:
            if (path := waiting.pop()) not in reached:
                reached.add(path)
                waiting += self._imports[path]
        return reached

    def _read(self, path: str) -> bytes:
        path = os.path.join(self.directory, path)
        with suppress(OSError):
            if walking.holds_file(self.directory, path) and os.path.getsize(path) <= _LARGEST_FILE:
                with open(path, "rb") as file:
                    return file.read()
        return b""


def named(modules: Iterable[str]) -> Iterator[ProjectUse]:
    """Imports that the user asks for, or that stand in for a project without code."""
    return (ProjectUse(NameUse("import", module, "", 0), "", 1.0, True) for module in modules)
