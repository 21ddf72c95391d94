"""Why no fix exists: each constraint is lifted in turn, to see whether that would make one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from envsolve.matrix import cuda
from envsolve.model.machine import Machine
from envsolve.model.spec import Spec
from envsolve.model.versions import major
from envsolve.needs.context import RuleContext, listed
from envsolve.repair.goal import Goal
from envsolve.repair.search import Candidate, Search
from envsolve.resolve import pythons
from envsolve.resolve.assessment import Assessor
from envsolve.rules import driver_floor

_BUDGET = 200
_PYTHONS_TRIED = 4


def blockers(spec: Spec, failed: Search, assessor: Assessor, goal: Goal) -> list[str]:
    inquiry = _Inquiry(spec, failed.start, assessor)
    found = list(inquiry.split(goal) if len(goal.machines) > 1 else inquiry.lifted(goal))
    return found or [_last_resort(failed.nearest_miss, goal)]


def _last_resort(start: Candidate, goal: Goal) -> str:
    finding, stack = start.faults[0]
    if finding.help and "envsolve fix" not in finding.help:
        return f"it takes a change that envsolve cannot make: {finding.help}"
    kits = [kit.version for kit in cuda.toolkits() if goal.suits(kit)]
    gpus = ", ".join(map(str, goal.archs))
    if stack.image and kits and major(kits[-1]) < 11:
        return f"{gpus} needs CUDA {kits[-1]} or older, and those images have been withdrawn"
    what = f"{'image or ' * bool(stack.image)}release of {finding.package or 'it'}"
    limits = f"for {stack.platform}" + (" from the sources allowed" if goal.sources or goal.wheels is not None else "")
    return f"no {what} that works on {gpus} was found {limits}, beside the rest of the spec"


class _Inquiry:
    def __init__(self, spec: Spec, start: Candidate, assessor: Assessor) -> None:
        self._spec, self._variant, self._assessor = spec, start.variant, assessor
        self._stack = start.trials[0].stack

    def _nearest(self, goal: Goal) -> Candidate | None:
        search = Search(
            self._spec, self._variant, replace(self._assessor, machines=goal.machines), goal, errors_only=True
        )
        return next(search.candidates(_BUDGET), None) if search.start.errors else search.start

    def lifted(self, goal: Goal) -> Iterator[str]:
        machine = goal.machines[0]
        if machine.fault:
            yield f"the host blocks it: {machine.fault}"
            return
        anew = replace(goal, machines=(replace(machine, driver=None),), lowest_floor=True)
        if machine.driver and (found := self._nearest(anew)):
            floor = driver_floor.lowest(RuleContext(found.trials[0].stack, anew.machines[0]))[0]
            if floor and not machine.driver.at_least(floor):
                yield f"the driver blocks it; the lowest that would do is {floor}, with {_named(found)}"
            else:
                yield f"driver {machine.driver} blocks it; {_named(found)} works with a driver that knows the GPU"
        yield from self._with_newer_python(goal)
        if goal.keep and (found := self._nearest(replace(goal, keep=frozenset()))):
            yield f"--keep {', '.join(sorted(goal.keep))} blocks it; without that, {_named(found)} works"
        limited = goal.sources or goal.wheels is not None or goal.as_of
        if limited and (found := self._nearest(replace(goal, sources=(), wheels=None, as_of=""))):
            yield f"the sources or date allowed block it; {_named(found)} would work"
        linux = replace(goal, machines=(replace(machine, platform="linux-64"),))
        if machine.platform == "win-64" and (found := self._nearest(linux)):
            yield f"Windows blocks it; under WSL2, {_named(found)} works"

    def _with_newer_python(self, goal: Goal) -> Iterator[str]:
        """For a Python that the search may not move: the target's, a command's or an image's."""
        machine, stack = goal.machines[0], self._stack
        if pythons.choice(stack.variant, machine, stack.image).by not in ("target", "active", "command", "image"):
            return
        for python in pythons.newer_than(stack.python)[:_PYTHONS_TRIED]:
            if found := self._nearest(replace(goal, machines=(replace(machine, python=python),))):
                yield f"Python {stack.python} blocks it; {_named(found)} works on {python}"
                return

    def split(self, goal: Goal) -> Iterator[str]:
        """Groups of machines that one stack can serve, each machine joining the first that takes it."""
        groups: list[tuple[tuple[Machine, ...], Candidate]] = []
        for machine in sorted(goal.machines, key=lambda machine: [gpu.arch for gpu in machine.gpus], reverse=True):
            for position, (members, _) in enumerate([*groups, ((), None)]):
                if found := self._nearest(replace(goal, machines=(*members, machine))):
                    groups[position : position + 1] = [((*members, machine), found)]
                    break
            else:
                reasons = self.lifted(replace(goal, machines=(machine,)))
                yield f"{machine}: {next(reasons, 'no build that the matrix knows works there')}"
        if len(groups) > 1:
            yield f"no one stack serves the whole fleet; split it into {len(groups)}"
        for members, found in groups:
            yield f"{_named(found)} serves:"
            yield from (f"  {machine}" for machine in members)


def _named(candidate: Candidate) -> str:
    stack = candidate.trials[0].stack
    return listed(stack.frameworks or [stack.variant.image.value if stack.variant.image else "the spec"])
