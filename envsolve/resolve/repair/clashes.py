"""Why an option cannot be taken: alone on the machines, or beside an option that was taken earlier."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from envsolve.matrix import places
from envsolve.model.findings import Finding
from envsolve.model.needs import LibraryNeed, SonameNeed
from envsolve.model.stack import Package
from envsolve.needs.markers import Interpreter
from envsolve.resolve.assembly import compiles
from envsolve.resolve.goal import Goal
from envsolve.resolve.option import TOOLKIT, Option
from envsolve.resolve.repair import partial
from envsolve.resolve.repair.bases import Base
from envsolve.resolve.repair.faults import Faults, is_doubt
from envsolve.resolve.repair.pairs import Clash, Pairs
from envsolve.resolve.repair.slots import Slot
from envsolve.rules import judge

_OWN_LIBRARIES = ("wheels", "bundled")


@dataclass(eq=False)
class Clashes:
    """The answers for one base. Each is worked out once."""

    base: Base
    faults: Faults
    goal: Goal
    slots: Sequence[Slot]
    errors_only: bool
    any_python: bool = False

    def __post_init__(self) -> None:
        self.stack = self.base.stacks[0]
        self.pairs = Pairs(self.stack, self.faults, self.goal, self.errors_only)
        self._toolkit = self.pairs.toolkit
        self.libraries = cache(self._libraries)
        self.installs, self._alone = cache(self._not_installable), cache(self._judged_alone)
        self._by_needs = cache(self._of_needs)
        self._findings: dict[tuple[object, ...], Finding | None] = {}

    def first(self, option: Option, earlier: Sequence[Option]) -> Clash | None:
        """The cheap questions come first."""
        return (
            self.installs(option)
            or next(filter(None, (self._by_needs(option, own) for own in earlier)), None)
            or self._alone(option)
            or next(filter(None, (self._of_rules(option, own, earlier) for own in earlier)), None)
        )

    def of_base(self) -> Finding | None:
        """What fails with no package at all: the host's driver, or the image's demand on it."""
        return self._fault(None, ())

    def _libraries(self, option: Option) -> list[Package]:
        if option.package:
            return partial.libraries_of(option.package, self.pairs.needs(option), self.stack, self.goal)
        pins = self._toolkit if option.slot == TOOLKIT else []
        return pins if option.stays else [own._replace(version=option.cuda) for own in pins]

    def _undisturbed(self, option: Option) -> bool:
        """The audit found nothing to repair in it, and nothing under it has changed."""
        exempt = option.slot in self.faults.bystanders or not self.base.image
        return option.stays and option.slot not in self.faults.projects and exempt

    def _not_installable(self, option: Option) -> Clash | None:
        package, stack = option.package, self.stack
        if package is None:
            return None
        if package.step < 0:  # An image's packages are for the image's own Python.
            return Clash("python", option) if self.base.python else None
        build = None if option.stays and not self.base.python and not self.base.image else package.build
        interpreter = Interpreter(stack.python, stack.platform, stack.glibc)
        if build and not self.any_python and not interpreter.has_python(build):
            return Clash("python", option)
        if build and not interpreter.has_glibc(build):
            return Clash("glibc", option)
        for need in self.pairs.needs(option) if self.goal.keep else ():
            other = stack.packages.get(need.project)
            is_library = other and other.kind.role in ("dependency", "provider")
            if other and is_library and self.goal.kept(other) and not other.floats and not need.met_by(other):
                return Clash("kept", option, need=need)
        return None

    def _of_needs(self, one: Option, other: Option) -> Clash | None:
        if self._undisturbed(one) and self._undisturbed(other) and not self.base.python:
            return None
        return self.pairs.clash(one, other)

    def _judged_alone(self, option: Option) -> Clash | None:
        package = option.package
        if package is None or self._undisturbed(option) or self._is_judged_in_a_pair(option, package):
            return None
        if option.slot in self.faults.bystanders and not package.extras:
            return None
        finding = self._fault(option, self._packages(option), skip_libraries=self._supplied_by_others(option, package))
        return Clash("finding", option, finding=finding) if finding else None

    def _is_judged_in_a_pair(self, option: Option, package: Package) -> bool:
        """A CPU build is judged with its plugin, or without it; an unlisted conda build with its toolkit."""
        if package.build and package.build.cpu_only:
            return any(own.old and own.old.kind.role == "plugin" and own.family == option.slot for own in self.slots)
        return bool(self._toolkit) and _follows_toolkit(package)

    def _supplied_by_others(self, option: Option, package: Package) -> bool:
        """Whether its libraries or its compiler are judged later, beside the slot that may hold them."""
        runtime = package.build.runtime if package.build else ""
        if self._compiles(package):
            return any("nvcc" in own.kind.supplies for own in self._toolkit)
        if runtime in _OWN_LIBRARIES or self._toolkit or runtime == "conda":
            return runtime not in _OWN_LIBRARIES and bool(self._toolkit)
        return any(own.old and own.old.kind.computes and own.family != option.slot for own in self.slots)

    def _of_rules(self, one: Option, other: Option, earlier: Sequence[Option]) -> Clash | None:
        """Where one supplies what the other loads or is compiled with, the rules judge the two together."""
        for user, supplier in ((one, other), (other, one)):
            package = user.package
            if not (package and self._uses(user, package, supplier)):
                continue
            base = next((own for own in earlier if own.slot == package.kind.base and own is not supplier), None)
            base = base if supplier.slot == TOOLKIT else None
            if all(self._undisturbed(own) for own in (user, supplier, base) if own):
                continue
            key = user, _what_it_supplies(supplier, package), base
            if key not in self._findings:
                own = self._packages(user)
                if supplier.slot == TOOLKIT and package.build and supplier.cuda and _follows_toolkit(package):
                    own[0] = package._replace(build=package.build._replace(cuda=supplier.cuda))
                packages = [*(self._packages(base) if base else ()), *self._packages(supplier), *own]
                later = supplier.slot != TOOLKIT and self._compiles(package) and self._supplied_by_others(user, package)
                self._findings[key] = self._fault(user, packages, skip_libraries=later)
            if finding := self._findings[key]:
                return Clash("finding", user, supplier, finding=finding)
        return None

    def _uses(self, user: Option, package: Package, supplier: Option) -> bool:
        if user.slot in self.faults.bystanders:
            return False
        runtime, other = package.build.runtime if package.build else "", supplier.package
        if supplier.slot == TOOLKIT:
            return self._compiles(package) or (package.kind.computes and runtime not in _OWN_LIBRARIES)
        if other is None:  # Without its plugin, a framework may be left on the CPU.
            return supplier.old is not None and supplier.old.kind.base == user.slot
        if package.kind.base == supplier.slot and (self._compiles(package) or package.kind.role == "plugin"):
            return package.kind.role != "plugin" or not self._toolkit
        from_outside = package.kind.computes and runtime not in (*_OWN_LIBRARIES, "conda") and bool(package.cuda)
        return from_outside and other.kind.computes and not self._toolkit and other.kind.base != user.slot

    def _compiles(self, package: Package) -> bool:
        return package.step >= 0 and compiles(package, self.stack.variant.steps[package.step])

    def _packages(self, option: Option) -> list[Package]:
        return [*filter(None, [option.package]), *self.libraries(option)]

    def _fault(
        self, option: Option | None, packages: Sequence[Package], skip_libraries: bool = False
    ) -> Finding | None:
        """The first finding about an option that a fix may not leave."""
        subject = option.package if option else None
        # A library that is absent for one release is absent for all that load the same, so they need no judging.
        absence = tuple(
            (own.name, own.cuda, own.extras, own.build and own.build.cudnn, self._compiles(own)) for own in packages
        )
        key = absence, tuple(own.version for own in packages if own.kind.supplies), skip_libraries
        if known := self._findings.get(key):
            return known
        for like, machine in zip(self.base.stacks, self.goal.machines, strict=True):
            stack = partial.stack_of(packages, like, self.goal.archs, through_ptx=self.errors_only)
            for finding in judge(stack, machine, self.goal.matrix):
                need = finding.need if isinstance(finding.need, LibraryNeed) else None
                # The spec's own gcc is moved afterwards, to whatever the chosen nvcc accepts.
                if (subject and finding.package != subject.name) or (
                    need and (skip_libraries or need.library == "gcc")
                ):
                    continue
                if self._bars(finding, option) and not (isinstance(need, SonameNeed) and need.additions):
                    self._findings[key] = finding if need and not need.found else None
                    return finding
        return None

    def _bars(self, finding: Finding, option: Option | None) -> bool:
        if not self.faults.heeds(finding):
            return False
        if option and option.stays and (option.slot, finding.code) in self.faults.accepted:
            return False
        return finding.severity == "error" or (finding.feature_fails and not self.errors_only) or is_doubt(finding)


def _follows_toolkit(package: Package) -> bool:
    """conda matches a build that the matrix does not list, and whose pin names none, to the pinned toolkit."""
    build, pin = package.build, package.pin
    return bool(build and build.origin == places.UNKNOWN_CHANNEL and build.cuda and pin and not pin.build)


def _what_it_supplies(supplier: Option, user: Package) -> object:
    """To another framework, all builds with the same CUDA and cuDNN are alike."""
    held = supplier.package
    if held and held.build and user.kind.base != supplier.slot:
        return held.cuda, held.build.cudnn, held.build.runtime, held.extras
    return supplier
