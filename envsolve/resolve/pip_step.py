"""One run of pip, uv or Poetry: the builds that it prefers, among those whose declared requirements all hold."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.labels import stated_version
from envsolve.matrix.places import INDEX, PYPI, UNKNOWN, Place
from envsolve.model.build import Build
from envsolve.model.spec import Pin, Step
from envsolve.model.stack import MissingBuild, Package, PackageRole
from envsolve.model.versions import order
from envsolve.needs import requirements
from envsolve.needs.markers import Interpreter
from envsolve.resolve import described, wheels
from envsolve.resolve.decisions import OrderChanged, PipOrder, UvOrder
from envsolve.resolve.preferences import in_order
from envsolve.resolve.provider import resolve

_BACKTRACKS = 200
"""Like pip, the model gives up on a deep conflict; the rules then report the requirements that fail."""


class _Requirement(NamedTuple):
    """A requirement, with the spec's own pin that led to it."""

    pin: Pin
    root: Pin
    via: str = ""
    doubt: str = ""
    release: str = ""
    """The version of `via`."""
    decided: Package | None = None
    """For uv, which keeps to its decisions: the pick that this stands for."""

    @property
    def name(self) -> str:
        return self.pin.name


class _Answer(NamedTuple):
    """The package that answers the requirements on a name: conda's `pytorch` may answer those on `torch`."""

    name: str
    package: Package
    root: Pin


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
    """The installer's order of preference, for one step."""

    step: Step
    number: int
    present: Mapping[str, Package]
    interpreter: Interpreter
    matrix: Matrix
    stated: dict[str, list[Pin]] = field(default_factory=dict)
    order: PipOrder | UvOrder = field(default_factory=lambda: PipOrder(()))
    strict: bool = True
    """When the requirements conflict, each name gets its own best build instead, and the rules report the conflict."""
    listed: dict[object, Iterator[Build | None]] = field(default_factory=dict)
    misses: dict[str, MissingBuild] = field(default_factory=dict)

    def result(self) -> tuple[list[Package], list[MissingBuild]]:
        for pin in self.step.pins:
            if role_of(pin, self.matrix) and self.interpreter.meets(pin.marker):
                self.stated.setdefault(pin.name, []).append(pin)
        for name, pins in self.stated.items():
            if overrides := [pin for pin in pins if pin.overrides]:
                asked = _asked(pins)
                extras = asked.extras if asked else ()
                self.stated[name] = [
                    *(pin._replace(only_constrains=not asked, extras=pin.extras or extras) for pin in overrides),
                    *(pin for pin in pins if pin.only_constrains and not pin.overrides),
                ]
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
                roots.append(_Requirement(pin, pin))
        chosen = self._resolved(roots)
        added = [
            package
            for package in (*(answer.package for answer in chosen.values()), *apart)
            if package.step == self.number
        ]
        added.sort(key=lambda own: (self._is_leaf(own.kind), not (own.named and own.pin and own.pin.exact)))
        return added, list(self.misses.values())

    def _resolved(self, roots: list[_Requirement]) -> dict[str, _Answer]:
        """pip's order shows soonest whether there is any solution, so uv's is followed only when there is one."""
        names, rounds = [root.name for root in roots], 2 * len(roots) + _BACKTRACKS
        self.order = PipOrder(names)
        hopeless = any(miss.kind.computes for miss in self.misses.values()) or not all(map(self._is_viable, roots))
        chosen = None if hopeless else resolve(roots, self, rounds, clashes_first=True)
        if chosen is None:
            self.strict = False
            return resolve(roots, self) or {}
        self.order = UvOrder(dict.fromkeys(names))
        while self.step.installer == "uv" and len(chosen) > 1:
            with suppress(OrderChanged):
                return resolve(roots, self, rounds) or chosen
        return chosen

    def _is_viable(self, root: _Requirement) -> bool:
        """Whether some release agrees with the step's own pins. Backtracking is slow to find that none does."""
        return any(all(any(self._options([want])) for want in self.wants(answer)) for answer in self.picks([root]))

    def rank(self, wants: Sequence[_Requirement]) -> tuple[int, ...]:
        """CUDA's libraries wait for all their bounds, and in a conflict so does whatever has no GPU code."""
        pins = [want.pin for want in wants if not want.decided]
        if not pins:
            return (3,)
        role, own = self._role(pins[0]), self.stated.get(pins[0].name, ())
        waits = 2 if role.role == "provider" else 0
        if not self.strict:
            waits = 2 if self._is_leaf(role) else role.role == "dependent"
        asking, constraints = ([pin for pin in own if pin.only_constrains == side] for side in (False, True))
        return waits, *self.order.rank([*pins, *asking], constraints)

    def picks(self, wants: Sequence[_Requirement]) -> Iterator[_Answer]:
        asking = [want for want in wants if not want.decided]
        if not asking:
            return
        options: Iterable[Package] = self._options(asking)
        if not self.strict:
            options = chain(options, self._options(asking, alone=True))
        if decided := next((want.decided for want in wants if want.decided), None):
            for want in asking:
                if want.via and not _satisfies(decided, want.pin) and isinstance(self.order, UvOrder):
                    self.order.clash(want.via, want.release, want.name)
            options = islice((option for option in options if option.build == decided.build), 1)
        answers = (_Answer(asking[0].name, package, asking[0].root) for package in options)
        yield from (answer for answer in answers if all(self.meets(answer, want) for want in asking))

    def meets(self, answer: _Answer, want: _Requirement, /) -> bool:
        package = answer.package
        return set(want.pin.extras) <= set(package.extras) and (not self.strict or _satisfies(package, want.pin))

    def wants(self, answer: _Answer, /) -> Iterator[_Requirement]:
        pick = answer.package
        build, doubt = pick.build, pick.doubt
        root = pick.pin if pick.pin and pick.step == self.number else answer.root
        if isinstance(self.order, UvOrder):
            yield _Requirement(Pin(answer.name, "pip"), root, decided=pick)
        if not pick.pin or (pick.step != self.number and pick.from_conda):
            return
        if pick.kind.role == "dependent" and not build and not pick.pin.url:
            build = described.nearest_release(pick, self.matrix)
            doubt = f"this release of {pick.name} may set bounds that only a solver can see"
        if not build or build.origin == UNKNOWN:
            return
        requires = requirements.of_wheel(build, pick.extras, self.interpreter, self.matrix)
        if isinstance(self.order, UvOrder):
            bearing = [pin for pin in requires if self._role(pin).role != "provider"]
            self.order.consider(answer.name, pick.full_version, bearing)
        for pin in requires:
            role = self._role(pin)
            # Neither a library that no rule asks about nor a JAX that only comes along bears on the GPU.
            comes_along = role.role == "front" and pin.name not in self.stated and "cuda" not in " ".join(pin.extras)
            if comes_along or (role.role == "provider" and not role.supplies) or pin.name == pick.name:
                continue
            own = self.stated.get(pin.name, ())
            overridden = any(other.overrides for other in own)
            limit = pin if build is pick.build and not overridden else pin._replace(constraint="")
            want = _Requirement(limit, root, pick.name, doubt, pick.full_version)
            limited = _Requirement(own[0], root) if own and not _asked(own) else None
            if self.strict or next(self._options([limited or want], alone=not limited), None):
                yield want
            elif limited or (role.computes and not own):
                miss = self._miss(pin)
                cause = f"{miss.cause}, and {pick.name} requires it"
                self.misses[pin.name] = miss._replace(pin=root, cause=cause)

    @property
    def _follows_requirements(self) -> bool:
        return not self.step.resolved and "no-deps" not in self.step.options

    def _role(self, pin: Pin) -> PackageRole:
        return role_of(pin, self.matrix) or PackageRole(pin.name, "dependency")

    @staticmethod
    def _is_leaf(role: PackageRole) -> bool:
        return role.role in ("provider", "dependency")

    def _options(self, wants: Sequence[_Requirement], alone: bool = False) -> Iterator[Package]:
        """What could satisfy the wants of one name, best first. `alone` heeds one pin only, the spec's if any."""
        present = self.present.get(self._role(wants[0].pin).project) if not alone else None
        first = next((want for want in wants if present and not _satisfies(present, want.pin)), wants[0])
        own = self.stated.get(first.name, [])
        named = _asked(own) or (own[0] if alone and own else None)
        pin = named or first.pin
        limits = [pin] if alone else [*own, *(want.pin for want in wants)]
        role = self._role(pin)
        extras = tuple(dict.fromkeys(extra for want in wants for extra in want.pin.extras))
        stated = next(filter(None, map(stated_version, limits)), "")
        fresh = (
            (
                Package(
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
                for build in builds
            )
            for builds in self._builds(pin, limits, role)
        )
        kept = self._kept(pin, limits)
        kept = kept._replace(step=self.number, extras=extras) if kept and extras else kept
        if kept and named and not self.strict and kept.step >= 0 and not kept.from_conda and role.role != "extension":
            kept = kept._replace(step=self.number, pin=named, via="", span=named.span)  # It takes part in the conflict.
        return in_order(self.step, fresh, kept, named is not None)

    def _kept(self, pin: Pin, limits: Sequence[Pin]) -> Package | None:
        """The package already present, if it satisfies every pin and the step looks at what is installed."""
        role = self._role(pin)
        kept = self.present.get(role.project)
        replaces = pin.url or self.step.options & {"force-reinstall", "ignore-installed"}
        other_name = kept and kept.name != pin.name and "exclusive" in role.traits
        if not kept or replaces or other_name or not all(_satisfies(kept, limit) for limit in limits):
            return None
        return kept

    def _builds(self, pin: Pin, limits: Sequence[Pin], role: PackageRole) -> Iterator[Iterable[Build | None]]:
        """In groups, each newest first, that are tried in turn. None stands for a build of which nothing is known."""
        where = wheels.consulted(self.step, pin, role)
        labelled = described.of_wheel(pin, self.step, role, self.interpreter, self.matrix)
        pinned_library = role.role == "provider" and any(limit.exact for limit in limits)
        listed = not pinned_library and bool(self.matrix.releases(pin.name))
        from_a_page = role.role == "extension" or described.makers_pages(self.step, role)
        if pin.url or not listed or (labelled and from_a_page):
            yield [labelled]
            return
        if self.step.resolved and not pin.source:
            where = [Place(INDEX)] if "+" in pin.constraint else [Place(PYPI)]
        for builds in wheels.offered(self.step, limits, where, self.interpreter, self.matrix):
            yield (wheels.as_labelled(build, where) for build in builds)
        found = any(wheels.candidates(limits, where, self.interpreter, self.matrix, "pre" in self.step.options))
        if not found and len({own.constraint for own in limits} - {""}) < 2 and self._taken_on_trust(pin, where, role):
            yield [labelled]

    def _taken_on_trust(self, pin: Pin, where: Sequence[Place], role: PackageRole) -> bool:
        """Whether a pin that matches no row is still installed, as a build that is not known."""
        if self.step.resolved or self._is_leaf(role) or role.role == "dependent":
            return True
        return wheels.absence(pin, where, self.interpreter, self.matrix)[2] is None

    def _miss(self, pin: Pin) -> MissingBuild:
        role = self._role(pin)
        constraints = dict.fromkeys(own.constraint for own in self.stated.get(pin.name, [pin]) if own.constraint)
        together, where = pin._replace(constraint=",".join(constraints)), wheels.consulted(self.step, pin, role)
        before = self.step.setting("exclude-newer")
        if before and (later := list(wheels.candidates([together], where, self.interpreter, self.matrix))):
            return MissingBuild(pin, self.number, role, *wheels.too_recent(together, later[-1], before, self.matrix))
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
    return next((pin for pin in asking if pin.exact), asking[0])._replace(extras=extras)


def _satisfies(package: Package, pin: Pin) -> bool:
    if not package.version:
        return True
    return pin.allows(package.full_version) or (package.pin == pin and not package.via and not package.floats)
