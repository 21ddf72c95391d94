"""One run of conda: the first channel that can satisfy a pin supplies its newest build that the other pins admit."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from envsolve.matrix import places
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.cuda import evidence
from envsolve.matrix.labels import cuda_allowed, cuda_in, stated_version
from envsolve.model.build import Build
from envsolve.model.findings import Evidence
from envsolve.model.spec import Pin, Step
from envsolve.model.stack import MissingBuild, Package, PackageRole
from envsolve.model.versions import major, minor, numbers, order
from envsolve.needs import requirements
from envsolve.needs.markers import Interpreter
from envsolve.resolve import described
from envsolve.resolve.conda_builds import CondaBuilds
from envsolve.resolve.provider import resolve

_VIRTUAL_PACKAGES = "conda/conda:docs/source/user-guide/tasks/manage-virtual.rst"


class _FrameworkWanted(NamedTuple):
    pin: Pin
    role: PackageRole
    root: Pin
    """The spec's pin that asks for it: torchvision alone brings pytorch."""
    releases: frozenset[str] | None = None
    """Those that a pinned companion leaves open; None for any."""

    @property
    def name(self) -> str:
        return self.pin.name


def install(
    step: Step, number: int, present: Mapping[str, Package], interpreter: Interpreter, matrix: Matrix
) -> tuple[list[Package], list[MissingBuild]]:
    """What a step adds or replaces, given the packages present by project."""
    pins, roles = {}, {}
    for pin in sorted(step.pins, key=lambda pin: (not pin.only_constrains, bool(pin.constraint))):
        if pin.ecosystem == "conda" and (role := matrix.role(pin.name, "conda")) and interpreter.meets(pin.marker):
            pins[pin.name], roles[pin.name] = pin, role
    return _CondaRun(number, CondaBuilds(step, pins, roles, present, interpreter, matrix)).result()


class _CondaRun:
    """conda's order of preference, for one step."""

    def __init__(self, number: int, builds: CondaBuilds) -> None:
        self.number, self.builds = number, builds
        self.step, self.matrix, self.interpreter = builds.step, builds.matrix, builds.interpreter
        self.named = [(pin, builds.roles[pin.name]) for pin in builds.pins.values() if not pin.only_constrains]

    def result(self) -> tuple[list[Package], list[MissingBuild]]:
        found: dict[str, Package] = {}
        misses = []
        for want in self._frameworks():
            paired = list(self._pairings(want))
            # A pin that no pairing suits is still installed, and the rules report the mismatch.
            chosen = resolve([want, *paired], self) or (
                resolve([want], self) if paired and want.pin.constraint else None
            )
            if chosen:
                found[want.name] = chosen[want.name]
            elif miss := self._miss(want):
                misses.append(miss)
            else:
                found[want.name] = self._framework(want, self._unlisted(want))
        for pin, role in self.named:
            if not role.computes:
                found[pin.name] = self._other(pin, role, found)
        return list(found.values()), misses

    def picks(self, wants: Sequence[_FrameworkWanted]) -> Iterator[Package]:
        want = wants[0]
        kept = self.builds.present.get(want.role.project)
        same = kept and kept.name == want.name and not want.pin.build and want.pin.allows(kept.version)
        if kept and same and kept.build and self.builds.admits(kept.build) and all(self.meets(kept, w) for w in wants):
            yield kept
        for build, doubt in self.builds.of(want.pin):
            package = self._framework(want, build)._replace(doubt=doubt)
            if all(self.meets(package, other) for other in wants):
                yield package

    def meets(self, pick: Package, want: _FrameworkWanted, /) -> bool:
        return want.releases is None or pick.version in want.releases

    def wants(self, pick: Package, /) -> list[_FrameworkWanted]:
        """conda builds of one framework ask for no other; `CondaBuilds` has checked their CUDA against the pins."""
        return []

    def rank(self, wants: Sequence[_FrameworkWanted]) -> tuple[int, ...]:
        return ()

    def _frameworks(self) -> Iterator[_FrameworkWanted]:
        """Those that are named, then those that a companion or a selector brings."""
        yield from (_FrameworkWanted(pin, role, pin) for pin, role in self.named if role.computes)
        seen = {*self.builds.present, *(role.project for role in self.builds.roles.values())}
        for pin, role in self.named if not self.step.resolved else ():
            selects = "brings" in role.traits
            paired = self.matrix.distributions(role.base) if self.matrix.partners(pin.name) else []
            for name in [role.trait("selects-for")] if selects else paired:
                if (brought := self.matrix.role(name, "conda")) and brought.project not in seen:
                    seen.add(brought.project)
                    yield _FrameworkWanted(
                        Pin(name, "conda", pin.constraint * selects, source=pin.source), brought, pin
                    )

    def _pairings(self, want: _FrameworkWanted) -> Iterator[_FrameworkWanted]:
        for name, pin in self.builds.pins.items():
            if not pin.constraint or self.builds.roles[name].base != want.role.project:
                continue
            partners = self.matrix.partners(name).items()
            if releases := frozenset(own for version, paired in partners if pin.allows(version) for own in paired):
                yield want._replace(releases=releases)

    def _package(self, pin: Pin, role: PackageRole, version: str, build: Build | None) -> Package:
        return Package(pin.name, role, version, build, pin, self.number, floats=not stated_version(pin), span=pin.span)

    def _framework(self, want: _FrameworkWanted, build: Build | None) -> Package:
        package = self._package(want.pin, want.role, build.version if build else stated_version(want.pin), build)
        return package._replace(pin=want.root, span=want.root.span, via="" if want.root is want.pin else want.root.name)

    def _miss(self, want: _FrameworkWanted) -> MissingBuild | None:
        """A build is surely absent when its one channel is listed whole, or when the release predates the Python."""
        pin, python = want.pin, self.interpreter.python
        if self.step.resolved:
            return None
        if hidden := self.builds.hidden(pin):
            cause = f"{hidden} needs the virtual package `__cuda`, and this install sees no driver"
            hint = f"set CONDA_OVERRIDE_CUDA={hidden.cuda} for this command"
            claim = Evidence("conda-forge's CUDA builds depend on `__cuda`", "documented", _VIRTUAL_PACKAGES)
            return MissingBuild(want.root, self.number, want.role, cause, hint, claim)
        versions = self.matrix.allowed(pin)
        release = [build for version in versions for build in self.matrix.builds(pin.name, version) if build.conda]
        origins = [f"conda:{name}" for name in places.channels(self.step, pin)]
        pythons = sorted({python for build in release for python in build.pythons}, key=order)
        slack = 1 if places.FORGE in origins else 0
        known = [build for build in release if build.origin == places.CHANNEL]
        if known and pythons and numbers(python) > (major(pythons[-1]), numbers(pythons[-1])[1] + slack):
            cause, have = f"{pin} has no build for Python {python}", f"Python {', '.join(pythons)}"
            claim = Evidence(f"its builds are for {have}", "documented", known[0].source)
            return MissingBuild(want.root, self.number, want.role, cause, f"it has builds for {have}", claim)
        only_there = origins == [places.CHANNEL] or bool(re.match(r"py\d\.\d+_cuda", pin.build))
        row = self.matrix.listed_whole(places.CHANNEL, self.interpreter.platform, stated_version(pin))
        if only_there and row and any(build.origin == places.CHANNEL for build in self.matrix.builds(pin.name)):
            cause = f"{places.Place(places.CHANNEL)} has no build of {pin} for Python {python} that the CUDA pins admit"
            return MissingBuild(want.root, self.number, want.role, cause, "", evidence(cause, row))
        return None

    def _unlisted(self, want: _FrameworkWanted) -> Build | None:
        """Its build string tells its CUDA, or the solver matches it to the toolkit."""
        pin, role = want.pin, want.role
        version, toolkit = stated_version(pin), self._pinned_cuda(role)
        build = described.of_conda(pin, version, role, self.interpreter)
        may_be_for_cpu = "cpu-too" in role.traits and "jit" not in role.traits
        if build is None and toolkit and not may_be_for_cpu:
            source = "conda matches the build to the pinned toolkit"
            build = Build(pin.name, version, "", self.interpreter.platform, cuda=toolkit, source=source)
        build = build or self._of_its_time(pin)
        return build and build._replace(origin=places.UNKNOWN_CHANNEL, runtime="conda")

    def _pinned_cuda(self, role: PackageRole) -> str:
        """The CUDA that the selectors hold a package to; empty when they leave it open.

        A package without kernels is judged by this alone, so a range gives no more than its one major, and a selector
        that serves another framework does not count.
        """
        if "no-kernels" not in role.traits:
            return self.builds.toolkit
        earlier = {own.name: own.pin for own in self.builds.present.values() if own.named and own.from_conda}
        others = self.matrix.with_trait("selects-for", "conda")
        names = [name for name in self.matrix.with_trait("selects-cuda", "conda") if name not in others]
        pins = (given.get(name) for given in (self.builds.pins, earlier) for name in names)
        allowed = next((cuda_allowed(pin) for pin in pins if pin and pin.constraint), [])
        majors = {str(major(version)) for version in allowed}
        return allowed[0] if len(allowed) == 1 else majors.pop() if len(majors) == 1 else ""

    def _of_its_time(self, pin: Pin) -> Build | None:
        """A release whose wheels predate CUDA 11 cannot be built with it by conda either."""
        releases = self.matrix.allowed(pin) if pin.constraint else ()
        wheels = [build for version in releases[:1] for build in self.matrix.builds(pin.name, version) if build.cuda]
        old = wheels and major(wheels[0].cuda) < 11
        return wheels[0]._replace(kernels=None, requires=(), cudnn="", pythons=()) if old else None

    def _other(self, pin: Pin, role: PackageRole, found: Mapping[str, Package]) -> Package:
        version = stated_version(pin)
        if "cuda-numbering" in role.traits and role.supplies and len(numbers(version)) < 2:
            version = self._lands_on(pin, found)
        base = next((own for own in found.values() if own.project == role.base), self.builds.present.get(role.base))
        if base and not pin.exact:
            paired = [own for own, partners in self.matrix.partners(pin.name).items() if base.version in partners]
            version = next((own for own in reversed(paired) if pin.allows(own)), version)
        build = described.of_conda(pin, version, role, self.interpreter) if role.base else None
        return self._package(pin, role, version, build and build._replace(origin=places.UNKNOWN_CHANNEL))

    def _lands_on(self, pin: Pin, found: Mapping[str, Package]) -> str:
        """Where a floating CUDA package lands: on its channel's label, the framework's need, or `cuda-version`."""
        addresses = [pin.source, *(source.address for source in self.step.sources)]
        if label := next((cuda_in(address) for address in addresses if "/label/" in address), ""):
            return label
        needed = [requirements.of_conda(package.build).get(pin.name) for package in found.values() if package.build]
        selectors = [own for own, role in self.named if role.trait("selects-cuda") and not role.supplies]
        limits = [limit for limit in (*needed, *selectors) if limit and limit.constraint]
        if not limits and not pin.constraint:
            return ""
        last = [minor(version) for version in self.matrix.releases(pin.name)[:1]]
        allowed = [version for version in cuda_allowed(pin) if all(version in cuda_allowed(own) for own in limits)]
        return next((version for version in reversed(allowed) if not last or order(version) <= order(last[0])), "")
