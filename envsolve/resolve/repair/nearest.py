"""The nearest stack that meets every need: the resolver, inside a loop over Python and the base image."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from operator import sub

from envsolve.model.changes import Change
from envsolve.model.findings import Finding
from envsolve.model.spec import Spec, Variant
from envsolve.model.stack import Stack
from envsolve.resolve.assessment import Assessor, JudgedStack, applies
from envsolve.resolve.changes import applying
from envsolve.resolve.changes.packages import PackageChanges
from envsolve.resolve.changes.rewrite import Rewrite
from envsolve.resolve.goal import Cost, Goal
from envsolve.resolve.option import Option
from envsolve.resolve.repair import bases, promises
from envsolve.resolve.repair.bases import Base
from envsolve.resolve.repair.choices import Choices, Chosen, DeadEnd
from envsolve.resolve.repair.clashes import Clashes
from envsolve.resolve.repair.faults import faults_of, project_of
from envsolve.resolve.repair.refusals import Refusals
from envsolve.resolve.repair.slots import Slot, slots_of


@dataclass(frozen=True, slots=True)
class Solution:
    base: Base
    options: tuple[Option, ...]
    cost: Cost
    changes: tuple[Change, ...]
    base_changes: tuple[Change, ...]
    """Those of them that move the Python and the image."""
    judged: tuple[JudgedStack, ...]
    """The audit of the variant with the changes made."""

    @property
    def lead(self) -> Option | None:
        """The first package that moves or, when none does, the first of all."""
        packages = [option for option in self.options if option.package]
        return next((option for option in packages if not option.stays), packages[0] if packages else None)


class Repairs:
    """The fixes of one variant. Once `refusals` rules one out, `nearest` gives the next."""

    def __init__(self, spec: Spec, variant: Variant, assessor: Assessor, goal: Goal, errors_only: bool = False) -> None:
        machines = tuple(machine for machine in goal.machines if applies(spec, variant, machine))
        self._spec, self._assessor, self.goal = spec, assessor, replace(goal, machines=machines)
        self._variant, self._step_numbers = applying.with_pip_steps(variant)
        self.start = self._judged(self._variant)
        self.faults = faults_of(self.start, goal.matrix, partial(assessor.heeds, documents=spec.documents))
        self._root = Base(lambda: [own.stack for own in self.start])
        self._errors_only = errors_only
        self._slots: dict[int, tuple[object, list[Slot]]] = {}
        self.refusals = Refusals()
        self._warned = bool(self.start[0].stack.extensions)
        """Whether anything was ruled out that `errors_only` would let pass: a warning, or kernels only as PTX."""
        self.dead_end: DeadEnd | None = None
        self.obstacle: Finding | str = ""
        """What failed outside the resolver: a finding about no package, or a chosen set once it was written."""

    def nearest(self) -> Solution | None:
        """When no stack is free of the warnings that a feature fails, one that clears the errors is still a fix."""
        found = self._on_best_base()
        if found is None and self.faults.errors and self._warned and not self._errors_only:
            self._errors_only, self.dead_end = True, None
            return self._on_best_base()
        return found

    def _on_best_base(self) -> Solution | None:
        """Another Python or image is tried only when this one stood in the way of something nearer."""
        turn = count(1)
        queue: list[tuple[Cost, int, Base, list[Base]]] = [(self._root.cost, 0, self._root, [])]
        best: Solution | None = None
        while queue and not (best and queue[0][0] >= best.cost):
            _, _, base, pythons = heapq.heappop(queue)
            if pythons:  # It is the turn of this base's other Pythons: queue each at the least that it could cost.
                least = self._least_on_any_python(base, best)
                more = [(own.cost.plus(least), own, list[Base]()) for own in pythons if least]
            else:
                found, blamed = self._on(base, best.cost if best else None)
                best, more = found or best, list(self._others(base, blamed))
            for cost, other, its_pythons in more:
                heapq.heappush(queue, (cost, next(turn), other, its_pythons))
        return best

    def _others(self, base: Base, blamed: set[str]) -> Iterator[tuple[Cost, Base, list[Base]]]:
        movable = "python" in blamed and not base.python and not self.refusals.other_pythons
        if movable and (pythons := list(bases.other_pythons(base, self.goal))):
            yield min(own.cost for own in pythons), base, pythons
        if blamed & {"python", "image"} and base is self._root and not self.refusals.other_images:
            yield from ((own.cost, own, []) for own in bases.other_images(base, self.goal))

    def _least_on_any_python(self, base: Base, best: Solution | None) -> Cost | None:
        """What the packages would cost if every build had a wheel for this Python. With None, no Python helps."""
        slots = self._slots_of(base.stacks[0])
        clashes = Clashes(base, self.faults, self.goal, slots, self._errors_only, any_python=True)
        choices = Choices(clashes, partial(self._allowed, set(), frozenset()), best.cost if best else None)
        found = choices.nearest()
        self._note(choices)
        return found and Cost(*map(sub, found.cost, base.cost))

    def _note(self, choices: Choices) -> None:
        """Of the reasons for failing, keep the one that came after the most choices."""
        self._warned |= "warning" in choices.blamed
        if (end := choices.dead_end) and (not self.dead_end or len(end.earlier) > len(self.dead_end.earlier)):
            self.dead_end = end

    def _on(self, base: Base, bound: Cost | None) -> tuple[Solution | None, set[str]]:
        """The nearest solution on one base, and which of `python` and `image` ruled anything out."""
        if self.refusals.bars_base(base):
            return None, {"python", "image"}
        clashes = Clashes(base, self.faults, self.goal, self._slots_of(base.stacks[0]), self._errors_only)
        if finding := clashes.of_base() or self._unmovable(clashes.slots):
            self.obstacle = self.obstacle or finding
            return None, {"image"} if finding.span == base.stacks[0].image_span else set()
        failed: set[Option] = set()
        blamed: set[str] = set()
        for held in dict.fromkeys((_pinned_followers(clashes.slots), frozenset[str]())):
            choices = Choices(clashes, partial(self._allowed, failed, held), bound)
            while chosen := choices.nearest():
                outcome = self._written(clashes, chosen)
                if isinstance(outcome, Solution):
                    return outcome, blamed | choices.blamed
                blamed.add("image")
                if outcome is None:
                    return None, blamed | choices.blamed
                failed.add(outcome)
            blamed |= choices.blamed
        self._note(choices)
        return None, blamed

    def _slots_of(self, stack: Stack) -> list[Slot]:
        """Bases on which the pins give the same packages share their options."""
        if id(stack.packages) not in self._slots:
            faulty = self.faults.projects - self.faults.bystanders
            self._slots[id(stack.packages)] = stack.packages, slots_of(stack, faulty, self.goal)
        return self._slots[id(stack.packages)][1]

    def _unmovable(self, slots: Sequence[Slot]) -> Finding | None:
        """A requirement without a build on a package that the matrix has no releases of."""
        names = {miss.pin.name for own in self.start for miss in own.stack.misses if not miss.kind.uses_gpu}
        names -= {slot.name for slot in slots}
        return next((own for own in self.faults.findings if own.code == "no-such-build" and own.package in names), None)

    def _allowed(self, failed: set[Option], held: frozenset[str], option: Option) -> bool:
        return (
            option not in failed and (option.stays or option.slot not in held) and not self.refusals.bars_option(option)
        )

    def _written(self, clashes: Clashes, chosen: Chosen) -> Solution | Option | None:
        """The chosen set as changes that the audit passes; failing that, the option to blame, if there is one."""
        base = clashes.base
        libraries = [own for option in chosen.options if option.package for own in clashes.libraries(option)]
        packages = PackageChanges(base.stacks[0], chosen.options, self.faults.findings, self.goal)
        rewrite = Rewrite(self.start[0].stack, packages, libraries, self.faults.tolerated)
        project = ""
        for changes in rewrite.alternatives(base.changes):
            judged = self._judged(applying.apply(self._variant, changes))
            left = [(f, own.stack) for own in judged for f in own.findings if self._stands_in_the_way(f)]
            harm = promises.broken(self.start, judged)
            if not left and not harm:
                made = applying.renumbered(applying.combined(changes), self._step_numbers)
                of_base = applying.renumbered(base.changes, self._step_numbers)
                return Solution(base, chosen.options, chosen.cost, tuple(made), tuple(of_base), judged)
            project, why = (project_of(*left[0]), left[0][0]) if left else harm or ("", "")
        self.obstacle, self._warned = self.obstacle or why, True
        named = [option for option in chosen.options if option.slot == project]
        moved = [option for option in chosen.options if not option.stays and project]
        return next(iter(named or moved), None)

    def _stands_in_the_way(self, finding: Finding) -> bool:
        return finding.severity == "error" or (finding.feature_fails and not self._errors_only)

    def _judged(self, variant: Variant) -> tuple[JudgedStack, ...]:
        return tuple(self._assessor.trial(self._spec, variant, machine) for machine in self.goal.machines)


def _pinned_followers(slots: Sequence[Slot]) -> frozenset[str]:
    """The slots to hold still at first: a framework that floats gives way to what the spec pins, if it can."""
    if not any(slot.leads and slot.old and slot.old.floats for slot in slots):
        return frozenset()
    olds = (slot.old for slot in slots if slot.old and not slot.paired and not slot.leads)
    return frozenset(old.project for old in olds if old.named and not (old.floats or old.missing))
