"""In which order pip and uv decide the packages of one run, which settles who gives way in a clash."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from envsolve.model.spec import Pin

CLASHES_BEFORE_SWAP = 5
"""uv's `CONFLICT_THRESHOLD`."""


class OrderChanged(Exception):
    """uv has changed its order, so its decisions are made again."""


@dataclass(eq=False, repr=False)
class PipOrder:
    """`PipProvider.get_preference`: addresses, exact pins, upper bounds, the user's order, any bound, then the name."""

    asked: Sequence[str]

    def rank(self, pins: Sequence[Pin], constraints: Sequence[Pin]) -> tuple[int, ...]:
        name = pins[0].name
        return (
            not any(pin.url for pin in pins),
            not any(re.search(r"==[^*,]+(?:,|$)", pin.constraint) for pin in pins),
            not any(re.search(r"<|~=|==[^,]*\*", pin.constraint) for pin in pins),
            self.asked.index(name) if name in self.asked else len(self.asked),
            not any(pin.constraint for pin in pins),
            *name.encode(),
        )


@dataclass(eq=False, repr=False)
class UvOrder:
    """`PubGrubPriorities`: addresses, exact pins, then the order in which the names were first met.

    A decision stands, and later packages fall back to older releases that agree with it. After five such releases the
    later package moves to the front, and the one that held it back to the end.
    """

    met: dict[str, None]
    _early: set[str] = field(default_factory=set)
    _late: set[str] = field(default_factory=set)
    _clashes: set[tuple[str, str, str]] = field(default_factory=set)
    _pinned: set[str] = field(default_factory=set)
    _limits: dict[str, Sequence[Pin]] = field(default_factory=dict)
    _settled: list[str] = field(default_factory=list)
    _tried: dict[str, tuple[str, set[str]]] = field(default_factory=dict)

    def rank(self, pins: Sequence[Pin], constraints: Sequence[Pin]) -> tuple[int, ...]:
        name = pins[0].name
        self.met.setdefault(name)
        self._limits[name] = pins
        return (
            self._settled.index(name) if name in self._settled else len(self._settled),
            not any(pin.url for pin in pins),
            not (name in self._pinned or any(pin.exact for pin in (*pins, *constraints))),
            0 if name in self._early else 2 if name in self._late else 1,
            list(self.met).index(name),
        )

    def consider(self, name: str, version: str, requires: Sequence[Pin]) -> None:
        """Note a release that is being tried. Raises OrderChanged.

        A package that it pins exactly moves to the front, and stays there even if the release is then turned down,
        unless the pin was already ruled out.
        """
        self.met.update(dict.fromkeys(pin.name for pin in requires))
        previous, pinned = self._tried.get(name, (version, set()))
        if previous != version and (fresh := pinned - self._pinned - set(self._tried)):
            self._pinned |= fresh
            self._restart(list(self._tried)[: list(self._tried).index(name)])
        exact = (pin for pin in requires if pin.exact)
        possible = (pin for pin in exact if all(limit.allows(pin.exact) for limit in self._limits.get(pin.name, ())))
        self._tried[name] = version, {pin.name for pin in possible}

    def _restart(self, settled: list[str]) -> None:
        self._settled, self._tried = settled, {}
        raise OrderChanged

    def clash(self, name: str, version: str, decided: str) -> None:
        """Count a release that a decision rules out. Raises OrderChanged."""
        self._clashes.add((name, version, decided))
        held_back = Counter(clash[0] for clash in self._clashes)[name] >= CLASHES_BEFORE_SWAP
        holding = Counter(clash[2] for clash in self._clashes)[decided] >= CLASHES_BEFORE_SWAP
        early, late = held_back and name not in self._early, holding and decided not in self._early | self._late
        self._early |= {name} if early else set()
        self._late |= {decided} if late else set()
        if early or late:
            self._restart([])
