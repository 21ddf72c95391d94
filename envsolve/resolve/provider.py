"""The one resolver. An order of preference says what to try first; resolvelib backtracks until every want is met.

`audit` resolves in an installer's order, knowing only what the installer knows (`pip_step`, `conda_step`). `fix`
resolves nearest first, knowing every need (`repair.choices`).
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, Protocol, TypeVar

from resolvelib import AbstractProvider, BaseReporter, ResolutionImpossible, ResolutionTooDeep, Resolver


class Named(Protocol):
    @property
    def name(self) -> str: ...


Want = TypeVar("Want", bound=Named)
Pick = TypeVar("Pick", bound=Named)


class Preference(Protocol[Want, Pick]):
    def picks(self, wants: Sequence[Want]) -> Iterable[Pick]:
        """What meets all these wants of one name, best first."""

    def meets(self, pick: Pick, want: Want, /) -> bool:
        """Whether an earlier pick can stay when one more want of its name turns up."""

    def wants(self, pick: Pick, /) -> Iterable[Want]:
        """What a pick brings with it."""

    def rank(self, wants: Sequence[Want]) -> tuple[int, ...]:
        """The name with the lowest rank is decided next."""


def resolve(
    roots: Iterable[Want], preference: Preference[Want, Pick], rounds: int = sys.maxsize, *, clashes_first: bool = False
) -> dict[str, Pick] | None:
    """A pick for each name that is wanted; None when there is no such set.

    `rounds` is for modelling an installer that gives up, as pip does. A fix sets no limit.
    With `clashes_first`, the names that forced the last step back are decided before any other, as in pip.
    """
    resolver: Resolver[Want, Pick, str] = Resolver(_Provider(preference, clashes_first), BaseReporter())
    try:
        return dict(resolver.resolve(roots, max_rounds=rounds).mapping)
    except (ResolutionImpossible, ResolutionTooDeep):
        return None


class _Provider(AbstractProvider[Want, Pick, str], Generic[Want, Pick]):
    def __init__(self, preference: Preference[Want, Pick], clashes_first: bool) -> None:
        self._preference = preference
        self._clashes_first = clashes_first

    def narrow_requirement_selection(  # type: ignore[override]
        self, identifiers: Iterable[str], backtrack_causes: Sequence[tuple[Want, Pick | None]], **_: Any
    ) -> Iterable[str]:
        names = list(identifiers)
        clashing = {side.name for cause in backtrack_causes for side in cause if side} if self._clashes_first else set()
        return [name for name in names if name in clashing] or names

    def identify(self, requirement_or_candidate: Want | Pick) -> str:
        return requirement_or_candidate.name

    def get_preference(  # type: ignore[override]
        self, identifier: str, information: Mapping[str, Iterator[tuple[Want, Pick | None]]], **_: Any
    ) -> tuple[int, ...]:
        return self._preference.rank([want for want, _ in information[identifier]])

    def find_matches(
        self,
        identifier: str,
        requirements: Mapping[str, Iterator[Want]],
        incompatibilities: Mapping[str, Iterator[Pick]],
    ) -> Callable[[], Iterator[Pick]]:
        wants, failed = list(requirements[identifier]), set(incompatibilities[identifier])
        return lambda: (pick for pick in self._preference.picks(wants) if not failed or pick not in failed)

    def is_satisfied_by(self, requirement: Want, candidate: Pick) -> bool:
        return self._preference.meets(candidate, requirement)

    def get_dependencies(self, candidate: Pick) -> Iterable[Want]:
        return self._preference.wants(candidate)
