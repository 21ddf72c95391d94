"""A project's own code, read once and never run: its files, what they import, and the CUDA code that they compile."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from envsolve.formats.context import decode
from envsolve.model import walking
from envsolve.model.compilation import Compilation
from envsolve.model.errors import InputError
from envsolve.model.text import Document, Span
from envsolve.project import extensions
from envsolve.project.python_uses import code_only, import_statements

CPP = (".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hpp")
_SIZE_LIMITS = {".py": 2**20, ".pyx": 2**20, ".ipynb": 2**24, ".txt": 2**20, **dict.fromkeys(CPP, 2**20)}
_MAX_BYTES = 64 * 2**20
"""Of one pass over the files. The shallowest are read first."""


@dataclass(frozen=True, slots=True)
class ProjectImport:
    """One import of something that is neither the project's own nor the standard library's."""

    module: str
    """Dotted, as written."""
    names: tuple[str, ...]
    """What `from` takes from it."""
    span: Span
    unguarded: bool
    """Whether it runs whenever its file is imported: it is at the top level, and under no `try` or `if`."""

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]


class ProjectSources:
    def __init__(self, directory: str) -> None:
        self.directory = directory

    @cached_property
    def paths(self) -> list[str]:
        def wanted(name: str) -> bool:
            suffix = os.path.splitext(name)[1].lower()
            return name[0] != "." and (name == "CMakeLists.txt" if suffix == ".txt" else suffix in _SIZE_LIMITS)

        return list(walking.files(self.directory, wanted, enter=_holds_source))

    def read(self, suffixes: tuple[str, ...], under: str = "") -> Iterator[Document]:
        """The files of some kinds, in the whole project or one folder. Those that cannot be read are passed over."""
        budget, prefix = _MAX_BYTES, "" if under in ("", ".") else os.path.join(os.path.normpath(under), "")
        for path in (path for path in self.paths if path.lower().endswith(suffixes) and path.startswith(prefix)):
            try:
                if (size := os.path.getsize(path)) <= min(_SIZE_LIMITS[os.path.splitext(path)[1].lower()], budget):
                    budget -= size
                    with open(path, "rb") as file:
                        yield decode(path, file.read())
            except (OSError, InputError):
                continue

    @cached_property
    def documents(self) -> dict[str, Document]:
        """The Python files, by path."""
        return {document.path: document for document in self.read((".py",))}

    @cached_property
    def modules(self) -> frozenset[str]:
        """The names that the project can be imported by: its top packages, and what lies at its top or in `src`."""
        folders = {os.path.dirname(path) for path in self.paths if os.path.basename(path) == "__init__.py"}
        packages = (os.path.basename(folder) for folder in folders if os.path.dirname(folder) not in folders)
        tops = (self._names_in.get(os.path.abspath(os.path.join(self.directory, top)), ()) for top in ("", "src"))
        return frozenset(packages).union(*tops, (own.name.partition(".")[0] for own in self.extensions))

    @cached_property
    def _names_in(self) -> dict[str, set[str]]:
        """For each folder, the modules in it and the subfolders that hold any."""
        found: dict[str, set[str]] = {}
        for path in (os.path.abspath(path) for path in self.paths if path.endswith((".py", ".pyx"))):
            folder, name = os.path.split(os.path.splitext(path)[0])
            while name and name not in found.setdefault(folder, set()):
                found[folder].add(name)
                folder, name = os.path.split(folder)
        return found

    @cached_property
    def imports(self) -> tuple[ProjectImport, ...]:
        """By file and line."""
        return tuple(found for document in self.documents.values() for found in self._imports_in(document))

    def _imports_in(self, document: Document) -> Iterator[ProjectImport]:
        """A script also sees the files beside it; a module in a package does not."""
        beside = self._names_in.get(os.path.dirname(os.path.abspath(document.path)), set())
        for module, names, start, at_top in import_statements(code_only(document.text)):
            package = module.partition(".")[0]
            own = package in self.modules or (package in beside and "__init__" not in beside)
            if package and not own and package not in sys.stdlib_module_names:
                yield ProjectImport(module, names, document.span(start, start + len(module)), at_top)

    def most_imported(self, packages: Collection[str]) -> list[ProjectImport]:
        """The first unguarded import of each of some packages that the project rests on, the most imported first.

        A package that only a few files import, as a converter or a metric may, is not among them.
        """
        pattern = re.compile(rf"\n(?:import|from)[ \t]+({'|'.join(packages)})\b")
        files = {path: set(pattern.findall(f"\n{document.text}")) for path, document in self.documents.items()}
        counts = Counter(package for found in files.values() for package in sorted(found))
        firsts = []
        for package, count in counts.most_common():
            if count * 3 > max(counts.values()) and package not in self.modules:
                documents = (self.documents[path] for path, found in files.items() if package in found)
                found = (own for document in documents for own in self._imports_in(document) if own.unguarded)
                firsts.append(next((own for own in found if own.package == package), None))
        return list(filter(None, firsts))

    @cached_property
    def extensions(self) -> tuple[Compilation, ...]:
        in_python = (found for document in self.documents.values() for found in extensions.in_python(document))
        return (*in_python, *(found for document in self.read((".txt",)) for found in extensions.in_cmake(document)))


def _holds_source(folder: str) -> bool:
    if os.path.basename(folder) in ("build", "dist"):
        return os.path.exists(os.path.join(folder, "__init__.py"))
    return walking.is_project_folder(folder)
