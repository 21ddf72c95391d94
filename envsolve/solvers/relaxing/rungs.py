"""The ways in which one pin can give, from the least to the most, and how it is pinned again afterwards."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from envsolve.model.spec import Pin
from envsolve.model.versions import numbers, order

Kind = Literal["written", "wider", "other", "marked", "moved", "shed", "removed"]
"""A `wider` pin still admits what the written one did; an `other` one may lead anywhere.
A `shed` pin goes at its first conflict, and a `removed` one only as a last resort."""

_CLAUSE = re.compile(r"(===|==|~=|>=|<=|!=|>|<|=)?(.*?)(\.?\*)?")


@dataclass(frozen=True, slots=True)
class Rung:
    kind: Kind
    pin: Pin | None
    lowest: bool = False
    """Whether the nearest version is the lowest one that this admits."""
    remedy: str = ""
    """What the user is told, where a new version does not speak for itself."""


def named_version(pin: Pin) -> str:
    """The version or series that a pin names, without a local part; empty for a range."""
    match = re.fullmatch(r"(?:===?|=)?(\w[\w.!-]*?)(?:\+[\w.]+)?(?:\.?\*)?", pin.constraint)
    return match[1] if match else ""


def upward(pin: Pin, lowest: bool) -> list[Rung]:
    """Rungs that lead to newer versions. A solver that cannot find the lowest is led there a series at a time."""
    if not (version := named_version(pin)):
        return _uncapped(pin, lowest)
    release = numbers(version)
    floor = ".".join(map(str, release)) if pin.ecosystem == "pip" else version
    if not floor:
        return []
    caps = [] if lowest else [f",<{_after(release[:length])}" for length in (2, 1) if len(release) > length]
    return [Rung("wider", pin._replace(constraint=f">={floor}{cap}"), lowest) for cap in [*caps, ""]]


def same_minor(pin: Pin, lowest: bool) -> list[Rung]:
    """Rungs that stay within the `X.Y` that the pin names."""
    release = numbers(named_version(pin))
    if len(release) < 3:
        return []
    newer = pin._replace(constraint=f">={named_version(pin)},<{_after(release[:2])}")
    return [Rung("wider", newer, lowest), Rung("other", pin._replace(constraint=f"{release[0]}.{release[1]}.*"))]


def pinned_again(pin: Pin, version: str) -> str:
    """A constraint in the style of the pin's own, which admits the solved version and little more."""
    version = version.partition("+")[0] if pin.ecosystem == "pip" else version
    if pin.exact or "|" in pin.constraint:
        return f"=={version}"
    if series := named_version(pin):
        parts = version.split(".")
        stem = version if series.count(".") > 1 else ".".join(parts[: max(2, series.count(".") + 1)])
        return f"=={stem}.*" if pin.ecosystem == "pip" else f"{stem}.*"
    clauses = (_moved(clause, pin, version) for clause in pin.constraint.replace(" ", "").split(","))
    return ",".join(dict.fromkeys(filter(None, clauses)))


def _moved(clause: str, pin: Pin, version: str) -> str:
    if pin._replace(constraint=clause).allows(version):
        return clause
    operator, bound = _split(clause)
    if operator == "<":
        return f"<{_after(numbers(version)[:2])}"
    if operator == "~=":
        return "~=" + ".".join(map(str, (*numbers(version), 0, 0)[: max(2, len(numbers(bound)))]))
    return {"!=": "", ">": f">={version}", ">=": f">={version}", "<=": f"<={version}"}.get(operator, f"=={version}")


def _uncapped(pin: Pin, lowest: bool) -> list[Rung]:
    """A range gives at its top: the nearest version is the first above the cap."""
    clauses = [_split(clause) for clause in re.split(r"[,|]", pin.constraint.replace(" ", ""))]
    tops = [
        _after(numbers(bound)[:-1]) if sign == "~=" else bound for sign, bound in clauses if sign in ("<", "<=", "~=")
    ]
    tops = [top for top in tops if numbers(top)]
    return [Rung("other", pin._replace(constraint=f">={min(tops, key=order)}"), lowest)] if tops else []


def _split(clause: str) -> tuple[str, str]:
    match = _CLAUSE.fullmatch(clause)
    return (match[1] or "", match[2]) if match else ("", "")


def _after(release: tuple[int, ...]) -> str:
    return ".".join(map(str, (*release[:-1], release[-1] + 1))) if release else ""
