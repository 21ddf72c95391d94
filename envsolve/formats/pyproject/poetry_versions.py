"""Poetry's version constraints in PEP 440's terms."""

from __future__ import annotations

import re
from typing import Any

from envsolve.formats.syntax.pip_syntax import MAX_LENGTH, parse_constraint
from envsolve.model.versions import numbers, order

_CLAUSE = re.compile(r"(\^|~=?|===?|=|!=|[<>]=?|)([^\s,]+)")


def alternatives(text: str) -> list[str]:
    """One specifier set for each side of `||`. Raises ValueError with the cause."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"longer than {MAX_LENGTH} characters")
    text = re.sub(r"(?<=[\^~=<>])\s+", "", text)
    return [
        parse_constraint(",".join(filter(None, (_clause(*clause) for clause in _CLAUSE.findall(side)))))
        for side in re.split(r"\|\|?", text)
    ]


def constraint(text: str) -> str:
    """One specifier set. PEP 440 has no union, so `a || b` becomes the narrowest range that holds both."""
    sides = alternatives(text)
    if len(sides) == 1:
        return sides[0]
    lows, highs = zip(*map(_bounds, sides), strict=True)
    low = min(lows, key=_bound_order) if all(lows) else ""
    high = max(highs, key=_bound_order) if all(highs) else ""
    return ",".join(filter(None, (low, high)))


def python_marker(text: str) -> str:
    """The marker for a dependency's `python = "..."`."""
    sides = [[_python_test(clause) for clause in side.split(",") if clause] for side in alternatives(text)]
    return " or ".join(" and ".join(side) for side in sides) if all(sides) else ""


def _python_test(clause: str) -> str:
    version = clause.lstrip("<>=!~")
    variable = "python_full_version" if len(numbers(version)) > 2 else "python_version"
    return f"{variable} {clause.removesuffix(version)} '{version}'"


def _clause(operator: str, version: str) -> str:
    if version == "*":
        return ""
    version = re.sub(r"(?:\.[xX*])+$", ".*", version)
    if operator in ("", "=", "==", "===", "!="):
        return (operator if len(operator) > 1 else "==") + version
    version = version.partition("+")[0].removesuffix(".*")
    release = numbers(version)
    if operator == "^" and release:
        significant = next((place for place, number in enumerate(release[:3]) if number), len(release[:3]) - 1)
        return f">={version},<{_after(release[: significant + 1])}"
    if operator == "~" and release:
        return f">={version},<{_after(release[:2])}"
    return operator + version


def _after(series: tuple[int, ...]) -> str:
    return ".".join(map(str, (*series[:-1], series[-1] + 1)))


def _bounds(specifiers: str) -> tuple[str, str]:
    low = high = ""
    for operator, version in _CLAUSE.findall(specifiers):
        version = version.partition("+")[0]
        if operator == "~=" or (operator == "==" and version.endswith("*")):
            series = numbers(version)[:-1] if operator == "~=" else numbers(version)
            low, high = f">={version.removesuffix('.*')}", f"<{_after(series)}"
        elif operator == "==":
            low, high = f">={version}", f"<={version}"
        elif operator.startswith(">"):
            low = operator + version
        elif operator.startswith("<"):
            high = operator + version
    return low, high


def _bound_order(bound: str) -> tuple[Any, bool]:
    return order(bound.lstrip("<>=")), bound.startswith("<=") or (bound[0] == ">" and bound[1] != "=")
