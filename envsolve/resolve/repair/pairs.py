"""The needs between two options, which can be checked without judging a stack."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from envsolve.matrix import cuda, places
from envsolve.model.findings import ALL, Finding, Need
from envsolve.model.needs import PackageNeed, ReleaseNeed
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import holds_no_version, major, minor, numbers, order
from envsolve.needs import between, requirements
from envsolve.resolve.assembly import compiles
from envsolve.resolve.changes import toolkit
from envsolve.resolve.goal import Goal
from envsolve.resolve.option import TOOLKIT, Option
from envsolve.resolve.repair.faults import Faults
from envsolve.resolve.repair.slots import Slot


class Clash(NamedTuple):
    kind: Literal["python", "glibc", "finding", "kept", "need", "shared", "source", "unlisted", "cuda"]
    option: Option
    """The one whose need is not met."""
    other: Option | None = None
    need: Need | None = None
    finding: Finding | None = None


@dataclass(eq=False)
class Pairs:
    stack: Stack
    faults: Faults
    goal: Goal
    errors_only: bool

    def __post_init__(self) -> None:
        self.toolkit = toolkit.pinned(self.stack)
        self.needs, self._ranges = cache(self._needs), cache(self._ranges_of)

    def clash(self, one: Option, other: Option) -> Clash | None:
        found = (clash for own, rest in ((one, other), (other, one)) for clash in self._unmet(own, rest))
        return next(found, None) or self._shared(one, other)

    def limits(self, option: Option, slot: Slot) -> list[str]:
        """The ranges that an option sets for a slot's release: a quick way to pass over most of its options."""
        needs = [own for own in self.needs(option) if own.project == slot.name and isinstance(own, ReleaseNeed)]
        if needs or not (option.package and slot.old):
            return [need.constraint for need in needs if need.constraint]
        left_out = slot.old.kind.role == "plugin" and option.package.kind.trait("front-of") == slot.family
        return ["<0"] if left_out and not slot.old.named else []

    def _needs(self, option: Option) -> list[PackageNeed]:
        """Those that a fix must meet."""
        return [
            need
            for need in (between.needs_of(option.package, self.stack, self.goal.matrix) if option.package else ())
            if between.matters(need, self.stack) and (need.scope == ALL or not self.errors_only)
            if not (option.stays and self.faults.tolerated and need in self.faults.tolerated)
        ]

    def _unmet(self, option: Option, other: Option) -> Iterator[Clash]:
        package, provider = option.package, other.package
        if package is None:
            return
        if other.slot == TOOLKIT:
            yield from () if self._suits_toolkit(option, package, other) else [Clash("cuda", option, other)]
            return
        needs = [need for need in self.needs(option) if need.project == other.slot]
        yield from (Clash("need", option, other, need) for need in needs if not _answers(provider, need))
        if provider is None:
            return
        is_own_plugin = provider.kind.role == "plugin" and package.kind.trait("front-of") == provider.kind.base
        if is_own_plugin and not provider.named and not _brings(needs, provider):
            yield Clash("source", other, option)
        if package.kind.base == other.slot and not (option.stays and other.stays):
            yield from self._of_base(option, package, other, provider, bool(needs))

    def _of_base(self, option: Option, package: Package, other: Option, base: Package, tied: bool) -> Iterator[Clash]:
        """What no metadata says: a companion comes from its framework's source, and is built for its release."""
        partners, pin = self.goal.matrix.partners(package.name), package.pin
        if partners and base.build and base.step >= 0:
            paired = base.version.partition(".post")[0] in partners.get(package.version, ())
            names_old_build = option.stays and package.from_conda and pin and pin.build
            if not paired or names_old_build or not _same_source(package, base):
                yield Clash("source", option, other)
        elif package.from_conda and not (base.from_conda or base.step < 0):
            yield Clash("source", option, other)
        elif not option.stays and not tied and option.old and other.old and package.kind.role == "companion":
            # Nothing says what an older release was built for, but it was not a newer framework.
            if order(package.version) < order(option.old.version) and order(base.version) > order(other.old.version):
                yield Clash("source", option, other)
        elif option.stays and other.old and package.step >= 0 and not tied:
            labelled = package.build is not None and package.build.origin.endswith(places.UNKNOWN)
            pure = pin and pin.build.startswith("py_")  # conda's mark of a package without compiled code.
            unlisted = labelled or (package.from_conda and not package.floats and not pure)
            part = minor if package.from_conda else major  # One conda environment holds one CUDA release.
            other_cuda = package.cuda and base.cuda and part(package.cuda) != part(base.cuda)
            prebuilt = unlisted and not compiles(package, self.stack.variant.steps[package.step])
            if prebuilt and (minor(base.version) != minor(other.old.version) or other_cuda):
                yield Clash("unlisted", option, other)

    def _suits_toolkit(self, option: Option, package: Package, kit: Option) -> bool:
        """A conda build runs with a range of CUDA releases, and a compiler keeps to its framework's CUDA."""
        build = package.build
        if not (build and package.cuda and kit.cuda):
            return True
        allowed = requirements.conda_cudas(build, self.goal.matrix) if build.conda else None
        if allowed is not None and not any(own.startswith(minor(kit.cuda)) for own in allowed):
            return False
        tied = build.origin == places.UNKNOWN_CHANNEL and not package.floats and "no-kernels" not in package.kind.traits
        if tied and major(kit.cuda) != major(build.cuda):
            return False
        from_outside = build.runtime == "system" and not package.extras and not option.stays
        if (
            from_outside
            and major(kit.cuda) != major(build.cuda)
            and option.old
            and major(option.old.cuda) == major(kit.cuda)
        ):
            return False  # The pins were there for the old build, and follow the new one.
        moved_to = cuda.toolkit(kit.cuda) if "jit" in package.kind.traits and not kit.stays else None
        if moved_to and not self.goal.suits(moved_to):  # Its kernels would all go through PTX for an older GPU.
            return False
        compilers = [own.version if kit.stays else kit.cuda for own in self.toolkit if "nvcc" in own.kind.supplies]
        if "builds-extensions" not in package.kind.traits or not any(compilers):
            return True
        if option.old and minor(option.old.cuda) != minor(package.cuda):
            return minor(compilers[0]) == minor(package.cuda)
        return not self.stack.extensions or major(compilers[0]) == major(package.cuda)

    def _shared(self, one: Option, other: Option) -> Clash | None:
        """Two needs on a third package, such as NumPy or a library's wheel, that no release meets."""
        ours, theirs = one.package, other.package
        if not (ours and theirs and any(own.kind.computes or own.kind.role == "front" for own in (ours, theirs))):
            return None
        # The library wheels of two CUDA majors have different names, and install into the same folders.
        if _brings_wheels(ours) and _brings_wheels(theirs) and major(ours.cuda) != major(theirs.cuda):
            return None if one.stays and other.stays else Clash("cuda", one, other)
        ranges = self._ranges(other)
        for project, (constraint, need) in self._ranges(one).items():
            if project in ranges and holds_no_version(f"{constraint},{ranges[project][0]}"):
                return Clash("shared", one, other, need)
        return None

    def _ranges_of(self, option: Option) -> dict[str, tuple[str, ReleaseNeed]]:
        found: dict[str, tuple[str, ReleaseNeed]] = {}
        for need in self.needs(option):
            if isinstance(need, ReleaseNeed) and need.constraint:
                key = need.code if need.code == "cudnn-mismatch" else need.project
                found[key] = (f"{found[key][0]},{need.constraint}" if key in found else need.constraint), need
        build = option.package.build if option.package else None
        if build and build.runtime == "wheels" and len(numbers(build.cudnn)) > 2:  # An index wheel lists no libraries.
            own = ReleaseNeed(code="cudnn-mismatch", project="cuDNN", constraint=f"=={build.cudnn}.*")
            found.setdefault(own.code, (own.constraint, own))
        return found


def _answers(provider: Package | None, need: PackageNeed) -> bool:
    """A requirement on a twin, such as the `-cu12` of a `-cu13` package, would install both."""
    if provider is None:
        return False
    return need.met_by(provider) if need.concerns(provider) else "exclusive" not in provider.kind.traits


def _brings(needs: Sequence[PackageNeed], plugin: Package) -> bool:
    """Whether a front's requirements ask for this plugin, with just its extras."""
    asked = {extra.replace("_", "-") for need in needs if isinstance(need, ReleaseNeed) for extra in need.extras}
    return bool(needs) and asked == {extra.replace("_", "-") for extra in plugin.extras}


def _brings_wheels(package: Package) -> bool:
    by_extra = package.extras and package.kind.trait("cuda-extras")
    return bool(package.cuda and package.build and (package.build.runtime == "wheels" or by_extra))


def _same_source(companion: Package, base: Package) -> bool:
    ours, theirs = companion.build, base.build
    if base.from_conda or companion.from_conda or ours is None or theirs is None:
        return base.from_conda == companion.from_conda
    if order(companion.version) < order(companion.kind.trait("variants-from")):
        return ours.origin == places.PYPI
    if theirs.origin not in (places.PYPI, places.INDEX):
        return True
    same_cuda = not ours.cuda or not theirs.cuda or major(ours.cuda) == major(theirs.cuda)
    return (ours.origin, ours.local) == (theirs.origin, theirs.local) and same_cuda and ours.platform != "source"
