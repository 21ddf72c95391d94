"""The CUDA extensions that a project's build scripts declare, and the architectures that are written into them."""

from __future__ import annotations

import ast
import os
import re
import warnings
from collections.abc import Iterator

from envsolve.formats.shell.compilers import cmake_targets, nvcc_targets
from envsolve.model.compilation import Compilation
from envsolve.model.text import Document, Span

_ARCH_LIST = "TORCH_CUDA_ARCH_LIST"
_ASKS_ONLY_FOR_CUDA = r"is_available|CUDA_HOME|FORCE_CUDA|SKIP_CUDA|__main__"
_CMAKE_CUDA = re.compile(r"(?i)enable_language\s*\(\s*CUDA|\bproject\s*\([^)]{0,200}\bCUDA\b|\bcuda_add_library")
_CMAKE_ARCHITECTURES = re.compile(r"(?m)^(?i:set)\s*\(\s*CMAKE_CUDA_ARCHITECTURES\s([^)]{1,400})\)")


def in_python(document: Document) -> Iterator[Compilation]:
    """`CUDAExtension` in a build script, and torch's `load()` of CUDA sources anywhere."""
    text = document.text
    if "CUDAExtension" not in text and not ("cpp_extension" in text and re.search(r"\bload(?:_inline)?\(", text)):
        return
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text.encode("utf-8", "replace").decode())
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    targets, written_at = _targets(tree)
    folder = os.path.dirname(document.path) or "."
    aliases = {"CUDAExtension"} | set(re.findall(r"(\w+)\s*=\s*CUDAExtension\b(?!\()", text))
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        called, span = ast.unparse(call.func), _span(document, written_at or call)
        if called.rpartition(".")[2] in aliases:
            yield Compilation(_name(call, folder), "setup", span, targets, folder)
        elif re.fullmatch(r"(?:.*cpp_extension\.)?load(?:_inline)?", called) and re.search(r"\.cu\b|cuda", text):
            yield Compilation(_name(call, folder), "load", span, targets, folder)


def in_cmake(document: Document) -> Iterator[Compilation]:
    """Architectures count when they are set at the left margin, and so under no condition."""
    text = re.sub(r"#[^\r\n]*", lambda comment: " " * len(comment[0]), document.text)
    if language := _CMAKE_CUDA.search(text):
        settings = list(_CMAKE_ARCHITECTURES.finditer(text))
        fixed = settings[0] if len(settings) == 1 else None
        span = document.span(*(fixed.span(1) if fixed else language.span()))
        folder = os.path.dirname(document.path) or "."
        name = os.path.basename(os.path.abspath(folder))
        yield Compilation(name, "cmake", span, cmake_targets(fixed[1]) if fixed else (), folder)


def _name(call: ast.Call, folder: str) -> str:
    named = [keyword.value for keyword in call.keywords if keyword.arg == "name"] or call.args[:1]
    if named and isinstance(named[0], ast.Constant) and isinstance(named[0].value, str):
        return named[0].value
    return os.path.basename(os.path.abspath(folder))


def _targets(tree: ast.Module) -> tuple[tuple[str, ...], ast.expr | None]:
    """nvcc's own flags outrank torch's variable. When a script chooses among targets as it runs, none are given."""
    flags: list[ast.expr] = []
    listed: list[ast.Constant] = []
    for node, conditional in _nodes(tree):
        is_flag = isinstance(node, ast.Constant) and re.search(r"arch=(?:compute|sm)_", str(node.value))
        sets_list = isinstance(node, ast.Assign) and _ARCH_LIST in ast.unparse(node.targets[0])
        if (is_flag or sets_list) and conditional:
            return (), None
        if is_flag and isinstance(node, ast.Constant):
            flags.append(node)
        elif sets_list and isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant):
            listed.append(node.value)
    if flags:
        return nvcc_targets(" ".join(map(ast.unparse, flags))), flags[0]
    return (_listed_targets(str(listed[-1].value)), listed[-1]) if listed else ((), None)


def _nodes(tree: ast.Module) -> Iterator[tuple[ast.AST, bool]]:
    """Each node in the order written, and whether it is computed or stands under a condition that matters."""
    pending: list[tuple[ast.AST, bool]] = [(tree, False)]
    while pending:
        node, conditional = pending.pop()
        yield node, conditional
        decides = isinstance(node, ast.If | ast.IfExp) and not re.search(_ASKS_ONLY_FOR_CUDA, ast.unparse(node.test))
        inner = conditional or decides or isinstance(node, ast.JoinedStr | ast.For)
        pending += [(child, inner) for child in reversed(list(ast.iter_child_nodes(node)))]


def _listed_targets(text: str) -> tuple[str, ...]:
    values = [re.fullmatch(r"(\d+)\.(\d[af]?)(\+PTX)?", word) for word in re.findall(r"[^;\s]+", text)]
    known = [value for value in values if value and all(values)]
    return tuple(f"{kind}_{own[1]}{own[2]}" for own in known for kind in ("sm", "compute")[: 2 if own[3] else 1])


def _span(document: Document, node: ast.expr) -> Span:
    start, line = document.line_bounds(node.lineno)[0], document.line(node.lineno)
    end = node.end_col_offset if node.end_lineno == node.lineno and node.end_col_offset else len(line)
    return document.span(start + min(node.col_offset, len(line)), start + min(end, len(line)))
