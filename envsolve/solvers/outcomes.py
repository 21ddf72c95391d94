"""What a solve is told, and the three answers that it can give."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from envsolve.matrix import catalogue
from envsolve.matrix.catalogue import Matrix
from envsolve.model.machine import Machine
from envsolve.model.spec import Pin, Variant
from envsolve.model.text import Span


@dataclass(frozen=True, slots=True)
class SolveOptions:
    solver: Literal["", "rattler", "conda"] = ""
    """For conda steps. Empty means rattler when it is installed, and otherwise conda."""
    sources: tuple[str, ...] = ()
    """`pypi`, channel names or addresses. When there are any, nothing else is contacted."""
    wheelhouse: str = ""
    """A directory that stands in for every index; the network is then not used at all."""
    as_of: date | None = None
    """Leave out what was published after this day."""
    timeout: float = 8.0
    """The seconds that a source may stay silent."""
    progress: Callable[[str], None] | None = field(default=None, compare=False)
    limit: float = 180.0
    """The seconds that one run of a solver, or one repair, may take."""
    python_moved: bool = True
    """False when the spec was written for this Python, so that a release with only older wheels was always compiled."""
    prefer: date | None = None
    """Take the releases of this day, and later ones only where those will not do."""
    leaves_out: bool = False
    """Whether a pip requirement that no index can meet may go, as the project's imports are run afterwards."""
    matrix: Matrix = field(default_factory=catalogue.load, compare=False)

    def say(self, activity: str) -> None:
        if self.progress:
            self.progress(activity)


@dataclass(frozen=True, slots=True)
class Solved:
    variant: Variant
    """Step for step what each installer would add or replace, as exact pins; what was set aside is among them."""
    python: str = ""
    """`X.Y`."""
    unproved: tuple[str, ...] = ()
    """The packages that were set aside. Nothing is known of what they need."""
    machine: Machine = field(default_factory=Machine)
    importable: frozenset[str] = frozenset()
    """The conda packages that hold Python modules."""


@dataclass(frozen=True, slots=True)
class Unsatisfiable:
    """The sources answered, and no set of their packages meets the spec."""

    explanation: str
    pins: tuple[Pin, ...] = ()
    """The spec's pins that the explanation names."""

    @property
    def span(self) -> Span | None:
        return next((pin.span for pin in self.pins if pin.span), None)


@dataclass(frozen=True, slots=True)
class Unreachable:
    """The question could not be asked, so nothing follows about the spec."""

    reason: str


Outcome = Solved | Unsatisfiable | Unreachable


class NotCreated(Exception):
    """A throw-away environment could not be built. The text says why, for the user."""
