"""Solving one pip step, on top of what earlier steps installed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from envsolve.indexes.addresses import is_remote, local_path, locate, public
from envsolve.indexes.errors import CannotAsk
from envsolve.model.spec import Pin, Step
from envsolve.model.versions import order, pip_allows
from envsolve.solvers import uv
from envsolve.solvers.dating import Cutoffs
from envsolve.solvers.files import ReleaseFiles
from envsolve.solvers.outcomes import SolveOptions, Unsatisfiable
from envsolve.solvers.processes import abridge
from envsolve.solvers.releases import TargetRelease, releases
from envsolve.solvers.state import InstallState, pep440
from envsolve.solvers.step_indexes import StepIndexes
from envsolve.solvers.uv_request import UvAnswer, UvRequest, ask

_RENEWING = frozenset({"upgrade", "force-reinstall", "ignore-installed"})
_DATED_ROUNDS = 16
_DELAYS = (timedelta(0), timedelta(days=365), timedelta(days=900))
"""Where moving single packages finds no set, one of a later time is still nearer than today's."""


class PipStep:
    """One step's sources and what has been learnt of them, ready to be asked about any set of pins."""

    def __init__(self, step: Step, before: InstallState, options: SolveOptions) -> None:
        if not before.target.python:
            raise CannotAsk("no Python version is known to solve the pip requirements for")
        uv.program()
        self.step, self.before, self.options = step, before, options
        self.indexes = StepIndexes.of(step, options)
        self.files = ReleaseFiles(self.indexes, before.target)
        self._releases: dict[str, list[TargetRelease]] = {}

    def releases(self, pins: Iterable[Pin]) -> Mapping[str, list[TargetRelease]]:
        """The releases of these pins' projects, among others."""
        new = [pin for pin in pins if pin.name not in self._releases and not pin.url]
        for name, files in self.indexes.files(new).items():
            self._releases[name] = releases(files, self.before.target, self.options)
        return self._releases

    def offers(self, pin: Pin) -> bool:
        """Whether anything meets this pin alone."""
        if pin.url or _is_irregular(pin) or self._is_installed(pin) or self._is_elsewhere(pin):
            return True
        usable = (each for each in self.releases([pin])[pin.name] if each.form in ("wheel", "source"))
        return any(pin.allows(each.version) and (pin.exact or not each.yanked) for each in usable)

    def solve(
        self, pins: Sequence[Pin], lowest: frozenset[str] = frozenset(), timely: bool = True
    ) -> InstallState | Unsatisfiable:
        """`timely` is False for a trial in which only the existence of a solution matters."""
        if self.options.prefer:  # Pages are then read before uv starts.
            self.indexes.knock()
        wanted = [pin for pin in pins if self.before.target.wants(pin)]
        aside = [pin for pin in wanted if not pin.only_constrains and self._cannot_ask_for(pin)]
        request = self._request(wanted, aside, lowest)
        with TemporaryDirectory(prefix="envsolve-") as folder:
            days = [self.options.prefer + delay for delay in _DELAYS] if timely and self.options.prefer else []
            dated = next(filter(None, (self._dated(request, day, folder) for day in days)), None)
            request, answer = dated or self._settle(request, folder)
        self.files.save()
        if answer.conflict:
            return Unsatisfiable(abridge(answer.conflict), _implicated(answer.conflict, wanted))
        return self._after(request, answer, wanted)

    def _dated(self, request: UvRequest, day: date, folder: str) -> tuple[UvRequest, UvAnswer] | None:
        """None when no cut-off is to blame for a conflict, or moving them does not end it."""
        cutoffs = Cutoffs(day, self.releases, self.files, self.before.target, self.options.matrix)
        wanted = [pin for pin in (*request.pins, *request.constraints) if not self._is_installed(pin)]
        cutoffs.admit(wanted)
        cutoffs.follow(wanted, request.installed)
        for number in range(_DATED_ROUNDS):
            dated, answer = self._settle(replace(request, cutoff=cutoffs.day, later=dict(cutoffs.later)), folder)
            wheelless = answer.passed_over | _lacking_wheels(answer.conflict)
            if cutoffs.admit([Pin(name, "pip") for name in wheelless - request.installed.keys()]):
                continue
            if not answer.conflict:
                return self._without_strays(dated, answer, cutoffs, folder)
            if number < 2 and (undated := self._settle(request, folder))[1].conflict:
                return undated
            # uv does not always say that a cut-off hid a release, and never sees the sources that one hid.
            asked = (pin.name for pin in _implicated(answer.conflict, request.pins) if not pin.exact)
            held = answer.too_new or dict.fromkeys(asked, "")
            if not cutoffs.widen({**dict.fromkeys(_lacking_wheels(answer.conflict), ""), **held}):
                break
        return None

    def _without_strays(
        self, request: UvRequest, answer: UvAnswer, cutoffs: Cutoffs, folder: str
    ) -> tuple[UvRequest, UvAnswer]:
        """With later releases for those that strayed, unless another package then has to go back."""
        fixed = {pin.name for pin in request.pins if pin.exact or pin.url} | request.installed.keys()
        if not (days := cutoffs.strayed({name: own for name, own in answer.versions.items() if name not in fixed})):
            return request, answer
        later, second = self._settle(replace(request, later={**request.later, **days}), folder)
        back = any(order(own) < order(answer.versions.get(name, own)) for name, own in second.versions.items())
        return (request, answer) if second.conflict or back else (later, second)

    def _cannot_ask_for(self, pin: Pin) -> bool:
        if not pin.url:
            return _is_irregular(pin)
        url = locate(pin.url, pin.span)
        wheel = url.startswith(("http", "file:")) and urlsplit(url).path.endswith(".whl")
        return not (wheel and pin.name and self.indexes.may_use(url) and _exists(url))

    def _is_installed(self, pin: Pin) -> bool:
        return pin.name in self.before.installed and pin.allows(self.before.installed[pin.name])

    def _is_elsewhere(self, pin: Pin) -> bool:
        """Whether a project that no index here knows may well exist, on a source that was not asked."""
        unasked = self.indexes.incomplete or bool(pin.source and not self.indexes.tie(pin)) or self.step.resolved
        known = pin.name not in self._releases or self._releases[pin.name] or self._is_installed(pin)
        return unasked and not known and not self.options.wheelhouse

    def _request(self, wanted: list[Pin], aside: list[Pin], lowest: frozenset[str]) -> UvRequest:
        excluded = frozenset(pin.name for pin in aside if pin.name)
        pins = [pin for pin in wanted if not pin.only_constrains and pin not in aside and pin.name not in excluded]
        renewed = {pin.name for pin in pins if pin.url or self.step.options & _RENEWING}
        installed = {name: version for name, version in self.before.installed.items() if name not in renewed}
        with_extras = {pin.name for pin in pins if pin.extras}
        return UvRequest(
            pins,
            [pin for pin in wanted if pin.only_constrains and pin.constraint and not _is_irregular(pin)],
            self.step.options,
            installed,
            sorted((installed.keys() & self.before.complete) - with_extras),
            excluded=excluded | (frozenset(self.before.unproved) - self.before.installed.keys()),
            lowest=lowest,
        )

    def _settle(self, request: UvRequest, folder: str) -> tuple[UvRequest, UvAnswer]:
        """Ask until no release that uv turned down for want of a wheel is left without a stand-in."""
        request = self._informed(request)
        while True:
            answer = ask(request, self.indexes, self.before.target, folder)
            self.releases(request.pins if answer.conflict else ())
            own = {pin.name: pin for pin in request.pins}
            wheelless = answer.passed_over | _lacking_wheels(answer.conflict)
            self.releases(own.get(name) or Pin(name, "pip") for name in wheelless)
            better = self._informed(request, answer.by_address)
            added = better.stand_ins - request.stand_ins
            if better.excluded == request.excluded and not any(_matters(*each, answer) for each in added):
                if not (needs := self._source_needs(request, answer)):
                    return self._without_needless_swaps(request, answer, folder)
                better = replace(request, needs={**request.needs, **needs})
            request = better

    def _source_needs(self, request: UvRequest, answer: UvAnswer) -> dict[tuple[str, str], list[str]]:
        """What the source distributions newly chosen require, where their metadata says so."""
        chosen = (
            request.stand_ins.intersection(answer.versions.items()) - request.needs.keys() - request.installed.items()
        )
        opened = ((release, self.files.contents(*release)) for release in sorted(chosen))
        return {release: contents.requires for release, contents in opened if contents and contents.requires}

    def _informed(self, request: UvRequest, by_address: str = "") -> UvRequest:
        exact = {pin.name: pin for pin in request.pins if pin.exact}
        stand_ins = frozenset(
            (name, release.version)
            for name, known in self._releases.items()
            for release in known
            if release.form == "source"
            and (exact[name].allows(release.version) if name in exact else _in_time(release, name, request))
        )
        absent = {pin.name for pin in request.pins if self._is_elsewhere(pin)} | ({by_address} - {""})
        pins = [pin for pin in request.pins if pin.name not in absent]
        return replace(request, pins=pins, stand_ins=stand_ins, excluded=request.excluded | absent)

    def _without_needless_swaps(self, request: UvRequest, answer: UvAnswer, folder: str) -> tuple[UvRequest, UvAnswer]:
        """uv takes `2.1.0+cu118` for an installed `2.1.0`, where an installer leaves the package alone."""
        swapped = [
            Pin(name, "pip", f"==={version}")
            for name, version in request.installed.items()
            if answer.versions.get(name, "").startswith(f"{version}+")
        ]
        if not swapped:
            return request, answer
        held = replace(request, constraints=[*request.constraints, *swapped])
        second = ask(held, self.indexes, self.before.target, folder)
        return (request, answer) if second.conflict else (held, second)

    def _after(self, request: UvRequest, answer: UvAnswer, wanted: list[Pin]) -> InstallState:
        own = {pin.name: pin for pin in reversed(wanted) if not pin.only_constrains}
        pins, unproved = [], []
        for name, version in answer.versions.items():
            pin = (own.get(name) or Pin(name, "pip"))._replace(marker="")
            if name in request.installed and pip_allows(f"==={request.installed[name]}", version):
                continue
            if not pin.url:
                index = pin.source if self.indexes.tie(pin) else self.indexes.as_written(answer.origins.get(name, ""))
                pin = pin._replace(constraint=f"=={version}", source=index)
            pins.append(pin)
            unproved += [name] * ((name, version) in request.stand_ins)
        aside = [pin for pin in wanted if not pin.only_constrains and (pin.name in request.excluded or not pin.name)]
        pins += [pin._replace(marker="") for pin in aside]
        unproved += [*(pin.name or public(pin.url) for pin in aside), *sorted(request.excluded)]
        step = self.step._replace(pins=tuple(pins), sources=self.indexes.kept, resolved=True)
        return self.before.after_pip(step, unproved)


def _in_time(release: TargetRelease, name: str, request: UvRequest) -> bool:
    return not release.yanked and release.uploaded <= (request.later.get(name) or request.cutoff or "9")


def _matters(name: str, version: str, answer: UvAnswer) -> bool:
    """Whether a stand-in for this release could have changed uv's answer."""
    if answer.conflict:
        return name in answer.passed_over or name in answer.conflict
    return order(version) > order(answer.versions.get(name, ""))


def _is_irregular(pin: Pin) -> bool:
    """`===4.0.0-unsupported` is good for pip, but uv reads only versions that follow PEP 440."""
    return any(not pep440(version) for version in re.findall(r"===([^,]+)", pin.constraint))


def _exists(url: str) -> bool:
    return is_remote(url) or os.path.isfile(local_path(url))


def _lacking_wheels(conflict: str) -> frozenset[str]:
    return frozenset(re.findall(r"([a-z0-9][a-z0-9-]*)(?:[=<>!~]\S*)? ha(?:s|ve) no (?:usable )?wheels", conflict))


def _implicated(conflict: str, pins: Sequence[Pin]) -> tuple[Pin, ...]:
    demands = " ".join(re.findall(r"you require (.*?)(?:, we can|$)", conflict, re.MULTILINE))
    names = set(re.findall(r"(?:^| )([a-z0-9][a-z0-9-]*)", demands))
    bounded = set(re.findall(r"([a-z0-9][a-z0-9-]*)(?:\[[^\]]*\])?[=<>!~]", conflict))
    return tuple(pin for pin in pins if pin.name in (bounded if pin.only_constrains else names))
