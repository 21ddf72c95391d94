"""The search for the nearest stack that passes: cheapest first, each candidate judged by the audit's own rules."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from envsolve.matrix import cuda
from envsolve.model.changes import Change
from envsolve.model.findings import Finding
from envsolve.model.spec import Spec, Variant
from envsolve.model.stack import Stack
from envsolve.model.versions import major
from envsolve.repair import applying, finishing, moves
from envsolve.repair.goal import Cost, Goal, Move, Moves
from envsolve.resolve.assessment import Assessor, JudgedStack, applies

BUDGET = 1000
"""The most stacks that one search judges."""
_DEPTH = 5
_PATIENCE = 150
"""How many moves of one thing may fail to answer a finding before the rest are passed over."""
_STARTS = 4
"""From how many different stacks one fault is attacked."""
_SCENES = ("conda", "image")


@dataclass(frozen=True, slots=True)
class Candidate:
    variant: Variant
    trials: tuple[JudgedStack, ...]
    changes: tuple[Change, ...] = ()
    cost: Cost = field(default_factory=Cost)
    moved: frozenset[str] = frozenset()

    @property
    def faults(self) -> list[tuple[Finding, Stack]]:
        found = [(finding, trial.stack) for trial in self.trials for finding in trial.findings if finding.needs_repair]
        return sorted(found, key=lambda fault: fault[0].severity != "error")

    @property
    def origins(self) -> frozenset[str]:
        """Where its frameworks come from."""
        packages = self.trials[0].stack.packages.values()
        return frozenset(package.build.origin for package in packages if package.build and package.kind.computes)

    @property
    def errors(self) -> bool:
        return any(finding.severity == "error" for finding, _ in self.faults)


class Search:
    def __init__(self, spec: Spec, variant: Variant, assessor: Assessor, goal: Goal, errors_only: bool = False) -> None:
        self._spec, self._assessor, self._goal, self._errors_only = spec, assessor, goal, errors_only
        self.start = self._judged(variant)
        self._queue: list[tuple[tuple[int, ...], int, Candidate, Move | Moves | None]] = []
        self.cleared_errors = False
        """Whether any stack judged so far was free of errors."""
        self.nearest_miss = self.start
        """The stack with the fewest faults among those that do not pass."""
        self._met: Counter[tuple[str, str, str]] = Counter()
        self._order = count()
        self._settings: set[tuple[object, ...]] = set()

    def candidates(self, budget: int = BUDGET) -> Iterator[Candidate]:
        """Stacks that pass, nearest first."""
        seen: set[tuple[object, ...]] = set()
        fruitless: Counter[tuple[int, str]] = Counter()
        self._expand(self.start)
        while self._queue and budget > 0:
            _, _, parent, move = heapq.heappop(self._queue)
            if move is None:
                if finished := self._finished(parent):
                    yield finished
                continue
            if isinstance(move, Moves):
                for listed in move.listed():
                    self._push(parent, listed, parent.cost.plus(listed.cost))
                continue
            if fruitless[id(parent), move.key] >= _PATIENCE:
                continue
            changes = move.changes()
            variant = applying.apply(parent.variant, changes)
            if not changes or (identity := _identity(variant)) in seen:
                continue
            seen.add(identity)
            budget -= 1
            judged = self._judged(variant)
            child = Candidate(
                variant,
                judged.trials,
                (*parent.changes, *changes),
                parent.cost.plus(move.cost),
                parent.moved | {move.key},
            )
            self.cleared_errors |= not child.errors
            if not self._open_faults(child):
                self._push(child, None, child.cost._replace(jit=max(child.cost.jit, _needs_jit(child))))
            elif self._advances(parent, child, move.key) and len(child.moved) < _DEPTH:
                self._expand(child)
            else:
                fruitless[id(parent), move.key] += 1

    def _judged(self, variant: Variant) -> Candidate:
        machines = [machine for machine in self._assessor.machines if applies(self._spec, variant, machine)]
        return Candidate(variant, tuple(self._assessor.trial(self._spec, variant, machine) for machine in machines))

    def _open_faults(self, candidate: Candidate) -> list[tuple[Finding, Stack]]:
        return [fault for fault in candidate.faults if not self._errors_only or fault[0].severity == "error"]

    def _expand(self, candidate: Candidate) -> None:
        for finding, stack in self._open_faults(candidate)[:1]:
            fault = (finding.code, _project(stack, finding.package), stack.python)
            self._met[fault] += 1
            if self._met[fault] > _STARTS:
                return
            if len(candidate.faults) < len(self.nearest_miss.faults):
                self.nearest_miss = candidate
            for move in moves.answering(finding, stack, self._goal):
                if move.key not in candidate.moved:
                    self._push(candidate, move, candidate.cost.plus(move.cost))

    def _push(self, candidate: Candidate, move: Move | Moves | None, cost: Cost) -> None:
        rank = (cost.jit, cost.floor, *cost) if self._goal.lowest_floor else tuple(cost)
        heapq.heappush(self._queue, (rank, next(self._order), candidate, move))

    def _advances(self, parent: Candidate, child: Candidate, key: str) -> bool:
        """A move must answer the finding that it was made for, or set a scene in which another move can.

        Of the toolkits and images that do only the latter, the nearest of each CUDA major and Python stands for all.
        """
        aim, before = self._open_faults(parent)[0]
        wanted = (aim.code, _project(before, aim.package))
        if all((own.code, _project(stack, own.package)) != wanted for own, stack in self._open_faults(child)):
            return True
        stack = child.trials[0].stack
        kits = [kit for copy in stack.copies("cudart") if copy.kind in _SCENES and (kit := cuda.toolkit(copy.version))]
        scene = (key, parent.moved, stack.python, *((major(kit.version), self._goal.suits(kit)) for kit in kits))
        fresh = key in ("image", "toolkit") and scene not in self._settings
        self._settings.add(scene)
        return fresh

    def _finished(self, candidate: Candidate) -> Candidate | None:
        """With its bounds added. A candidate that passes only because less is known of it is no fix."""
        whole, more = candidate, []
        for finish in (finishing.settled_python, finishing.bounds, finishing.for_new_python, finishing.within_sources):
            changes = list(finish(self.start.trials[0].stack, whole.trials[0].stack, self._goal))
            whole = self._judged(applying.apply(whole.variant, changes)) if changes else whole
            more += changes
        if self._open_faults(whole) or self._doubtful(whole) or _lost(self.start, whole):
            return None
        changes = applying.combined((*candidate.changes, *more))
        return replace(candidate, variant=whole.variant, trials=whole.trials, changes=tuple(changes))

    def _doubtful(self, candidate: Candidate) -> bool:
        """A doubt that the spec already had may stay, unless it is about a package that needs repair."""
        faulty = {_project(stack, finding.package) for finding, stack in self.start.faults}
        inherited = {doubt for doubt in _doubts(self.start) if doubt[1] not in faulty}
        return bool(_doubts(candidate) - inherited)


def _identity(variant: Variant) -> tuple[object, ...]:
    steps = [
        (frozenset(map(str, step.pins)), frozenset((s.kind, s.address) for s in step.sources)) for step in variant.steps
    ]
    variables = frozenset((name, mention.value) for name, mention in variant.variables.items())
    return *steps, variables, variant.image, variant.python


def _needs_jit(candidate: Candidate) -> int:
    findings = (finding for trial in candidate.trials for finding in trial.findings)
    return int(any(finding.code == "ptx-jit-only" and finding.severity == "warning" for finding in findings))


def _doubts(candidate: Candidate) -> set[tuple[str, str]]:
    """What would be an error if more were known, by code and project."""
    return {
        (finding.code, _project(trial.stack, finding.package))
        for trial in candidate.trials
        for finding in trial.findings
        if finding.unsure or (finding.code == "unknown-build" and finding.severity == "warning")
    }


def _project(stack: Stack, name: str | None) -> str:
    return next((own.project for own in stack.packages.values() if own.name == name), name or "")


def _lost(before: Candidate, after: Candidate) -> bool:
    """Whether a framework has gone, as an image's does when Python changes under it."""
    old, new = (_frameworks(candidate.trials) for candidate in (before, after))
    return bool(old - new)


def _frameworks(trials: Sequence[JudgedStack]) -> set[str]:
    packages = trials[0].stack.packages.values()
    return {
        package.project
        for package in packages
        if package.kind.role == "framework" and (package.named or package.step < 0)
    }
