"""Filling every slot of a stack on one base, nearest first."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from envsolve.model.findings import ALL
from envsolve.model.needs import DriverNeed, KernelNeed, KnownConflict
from envsolve.model.versions import pip_allows
from envsolve.resolve.goal import Cost
from envsolve.resolve.option import Option
from envsolve.resolve.provider import resolve
from envsolve.resolve.repair.clashes import Clashes
from envsolve.resolve.repair.pairs import Clash
from envsolve.resolve.repair.releases import Costed
from envsolve.resolve.repair.slots import Slot, remembered


class Chosen(NamedTuple):
    """The options taken so far, and the name of a slot: the last one filled, or one that is still wanted.

    resolvelib remembers a failed pick even after it has undone the picks beside which it failed. As a pick here
    includes those, what it remembers stays true, and "no solution" is a proof.
    """

    name: str
    options: tuple[Option, ...]
    cost: Cost


class DeadEnd(NamedTuple):
    """A slot that no option fills beside the earlier ones."""

    slot: Slot
    earlier: tuple[Option, ...]
    clashes: Iterator[Clash]
    """Why each of its options fails, nearest first. They are worked out only if the user is to be told."""


class Conflict(NamedTuple):
    """Options that no solution holds together. With none, there is no solution at all."""

    options: frozenset[Option]
    cause: DeadEnd


@dataclass(eq=False)
class Choices:
    """The order of preference of a fix. It keeps each conflict that it meets, so that none is met twice."""

    clashes: Clashes
    allowed: Callable[[Option], bool]
    bound: Cost | None
    """The cost of the best fix on another base. Nothing dearer is tried."""

    def __post_init__(self) -> None:
        self.blamed: set[str] = set()
        """Which of `python`, `image` and `warning` ruled an option out, or may have."""
        self._slots = self.clashes.slots
        self._turns = {slot.name: turn for turn, slot in enumerate(self._slots)}
        self._installable = {slot: remembered(self._sifter(slot)) for slot in self._slots}
        self._last_emptied: Slot | None = None
        self._conflicts: dict[Option | None, list[Conflict]] = {}
        """By the option of each that is decided last."""

    def nearest(self) -> Chosen | None:
        self._tried: set[Chosen] = set()
        self._picks = remembered(self._search)
        start = Chosen("", (), self.clashes.base.cost)
        picks = resolve(self.wants(start), self)
        return None if picks is None else picks[self._slots[-1].name] if self._slots else start

    @property
    def dead_end(self) -> DeadEnd | None:
        """Why there is no solution."""
        return next((conflict.cause for conflict in self._conflicts.get(None, ())), None)

    def wants(self, pick: Chosen, /) -> list[Chosen]:
        """Every later slot, so that a pick which leaves one empty fails at once; the likeliest comes first."""
        self._tried.add(pick)
        later = sorted(self._slots[len(pick.options) :], key=lambda slot: slot is not self._last_emptied)
        return [Chosen(slot.name, pick.options, pick.cost) for slot in later]

    def picks(self, wants: Sequence[Chosen]) -> Iterator[Chosen]:
        return (pick for pick in self._picks(wants[-1]) if pick not in self._tried)

    def meets(self, pick: Chosen, want: Chosen, /) -> bool:
        """No want is ever added to a slot that has been filled."""
        return True

    def rank(self, wants: Sequence[Chosen]) -> tuple[int, ...]:
        return (self._turns[wants[0].name],)

    def _search(self, want: Chosen) -> Iterator[Chosen]:
        """The options that fit. Each is asked for only after the one before it has failed."""
        slot, earlier = self._slots[self._turns[want.name]], want.options
        base = next((own for own in earlier if slot.paired and own.package and own.slot == slot.family), None)
        release = base.package.version if base and base.package else ""
        limits = {own: limit for own in earlier if (limit := ",".join(self.clashes.pairs.limits(own, slot)))}
        culprits, cause = {base} if base else set(), None
        for cost, option in self._installable[slot](release):
            if against := self._against(option, want, cost, limits):
                culprits.update(against)
                continue
            chosen = (*earlier, option)
            if not (conflict := self._conflict_within(chosen)):
                yield Chosen(want.name, chosen, want.cost.plus(cost))
                conflict = self._conflict_within(chosen)
            if conflict and option not in conflict.options:
                return
            culprits.update(conflict.options if conflict else earlier)
            cause = cause or (conflict and conflict.cause)
        clashes = filter(None, (self.clashes.first(option, earlier) for _, option in slot.options(release)))
        involved = [own for own in earlier if own in culprits]
        learnt = Conflict(frozenset(involved), cause or DeadEnd(slot, earlier, clashes))
        self._last_emptied = slot
        self._conflicts.setdefault(involved[-1] if involved else None, []).append(learnt)

    def _against(self, option: Option, want: Chosen, cost: Cost, limits: dict[Option, str]) -> Sequence[Option]:
        """The options that together rule one out; none when it fits."""
        package = option.package
        for own, limit in limits.items():
            if package and package.build and package.step >= 0 and not pip_allows(limit, package.full_version):
                return (own,)
        if not self.allowed(option):
            return (option,)

        if self.bound is not None and want.cost.plus(cost) >= self.bound:
            return (*want.options, option)
        clash = self.clashes.first(option, want.options)
        if clash is None:
            return ()
        self.blamed.add(_blamed(clash))
        if (clash.finding and clash.finding.feature_fails) or (clash.need and clash.need.scope != ALL):
            self.blamed.add("warning")
        framework = clash.option.package.kind.base if clash.finding and clash.other and clash.option.package else ""
        return [own for own in (*want.options, option) if own in (clash.option, clash.other) or own.slot == framework]

    def _conflict_within(self, chosen: tuple[Option, ...]) -> Conflict | None:
        known = (conflict for option in (None, *chosen) for conflict in self._conflicts.get(option, ()))
        return next((conflict for conflict in known if conflict.options.issubset(chosen)), None)

    def _sifter(self, slot: Slot) -> Callable[[str], Iterable[Costed]]:
        """A slot's options less those that are too dear, or that this Python or glibc rules out."""

        def options(release: str) -> Iterator[Costed]:
            for cost, option in slot.options(release):
                if self.bound is not None and self.clashes.base.cost.plus(cost) >= self.bound:
                    return
                if clash := self.clashes.installs(option):
                    self.blamed.add(_blamed(clash))
                else:
                    yield cost, option

        return options


def _blamed(clash: Clash) -> str:
    held_by_image = any(own and own.package and own.package.step < 0 for own in (clash.option, clash.other))
    finding = clash.finding
    of_package = finding and isinstance(finding.need, (KernelNeed, DriverNeed)) and finding.code != "compiler-arch"
    if held_by_image or clash.kind == "glibc" or isinstance(clash.need, KnownConflict) or (finding and not of_package):
        return "image"
    return "python" if clash.kind == "python" else ""
