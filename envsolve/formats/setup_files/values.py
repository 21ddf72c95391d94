"""What an expression in `setup.py` can stand for, as far as its syntax tree shows."""

from __future__ import annotations

import ast
import re
import warnings
from dataclasses import dataclass

from envsolve.model.errors import InputError
from envsolve.model.text import Document

MAX_CHARACTERS = 2**19


@dataclass(frozen=True, slots=True)
class String:
    """A string or a path, and the expression that it came from."""

    value: str
    node: ast.AST


@dataclass(frozen=True, slots=True)
class FileContent:
    """An open file, or anything made from it: its text, its lines, one line."""

    path: str
    node: ast.AST


@dataclass(frozen=True, slots=True)
class Unknown:
    """What only running the script would show."""

    node: ast.AST


@dataclass(frozen=True, slots=True, eq=False)
class Conditional:
    """One of these values, or none, by a condition that is unknown."""

    options: tuple[Value, ...]


Value = String | FileContent | Unknown | Conditional | list["Value"] | dict[str, "Value"] | ast.FunctionDef | int | None


def parse(document: Document) -> ast.Module:
    """The tree counts columns in bytes, so other characters than ASCII are replaced first. Raises InputError."""
    if len(document.text) > MAX_CHARACTERS:
        raise InputError(f"larger than the limit of {MAX_CHARACTERS >> 10} KiB for a setup script", document.path)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(re.sub(r"[^\x00-\x7f]", "_", document.text.replace("\xa0", " ")))
    except SyntaxError as error:
        raise InputError(f"not valid Python 3: {error.msg}", document.path, error.lineno) from None
    except (RecursionError, MemoryError):
        raise InputError("not valid Python 3: nested too deeply", document.path) from None


def bounds(document: Document, node: ast.AST) -> tuple[int, int]:
    """Where a node starts and ends in the text."""
    if not isinstance(node, ast.expr | ast.stmt) or node.end_lineno is None or node.end_col_offset is None:
        return 0, 0
    first, last = document.line_bounds(node.lineno)[0], document.line_bounds(node.end_lineno)[0]
    return first + node.col_offset, last + node.end_col_offset


def truth(value: Value) -> bool | None:
    """None when it is unknown."""
    if isinstance(value, FileContent | Unknown | Conditional):
        return None
    return bool(value.value if isinstance(value, String) else value)
