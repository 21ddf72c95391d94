"""Where each package of a universal lock is installed, found by following the lock's edges from its roots."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from envsolve.formats.locks.toml_lock import Locked
from envsolve.formats.pyproject import markers
from envsolve.model.spec import Pin

Part = tuple[Locked, str]
"""A package, or one of its extras."""
Edge = tuple[Part, int]
"""What an edge leads to, and the places where it holds."""


def reach(roots: Iterable[Edge], edges: Callable[[Part], Iterable[Edge]]) -> dict[Locked, int]:
    """A part is visited again only when it gains a place, and there are few places, so this is linear."""
    reached: dict[Part, int] = {}
    outgoing: dict[Part, list[Edge]] = {}
    pending = list(roots)
    while pending:
        part, places = pending.pop()
        if gained := places & ~reached.get(part, 0):
            reached[part] = reached.get(part, 0) | gained
            if part not in outgoing:
                outgoing[part] = list(edges(part))
            pending += [(target, gained & where) for target, where in outgoing[part]]
    return {package: places for (package, extra), places in reached.items() if not extra}


def marked(package: Locked, places: int) -> Pin:
    marker = markers.marker_for(places)
    return package.pin._replace(marker=marker) if marker else package.pin
