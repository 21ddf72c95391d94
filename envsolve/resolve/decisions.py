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


@dataclass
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


@dataclass
class UvOrder:
    """`PubGrubPriorities`: addresses, exact pins, then the order in which the names were first met.

    A decision stands, and later packages fall back to older releases that agree with it. After five such releases the
    later package moves to the front, and the one that held it back to the end.
    """

    met: dict[str, None]
    _early: set[str] = field(default_factory=set)
    _late: set[str] = field(default_factory=set)
    _clashes: set[tuple[str, str, str]] = field(default_factory=set)

    def rank(self, pins: Sequence[Pin], constraints: Sequence[Pin]) -> tuple[int, ...]:
        name = pins[0].name
        self.met.setdefault(name)
        return (
            not any(pin.url for pin in pins),
            not any(pin.exact for pin in (*pins, *constraints)),
            0 if name in self._early else 2 if name in self._late else 1,
            list(self.met).index(name),
        )

    def clash(self, name: str, version: str, decided: str) -> None:
        """Count a release that a decision rules out. Raises OrderChanged."""
        self._clashes.add((name, version, decided))
        held_back = Counter(clash[0] for clash in self._clashes)[name] >= CLASHES_BEFORE_SWAP
        holding = Counter(clash[2] for clash in self._clashes)[decided] >= CLASHES_BEFORE_SWAP
        early, late = held_back and name not in self._early, holding and decided not in self._early | self._late
        self._early |= {name} if early else set()
        self._late |= {decided} if late else set()
        if early or late:
            raise OrderChanged
