"""The operators and library calls by which setup scripts build paths, open files and shape lists."""

from __future__ import annotations

import ast
import operator
import os
from collections.abc import Callable

from envsolve.formats.setup_files.values import FileContent, String, Unknown, Value, truth

_COMPARISONS = {ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Is: operator.eq, ast.IsNot: operator.ne}
_OPENING = frozenset({"open", "read_text"})
_COPYING = ("list", "tuple", "set", "sorted", "str", "copy", "deepcopy", "dedent")
_SAME_PATH = ("Path", "PurePath", "abspath", "realpath", "normpath", "resolve", "absolute")
_ON_STRINGS: dict[str, Callable[..., str | list[str] | bool]] = {
    "dirname": os.path.dirname,
    "join": os.path.join,
    "joinpath": os.path.join,
    "with_name": lambda path, name: os.path.join(os.path.dirname(path), name),
    "exists": os.path.exists,
    "isfile": os.path.isfile,
    "is_file": os.path.isfile,
    "strip": str.strip,
    "lower": str.lower,
    "upper": str.upper,
    "split": str.split,
    "splitlines": str.splitlines,
    "startswith": str.startswith,
    "endswith": str.endswith,
    "format": lambda text, *parts: (text.replace("%", "%%").replace("{}", "%s")) % parts,
}


def called(name: str, arguments: list[Value], node: ast.Call, directory: str) -> Value:
    """A method's object is the first of the arguments."""
    first = arguments[0] if arguments else None
    if name in _OPENING and isinstance(first, String):
        return FileContent(os.path.join(directory, first.value), node)
    if content := next((each for each in arguments if isinstance(each, FileContent)), None):
        return content
    if name in _COPYING + _SAME_PATH and len(arguments) == 1:
        return list(first) if isinstance(first, list) else first
    if name == "getcwd":
        return String(os.path.abspath(directory), node)
    if isinstance(first, dict):
        return _of_table(name, first, arguments[1:], node)
    if name in ("sum", "chain", "from_iterable"):
        return list(arguments)
    strings = [each.value for each in arguments if isinstance(each, String)]
    if name in _ON_STRINGS and isinstance(first, String) and len(strings) == len(arguments):
        return _of_strings(name, strings, first, directory)
    return named_file(arguments, node, directory) or Unknown(node)


def named_file(arguments: list[Value], node: ast.AST, directory: str) -> FileContent | None:
    """A function that is given a requirements file is taken to return its requirements."""
    paths = (os.path.join(directory, each.value) for each in arguments if isinstance(each, String))
    return next((FileContent(path, node) for path in paths if path.endswith((".txt", ".in"))), None)


def _of_table(name: str, table: dict[str, Value], arguments: list[Value], node: ast.Call) -> Value:
    if name == "values":
        return list(table.values())
    if name == "items":
        return [[String(key, node), value] for key, value in table.items()]
    if name == "get" and arguments and isinstance(arguments[0], String):
        return table.get(arguments[0].value, [*arguments, None][1])
    return Unknown(node)


def _of_strings(name: str, strings: list[str], first: String, directory: str) -> Value:
    if name in ("exists", "isfile", "is_file"):
        strings = [os.path.join(directory, strings[0])]
    try:
        result = _ON_STRINGS[name](*strings)
    except (TypeError, ValueError, IndexError):
        return Unknown(first.node)
    if isinstance(result, list):
        return [String(part, first.node) for part in result]
    return String(result, first.node) if isinstance(result, str) else result


def dotted(node: ast.expr) -> str:
    """`os.path.join` or `platform.system()` as written; empty for other expressions."""
    if isinstance(node, ast.Call) and not node.args:
        return dotted(node.func) + "()"
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def part(whole: Value, key: Value, node: ast.expr) -> Value:
    if isinstance(whole, dict) and isinstance(key, String):
        return whole.get(key.value, Unknown(node))
    if isinstance(whole, list) and isinstance(key, int) and key < len(whole):
        return whole[key]
    return whole if isinstance(whole, FileContent) else Unknown(node)


def compared(left: Value, op: ast.cmpop, right: Value, node: ast.expr, right_name: str) -> Value:
    if isinstance(op, ast.In | ast.NotIn):
        if right_name in ("sys.argv", "os.environ"):
            return isinstance(op, ast.NotIn)
        if isinstance(left, String) and isinstance(right, String):
            return (left.value in right.value) == isinstance(op, ast.In)
        if isinstance(left, String) and isinstance(right, list) and all(isinstance(each, String) for each in right):
            return any(isinstance(e, String) and e.value == left.value for e in right) == isinstance(op, ast.In)
    elif type(op) in _COMPARISONS and truth(left) is not None and truth(right) is not None:
        plain = [side.value if isinstance(side, String) else side for side in (left, right)]
        return bool(_COMPARISONS[type(op)](*plain))
    return Unknown(node)
