"""One run of pip, uv or Poetry: the newest builds whose declared requirements all hold."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, tee
from typing import NamedTuple

from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.labels import lacks_cuda, stated_version
from envsolve.matrix.places import INDEX, PYPI, UNKNOWN, Place
from envsolve.model.build import Build
from envsolve.model.spec import Pin, Step
from envsolve.model.stack import MissingBuild, Package, PackageRole
from envsolve.model.versions import order
from envsolve.needs import requirements
from envsolve.needs.markers import Interpreter
from envsolve.resolve import described, wheels
from envsolve.resolve.provider import resolve

_BACKTRACKS = 200
"""Like pip, the model gives up on a deep conflict; the rules then report the requirements that fail."""


class _Requirement(NamedTuple):
    """A requirement, with the spec's own pin that led to it."""

    pin: Pin
    root: Pin
    via: str = ""
    doubt: str = ""

    @property
    def name(self) -> str:
        return self.pin.name


class _Answer(NamedTuple):
    """The package that answers the requirements on a name: conda's `pytorch` may answer those on `torch`."""

    name: str
    package: Package


def install(
    step: Step, number: int, present: Mapping[str, Package], interpreter: Interpreter, matrix: Matrix
) -> tuple[list[Package], list[MissingBuild]]:
    """What a step adds or replaces, given the packages present by project."""
    return _PipRun(step, number, present, interpreter, matrix).result()


def role_of(pin: Pin, matrix: Matrix) -> PackageRole | None:
    """Some names stand for a CUDA extension only when they come from a repository or a folder."""
    role = matrix.role(pin.name, "pip")
    if pin.compiles and (role is None or role.role == "dependent"):
        return PackageRole(pin.name, "extension", matrix.extension_base)
    first = role.trait("compiles-from") if role else ""
    if role and first and stated_version(pin) and order(stated_version(pin)) < order(first):
        return role._replace(role="dependency", base="")
    return role


@dataclass(eq=False, repr=False)
class _PipRun:
    """pip's order of preference, for one step."""

    step: Step
    number: int
    present: Mapping[str, Package]
    interpreter: Interpreter
    matrix: Matrix
    stated: dict[str, list[Pin]] = field(default_factory=dict)
    position: dict[str, int] = field(default_factory=dict)
    strict: bool = True
    """When the requirements conflict, each name gets its own best build instead, and the rules report the conflict."""
    listed: dict[object, Iterator[Build | None]] = field(default_factory=dict)
    misses: dict[str, MissingBuild] = field(default_factory=dict)

    def result(self) -> tuple[list[Package], list[MissingBuild]]:
        for pin in self.step.pins:
            if role_of(pin, self.matrix) and self.interpreter.meets(pin.marker):
                self.stated.setdefault(pin.name, []).append(pin)
        roots: list[_Requirement] = []
        apart = []
        for pin in filter(None, map(_asked, self.stated.values())):
            role = self._role(pin)
            best = next(self._options([_Requirement(pin, pin)]), None)
            if best is None:
                self.misses[pin.name] = self._miss(pin)
            elif not self._follows_requirements or (role.role == "provider" and not role.supplies):
                apart.append(best)
            else:
                self.position[pin.name] = len(roots)
                roots.append(_Requirement(pin, pin))
        hopeless = any(miss.kind.computes for miss in self.misses.values())
        chosen = None if hopeless else resolve(roots, self, 2 * len(roots) + _BACKTRACKS)
        if chosen is None:
            self.strict = False
            chosen = resolve(roots, self) or {}
        added = [
            package
            for package in (*(answer.package for answer in chosen.values()), *apart)
            if package.step == self.number
        ]
        added.sort(key=lambda own: (self._is_leaf(own.kind), not (own.named and own.pin and own.pin.exact)))
        return added, list(self.misses.values())

    def rank(self, wants: Sequence[_Requirement]) -> tuple[int, ...]:
        """As pip: addresses, exact pins, upper bounds, then the user's order. Libraries wait for all their bounds."""
        pins = [*(want.pin for want in wants), *self.stated.get(wants[0].name, ())] if wants else []
        if not pins:
            return (2,)
        role = self._role(pins[0])
        return (
            self._is_leaf(role),
            not self.strict and role.role == "dependent",
            not any(pin.url for pin in pins),
            not any(pin.exact for pin in pins),
            not any(re.search(r"<|~=|\*", pin.constraint) for pin in pins),
            self.position.get(pins[0].name, len(self.position)),
        )

    def picks(self, wants: Sequence[_Requirement]) -> Iterator[_Answer]:
        options: Iterable[Package] = self._options(wants) if wants else ()
        if wants and not self.strict:
            options = chain(options, self._options(wants, alone=True))
        answers = (_Answer(wants[0].name, package) for package in options)
        return (answer for answer in answers if all(self.meets(answer, want) for want in wants))

    def meets(self, answer: _Answer, want: _Requirement, /) -> bool:
        package = answer.package
        return set(want.pin.extras) <= set(package.extras) and (not self.strict or _satisfies(package, want.pin))

    def wants(self, answer: _Answer, /) -> Iterator[_Requirement]:
        pick = answer.package
        build, doubt = pick.build, pick.doubt
        if pick.step != self.number or not pick.pin:
            return
        if pick.kind.role == "dependent" and not build and not pick.pin.url:
            build = described.nearest_release(pick, self.matrix)
            doubt = f"this release of {pick.name} may set bounds that only a solver can see"
        if not build or build.origin == UNKNOWN:
            return
        for pin in requirements.of_wheel(build, pick.extras, self.interpreter, self.matrix):
            role = self._role(pin)
            # Neither a library that no rule asks about nor a JAX that only comes along bears on the GPU.
            if (role.role in ("provider", "front") and not role.supplies) or pin.name == pick.name:
                continue
            want = _Requirement(pin if build is pick.build else replace(pin, constraint=""), pick.pin, pick.name, doubt)
            if self.strict or next(self._options([want], alone=True), None):
                yield want
            elif role.computes and pin.name not in self.stated:
                miss = self._miss(pin)
                cause = f"{miss.cause}, and {pick.name} requires it"
                self.misses[pin.name] = miss._replace(pin=pick.pin, cause=cause)

    @property
    def _follows_requirements(self) -> bool:
        return not self.step.resolved and "no-deps" not in self.step.options

    def _role(self, pin: Pin) -> PackageRole:
        return role_of(pin, self.matrix) or PackageRole(pin.name, "dependency")

    @staticmethod
    def _is_leaf(role: PackageRole) -> bool:
        return role.role in ("provider", "dependency")

    def _options(self, wants: Sequence[_Requirement], alone: bool = False) -> Iterator[Package]:
        """What could satisfy the wants of one name, best first. `alone` heeds one pin only."""
        first = wants[0]
        own = self.stated.get(first.name, [])
        named = _asked(own)
        pin = named or first.pin
        limits = [pin] if alone else [*own, *(want.pin for want in wants)]
        role = self._role(pin)
        extras = tuple(dict.fromkeys(extra for want in wants for extra in want.pin.extras))
        if kept := self._kept(pin, limits, named is not None):
            yield replace(kept, step=self.number, extras=extras) if extras else kept
            return
        stated = next(filter(None, map(stated_version, limits)), "")
        key = pin, frozenset(limit.constraint for limit in limits)
        self.listed[key], builds = tee(self.listed.get(key) or _distinct(self._builds(pin, limits, role), role))
        for build in builds:
            yield Package(
                pin.name,
                role,
                build.version if build else stated,
                build,
                pin=named or first.root,
                step=self.number,
                via="" if named else first.via,
                extras=extras,
                floats=not stated,
                doubt="" if named else next((want.doubt for want in wants if want.doubt), ""),
                span=(named or first.root).span,
            )

    def _kept(self, pin: Pin, limits: Sequence[Pin], named: bool) -> Package | None:
        """A package already present stays if it satisfies every pin, unless the step upgrades it."""
        role = self._role(pin)
        kept = self.present.get(role.project)
        replaces = named and (pin.url or self.step.options & {"upgrade", "force-reinstall", "ignore-installed"})
        other_name = kept and kept.name != pin.name and "exclusive" in role.traits
        if not kept or replaces or other_name or not all(_satisfies(kept, limit) for limit in limits):
            return None
        return kept

    def _builds(self, pin: Pin, limits: Sequence[Pin], role: PackageRole) -> Iterator[Build | None]:
        """None stands for a build of which nothing is known."""
        where = wheels.consulted(self.step, pin, role)
        labelled = described.of_wheel(pin, self.step, role, self.interpreter, self.matrix)
        pinned_library = role.role == "provider" and any(limit.exact for limit in limits)
        listed = not pinned_library and bool(self.matrix.releases(pin.name))
        if pin.url or not listed or (labelled and role.role == "extension"):
            yield labelled
            return
        if self.step.resolved and not pin.source:
            where = [Place(INDEX)] if "+" in pin.constraint else [Place(PYPI)]
        found = False
        label = next((place.variant for place in where if lacks_cuda(place.variant)), "")
        for build in wheels.candidates(limits, where, self.interpreter, self.matrix, "pre" in self.step.options):
            found = True
            yield wheels.as_labelled(build, label)
        if not found and len({own.constraint for own in limits} - {""}) < 2 and self._taken_on_trust(pin, where, role):
            yield labelled

    def _taken_on_trust(self, pin: Pin, where: Sequence[Place], role: PackageRole) -> bool:
        """Whether a pin that matches no row is still installed, as a build that is not known."""
        if self.step.resolved or self._is_leaf(role) or role.role == "dependent":
            return True
        return wheels.absence(pin, where, self.interpreter, self.matrix)[2] is None

    def _miss(self, pin: Pin) -> MissingBuild:
        role = self._role(pin)
        constraints = dict.fromkeys(own.constraint for own in self.stated.get(pin.name, [pin]) if own.constraint)
        together, where = replace(pin, constraint=",".join(constraints)), wheels.consulted(self.step, pin, role)
        return MissingBuild(pin, self.number, role, *wheels.absence(together, where, self.interpreter, self.matrix))


def _distinct(builds: Iterable[Build | None], role: PackageRole) -> Iterator[Build | None]:
    """Of a dependent's releases that require the same, an older one cures no conflict that the newest has."""
    seen = set()
    for build in builds:
        if role.role != "dependent" or not build or build.requires not in seen:
            seen.add(build.requires if build else ())
            yield build


def _asked(pins: Sequence[Pin]) -> Pin | None:
    """The one requirement that stands for all those on a name: the first exact one, with everyone's extras."""
    asking = [pin for pin in pins if not pin.only_constrains]
    if len(asking) < 2:
        return next(iter(asking), None)
    extras = tuple(dict.fromkeys(extra for pin in asking for extra in pin.extras))
    return replace(next((pin for pin in asking if pin.exact), asking[0]), extras=extras)


def _satisfies(package: Package, pin: Pin) -> bool:
    if not package.version:
        return True
    return pin.allows(package.full_version) or (package.pin == pin and not package.via and not package.floats)
