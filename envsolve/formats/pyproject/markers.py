"""Logic over PEP 508 markers: joining, negating, settling extras, and where a marker holds.

A set of places is an integer with one bit for each pair of platform and Python minor. Unions and intersections then
cost nothing, however long the markers that they came from.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from functools import cache, reduce
from itertools import groupby
from operator import and_, or_
from typing import NamedTuple

from envsolve.model.versions import canonical, pip_allows

_VARIABLES = ("sys_platform", "platform_machine", "platform_system", "os_name")
_PLATFORMS = {
    "linux-64": ("linux", "x86_64", "Linux", "posix"),
    "linux-aarch64": ("linux", "aarch64", "Linux", "posix"),
    "win-64": ("win32", "AMD64", "Windows", "nt"),
    "osx-arm64": ("darwin", "arm64", "Darwin", "posix"),
    "osx-64": ("darwin", "x86_64", "Darwin", "posix"),
}
_CONSTANTS = {"implementation_name": "cpython", "platform_python_implementation": "CPython"}
_PYTHONS = ("2.7", *(f"3.{minor}" for minor in range(4, 25)))
_ONE_PLATFORM = (1 << len(_PYTHONS)) - 1
EVERYWHERE = (1 << len(_PYTHONS) * len(_PLATFORMS)) - 1

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|not\s+in\b|[\w.]+|[<>=!~]+|\S""")
_OPPOSITE = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">", "in": "not in", "not in": "in"}
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
_MAX_DEPTH = 32


class _Test(NamedTuple):
    left: str
    operator: str
    right: str


class _Join(NamedTuple):
    word: str
    parts: tuple[_Test | _Join, ...]


def both(*markers: str) -> str:
    parts = list(dict.fromkeys(filter(None, markers)))
    return " and ".join(f"({part})" if len(parts) > 1 and re.search(r"\bor\b", part) else part for part in parts)


def neither(markers: Iterable[str]) -> str:
    """A marker that holds where none of these does."""
    return both(*(_text(_negated(_parse(marker))) for marker in markers))


def settle(marker: str, extras: Collection[str] = (), groups: Collection[str] = ()) -> str | None:
    """What is left of a marker once the extras and groups are chosen; None when it cannot hold."""
    if "extra" not in marker and "dependency_groups" not in marker:
        return marker
    left = _settled(_parse(marker), {"extra": extras, "extras": extras, "dependency_groups": groups})
    return "" if left is True else None if left is False else _text(left)


@cache
def places(marker: str) -> int:
    """Where a marker without extras holds. Raises ValueError when it is not a marker."""
    return _places(_parse(marker)) if marker else EVERYWHERE


def on_platform(platform: str) -> int:
    return _ONE_PLATFORM << len(_PYTHONS) * list(_PLATFORMS).index(platform)


@cache
def marker_for(where: int) -> str:
    """A short marker for a set of places that is not empty."""
    sharing: dict[int, list[str]] = {}
    for index, platform in enumerate(_PLATFORMS):
        if pythons := where >> index * len(_PYTHONS) & _ONE_PLATFORM:
            sharing.setdefault(pythons, []).append(platform)
    return " or ".join(both(_platform_marker(names), _python_marker(pythons)) for pythons, names in sharing.items())


def _platform_marker(names: list[str]) -> str:
    if len(names) == len(_PLATFORMS):
        return ""
    clauses = []
    for system, members in groupby(_PLATFORMS, key=lambda name: _PLATFORMS[name][0]):
        machines = [f"platform_machine == '{_PLATFORMS[name][1]}'" if name in names else "" for name in members]
        tests = [""] if all(machines) else filter(None, machines)
        clauses += [both(f"sys_platform == '{system}'", test) for test in tests]
    return " or ".join(clauses)


def _python_marker(pythons: int) -> str:
    clauses = []
    for run in re.finditer("1+", f"{pythons:b}"[::-1]):
        low = f"python_version >= '{_PYTHONS[run.start()]}'" if run.start() else ""
        high = f"python_version < '{_PYTHONS[run.end()]}'" if run.end() < len(_PYTHONS) else ""
        clauses.append(both(low, high))
    return " or ".join(clauses)


@cache
def _parse(marker: str) -> _Test | _Join:
    tokens = _TOKEN.findall(marker)[::-1]
    try:
        tree = _joined(tokens, "or", 0)
        if not tokens:
            return tree
    except IndexError:
        pass
    raise ValueError("its marker is malformed")


def _joined(tokens: list[str], word: str, depth: int) -> _Test | _Join:
    """or: and ("or" and)*;  and: term ("and" term)*"""
    parts = []
    while True:
        parts.append(_joined(tokens, "and", depth) if word == "or" else _term(tokens, depth))
        if tokens[-1:] != [word]:
            return _Join(word, tuple(parts)) if len(parts) > 1 else parts[0]
        tokens.pop()


def _term(tokens: list[str], depth: int) -> _Test | _Join:
    """term: "(" or ")" | value operator value"""
    first = tokens.pop()
    if first == "(" and depth < _MAX_DEPTH:
        inner = _joined(tokens, "or", depth + 1)
        if tokens.pop() == ")":
            return inner
    elif (operator := " ".join(tokens.pop().split())) in (*_OPPOSITE, "~=", "==="):
        return _Test(first, operator, tokens.pop())
    raise ValueError("its marker is malformed")


def _text(tree: _Test | _Join) -> str:
    if isinstance(tree, _Test):
        return " ".join(tree)
    parts = map(_text, tree.parts)
    return both(*parts) if tree.word == "and" else " or ".join(parts)


def _negated(tree: _Test | _Join) -> _Test | _Join:
    if isinstance(tree, _Join):
        return _Join("or" if tree.word == "and" else "and", tuple(map(_negated, tree.parts)))
    if tree.operator == "~=":
        series = tree.right[1:-1].rpartition(".")[0]
        return _Join("or", (tree._replace(operator="<"), _Test(tree.left, "!=", f"'{series}.*'")))
    return tree._replace(operator=_OPPOSITE[tree.operator[:2] if tree.operator == "===" else tree.operator])


def _settled(tree: _Test | _Join, chosen: dict[str, Collection[str]]) -> _Test | _Join | bool:
    if isinstance(tree, _Test):
        variable, literal = (tree.left, tree.right) if tree.left in chosen else (tree.right, tree.left)
        if variable not in chosen:
            return tree
        return (canonical(literal[1:-1]) in chosen[variable]) == (tree.operator in ("==", "in"))
    decisive = tree.word == "or"
    parts = [_settled(part, chosen) for part in tree.parts]
    if any(part is decisive for part in parts):
        return decisive
    open_parts = tuple(part for part in parts if not isinstance(part, bool))
    return _Join(tree.word, open_parts) if open_parts else not decisive


def _places(tree: _Test | _Join) -> int:
    if isinstance(tree, _Test):
        return _test_places(tree)
    return reduce(and_ if tree.word == "and" else or_, map(_places, tree.parts))


@cache
def _test_places(test: _Test) -> int:
    variable = (test.right if test.left[0] in "'\"" else test.left).replace(".", "_")
    if variable in ("python_version", "python_full_version", "implementation_version"):
        patch = "" if variable == "python_version" else ".99"  # A minor stands for its newest release.
        pythons = sum(_holds(test, python + patch, True) << bit for bit, python in enumerate(_PYTHONS))
        return pythons * (EVERYWHERE // _ONE_PLATFORM)
    return sum(
        on_platform(name)
        for name, values in _PLATFORMS.items()
        if _holds(test, {**_CONSTANTS, **dict(zip(_VARIABLES, values, strict=True))}.get(variable, ""), False)
    )


def _holds(test: _Test, value: str, is_version: bool) -> bool:
    mirrored = test.left[0] in "'\""
    literal = (test.left if mirrored else test.right)[1:-1]
    if test.operator.endswith("in"):
        return (literal in value if mirrored else value in literal) == (test.operator == "in")
    operator = _MIRRORED.get(test.operator, test.operator) if mirrored else test.operator
    if is_version:
        return pip_allows(operator + literal, value)
    if operator == "!=":
        return value != literal
    return "=" in operator if value == literal else ("<" if value < literal else ">") in operator
