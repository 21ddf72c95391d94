"""Why no fix exists, in the user's terms: the conflict that the resolver met, and what would lift it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from envsolve.matrix import cuda
from envsolve.model.findings import Finding
from envsolve.model.machine import Driver, Machine
from envsolve.model.needs import CudaNeed, KnownConflict, LibraryNeed
from envsolve.model.spec import Spec, Variant
from envsolve.model.stack import Stack
from envsolve.model.versions import major
from envsolve.needs.context import RUN_FIX, RuleContext, listed
from envsolve.resolve import pythons
from envsolve.resolve.assessment import Assessor
from envsolve.resolve.goal import Goal
from envsolve.resolve.option import TOOLKIT
from envsolve.resolve.repair.nearest import Repairs
from envsolve.resolve.repair.pairs import Clash
from envsolve.rules import driver_floor


def blockers(spec: Spec, variant: Variant, failed: Repairs, assessor: Assessor) -> list[str]:
    goal, inquiry = failed.goal, _Inquiry(spec, variant, failed.start[0].stack, assessor, failed.faults.findings)
    found = list(inquiry.split(goal) if len(goal.machines) > 1 else inquiry.lifted(goal))
    clashes = list(failed.dead_end.clashes) if failed.dead_end else []
    between_packages = any(own.other and own.other.package and not own.finding for own in clashes[:1])
    return [*found, _conflict(failed, clashes)] if between_packages or not found else found


def _conflict(failed: Repairs, clashes: Sequence[Clash]) -> str:
    goal, end, stack = failed.goal, failed.dead_end, failed.start[0].stack
    gpus = ", ".join(map(str, goal.archs))
    kits = [kit.version for kit in cuda.toolkits() if goal.suits(kit)]
    if stack.image and stack.image.requires_cuda and kits and major(kits[-1]) < 11:
        return f"{gpus} needs CUDA {kits[-1]} or older, and those images have been withdrawn"
    if end is None or (failed.obstacle and not clashes):
        obstacle = failed.obstacle or failed.faults.findings[0]
        return obstacle if isinstance(obstacle, str) else _with_cure(obstacle)
    name = end.slot.name
    clash = next((own for own in clashes if own.other), clashes[0] if clashes else None)
    if clash and clash.finding and isinstance(clash.finding.need, LibraryNeed) and not clash.finding.need.found:
        return _with_cure(clash.finding)
    why = _why(clash, stack.python) if clash else ""
    if clash and clash.finding and TOOLKIT in (name, clash.other and clash.other.slot):
        name = clash.option.slot
    elif partner := next((own for own in end.earlier if clash and own in (clash.option, clash.other)), None):
        return (
            f"{name} blocks it: {partner} is the nearest that works on {gpus}, but {why}; "
            f"no known release of {name} goes with any {partner.slot} that works"
        )
    limits = stack.platform + (" from the sources allowed" if goal.sources or goal.wheels is not None else "")
    if cut_off := next(filter(None, (step.setting("exclude-newer") for step in stack.variant.steps)), ""):
        limits += f" up to {cut_off}, the project's exclude-newer date"
    return f"no {'image or ' * bool(stack.image)}release of {name} that works on {gpus} is known for {limits}" + (
        f": {why}" if why else ""
    )


def _why(clash: Clash, python: str) -> str:
    option, other, need = clash.option, clash.other, clash.need
    if clash.finding:
        return clash.finding.cause or clash.finding.message
    if isinstance(need, KnownConflict):
        return f"{option} fails beside it: {need.subject}"
    if isinstance(need, CudaNeed):
        return f"{option} is built for CUDA {listed(need.cudas)}" if need.cudas else f"{option} has no CUDA support"
    was = other.old if other and other.old else "another release"
    return {
        "python": f"{option} has no build for Python {python}",
        "glibc": f"{option} needs a newer glibc",
        "kept": f"{option} needs {need}, which --keep rules out",
        "need": f"{option} needs {need}",
        "shared": f"{option} needs {need}, which {other} rules out",
        "source": f"{option} is not published for {other}",
        "unlisted": f"{option} is built for {was}",
        "cuda": f"{option} is for another CUDA than {other}",
    }[clash.kind]


def _with_cure(finding: Finding) -> str:
    """A missing compiler or library has a cure that the user can make by hand."""
    by_hand = isinstance(finding.need, LibraryNeed) and finding.need.library in ("nvcc", "gcc")
    cure = f"; {finding.help}" if (by_hand or finding.need is None) and finding.help not in ("", RUN_FIX) else ""
    return (finding.cause or finding.message) + cure


@dataclass(frozen=True, slots=True)
class _Inquiry:
    """Each constraint is lifted in turn, to see whether that would make a fix."""

    spec: Spec
    variant: Variant
    stack: Stack
    assessor: Assessor
    faults: Sequence[Finding]

    def _nearest(self, goal: Goal) -> Stack | None:
        repairs = Repairs(self.spec, self.variant, self.assessor, goal, errors_only=True)
        if not repairs.faults.errors:
            return None if _less_is_known(self.stack, repairs.start[0].stack) else repairs.start[0].stack
        found = repairs.nearest()
        return found.judged[0].stack if found else None

    def lifted(self, goal: Goal) -> Iterator[str]:
        machine = goal.machines[0]
        if machine.fault:
            yield f"the host blocks it: {machine.fault}"
            return
        any_driver = replace(goal, machines=(replace(machine, driver=None),), lowest_driver=True)
        if machine.driver and self._may_block(machine.driver) and (found := self._nearest(any_driver)):
            floor = driver_floor.lowest(RuleContext(found, any_driver.machines[0], goal.matrix))[0]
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

    def _may_block(self, driver: Driver) -> bool:
        """A driver that runs every CUDA release stands in the way only where a finding says so."""
        named = any(own.code in ("driver-broken", "driver-too-old", "ptx-too-new") for own in self.faults)
        return named or not all(kit.starts_on(driver) for kit in cuda.toolkits())

    def _with_newer_python(self, goal: Goal) -> Iterator[str]:
        """For a Python that the target states, which a fix may not move."""
        machine, stack = goal.machines[0], self.stack
        if pythons.choice(stack.variant, machine, stack.image, goal.matrix).by not in ("target", "active"):
            return
        for python in pythons.newer_than(stack.python, goal.matrix):
            if found := self._nearest(replace(goal, machines=(replace(machine, python=python),))):
                yield f"Python {stack.python} blocks it; {_named(found)} works on {python}"
                return

    def split(self, goal: Goal) -> Iterator[str]:
        """Groups of machines that one stack can serve, each machine joining the first that takes it."""
        groups: list[tuple[tuple[Machine, ...], Stack]] = []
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


def _less_is_known(before: Stack, after: Stack) -> bool:
    """Whether a wheel has given way to a source build or to an unlisted one, which is no cure."""

    def wheels(stack: Stack) -> set[str]:
        return {own.project for own in stack.packages.values() if own.build and own.build.platform != "source"}

    return bool((wheels(before) - wheels(after)) & after.packages.keys())


def _named(stack: Stack) -> str:
    return listed(stack.frameworks or [stack.variant.image.value if stack.variant.image else "the spec"])
