"""What has to move when a framework does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from envsolve.matrix import builds, derived
from envsolve.matrix.labels import stated_version
from envsolve.model.build import Build
from envsolve.model.spec import Pin
from envsolve.model.stack import MissingBuild, Package, Stack
from envsolve.model.versions import is_prerelease, major, order
from envsolve.needs.markers import Interpreter
from envsolve.repair.goal import Goal
from envsolve.resolve.wheels import requirements


@dataclass(frozen=True, slots=True)
class Follower:
    """A package that the spec names, and the release that suits the framework's new build."""

    package: Package
    pin: Pin
    version: str
    build: Build | None
    """Its wheel; None for a conda package."""


def following(package: Package, build: Build, python: str, stack: Stack, goal: Goal) -> list[Follower] | None:
    """None when some companion has no release for that build, or must be kept as it is."""
    interpreter = Interpreter(python, stack.platform, stack.glibc)
    found = []
    for other in _named(stack):
        if other.kind.base != package.project or not other.pin or other.kind.role == "extension":
            continue
        if derived.partners(other.name):
            follower = _paired(other, other.pin, build, interpreter, goal)
        elif other.pin.ecosystem == "pip" and builds.releases(other.name):
            follower = _tied(other, other.pin, build, interpreter, goal)
        else:
            continue
        if follower is None or (goal.kept(other) and order(follower.version) != order(other.version)):
            return None
        found.append(follower)
    return found


def _named(stack: Stack) -> Iterator[Package]:
    yield from (package for package in stack.packages.values() if package.named)
    yield from map(as_asked, stack.misses)


def as_asked(miss: MissingBuild) -> Package:
    """The package that a pin without a build asks for, so that it can be moved like any other."""
    return Package(miss.pin.name, miss.kind, stated_version(miss.pin), pin=miss.pin, step=miss.step)


def _paired(package: Package, pin: Pin, base: Build, interpreter: Interpreter, goal: Goal) -> Follower | None:
    """The companion that was released with the framework, from the framework's own source."""
    release = base.version.partition(".post")[0]
    versions = [version for version, torches in derived.partners(package.name).items() if release in torches]
    versions.sort(key=lambda version: (version == package.version, order(version)), reverse=True)
    if base.conda:
        return Follower(package, pin, versions[0], None) if versions else None
    for version in versions:
        wheels = [
            build
            for build in builds.builds(package.name, version)
            if build.platform != "source" and interpreter.installs(build) and goal.may_use(build) and not build.yanked
        ]
        same = [build for build in wheels if (build.origin, build.local) == (base.origin, base.local)]
        has_variants = order(version) >= order(package.kind.trait("variants-from"))
        options = same if has_variants else [build for build in wheels if build.origin == "pypi"]
        agreeing = [build for build in options if not build.cuda or major(build.cuda) == major(base.cuda)]
        if agreeing:
            return Follower(package, pin, version, agreeing[0])
    return None


def _tied(package: Package, pin: Pin, base: Build, interpreter: Interpreter, goal: Goal) -> Follower | None:
    """The release nearest to the present one whose own metadata admits the framework's."""
    versions = [version for version in builds.releases(package.name) if not is_prerelease(version)]
    here = sum(order(version) > order(package.version) for version in versions) if package.version else 0
    for _, version in sorted(enumerate(versions), key=lambda item: abs(item[0] - here)):
        for build in builds.builds(package.name, version):
            if (
                build.platform == "source"
                or build.origin != "pypi"
                or build.yanked
                or not (interpreter.installs(build) and goal.may_use(build))
            ):
                continue
            needs = [need for need in requirements(build, (), interpreter) if need.name == "torch"]
            same_cuda = not build.cuda or not needs or major(build.cuda) == major(base.cuda)
            if same_cuda and all(need.allows(base.version) for need in needs):
                return Follower(package, pin, version, build)
    return None
