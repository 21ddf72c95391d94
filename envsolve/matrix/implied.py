"""Builds that follow from others: PyTorch publishes a CPU build and its companions beside each CUDA build."""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from envsolve.matrix.places import CHANNEL, INDEX, PYPI
from envsolve.matrix.roles import PackageTables
from envsolve.model.build import Build
from envsolve.model.stack import CUDNN, PackageRole
from envsolve.model.versions import major, order


class ImpliedBuilds(NamedTuple):
    tables: PackageTables
    stored: Callable[[str, str], tuple[Build, ...]]
    """The rows of one release, by name and version."""

    def complete(self, name: str, version: str) -> tuple[Build, ...]:
        """A release's stored builds, then those that they imply and that no stored row describes."""
        own = self.stored(name, version)
        role = self.tables.listed_role(name, "pip") or self.tables.listed_role(name, "conda")
        if role is None:
            return own
        own = tuple(self._with_cudnn(self._with_pythons(self._with_requirements(b, own), role), role) for b in own)
        implied = chain(_cpu_builds(own, role), self._paired(name, version, role), self._rebuilt(own, role))
        merged = {(build.origin, build.platform, build.variant): build for build in implied}
        for build in own:
            merged.pop((build.origin, build.platform, build.variant), None)
        return (*own, *merged.values())

    def _with_requirements(self, build: Build, release: tuple[Build, ...]) -> Build:
        """An index wheel requires what PyPI's does, but the same CUDA libraries only when its CUDA is the same."""
        if build.origin != INDEX or build.requires:
            return build
        twin = next((other for other in release if (other.origin, other.platform) == (PYPI, build.platform)), None)
        if twin is None:
            return build
        same = twin.cuda == build.cuda and twin.runtime == build.runtime
        return build._replace(requires=tuple(text for text in twin.requires if same or not self._is_library(text)))

    def _is_library(self, requirement: str) -> bool:
        role = self.tables.listed_role(re.split(r"[^\w.-]", requirement)[0], "pip")
        return role is None or role.role == "provider"

    def _with_cudnn(self, build: Build, role: PackageRole) -> Build:
        """A wheel that opens cuDNN by name at run time does not show which, or only its major; its makers' docs do."""
        unsure = build.cuda and not build.conda and "." not in build.cudnn and CUDNN in role.loads
        for row in self.tables.rows("cudnn_needs", role.project, build.version) if unsure else ():
            if major(build.cudnn) in (0, major(row[CUDNN])):
                return build._replace(cudnn=row[CUDNN])
        return build

    def _with_pythons(self, build: Build, role: PackageRole) -> Build:
        """Where a channel's Pythons are not recorded, those of the same release's wheels bound them."""
        if build.pythons or not build.conda or not role.trait("cpu-from"):
            return build
        return build._replace(pythons=next((wheel.pythons for wheel in self.stored(role.project, build.version)), ()))

    def _paired(self, name: str, version: str, role: PackageRole) -> Iterator[Build]:
        """A companion is published beside each index build of the framework release that it is paired with."""
        base_role = self.tables.listed_role(role.base, "pip")
        partners = self.tables.partners(name).get(version, [])
        if not (partners and base_role) or order(version) < order(role.trait("variants-from")):
            return
        on_pypi = next((build for build in self.stored(name, version) if build.origin == PYPI), None)
        for partner in partners:
            release = self.stored(role.base, partner)
            for build in (*release, *_cpu_builds(release, base_role)):
                if build.origin == INDEX:
                    yield build._replace(
                        name=name,
                        version=version,
                        cudnn="",
                        runtime="",
                        kernels=None,
                        requires=on_pypi.requires if on_pypi else (f"{role.base}=={partner}",),
                        basis="documented",
                        source=f"published beside {role.base} {build.full_version}",
                    )

    def _rebuilt(self, release: tuple[Build, ...], role: PackageRole) -> Iterator[Build]:
        """A wheel that pins one framework release and is also on its index, built there with each variant's CUDA."""
        first, prefix = role.trait("follows-from"), f"{role.base}=="
        for wheel in (build for build in release if first and order(build.version) >= order(first)):
            pinned = [text.removeprefix(prefix) for text in wheel.requires if text.startswith(prefix)]
            for base in self.stored(role.base, pinned[0]) if pinned and wheel.origin == PYPI else ():
                if (base.origin, base.platform) == (INDEX, wheel.platform):
                    kernels = wheel.kernels if base.cuda == wheel.cuda else None
                    yield wheel._replace(
                        origin=INDEX, variant=base.variant, cuda=base.cuda, kernels=kernels, certain=False
                    )


def _cpu_builds(release: tuple[Build, ...], role: PackageRole) -> Iterator[Build]:
    first = role.trait("cpu-from")
    for build in release:
        if first and build.origin in (INDEX, CHANNEL) and order(build.version) >= order(first):
            yield Build(
                build.name,
                build.version,
                build.origin,
                build.platform,
                variant="cpu",
                local="" if build.conda else "cpu",
                build="py{X.Y}_cpu_*" if build.conda else "",
                pythons=build.pythons,
                source="pytorch/builder: every release has a CPU build, which depends on no CUDA package",
            )
