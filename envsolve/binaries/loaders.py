"""How a package's Python code loads its libraries, read from the source. Nothing is run."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from envsolve.model import sonames

Loading = Literal["plain", "guarded"]
"""`guarded`: in a `try` that goes on without the library."""

_LOAD_CALLS = ("load_library", "CDLL", "LoadLibrary")
_SONAME = re.compile(sonames.LINUX.encode())
_WHEEL_FOLDERS = re.compile(
    rb"""import nvidia\b|from nvidia[ .]|["'/]nvidia["'/]|["']nvidia\.(?:cu|\{|%)|load_nvidia_dynamic_lib"""
)
_NOT_RUN = re.compile(r"(^|/)(tests?|examples?|benchmarks?|docs?)/|(^|/)test_[^/]*$")


@dataclass(frozen=True, slots=True)
class Loader:
    loading: dict[str, Loading] = field(default_factory=dict)
    """By the stem of a library's file name; absent when no import or load of it is seen."""
    names: tuple[str, ...] = ()
    """The CUDA sonames that the code spells out."""
    finds_wheels: bool = False
    """Whether it looks into the folders of NVIDIA's wheels."""


def is_source(path: str) -> bool:
    return path.endswith(".py") and not _NOT_RUN.search(path)


def stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def read_loader(sources: Mapping[str, bytes], modules: Iterable[str], others: Iterable[str]) -> Loader:
    """`modules` are the paths of libraries that Python can import, and `others` of those that it must open."""
    texts = list(sources.values())
    loading = {stem(path): _opening(texts, stem(path)) for path in others}
    loading |= {stem(path): _importing(texts, path) or _opening(texts, stem(path)) for path in modules}
    return Loader(
        {name: how for name, how in sorted(loading.items()) if how},
        tuple(sorted({match[0].decode() for text in texts if b".so" in text for match in _SONAME.finditer(text)})),
        any(b"nvidia" in text and _WHEEL_FOLDERS.search(text) for text in texts),
    )


def _importing(texts: list[bytes], path: str) -> Loading | None:
    name, package = stem(path), path.rpartition("site-packages/")[2].partition("/")[0]
    statement = rf"(?m)^[ \t]*(?:from|import) [^\n#]*\b{re.escape(name)}\b|^[ \t]+{re.escape(name)}(?: as \w+)?,$"
    return _loading(texts, name, statement, lambda node: _imports(node, name, package))


def _opening(texts: list[bytes], name: str) -> Loading | None:
    """A load call's argument is seldom a literal, so any such call in a file that quotes the name counts."""
    return _loading(texts, name, rf"""["'/]{re.escape(name)}[."'*]""", _calls_loader)


def _loading(texts: list[bytes], name: str, hint: str, loads: Callable[[ast.AST], bool]) -> Loading | None:
    """Only files that match `hint` are parsed."""
    word, pattern, guarded = name.encode(), re.compile(hint.encode()), False
    for text in texts:
        for node, in_try in _nodes(_parsed(text)) if word in text and pattern.search(text) else ():
            if loads(node):
                if not in_try:
                    return "plain"
                guarded = True
    return "guarded" if guarded else None


def _parsed(text: bytes) -> ast.AST:
    """Code for another Python counts as empty."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def _nodes(root: ast.AST) -> Iterator[tuple[ast.AST, bool]]:
    """Each node, and whether a failure there is caught and not raised again."""
    pending = [(root, False)]
    while pending:
        node, guarded = pending.pop()
        yield node, guarded
        caught = node.body if isinstance(node, ast.Try) and _carries_on(node) else []
        pending += [(child, guarded or child in caught) for child in ast.iter_child_nodes(node)]


def _carries_on(node: ast.Try) -> bool:
    inner = (each for handler in node.handlers for each in ast.walk(handler))
    return bool(node.handlers) and not any(isinstance(each, ast.Raise) for each in inner)


def _imports(node: ast.AST, name: str, package: str) -> bool:
    """Another package may have a module of the same name."""
    if isinstance(node, ast.Import):
        dotted = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        dotted = [f"{package + '.' if node.level else ''}{node.module}.{alias.name}" for alias in node.names]
    else:
        return False
    return any(name in parts and parts[0] in (name, package) for parts in (text.split(".") for text in dotted))


def _calls_loader(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", getattr(node.func, "id", "")) in _LOAD_CALLS
