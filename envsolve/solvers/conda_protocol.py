"""What is asked of a conda solver, whichever it is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Protocol

from envsolve.model.spec import Pin
from envsolve.solvers.target import SolveTarget


@dataclass(frozen=True, slots=True)
class CondaRecord:
    """One build of one conda package."""

    name: str
    version: str
    build: str
    channel: str
    """An address, or a name where the solver gives no more."""
    depends: tuple[str, ...] = field(default=(), compare=False)

    @property
    def uses_python(self) -> bool:
        return any(need.split()[0] == "python" for need in self.depends)


@dataclass(frozen=True, slots=True)
class CondaRequest:
    channels: tuple[str, ...]
    """Addresses, the strongest first."""
    target: SolveTarget
    pins: Sequence[Pin] = ()
    """A pin's source is an address here."""
    priority: str = "flexible"
    preferred: Sequence[CondaRecord] = ()
    """Builds to stay on while nothing forces another."""
    lowest: frozenset[str] = frozenset()
    """The pins that get their lowest version that works, from a solver that `finds_lowest`."""
    cutoff: date | None = None
    """The last day whose builds count, for a solver that knows dates."""


@dataclass(frozen=True, slots=True)
class CondaConflict:
    explanation: str
    names: frozenset[str]
    """The requested packages that take part in it."""


class CondaSolver(Protocol):
    """Each method raises `CannotAsk` when a channel or the solver fails."""

    finds_lowest: bool

    def search(self, request: CondaRequest) -> list[CondaRecord]:
        """Every build of the packages that the pins name."""

    def solve(self, request: CondaRequest) -> list[CondaRecord] | CondaConflict: ...

    def install(self, request: CondaRequest, prefix: str) -> None: ...


def matchspec(pin: Pin) -> str:
    """The form with spaces, which every conda tool reads alike."""
    name = f"{pin.source}::{pin.name}" if pin.source else pin.name
    return f"{name} {pin.constraint.replace(' ', '') or '*'} {pin.build}".rstrip(" ").removesuffix(" *")
