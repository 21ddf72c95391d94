"""Whose code failed: the package or the project that a message's traceback, exception and source file point to."""

from __future__ import annotations

import re
import sys
from bisect import bisect_right
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from envsolve.logs.page import LogPage
from envsolve.logs.signatures import catalogue
from envsolve.matrix.catalogue import Matrix

PROJECT = "project"
"""The owner of code that was not installed from a package: the project's modules and the extensions that it builds."""
_REACH = 1500
"""How many characters before a message its frames may lie."""
_INSTALLED = re.compile(r"(?:site|dist)-packages[/\\]{1,2}(?!nvidia\b)(\w{1,60})|^(\w{1,60})/[\w/]{1,200}\.pyx")
_STANDARD_LIBRARY = re.compile(r"(?i)/python3\.\d{1,2}/|\\lib\\")
_FRAME = re.compile(r"""File ["'\u201c]?([^"'\n,]{1,300}?\.pyx?)\b|(?<!\S)(\S{1,300}\.py[xc]?)(?::\d{1,6}:)? in """)
"""As Python, IPython and pytest print one."""
_TOP_LEVEL = re.compile(r"[^\n]{0,40}<module>|:\d{1,6}\n")
"""What follows the path of a frame that is in no function. IPython prints only the line's number."""
_EXCEPTION = re.compile(r"(?<![\w.])(?:([a-z_]\w{0,40})\.[\w.]{0,80})?[A-Z]\w{0,60}(?:Error|Exception): ")
_EXCEPTION_ABOVE = re.compile(r"(?:Error|Exception): [^\n]*\n")
_NATIVE_SOURCE = re.compile(r"(?<![\w./\\:+-])[\w./\\:+-]{1,300}\.(cuh?|cpp|cc|h)\b")
_BUILD_FARM = re.compile(r"/(?:io|project|__w|builds?|tmp|opt|home/(?:runner|conda|builder))/")
"""Where wheels and conda packages are compiled."""
_USES_EXTENSION = re.compile(
    r"(?<![\w.])([\w.]{0,60})(?:\b_C|_ext|_backend|_cuda|ext_module)\.\w|import \w{0,60}(?:\b_C|_ext|_cuda)\b"
)


class Strength(IntEnum):
    """How well a place on the page shows whose code failed."""

    NONE = 0
    NEARBY = 1
    """A traceback stands above, but ends in another message."""
    TRACEBACK = 2
    """It ends a traceback. CUDA reports errors late, so a framework's frames alone do not show whose kernel failed."""
    NAMED = 3
    """Its line names a source file or an exception of the owner's."""
    CONFIRMED = 4
    """The innermost frame calls the owner's compiled code."""


class Blame(NamedTuple):
    owner: str
    """A package's name, `PROJECT`, or nothing."""
    strength: Strength


class Frame(NamedTuple):
    start: int
    end: int
    path: str

    @property
    def package(self) -> str:
        """Empty for the project's files, and for an egg, which `setup.py install` built from them."""
        return "" if ".egg" in self.path else installed_package(self.path)


def installed_package(path: str) -> str:
    found = _INSTALLED.search(path)
    if not found or (found[2] and found[2] not in catalogue().folders):
        return ""
    return _distribution(found[1] or found[2])


def _distribution(module: str) -> str:
    return catalogue().folders.get(module.lower()) or re.sub(r"_\d?_?cuda$", "", module.lower()).replace("_", "-")


class Tracebacks:
    """The frames of a page."""

    def __init__(self, page: LogPage, matrix: Matrix) -> None:
        self.page = page
        self._matrix = matrix

    @cached_property
    def _frames(self) -> list[Frame]:
        return [Frame(*found.span(), found[1] or found[2]) for found in _FRAME.finditer(self.page.text)]

    @cached_property
    def _own_modules(self) -> frozenset[str]:
        """The names in the paths of frames that lie in no package."""
        paths = {frame.path for frame in self._frames if "-packages" not in frame.path and not frame.package}
        return frozenset(name for path in paths for name in re.split(r"[/\\]|\.py$", path)[-4:])

    def above(self, place: int) -> Iterator[tuple[Frame, str]]:
        """The frames before a place, innermost first, each with the text that follows it. Loaders are left out."""
        index, following = bisect_right(self._frames, (place,)), place
        while index and following - (frame := self._frames[index - 1]).start < _REACH:
            if not re.search(catalogue().patterns["loader-frame"], frame.path):
                yield frame, self.page.text[frame.end : following]
            index, following = index - 1, frame.start

    def blame(self, start: int, end: int) -> Blame:
        line = self.page.around(start, end)
        frame, code = next(self.above(start), (None, ""))
        ends_traceback = frame is not None and code.count("\n") <= 12 and not _EXCEPTION_ABOVE.search(code)
        seen = Strength.TRACEBACK if ends_traceback else Strength.NEARBY if frame else Strength.NONE
        package = frame.package if frame else ""
        source = _NATIVE_SOURCE.search(line)
        is_kernel = bool(source and source[1].startswith("cu"))
        calls_extension = bool(frame) and self._calls_extension(code)
        in_project = frame is not None and not package and calls_extension

        if named := self._named_on(line, source[0] if source else "", in_project):
            return Blame(named, seen if self._hosts_extensions(named) else Strength.NAMED)
        sure = Strength.CONFIRMED if ends_traceback else seen
        if package and not self._hosts_extensions(package) and (calls_extension or is_kernel):
            return Blame(package, sure)
        if in_project:
            return Blame(PROJECT, max(sure, Strength.NAMED) if is_kernel else sure)
        if re.search(catalogue().patterns["extension-error"], line):
            return Blame(PROJECT, Strength.NAMED)
        if source and is_kernel and (not _BUILD_FARM.match(source[0]) or self._lies_by_frames(source[0], start)):
            return Blame(PROJECT, Strength.NAMED)
        return Blame(package, seen)

    def _named_on(self, line: str, source: str, in_project: bool) -> str:
        """The package that a line names: by its source tree, by its own wording, or by its exception's module."""
        path = re.sub(r"\\+", "/", source.lower())
        for folder, package in catalogue().folders.items() if path else ():
            if re.search(rf"(?<![a-z]){folder}(?![a-z])", path):
                return package
        if raised := re.search(catalogue().patterns["raised-by"], line):
            return raised[1].lower()
        exception = _EXCEPTION.search(line)
        module = (exception and exception[1]) or ""
        if module and self.is_installed(module) and not self._hosts_extensions(_distribution(module)):
            return _distribution(module)
        folders = () if in_project else (name for name in path.split("/")[:-1] if name not in self._own_modules)
        return next((name for name in map(_distribution, folders) if self._has_kernels(name)), "")

    def _lies_by_frames(self, source: str, place: int) -> bool:
        """Whether a source file shares its first two folders with one of the project's frames."""
        folders = source.split("/")[:3]
        return any(frame.path.split("/")[:3] == folders for frame, _ in self.above(place) if not frame.package)

    def _calls_extension(self, code: str) -> bool:
        """A framework's own compiled module does not count."""
        modules = ((found[1] or "").partition(".")[0] for found in _USES_EXTENSION.finditer(code))
        return any(not self._hosts_extensions(module) for module in modules)

    def _hosts_extensions(self, package: str) -> bool:
        role = self._matrix.role(package, "pip") if package else None
        return role is not None and "builds-extensions" in role.traits

    def _has_kernels(self, package: str) -> bool:
        role = self._matrix.role(package, "pip") if package else None
        return role is not None and role.role in ("framework", "plugin", "companion", "extension")

    def is_installed(self, module: str) -> bool:
        """Whether the page or the matrix shows that a top-level module comes from a package."""
        if module in sys.stdlib_module_names:
            return False
        if re.search(rf"-packages[/\\]{{1,2}}{re.escape(module)}\b", self.page.text):
            return True
        package = _distribution(module)
        known = package in catalogue().folders.values() or self._matrix.role(package, "pip") is not None
        return known and module not in self._own_modules

    def provider(self, module: str, path: str, place: int) -> str:
        """What supplies a module that lacks a name: a package, `Python`, or nothing when it may be the project."""
        top = module.partition(".")[0]
        if package := installed_package(path):
            return package
        if top in sys.stdlib_module_names and (not path or _STANDARD_LIBRARY.search(path)):
            return "Python"
        frame, _ = next(self.above(place), (None, ""))
        asked_by_package = frame is not None and frame.package != "" and top not in self._own_modules
        lies_elsewhere = re.search(r"[/\\]", path)
        return _distribution(top) if not lies_elsewhere and (asked_by_package or self.is_installed(top)) else ""

    def importer(self, provider: str, place: int) -> str:
        """Who asked a provider for a name: the owner of the innermost frame outside it."""
        owners = (frame.package or PROJECT for frame, _ in self.above(place))
        return next((owner for owner in owners if owner != provider), "")

    def is_importing(self, place: int) -> bool:
        """Whether the innermost frame runs a package's own top-level code."""
        frame, code = next(self.above(place), (None, ""))
        return frame is not None and frame.package != "" and bool(_TOP_LEVEL.match(code))
