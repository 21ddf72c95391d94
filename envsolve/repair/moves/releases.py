"""Moving a package to another build or release."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from envsolve.matrix import builds, derived, packages, places
from envsolve.matrix.labels import cuda_in, stated_version
from envsolve.model.build import Build
from envsolve.model.changes import Change
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import is_prerelease, minor, order
from envsolve.repair.goal import Cost, Goal, Move, Moves, drift
from envsolve.repair.moves import companions, conda_pins, interpreters, pip_pins


def moves(package: Package, stack: Stack, goal: Goal, at_fault: bool) -> Iterator[Moves]:
    pin = package.pin
    if pin is None or package.kind.role in ("provider", "selector", "dependency"):
        return
    base = stack.packages.get(package.kind.base)
    if base and derived.partners(package.name):
        return  # It moves with its framework.
    names = _names(package)
    versions = sorted({version for name in names for version in builds.releases(name)}, key=order)
    distances = _distances(package.version, versions, goal.latest)
    choice = interpreters.Choice(stack, goal, package)
    for version in versions:
        if order(version) == order(package.version) or not (goal.kept(package) or is_prerelease(version)):
            least = Cost(releases=distances[version], upheaval=not at_fault)
            yield Moves(
                package.project, least, partial(_to_release, package, names, version, least, choice, stack, goal)
            )


def _to_release(
    package: Package, names: list[str], version: str, least: Cost, choice: interpreters.Choice, stack: Stack, goal: Goal
) -> Iterator[Move]:
    for build in (build for name in names for build in builds.builds(name, version)):
        cost = _cost(package, build, stack, goal)
        python = choice.nearest(build) if cost else None
        if not (cost and python):
            continue
        broken = goal.breaks({package.project: package.version}, {package.project: version})
        cost = cost.plus(least).plus(Cost(broken_apis=min(broken, 1), python=python.moves, drift=python.steps))
        for rank, extras in enumerate(pip_pins.extra_choices(package, build)):
            if build.runtime == "system" and package.pin and package.pin.ecosystem == "conda" and not extras:
                continue  # conda supplied its CUDA libraries, so the wheel must bring its own.
            changes = partial(_changes, replace(package, extras=extras), build, python, stack, goal)
            yield Move(package.project, cost.plus(Cost(upheaval=rank)), changes)


def _names(package: Package) -> list[str]:
    """The distributions that supply the same project, for GPUs. pip's pins stay with pip."""
    ecosystems = ("conda", "pip") if package.pin and package.pin.ecosystem == "conda" else ("pip",)
    kinds = {name: [packages.kind(name, ecosystem) for ecosystem in ecosystems] for name in sorted(builds.names())}
    alike = (package.project, package.kind.role)
    return [name for name, own in kinds.items() if any(kind and (kind.project, kind.role) == alike for kind in own)]


def _distances(current: str, versions: list[str], latest: bool) -> dict[str, int]:
    """A minor release away outweighs any number of patches. Going back counts for more: code needs what it knew."""
    if latest or not current:
        return {version: position for position, version in enumerate(reversed(versions))}
    minors = sorted({minor(version) for version in (*versions, current)}, key=order)
    ranks = sorted({order(version) for version in (*versions, current)})
    here, rank = minors.index(minor(current)), ranks.index(order(current))
    return {
        version: 1000 * max(minors.index(minor(version)) - here, 3 * (here - minors.index(minor(version))))
        + 2 * abs(ranks.index(order(version)) - rank)
        + (order(version) < order(current))
        for version in versions
    }


def _cost(package: Package, build: Build, stack: Stack, goal: Goal) -> Cost | None:
    """None for a build that is no candidate."""
    pin, old, kind = package.pin, package.build, package.kind
    from_conda = pin is not None and pin.ecosystem == "conda"
    compiled = kind.role == "extension" or bool(old and old.platform == "source" and "stub-source" not in kind.traits)
    ready = build.platform in (stack.platform, "any") or (build.platform == "source" and compiled)
    usable = ready and not (build.cpu_only or build.yanked) and goal.may_use(build) and (from_conda or not build.conda)
    # Without a local version, nothing can make pip take an index's build rather than PyPI's.
    nameable = build.origin != derived.INDEX or bool(build.local)
    jit = goal.jit(replace(build, kernels=None) if "jit" in kind.traits else build) if usable and nameable else None
    in_use = bool(old and old.origin == build.origin)
    # Nobody is sent to Anaconda's own channel, nor to another channel for a build that is only known from its recipe.
    uninvited = build.conda and not in_use and (build.origin == "conda:defaults" or not build.certain)
    if jit is None or not pin or (uninvited and build.origin != derived.CHANNEL):
        return None
    step = stack.variant.steps[package.step]
    if build.conda:
        upheaval = 0 if in_use else 1 if build.origin[6:] in places.channels(step) else 2
    else:
        on_index = any(place.origin == derived.INDEX for place in places.pip_places(step, pin))
        upheaval = 3 * from_conda + (on_index != (build.origin == derived.INDEX))
    ranged = package.named and not stated_version(pin)
    stated = _stated_cuda(package, stack)
    renamed, other_cuda = build.name != package.name, minor(build.cuda) != stated
    unconfirmed = not build.certain or build.basis == "inferred"
    return Cost(
        jit=jit,
        outside_range=int(ranged and (not pin.allows(build.version) or (from_conda and not build.conda))),
        upheaval=2 * upheaval + renamed + other_cuda + 8 * unconfirmed,
        floor=goal.floor(build.cuda),
        drift=drift(stated, build.cuda),
    )


def _stated_cuda(package: Package, stack: Stack) -> str:
    """The CUDA that the spec has, or asks for in vain; keeping it is the smaller change."""
    pinned = (copy.version for copy in stack.copies("cudart") if copy.kind == "conda")
    return minor(package.cuda or cuda_in(package.pin.constraint if package.pin else "") or next(pinned, ""))


def _changes(package: Package, build: Build, python: interpreters.Python, stack: Stack, goal: Goal) -> list[Change]:
    followers = companions.following(package, build, python.version, stack, goal)
    if followers is None:
        return []
    pins = conda_pins if build.conda else pip_pins
    return [*pins.changes(package, build, followers, python.version, stack, goal), *python.changes]
