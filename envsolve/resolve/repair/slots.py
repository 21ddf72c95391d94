"""The slots in a stack that a fix may fill anew, in the order in which it decides them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import tee
from typing import TypeVar

from envsolve.matrix import cuda
from envsolve.matrix.labels import cuda_in, stated_version
from envsolve.matrix.places import UNKNOWN_CHANNEL
from envsolve.model.build import Build
from envsolve.model.stack import MissingBuild, Package, PackageRole, Stack
from envsolve.model.versions import minor
from envsolve.resolve.changes import toolkit
from envsolve.resolve.goal import Cost, Goal, drift
from envsolve.resolve.option import TOOLKIT, Option
from envsolve.resolve.repair.releases import Costed, Releases

_Key = TypeVar("_Key")
_Item = TypeVar("_Item")
_FOLLOWERS = ("companion", "extension", "dependent")


@dataclass(frozen=True, slots=True, eq=False)
class Slot:
    name: str
    old: Package | None
    options: Callable[[str], Iterable[Costed]]
    """Nearest first. A paired companion is told its framework's release, once that has been decided."""
    paired: bool = False

    @property
    def leads(self) -> bool:
        """Whether it is a framework, or part of one. The others follow."""
        return self.old is not None and self.old.kind.role not in _FOLLOWERS

    @property
    def family(self) -> str:
        """The slot of the framework that it belongs to."""
        return (self.old.kind.base or self.old.kind.trait("front-of") or self.name) if self.old else ""


def slots_of(stack: Stack, faulty: frozenset[str], goal: Goal) -> list[Slot]:
    """Frameworks come first, so theirs is the nearest version; then the toolkit; then what follows them."""
    found = []
    for project, twins in _present(stack, goal).items():
        if twins[0].replaces:  # The move counts from what the spec asked for.
            twins = [twins[0].replaces]
        releases = Releases(twins, stack, project in faulty, goal)
        found.append(Slot(project, twins[0], remembered(releases.options), bool(goal.matrix.partners(twins[0].name))))
    if pins := toolkit.pinned(stack):
        found.append(Slot(TOOLKIT, None, remembered(partial(_toolkits, pins, goal))))
    return sorted(found, key=_turn)


def _turn(slot: Slot) -> tuple[int, ...]:
    old = slot.old
    if old is None:
        return (1,)
    if slot.leads:
        return 0, old.kind.role == "plugin", not old.named, old.floats, old.kind.role != "front", bool(old.kind.base)
    return 2, not slot.paired, old.kind.role == "dependent"


def _present(stack: Stack, goal: Goal) -> dict[str, list[Package]]:
    """By project, each distribution of it that the spec gives. What only comes along is left to the installer."""
    found: dict[str, list[Package]] = {}
    installed = (*stack.packages.values(), *(own for own in stack.shadowed if "exclusive" in own.kind.traits))
    for package in (*map(partial(_as_asked, goal=goal), stack.misses), *installed, *_named_for_a_cuda(stack, goal)):
        follows = package.kind.role in _FOLLOWERS and (package.named or package.step < 0)
        if follows or package.kind.computes or package.kind.role == "front":
            found.setdefault(package.project, []).append(package)
    for package in [twins[0] for twins in found.values()]:
        for absent in _implied_by(package, goal):
            found.setdefault(absent.project, [absent])
    return found


def _named_for_a_cuda(stack: Stack, goal: Goal) -> Iterator[Package]:
    """conda packages that the matrix does not know, whose names tie them to the environment's CUDA."""
    for number, step in enumerate(stack.variant.steps):
        for pin in step.pins if step.installer == "conda" else ():
            if (version := cuda_in(pin.name)) and not goal.matrix.role(pin.name, "conda"):
                role = PackageRole(pin.name, "companion", goal.matrix.extension_base)
                build = Build(pin.name, stated_version(pin), UNKNOWN_CHANNEL, stack.platform, cuda=version)
                yield Package(pin.name, role, build.version, build, pin, number, span=pin.span)


def _as_asked(miss: MissingBuild, goal: Goal) -> Package:
    """The package that a pin without a build asks for. It has no version of its own to stay at."""
    pin, own_role = miss.pin, goal.matrix.role(miss.pin.name, miss.pin.ecosystem)
    if own_role is None or own_role.project == miss.kind.project:
        return Package(pin.name, miss.kind, stated_version(pin), pin=pin, step=miss.step, missing=True)
    if own_role.role == "selector":
        version = stated_version(pin)
    else:
        version = next(iter(goal.matrix.partners(pin.name).get(stated_version(pin), ())), "")
    return Package(miss.kind.project, miss.kind, version, pin=pin, step=miss.step, via=pin.name, missing=True)


def _implied_by(package: Package, goal: Goal) -> Iterator[Package]:
    """What a move of the package may bring in: the framework behind it, and that framework's plugin."""
    matrix, kind = goal.matrix, package.kind
    behind = kind.trait("front-of") or (kind.base if package.missing else "")
    wanted = [behind] if behind and package.step >= 0 else []
    for name in matrix.with_trait("brought-by-extra", "pip") if wanted else ():
        role = matrix.role(name, "pip")
        wanted += [name] if role and role.base == behind else []
    for name in wanted:
        if role := matrix.role(name, "pip"):
            version = next(iter(matrix.partners(package.name).get(package.version, ())), package.version)
            version = version if kind.role != "extension" else ""
            yield Package(name, role, version, pin=package.pin, step=package.step, via=package.name, missing=True)


def _toolkits(pins: list[Package], goal: Goal, base_release: str = "") -> Iterator[Costed]:
    current = toolkit.release(pins)
    yield Cost(), Option(TOOLKIT, stays=True, cuda=current)
    disagree = len({minor(own.version) for own in pins if own.version}) > 1
    if any(map(goal.kept, pins)):
        return
    for kit in sorted(cuda.toolkits(), key=lambda kit: drift(current, kit.version)):
        if (
            (kit.version != minor(current) or disagree)
            and goal.starts(kit)
            and toolkit.published(pins, kit.version, goal.matrix)
        ):
            cost = Cost(sources=1, drift=drift(current, kit.version)).plus(goal.cost_of_cuda(kit.version))
            yield cost._replace(lowest_driver=0), Option(TOOLKIT, cuda=kit.version)


def remembered(items: Callable[[_Key], Iterable[_Item]]) -> Callable[[_Key], Iterator[_Item]]:
    """For each key, each item is worked out once, and only when its turn comes."""
    started: dict[_Key, Iterable[_Item]] = {}

    def again(key: _Key) -> Iterator[_Item]:
        started[key], copy = tee(started.get(key) or items(key))
        return copy

    return again
