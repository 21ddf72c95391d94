"""Which conda builds of a framework a step's pins and channels leave open, best first."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache

from envsolve.matrix import places
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.labels import cuda_allowed, cuda_in, lacks_cuda
from envsolve.model.build import Build
from envsolve.model.spec import Pin, Step
from envsolve.model.stack import Package, PackageRole
from envsolve.model.versions import is_prerelease, major, order
from envsolve.needs import requirements
from envsolve.needs.markers import Interpreter

_PARTLY_LISTED = "the matrix lists only some of that channel's builds, so a CUDA build may exist"


@dataclass(eq=False, repr=False)
class CondaBuilds:
    """For one step, whose pins and their roles are given by name."""

    step: Step
    pins: Mapping[str, Pin]
    roles: Mapping[str, PackageRole]
    present: Mapping[str, Package]
    interpreter: Interpreter
    matrix: Matrix

    def of(self, pin: Pin) -> Iterator[tuple[Build, str]]:
        """Channel by channel, newest first, each with the reason to doubt it, if any.

        A CPU build is believed only from a channel whose builds are all known, or when one is asked for.
        """
        origins = [f"conda:{name}" for name in places.channels(self.step, pin)]
        if self.step.resolved or pin.build:
            origins = list(dict.fromkeys([*origins, *places.CHANNELS_WITH_ROWS]))
        asked = self._flavour(pin.name) == "cpu" or self._hides_cuda(pin.name) or lacks_cuda(pin.build)
        doubtful = []
        for origin in origins:
            for build in self._on_channel(pin, origin):
                if build.cpu_only and origin != places.CHANNEL and not asked:
                    doubtful.append(build)
                elif not doubtful or doubtful[-1].origin != origin:
                    yield build, ""
        yield from ((build, _PARTLY_LISTED) for build in doubtful)

    def hidden(self, pin: Pin) -> Build | None:
        """The CUDA build that an image build would get if it saw a driver."""
        if "no-driver" not in self.step.options:
            return None
        seeing = replace(self, step=self.step._replace(options=self.step.options - {"no-driver"}))
        return next((build for build, _ in seeing.of(pin) if not build.cpu_only), None)

    def _on_channel(self, pin: Pin, origin: str) -> Iterator[Build]:
        for version in self.matrix.allowed(pin):
            if not is_prerelease(version) or pin.exact:
                found = [
                    build
                    for build in self.matrix.builds(pin.name, version)
                    if build.origin == origin and self._fits(pin, build) and (self.step.resolved or self.admits(build))
                ]
                yield from sorted(found, key=lambda own: (order(own.cuda), own.runtime == "bundled"), reverse=True)

    def _fits(self, pin: Pin, build: Build) -> bool:
        if not self.interpreter.has_platform(build) or not (self.step.resolved or self.interpreter.has_python(build)):
            return False
        if not pin.build:
            # conda-forge's builds ask for `__cuda` of their major, so left to itself the solver stays below the driver.
            free = build.origin == places.FORGE and self.interpreter.cuda and not self.toolkit
            return not free or self.step.resolved or major(build.cuda) <= major(self.interpreter.cuda)
        pythons = build.pythons if self.step.resolved and build.pythons else (self.interpreter.python,)
        patterns = [build.build.replace("{X.Y}", py).replace("{XY}", py.replace(".", "")) for py in pythons]
        if "*" in pin.build:
            return any(fnmatchcase(pattern.replace("*", ""), pin.build) for pattern in patterns)
        same_style = re.sub(r"\d.*|\{.*", "", build.build) == re.sub(r"\d.*", "", pin.build)
        same_flavour = build.cpu_only if lacks_cuda(pin.build) else build.cuda == cuda_in(pin.build) != ""
        exact = any(fnmatchcase(pin.build, pattern) for pattern in patterns)
        return exact or (same_style and same_flavour and build.runtime != "bundled")

    def admits(self, build: Build) -> bool:
        """Whether the step's CUDA pins leave a build open. A selector of another era does not constrain it."""
        flavour = self._flavour(build.name)
        if flavour and build.cpu_only != (flavour == "cpu"):
            return False
        if self._hides_cuda(build.name, build.version) and build.origin == places.FORGE and not build.cpu_only:
            return False
        features = [
            cuda_in(name)
            for name, role in self._selectors(build.name)
            if role.trait("flavour") == "name" and order(build.version) <= order(role.trait("until"))
        ]
        if features and build.cuda not in features:
            return False
        needs = requirements.of_conda(build)
        selectors = self.matrix.with_trait("selects-cuda", "conda")
        return all(self._provides(needs[name], build) for name in selectors if name in needs)

    def _provides(self, need: Pin, build: Build) -> bool:
        """Whether the step can have a CUDA selector in the version that a build needs."""
        role = self.matrix.role(need.name, "conda") or PackageRole(need.name, "selector")
        channel = role.trait("libraries-on")
        if channel and need.name not in {*self.pins, *self.present} and channel not in places.channels(self.step):
            return False  # Unasked, and without the channel of its libraries, it loses to the CPU build.
        linked = role.supplies or build.origin == places.FORGE
        pin = self.pins.get(need.name) or (self.pins.get(role.trait("twin")) if linked else None)
        return pin is None or bool(set(cuda_allowed(pin)) & set(cuda_allowed(need)))

    def _selectors(self, framework: str) -> list[tuple[str, PackageRole]]:
        return [(name, role) for name, role in self._choosing if role.trait("selects-for") == framework]

    @cached_property
    def _choosing(self) -> list[tuple[str, PackageRole]]:
        earlier = {own.name: own.kind for own in self.present.values() if own.kind.trait("flavour") == "cpu"}
        return [(name, role) for name, role in {**earlier, **self.roles}.items() if role.trait("flavour")]

    def _flavour(self, framework: str) -> str:
        """`cpu` or `gpu` when a selector such as `cpuonly` asks for one; else empty."""
        asked = {
            self.pins[name].build if role.trait("flavour") == "build" else role.trait("flavour")
            for name, role in self._selectors(framework)
        }
        return next((flavour for flavour in ("cpu", "gpu") if flavour in asked), "")

    def _hides_cuda(self, name: str, version: str = "") -> bool:
        """conda-forge's CUDA builds need `__cuda`, which is absent from a plain pixi project and in an image build.

        For an image, only the releases count from the first whose row shows that need.
        """
        if "no-driver" not in self.step.options:
            return self.step.variables.get("CONDA_OVERRIDE_CUDA") == ""
        first = _first_to_need_driver(self.matrix, name)
        return bool(first) and order(version or first) >= order(first)

    @cached_property
    def toolkit(self) -> str:
        """The CUDA release that the step's selectors name; empty when they leave it open."""
        pins = (self.pins.get(name) for name in self.matrix.with_trait("selects-cuda", "conda"))
        return next((allowed[-1] for pin in pins if pin and pin.constraint and (allowed := cuda_allowed(pin))), "")


@lru_cache(maxsize=64)
def _first_to_need_driver(matrix: Matrix, name: str) -> str:
    needing = (build for build in reversed(matrix.builds(name)) if any(t.startswith("__cuda") for t in build.requires))
    return next((build.version for build in needing), "")
