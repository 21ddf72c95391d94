"""What a source tree says of itself without being built: its requirements, its packages, and how it builds."""

from __future__ import annotations

import ast
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.parser import BytesHeaderParser
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_NOT_INSTALLED = frozenset({"setup", "conftest", "test", "tests", "docs", "examples", "scripts", "versioneer"})


class SourceMetadata(NamedTuple):
    requires: list[str]
    """As its author's build recorded them. A `setup.py` may still compute others."""
    build_requires: list[str]
    setup_imports: list[str]
    """The top-level modules that `setup.py` imports."""
    cuda: bool
    """Whether it holds CUDA sources and its build script can compile them."""
    force_build: list[str]
    """The variables that keep its build script from fetching a prebuilt wheel from its own site."""


def read(texts: Mapping[str, bytes]) -> SourceMetadata:
    """`texts` has every file of the tree by its path; only metadata and build scripts need their text."""
    setup = _parsed(texts.get("setup.py", b""))
    imports = [alias.name for node in ast.walk(setup) if isinstance(node, ast.Import) for alias in node.names]
    imports += [node.module or "" for node in ast.walk(setup) if isinstance(node, ast.ImportFrom)]
    compiler = re.search(rb"CUDAExtension|nvcc", texts.get("setup.py", b"")) or "CMakeLists.txt" in texts
    return SourceMetadata(
        list(filter(_is_by_name, _requirements(texts))),
        list(filter(_is_by_name, _build_requirements(texts, setup))),
        sorted({name.partition(".")[0] for name in imports}),
        bool(compiler) and any(name.endswith(".cu") for name in texts),
        sorted(set(re.findall(r"\b[A-Z\d_]+_FORCE_BUILD\b", _text(texts.get("setup.py", b""))))),
    )


def layout(texts: Mapping[str, bytes]) -> tuple[str, frozenset[str]]:
    """The folder that holds the packages, and the top-level modules that are installed from it."""
    if record := _egg_info(texts, "top_level.txt"):
        return "".join(f"{part}/" for part in record.split("/")[:-2]), frozenset(_text(texts[record]).split())
    root = "src/" if any(re.fullmatch(r"src/\w+/__init__\.py", name) for name in texts) else ""
    found = (re.fullmatch(rf"{root}(\w+)(?:/__init__)?\.py", name) for name in texts)
    return root, frozenset(match[1] for match in found if match) - _NOT_INSTALLED


def _requirements(texts: Mapping[str, bytes]) -> Iterator[str]:
    declared = BytesHeaderParser().parsebytes(texts.get("PKG-INFO", b"")).get_all("Requires-Dist")
    if declared:
        yield from map(str, declared)
        return
    marker = ""
    for line in map(str.strip, _text(texts.get(_egg_info(texts, "requires.txt"), b"")).splitlines()):
        if line.startswith("["):
            extra, _, condition = line.strip("[]").partition(":")
            marker = " and ".join([f"({condition})"] * bool(condition) + [f"extra == '{extra}'"] * bool(extra))
        elif line:
            yield f"{line}; {marker}" if marker else line


def _build_requirements(texts: Mapping[str, bytes], setup: ast.Module) -> Iterator[str]:
    listed: object = ["setuptools", "wheel"]
    with suppress(ValueError, KeyError, TypeError):
        listed = tomllib.loads(_text(texts["pyproject.toml"]))["build-system"]["requires"]
    yield from map(str, listed if isinstance(listed, list) else ())
    for node in ast.walk(setup):
        if isinstance(node, ast.keyword) and node.arg == "setup_requires":
            yield from (str(each.value) for each in ast.walk(node.value) if isinstance(each, ast.Constant))


def _egg_info(texts: Mapping[str, bytes], name: str) -> str:
    return min((path for path in texts if path.endswith(f".egg-info/{name}")), key=len, default="")


def _is_by_name(text: str) -> bool:
    try:
        return not Requirement(text).url
    except InvalidRequirement:
        return False


def _parsed(source: bytes) -> ast.Module:
    with warnings.catch_warnings(), suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        warnings.simplefilter("ignore")
        return ast.parse(source)
    return ast.Module([], [])


def _text(data: bytes) -> str:
    return data.decode("utf-8", "replace")
