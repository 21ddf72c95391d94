"""One run of pip, uv or Poetry: the newest builds whose ties all hold, found by backtracking as they do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from envsolve.formats.syntax.pip_syntax import parse_requirement
from envsolve.matrix import builds, packages
from envsolve.matrix.labels import lacks_cuda, stated_version
from envsolve.matrix.places import INDEX, PYPI, UNKNOWN, Place
from envsolve.model.build import Build
from envsolve.model.spec import Pin, Step
from envsolve.model.stack import MissingBuild, Package, PackageRole
from envsolve.model.versions import order
from envsolve.needs.markers import Interpreter
from envsolve.resolve import described, wheels

_BUDGET = 400
_PASSED_OVER = ("provider", "front")
_UNLISTED = PackageRole("", "extension", "torch")


class _Want(NamedTuple):
    """A requirement, with the spec's own pin that led to it."""

    pin: Pin
    root: Pin
    via: str = ""
    doubt: str = ""


def install(
    step: Step, number: int, present: Mapping[str, Package], interpreter: Interpreter
) -> tuple[list[Package], list[MissingBuild]]:
    """What a step adds or replaces, given the packages present by project."""
    return _Run(step, number, present, interpreter).result()


def kind_of(pin: Pin) -> PackageRole | None:
    """Some names stand for a CUDA extension only when they come from a repository or a folder."""
    kind = packages.kind(pin.name, "pip")
    if kind is None:
        return _UNLISTED._replace(project=pin.name) if pin.compiles else None
    first = kind.trait("compiles-from")
    if first and stated_version(pin) and order(stated_version(pin)) < order(first):
        return kind._replace(role="dependency", base="")
    return kind


@dataclass(eq=False, repr=False)
class _Run:
    """One step, with the pins that it states by name."""

    step: Step
    number: int
    present: Mapping[str, Package]
    interpreter: Interpreter
    stated: dict[str, list[Pin]] = field(default_factory=dict)
    tries: int = 0
    dead_ends: list[MissingBuild] = field(default_factory=list)

    def result(self) -> tuple[list[Package], list[MissingBuild]]:
        pins = [pin for pin in self.step.pins if kind_of(pin) and self.interpreter.meets(pin.marker)]
        for pin in pins:
            self.stated.setdefault(pin.name, []).append(pin)
        wants, misses, inert = [], [], []
        for pin in filter(None, map(_asked, self.stated.values())):
            best, kind = next(self._options(_Want(pin, pin), ()), None), self._kind(pin)
            if best is None:
                misses.append(self._miss(pin))
            elif kind.role == "provider" and not kind.supplies:
                inert.append(best)
            else:
                wants.append(_Want(pin, pin))
        wants.sort(key=lambda want: (self._is_leaf(want.pin), not want.pin.exact, self._kind(want.pin).base != ""))
        wants += self._unnamed_frameworks()
        chosen = self._search(wants, {}, strict=True) or self._search(wants, {}, strict=False) or {}
        added = [package for package in (*chosen.values(), *inert) if package.step == self.number]
        return added, misses + self.dead_ends

    def _unnamed_frameworks(self) -> list[_Want]:
        """The torch that a package such as timm brings. Only its newest release's bounds are known."""
        wants = []
        for pin in self.step.pins if self._follows_ties else ():
            row = packages.dependents().get(pin.name)
            if not row or pin.only_constrains or pin.url or not self.interpreter.meets(pin.marker):
                continue
            need = parse_requirement(row["requires"], None)
            if need.name in self.present or any(not own.only_constrains for own in self.stated.get(need.name, ())):
                continue
            if pin.allows(row["version"]):
                wants.append(_Want(need, pin, pin.name))
            else:
                doubt = f"this release of {pin.name} may set bounds on {need.name} that only a solver can see"
                wants.append(_Want(replace(need, constraint=""), pin, pin.name, doubt))
        return sorted(wants, key=lambda want: not want.doubt)

    @property
    def _follows_ties(self) -> bool:
        return not self.step.resolved and "no-deps" not in self.step.options

    def _search(self, queue: Sequence[_Want], chosen: dict[str, Package], strict: bool) -> dict[str, Package] | None:
        """Strictly, every tie holds. Otherwise each name gets its own best build, and the rules report the conflict."""
        for position, want in enumerate(queue):
            rest = queue[position + 1 :]
            if taken := chosen.get(want.pin.name):
                if strict and not self._is_leaf(want.pin) and not _satisfies(taken, want.pin):
                    return None
                if extras := tuple(set(want.pin.extras) - set(taken.extras)):
                    taken = replace(taken, extras=taken.extras + extras)
                    return self._search(self._queue(taken, want, rest), {**chosen, taken.name: taken}, strict)
            elif strict and not self._is_leaf(want.pin):
                return self._branch(want, rest, chosen)
            elif best := next(self._options(want, rest), None) or next(self._options(want, (), alone=True), None):
                chosen = {**chosen, best.name: best}
                if self._needs(best):
                    return self._search(self._queue(best, want, rest), chosen, strict)
            elif self._kind(want.pin).computes and want.pin.name not in self.stated:
                miss = self._miss(want.pin)
                self.dead_ends.append(miss._replace(pin=want.root, cause=f"{miss.cause}, and {want.via} requires it"))
        return chosen

    def _branch(self, want: _Want, rest: Sequence[_Want], chosen: dict[str, Package]) -> dict[str, Package] | None:
        for package in self._options(want, rest):
            self.tries += 1
            if self.tries > _BUDGET:
                break
            if any(self._contradicts(_Want(pin, want.root), rest) for pin in self._needs(package)):
                continue
            if found := self._search(self._queue(package, want, rest), {**chosen, package.name: package}, True):
                return found
        return None

    def _queue(self, package: Package, want: _Want, rest: Sequence[_Want]) -> list[_Want]:
        """Ties come next, so that a conflict shows early; libraries last, when all their bounds are known."""
        needs = [_Want(pin, want.root, package.name, want.doubt) for pin in self._needs(package)]
        return sorted([*needs, *rest], key=lambda want: self._is_leaf(want.pin))

    def _needs(self, package: Package) -> list[Pin]:
        build = package.build
        if not build or not self._follows_ties or package.step != self.number or build.origin == UNKNOWN:
            return []
        needs = wheels.requirements(build, package.extras, self.interpreter)
        kinds = map(self._kind, needs)
        # Neither a library that no rule asks about nor a JAX that only comes along bears on the GPU.
        return [pin for pin, kind in zip(needs, kinds, strict=True) if kind.supplies or kind.role not in _PASSED_OVER]

    def _contradicts(self, need: _Want, rest: Sequence[_Want]) -> bool:
        """Whether a tie rules out what the spec, or another package, asks of the same name."""
        name = need.pin.name
        others = [pin for pin in (*self.stated.get(name, ()), *(want.pin for want in rest)) if pin.name == name]
        if exact := [pin.exact for pin in others if pin.exact and "+" not in need.pin.constraint]:
            return not all(map(need.pin.allows, exact))
        bounded = need.pin.constraint and any(pin.constraint for pin in others)
        return bool(bounded and builds.releases(name)) and next(self._options(need, rest), None) is None

    def _kind(self, pin: Pin) -> PackageRole:
        return kind_of(pin) or _UNLISTED

    def _is_leaf(self, pin: Pin) -> bool:
        return self._kind(pin).role in ("provider", "dependency")

    def _options(self, want: _Want, rest: Sequence[_Want], alone: bool = False) -> Iterator[Package]:
        """What could satisfy a want, in the installer's order of preference. `alone` heeds one pin only."""
        own = self.stated.get(want.pin.name, [])
        named = next((pin for pin in own if not pin.only_constrains), None)
        pin = named or want.pin
        others = [other.pin for other in rest if other.pin.name == pin.name]
        limits = [pin] if alone else [want.pin, *own, *others]
        kind = self._kind(pin)
        package = Package(
            pin.name,
            kind,
            "",
            pin=named or want.root,
            step=self.number,
            via="" if named else want.via,
            extras=want.pin.extras,
            floats=not any(map(stated_version, limits)),
            doubt="" if named else want.doubt,
            span=(named or want.root).span,
        )
        if kept := self._kept(pin, limits, named is not None):
            yield replace(kept, step=self.number, extras=want.pin.extras) if want.pin.extras else kept
            return
        for build in self._builds(pin, limits, kind):
            stated = next(filter(None, map(stated_version, limits)), "")
            yield replace(package, version=build.version if build else stated, build=build)

    def _kept(self, pin: Pin, limits: Sequence[Pin], named: bool) -> Package | None:
        """A package already present stays if it satisfies every pin, unless the step upgrades it."""
        kept = self.present.get(self._kind(pin).project)
        replaces = named and (pin.url or self.step.options & {"upgrade", "force-reinstall", "ignore-installed"})
        other_name = kept and kept.name != pin.name and "exclusive" in self._kind(pin).traits
        if not kept or replaces or other_name or not all(_satisfies(kept, limit) for limit in limits):
            return None
        return kept

    def _builds(self, pin: Pin, limits: Sequence[Pin], kind: PackageRole) -> Iterator[Build | None]:
        """None stands for a build of which nothing is known."""
        where = wheels.consulted(self.step, pin, kind)
        labelled = described.of_wheel(pin, self.step, kind, self.interpreter)
        pinned_library = kind.role == "provider" and any(limit.exact for limit in limits)
        listed = not pinned_library and bool(builds.releases(pin.name))
        if pin.url or not listed or (labelled and kind.role == "extension"):
            yield labelled
            return
        if self.step.resolved and not pin.source:
            where = [Place(INDEX)] if "+" in pin.constraint else [Place(PYPI)]
        found = False
        label = next((place.variant for place in where if lacks_cuda(place.variant)), "")
        for build in wheels.candidates(limits, where, self.interpreter, "pre" in self.step.options):
            found = True
            yield wheels.as_labelled(build, label)
        if not found and len({str(limit) for limit in limits}) == 1 and self._taken_on_trust(pin, where, kind):
            yield labelled

    def _taken_on_trust(self, pin: Pin, where: Sequence[Place], kind: PackageRole) -> bool:
        """Whether a pin that matches no row is still installed, as a build that is not known."""
        return self.step.resolved or self._is_leaf(pin) or wheels.absence(pin, where, self.interpreter)[2] is None

    def _miss(self, pin: Pin) -> MissingBuild:
        kind = self._kind(pin)
        both = replace(
            pin,
            constraint=",".join(dict.fromkeys(p.constraint for p in self.stated.get(pin.name, [pin]) if p.constraint)),
        )
        return MissingBuild(
            pin, self.number, kind, *wheels.absence(both, wheels.consulted(self.step, pin, kind), self.interpreter)
        )


def _asked(pins: Sequence[Pin]) -> Pin | None:
    """The one requirement that stands for all those on a name: the first exact one, with everyone's extras."""
    asking = [pin for pin in pins if not pin.only_constrains]
    if len(asking) < 2:
        return next(iter(asking), None)
    extras = tuple(dict.fromkeys(extra for pin in asking for extra in pin.extras))
    return replace(next((pin for pin in asking if pin.exact), asking[0]), extras=extras)


def _satisfies(package: Package, pin: Pin) -> bool:
    return not package.version or pin.allows(package.full_version)
