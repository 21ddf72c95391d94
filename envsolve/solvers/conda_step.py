"""Solving one conda step, on top of what earlier steps installed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from fnmatch import fnmatchcase
from functools import cache
from importlib import metadata

from envsolve.indexes import conda_settings
from envsolve.indexes.addresses import is_path, is_remote, locate, public, within
from envsolve.indexes.errors import CannotAsk
from envsolve.model.network import Network
from envsolve.model.spec import Pin, Source, Step
from envsolve.model.versions import conda_allows, minor, numbers, order
from envsolve.solvers import conda_solver
from envsolve.solvers.allowed import Allowed, is_channel_directory
from envsolve.solvers.conda_protocol import CondaConflict, CondaRecord, CondaRequest, CondaSolver
from envsolve.solvers.outcomes import SolveOptions, Unsatisfiable
from envsolve.solvers.processes import abridge
from envsolve.solvers.state import InstallState

_OLDEST_RATTLER = (0, 30)
"""conda itself may bring an older one, whose interface differs."""
_DATE_STRIDE = timedelta(days=120)


class CondaStep:
    """One step's channels and what has been learnt of them, ready to be asked about any set of pins."""

    def __init__(self, step: Step, before: InstallState, options: SolveOptions) -> None:
        self.step, self.before, self.options = step, before, options
        settings = conda_settings.read()
        self._solver = _solver(settings.network, options)
        self.finds_lowest = self._solver.finds_lowest
        self.channels = {name: self._addresses(name, settings) for name in _channels(step, before, settings, options)}
        if not self.channels:
            raise CannotAsk("no conda channel is among the allowed sources; add one such as conda-forge to --source")
        priority = "strict" if "strict-channel-priority" in step.options else settings.priority
        addresses = dict.fromkeys(address for group in self.channels.values() for address in group)
        self._request = CondaRequest(tuple(addresses), before.target, priority=priority)
        self._records: dict[str, list[CondaRecord]] = {}

    def records(self, pins: Iterable[Pin]) -> Mapping[str, list[CondaRecord]]:
        """The builds of these pins' packages, among others."""
        new = {pin.name: pin for pin in pins if pin.name not in self._records}
        found = self._solver.search(replace(self._request, pins=list(new.values()))) if new else []
        self._records.update({name: [] for name in new})
        for record in found:
            self._records.setdefault(record.name, []).append(record)
        return self._records

    def matching(self, pin: Pin, python: str) -> list[CondaRecord]:
        """The builds that meet this pin alone and, when one is given, accept the Python `X.Y`."""
        return [record for record in self.records([pin])[pin.name] if meets(record, pin) and _accepts(record, python)]

    def solve(
        self,
        pins: Sequence[Pin],
        lowest: frozenset[str] = frozenset(),
        preferred: Sequence[CondaRecord] = (),
        timely: bool = True,
    ) -> InstallState | Unsatisfiable:
        wanted = [pin for pin in pins if self.before.target.wants(pin)]
        own_pins = [pin for pin in wanted if not pin.only_constrains]
        asked = self._with_history(own_pins)
        request = replace(self._request, preferred=[*self.before.records, *preferred], lowest=lowest)
        if "no-deps" in self.step.options:
            answer, asked = self._alone(own_pins), list(self.before.conda_pins)
        else:
            answer = self._solver.solve(replace(request, pins=list(map(self._addressed, asked))))
        while not isinstance(answer, CondaConflict) and (broken := _broken(wanted, answer, asked)):
            asked += broken
            answer = self._solver.solve(replace(request, pins=list(map(self._addressed, asked))))
        if (
            self.options.prefer
            and timely
            and not isinstance(answer, CondaConflict)
            and "no-deps" not in self.step.options
        ):
            answer = (
                self._earliest(replace(request, pins=list(map(self._addressed, asked))), self.options.prefer) or answer
            )
        if isinstance(answer, CondaConflict):
            return Unsatisfiable(abridge(answer.explanation), tuple(pin for pin in wanted if pin.name in answer.names))
        own = {pin.name: pin for pin in reversed(wanted)}
        added = [record for record in answer if record not in self.before.records]
        exact = [self._exact(record, own.get(record.name)) for record in sorted(added, key=lambda each: each.name)]
        written = {source.address: source for source in self.step.sources}
        sources = tuple(written.get(name) or Source("channel", name) for name in self.channels)
        return self.before.after_conda(
            self.step._replace(pins=(*exact,), sources=sources, resolved=True), asked, answer
        )

    def install(self, pins: Sequence[Pin], prefix: str) -> None:
        self._solver.install(replace(self._request, pins=list(map(self._addressed, pins))), prefix)

    def _earliest(self, request: CondaRequest, day: date) -> list[CondaRecord] | None:
        """conda's builds are linked against each other, so the whole set moves to the first time at which it solves."""
        while self._solver.finds_lowest and day < date.today():
            answer = self._solver.solve(replace(request, cutoff=day))
            if not isinstance(answer, CondaConflict):
                return answer
            day += _DATE_STRIDE
        return None

    def _alone(self, pins: list[Pin]) -> list[CondaRecord] | CondaConflict:
        """`--no-deps`: the newest build of each pin, beside what is there."""
        records = {record.name: record for record in self.before.records}
        for pin in pins:
            if not (builds := self.matching(pin, minor(self.before.target.python))):
                return CondaConflict(f"No candidates were found for {pin}.", frozenset([pin.name]))
            records[pin.name] = max(builds, key=lambda record: order(record.version))
        return list(records.values())

    def _with_history(self, pins: list[Pin]) -> list[Pin]:
        names = {pin.name for pin in pins}
        pins = [*pins, *(pin for pin in self.before.conda_pins if pin.name not in names)]
        python = minor(self.before.target.python)
        if python and all(pin.name != "python" for pin in pins):
            pins.append(Pin("python", "conda", f"{python}.*"))
        return pins

    def _addressed(self, pin: Pin) -> Pin:
        """A pin stays tied to its channel only while that is one of the solve's, and has a single address."""
        addresses = self.channels.get(pin.source, [])
        return pin._replace(source=addresses[0] if len(addresses) == 1 and len(self.channels) > 1 else "")

    def _addresses(self, name: str, settings: conda_settings.CondaSettings) -> list[str]:
        span = next((source.span for source in self.step.sources if source.address == name), None)
        addresses = [locate(name, span)] if is_path(name) else settings.resolve(name)
        # rattler does not know where `defaults` is; `main` is the same channel under its ordinary name.
        if addresses == ["defaults"] and not isinstance(self._solver, conda_solver.CondaProgram):
            return settings.resolve("main")
        return addresses

    def _exact(self, record: CondaRecord, own: Pin | None) -> Pin:
        names = (name for name, group in self.channels.items() if any(_same(record.channel, each) for each in group))
        source = next(names, "defaults" if "/pkgs/" in record.channel else public(record.channel))
        return Pin(record.name, "conda", f"=={record.version}", record.build, source, span=own.span if own else None)


def meets(record: CondaRecord, pin: Pin) -> bool:
    return _allows(pin, record.version) and fnmatchcase(record.build, pin.build or "*")


def _allows(pin: Pin, version: str) -> bool:
    """The model compares numbers alone, while `1.1.1k` and `1.1.1w` are different releases."""
    named = re.fullmatch(r"(==)?([\w.!+]+?)(\.?\*)?", pin.constraint)
    if named and re.search(r"[a-z_]", named[2] if named[3] else named[2] + version):
        return version == named[2] or bool(named[3] and version.startswith(f"{named[2]}."))
    return pin.allows(version)


def _accepts(record: CondaRecord, python: str) -> bool:
    for need in record.depends if len(numbers(python)) > 1 else ():
        if need.startswith(("python ", "python_abi ")):
            constraint = need.split()[1]
            if not any(conda_allows(constraint, f"{python}.{patch}") for patch in (99, 0)) and python not in constraint:
                return False
    return True


def _broken(pins: Sequence[Pin], records: Sequence[CondaRecord], asked: Sequence[Pin]) -> list[Pin]:
    """A constraint becomes a requirement once its package turns out to be needed."""
    found = {record.name: record for record in records}
    limits = (pin for pin in pins if pin.only_constrains and pin.name in found and pin not in asked)
    return [pin for pin in limits if not meets(found[pin.name], pin)]


def _same(address: str, channel: str) -> bool:
    return within(address, channel) if "://" in channel else address == channel or address.endswith(f"/{channel}")


def _channels(
    step: Step, before: InstallState, settings: conda_settings.CondaSettings, options: SolveOptions
) -> list[str]:
    """By the names that the spec and the user's settings give them, the strongest first."""
    names = [source.address for source in step.sources if source.kind == "channel"]
    earlier = [pin for each in before.steps for pin in each.pins]
    tied = [pin.source for pin in [*step.pins, *earlier] if pin.ecosystem == "conda" and pin.source]
    if "nodefaults" not in names and "override-channels" not in step.options and not (step.resolved and tied):
        # Installations that come with conda-forge add no `defaults`, and conda-forge needs none.
        forge = any(name.rstrip("/").endswith("conda-forge") for name in names)
        names += settings.channels or ["defaults"] * (not forge)
    names = [name for name in [*names, *tied] if name != "nodefaults"]
    allowed = Allowed.by(options)
    kept = [name for name in names if not allowed.limited or is_path(name) or _under(name, allowed)]
    if len(kept) < len(names) or not kept:
        kept += [root for root in allowed.channels if not any(within(name, root) for name in kept)]
    names = kept
    if options.wheelhouse and is_channel_directory(options.wheelhouse):
        names.append(locate(options.wheelhouse))
    return list(dict.fromkeys(names))


def _under(name: str, allowed: Allowed) -> bool:
    """A label belongs to its channel, and an address to the one above it."""
    return allowed.address(name) if is_remote(name) else bool({name, re.sub(r"/label/.*", "", name)} & {*allowed.named})


@cache
def _rattler_version() -> str:
    try:
        return metadata.version("py-rattler")
    except metadata.PackageNotFoundError:
        return ""


def _solver(network: Network, options: SolveOptions) -> CondaSolver:
    if options.solver != "conda" and numbers(_rattler_version()) >= _OLDEST_RATTLER:
        from envsolve.solvers.rattler_solver import RattlerSolver

        return RattlerSolver(network, options)
    if options.solver != "rattler" and (program := conda_solver.find()):
        return conda_solver.CondaProgram(program, network, options)
    if options.solver == "conda":
        raise CannotAsk("conda was not found; install conda and conda-libmamba-solver, or set CONDA_EXE")
    raise CannotAsk("py-rattler 0.30 was not found; install envsolve with its `solve` extra, or install conda")
