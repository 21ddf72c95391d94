"""One run of conda: the first channel that can satisfy a pin supplies its newest build that the selectors admit."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache

from envsolve.formats.syntax.conda_syntax import parse_matchspec
from envsolve.matrix import builds, derived, packages, places
from envsolve.matrix.cuda import evidence
from envsolve.matrix.labels import cuda_allowed, cuda_in, lacks_cuda, stated_version
from envsolve.model.build import Build
from envsolve.model.findings import Evidence
from envsolve.model.spec import Pin, Step
from envsolve.model.stack import MissingBuild, Package, PackageRole
from envsolve.model.versions import is_prerelease, major, minor, numbers, order
from envsolve.needs.markers import Interpreter
from envsolve.resolve import described

SELECTORS = ("pytorch-cuda", "cudatoolkit", "cuda-version")


def install(
    step: Step, number: int, present: Mapping[str, Package], interpreter: Interpreter
) -> tuple[list[Package], list[MissingBuild]]:
    """What a step adds or replaces, given the packages present by project."""
    pins = {
        pin.name: pin
        for pin in sorted(step.pins, key=lambda pin: (not pin.only_constrains, bool(pin.constraint)))
        if pin.ecosystem == "conda" and packages.kind(pin.name, "conda") and interpreter.meets(pin.marker)
    }
    return _Solve(step, number, present, interpreter, pins).result()


@lru_cache(maxsize=1024)
def requirements(build: Build) -> dict[str, Pin]:
    pins = (parse_matchspec(text, None) for text in build.requires if not text.startswith("__"))
    return {pin.name: pin for pin in pins}


@dataclass(eq=False, repr=False)
class _Solve:
    """The pins of one step, and what was installed before it."""

    step: Step
    number: int
    present: Mapping[str, Package]
    interpreter: Interpreter
    pins: dict[str, Pin]

    def result(self) -> tuple[list[Package], list[MissingBuild]]:
        found: dict[str, Package] = {}
        misses = []
        named = [(pin, kind) for pin in self.pins.values() if (kind := packages.kind(pin.name, "conda"))]
        named = [(pin, kind) for pin, kind in named if not pin.only_constrains]
        for pin, kind, root in self._frameworks(named):
            outcome = self._framework(pin, kind, root)
            if isinstance(outcome, MissingBuild):
                misses.append(outcome)
            else:
                found[pin.name] = outcome
        for pin, kind in named:
            if not kind.computes:
                found[pin.name] = self._other(pin, kind, found)
        return list(found.values()), misses

    def _frameworks(self, named: list[tuple[Pin, PackageRole]]) -> Iterator[tuple[Pin, PackageRole, Pin]]:
        """The frameworks to install, each with the pin that asks for it: torchvision alone brings pytorch."""
        yield from ((pin, kind, pin) for pin, kind in named if kind.computes)
        asks = [pin for pin, _ in named if derived.partners(pin.name) or pin.name in ("pytorch-gpu", "pytorch-cpu")]
        torch = packages.kind("pytorch", "conda")
        if asks and torch and not self.step.resolved and "pytorch" not in self.pins and "torch" not in self.present:
            constraint = "" if derived.partners(asks[0].name) else asks[0].constraint
            yield Pin("pytorch", "conda", constraint, source=asks[0].source), torch, asks[0]

    def _package(self, pin: Pin, kind: PackageRole, version: str, build: Build | None = None) -> Package:
        floats = not stated_version(pin)
        return Package(pin.name, kind, version, build, pin, self.number, floats=floats, span=pin.span)

    def _framework(self, pin: Pin, kind: PackageRole, root: Pin) -> Package | MissingBuild:
        kept = self.present.get(kind.project)
        same = kept and kept.name == pin.name and not pin.build and pin.allows(kept.version)
        if kept and same and kept.build and self._admits(kept.build):
            return kept
        build, doubt = self._pick(pin, kind)
        if build is None and (miss := self._miss(pin, kind, root)):
            return miss
        build = build or self._described(pin, kind)
        package = self._package(pin, kind, build.version if build else stated_version(pin), build)
        via = "" if root is pin else root.name
        return replace(package, doubt=doubt, pin=root, span=root.span, via=via)

    def _pick(self, pin: Pin, kind: PackageRole) -> tuple[Build | None, str]:
        """A CPU build is believed only from a channel whose builds are all known, or when one is asked for."""
        names = places.channels(self.step, pin)
        if self.step.resolved or pin.build:
            names = list(dict.fromkeys([*names, "pytorch", "conda-forge", "defaults"]))
        fallback = None
        for name in names:
            build = next(self._candidates(pin, kind, f"conda:{name}"), None)
            if build is None:
                continue
            whole = name == "pytorch" or self._wants_cpu or self._hides_cuda or lacks_cuda(pin.build)
            if whole or not build.cpu_only:
                return build, ""
            fallback = fallback or build
        doubt = "the matrix lists only some of that channel's builds, so a CUDA build may exist"
        return (fallback, doubt) if fallback else (None, "")

    def _candidates(self, pin: Pin, kind: PackageRole, origin: str) -> Iterator[Build]:
        partners = self._partners if kind.project == "torch" else []
        for tied in (True, False) if partners and pin.constraint else (True,):
            for version in builds.releases(pin.name):
                if not pin.allows(version) or (is_prerelease(version) and not pin.exact):
                    continue
                if tied and not all(version in versions for versions in partners):
                    continue
                found = [
                    build
                    for build in builds.builds(pin.name, version)
                    if build.origin == origin and self._fits(pin, build) and (self.step.resolved or self._admits(build))
                ]
                yield from sorted(
                    found, key=lambda build: (order(build.cuda), build.runtime == "bundled"), reverse=True
                )

    @cached_property
    def _partners(self) -> list[set[str]]:
        """For each pinned companion, the torch releases that it leaves open."""
        allowed = [
            {torch for version, torches in derived.partners(name).items() if pin.allows(version) for torch in torches}
            for name, pin in self.pins.items()
            if pin.constraint
        ]
        return [versions for versions in allowed if versions]

    def _fits(self, pin: Pin, build: Build) -> bool:
        if not self.interpreter.has_platform(build) or not (self.step.resolved or self.interpreter.has_python(build)):
            return False
        if not pin.build:
            # conda-forge's builds ask for `__cuda` of their major, so left to itself the solver stays below the driver.
            free = build.origin == "conda:conda-forge" and self.interpreter.cuda and not self._toolkit
            return not free or self.step.resolved or major(build.cuda) <= major(self.interpreter.cuda)
        pythons = build.pythons if self.step.resolved and build.pythons else (self.interpreter.python,)
        patterns = [build.build.replace("{X.Y}", py).replace("{XY}", py.replace(".", "")) for py in pythons]
        if "*" in pin.build:
            return any(fnmatchcase(pattern.replace("*", ""), pin.build) for pattern in patterns)
        same_style = re.sub(r"\d.*|\{.*", "", build.build) == re.sub(r"\d.*", "", pin.build)
        same_flavour = build.cpu_only if lacks_cuda(pin.build) else build.cuda == cuda_in(pin.build) != ""
        exact = any(fnmatchcase(pin.build, pattern) for pattern in patterns)
        return exact or (same_style and same_flavour and build.runtime != "bundled")

    @cached_property
    def _wants_cpu(self) -> bool:
        mutex = self.pins.get("pytorch-mutex")
        named = any(name in self.pins or name in self.present for name in ("cpuonly", "pytorch-cpu"))
        return named or bool(mutex and mutex.build == "cpu")

    def _admits(self, build: Build) -> bool:
        """Whether the step's CUDA pins leave a build open. A selector of another era does not constrain it."""
        flavoured = build.name == "pytorch" and (self._wants_cpu or "pytorch-gpu" in self.pins)
        if flavoured and build.cpu_only != self._wants_cpu:
            return False
        if self._hides_cuda and build.origin == "conda:conda-forge" and not build.cpu_only:
            return False
        needs = requirements(build)
        features = [cuda_in(name) for name in self.pins if re.fullmatch(r"cuda\d+", name)]
        if (
            features
            and build.name == "pytorch"
            and build.cuda not in features
            and order(build.version) <= order("1.0.0")
        ):
            return False
        if "pytorch-cuda" in needs and not self._reaches_pytorch_cuda:
            return False
        for name in SELECTORS:
            twin = {"cudatoolkit": "cuda-version", "cuda-version": "cudatoolkit"}.get(name, name)
            linked = name == "cudatoolkit" or build.origin == "conda:conda-forge"
            pin = self.pins.get(name) or (self.pins.get(twin) if linked else None)
            if pin and name in needs and not set(cuda_allowed(pin)) & set(cuda_allowed(needs[name])):
                return False
        return True

    @property
    def _hides_cuda(self) -> bool:
        """conda-forge's CUDA builds need `__cuda`, which pixi leaves out without a system requirement."""
        return self.step.variables.get("CONDA_OVERRIDE_CUDA") == ""

    @cached_property
    def _reaches_pytorch_cuda(self) -> bool:
        """That selector's libraries come from the nvidia channel; unasked and without it, the CPU build wins."""
        return "pytorch-cuda" in {*self.pins, *self.present} or "nvidia" in places.channels(self.step)

    def _miss(self, pin: Pin, kind: PackageRole, root: Pin) -> MissingBuild | None:
        """A build is surely absent when its one channel is listed whole, or when the release predates the Python."""
        if self.step.resolved:
            return None
        release = [
            build
            for version in builds.releases(pin.name)
            if pin.allows(version)
            for build in builds.builds(pin.name, version)
            if build.conda
        ]
        names, python = places.channels(self.step, pin), self.interpreter.python
        pythons = sorted({python for build in release for python in build.pythons}, key=order)
        slack = 1 if "conda-forge" in names else 0
        known = [build for build in release if build.origin == derived.CHANNEL]
        if known and pythons and numbers(python) > (major(pythons[-1]), numbers(pythons[-1])[1] + slack):
            cause = f"{pin} has no build for Python {python}"
            claim = Evidence(f"its builds are for Python {', '.join(pythons)}", "documented", known[0].source)
            return MissingBuild(
                root, self.number, kind, cause, claim.claim.replace("its builds are", "it has builds"), claim
            )
        only_there = names == ["pytorch"] or bool(re.match(r"py\d\.\d+_cuda", pin.build))
        row = packages.listed_whole(derived.CHANNEL, self.interpreter.platform, stated_version(pin))
        if only_there and row and kind.project == "torch":
            cause = f"the pytorch channel has no build of {pin} for Python {python} that the CUDA pins admit"
            return MissingBuild(root, self.number, kind, cause, "", evidence(cause, row))
        return None

    def _described(self, pin: Pin, kind: PackageRole) -> Build | None:
        """An unlisted build: its build string tells its CUDA, or the solver matches it to the toolkit."""
        version = stated_version(pin)
        build = described.from_label(pin.name, version, pin.build, kind, self.interpreter)
        if build is None and self._toolkit and "cpu-too" not in kind.traits and "no-kernels" not in kind.traits:
            source = "conda matches the build to the pinned toolkit"
            build = Build(pin.name, version, "", self.interpreter.platform, cuda=self._toolkit, source=source)
        build = build or self._of_its_time(pin)
        return build and replace(build, origin="conda:unknown", runtime="conda")

    def _of_its_time(self, pin: Pin) -> Build | None:
        """A release whose wheels predate CUDA 11 cannot be built with it by conda either."""
        releases = [version for version in builds.releases(pin.name) if pin.allows(version)] if pin.constraint else []
        wheels = [build for version in releases[:1] for build in builds.builds(pin.name, version) if build.cuda]
        old = wheels and major(wheels[0].cuda) < 11
        return replace(wheels[0], kernels=None, requires=(), cudnn="", pythons=()) if old else None

    @cached_property
    def _toolkit(self) -> str:
        """The CUDA release that the step's selectors name; empty when they leave it open."""
        pins = [self.pins[name] for name in SELECTORS if name in self.pins and self.pins[name].constraint]
        return next((allowed[-1] for allowed in map(cuda_allowed, pins) if allowed), "")

    def _other(self, pin: Pin, kind: PackageRole, found: Mapping[str, Package]) -> Package:
        version = stated_version(pin)
        if "cuda-numbering" in kind.traits and len(numbers(version)) < 2:
            version = self._lands_on(pin, found)
        torch = found.get("pytorch") or self.present.get("torch")
        if torch and derived.partners(pin.name) and not pin.exact:
            paired = [own for own, torches in derived.partners(pin.name).items() if torch.version in torches]
            version = next((own for own in reversed(paired) if pin.allows(own)), version)
        build = described.from_label(pin.name, version, pin.build, kind, self.interpreter) if kind.base else None
        return self._package(pin, kind, version, build and replace(build, origin="conda:unknown"))

    def _lands_on(self, pin: Pin, found: Mapping[str, Package]) -> str:
        """Where a floating CUDA package lands: on its channel's label, the framework's need, or `cuda-version`."""
        addresses = [pin.source, *(source.address for source in self.step.sources)]
        if label := next((cuda_in(address) for address in addresses if "/label/" in address), ""):
            return label
        allowed = cuda_allowed(pin)
        limits = [requirements(package.build).get(pin.name) for package in found.values() if package.build]
        limits = [limit for limit in (*limits, self.pins.get("cuda-version")) if limit and limit.constraint]
        if not limits and not pin.constraint:
            return ""
        last = [minor(version) for version in builds.releases(pin.name)[:1]]
        allowed = [version for version in allowed if all(version in cuda_allowed(limit) for limit in limits if limit)]
        return next((version for version in reversed(allowed) if not last or order(version) <= order(last[0])), "")
