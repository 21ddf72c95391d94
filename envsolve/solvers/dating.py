"""Preferring the releases of one day in a pip step. Each package has a cut-off, which moves later only when it must."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

from packaging.requirements import InvalidRequirement, Requirement

from envsolve.matrix.catalogue import Matrix
from envsolve.model.spec import Pin
from envsolve.model.versions import canonical, is_prerelease, order
from envsolve.solvers.files import ReleaseFiles
from envsolve.solvers.releases import TargetRelease
from envsolve.solvers.target import SolveTarget

Releases = Callable[[Iterable[Pin]], Mapping[str, list[TargetRelease]]]
_FIRST_STRIDE = timedelta(days=90)
_COMPANIONS_FOLLOW = timedelta(days=14)
_FAR_OLDER = 8
"""In releases."""


class Cutoffs:
    def __init__(self, day: date, releases: Releases, files: ReleaseFiles, target: SolveTarget, matrix: Matrix) -> None:
        self.day = day.isoformat()
        self.later: dict[str, str] = {}
        self._releases, self._files, self._target, self._matrix = releases, files, target, matrix
        self._admitted: set[tuple[str, str]] = set()
        self._strides: dict[str, int] = {}

    def of(self, name: str) -> str:
        return self.later.get(name, self.day)

    def admit(self, pins: Sequence[Pin], brought_on: str = "") -> bool:
        """Move each pin that has no release yet to its first one, and what that release requires in turn.

        Such a requirement moves to `brought_on`, the day of the release that needs it, and so does a CUDA library,
        as those do not bound each other.
        """
        before = dict(self.later)
        pins = [pin for pin in pins if not pin.url and (str(pin), brought_on) not in self._admitted]
        self._admitted.update((str(pin), brought_on) for pin in pins)
        known, needs = self._releases(pins), defaultdict[str, list[Pin]](list)
        moved = {pin: first for pin in pins if (first := self._first(pin, known[pin.name]))}
        for pin in pins:
            role = self._matrix.role(pin.name, "pip")
            if pin in moved or (brought_on and role and role.role == "provider"):
                self.later[pin.name] = max(self.of(pin.name), brought_on, moved[pin].uploaded if pin in moved else "")
        likely = (self._newest(pin, known[pin.name]) or first for pin, first in moved.items())
        with ThreadPoolExecutor(8) as pool:
            for pin, found in zip(moved, pool.map(self._requirements, moved, likely), strict=True):
                needs[self.of(pin.name)] += found
        for day, own in needs.items():
            self.admit(own, day)
        return self.later != before

    def follow(self, pins: Iterable[Pin], installed: Mapping[str, str]) -> None:
        """A framework's companions come out with it. Held to the day, one would fall back to a release with no tie."""
        for pin in pins:
            role = self._matrix.role(pin.name, "pip")
            if role and role.base and role.role != "extension":
                held = (
                    self._files.file(Pin(role.base, "pip", f"=={installed[role.base]}"))
                    if role.base in installed
                    else None
                )
                day = self.later.get(role.base) or (held.uploaded[:10] if held else "")
                if day > self.day:
                    self.later[pin.name] = max(self.of(pin.name), str(date.fromisoformat(day) + _COMPANIONS_FOLLOW))

    def widen(self, names: Mapping[str, str]) -> bool:
        """After a conflict, move these to the day given, or else by a stride that doubles. False when none can move."""
        before, known = dict(self.later), self._releases(Pin(name, "pip") for name in names)
        for name, needed in names.items():
            if newer := [each.uploaded for each in known[name] if each.uploaded > self.of(name)]:
                strides = self._strides[name] = self._strides.get(name, -1) + 1
                stride = str(date.fromisoformat(self.of(name)) + _FIRST_STRIDE * 2 ** min(strides, 8))
                self.later[name] = needed if needed > self.of(name) else max(stride, min(newer))
        return self.later != before

    def strayed(self, chosen: Mapping[str, str]) -> dict[str, str]:
        """The packages for which the solver fell back to a pre-release or a far older one, each with a day to try.

        Beside a package that has moved, such a release is often chosen only because it declares no limits.
        """
        known = self._releases(Pin(name, "pip") for name in chosen) if self.later else {}
        found = {}
        for name in chosen.keys() & known.keys():
            timely = (each for each in known[name] if each.ready and each.uploaded <= self.of(name))
            passed = [each for each in timely if order(each.version) > order(chosen[name])]
            if is_prerelease(chosen[name]):
                found[name] = str(date.fromisoformat(self.of(name)) + _FIRST_STRIDE)
            elif sum(not is_prerelease(each.version) for each in passed) >= _FAR_OLDER:
                found[name] = max(self.later.values())
        return {name: day for name, day in found.items() if day > self.of(name)}

    def _first(self, pin: Pin, known: list[TargetRelease]) -> TargetRelease | None:
        """The earliest release for a pin that has none by its cut-off. One that must be compiled is a last resort."""
        allowed = [each for each in known if pin.allows(each.version) and (pin.exact or not each.yanked)]
        final = [each for each in allowed if not is_prerelease(each.version)] or allowed
        usable = [each for each in final if each.ready] or [each for each in final if each.form == "source"]
        first = min(usable, key=lambda each: each.uploaded, default=None)
        return first if first and first.uploaded > self.of(pin.name) else None

    def _newest(self, pin: Pin, known: list[TargetRelease]) -> TargetRelease | None:
        """What the solver tries first. A project's first release may be a placeholder that requires nothing."""
        timely = (each for each in reversed(known) if each.ready and each.uploaded <= self.of(pin.name))
        return next((each for each in timely if pin.allows(each.version) and not is_prerelease(each.version)), None)

    def _requirements(self, pin: Pin, release: TargetRelease) -> list[Pin]:
        contents = self._files.contents(pin.name, release.version)
        needs = filter(None, map(_as_pin, contents.requires if contents else ()))
        return [need for need in needs if any(self._target.wants(need, extra) for extra in ("", *pin.extras))]


def _as_pin(text: str) -> Pin | None:
    try:
        need = Requirement(text)
    except InvalidRequirement:
        return None
    marker, name = str(need.marker or ""), canonical(need.name)
    return Pin(name, "pip", str(need.specifier), extras=(*need.extras,), marker=marker, url=need.url or "")
