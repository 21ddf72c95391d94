"""Scanning the wheels that the matrix lacks, for `audit --solve` and `fix`. Results are cached by each file's hash."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from envsolve.indexes.errors import CannotAsk
from envsolve.matrix.labels import cuda_in, is_gpu_name
from envsolve.matrix.places import PRIVATE
from envsolve.model.build import Build
from envsolve.model.errors import InputError
from envsolve.model.machine import Machine
from envsolve.model.network import Network
from envsolve.model.spec import Pin, Spec, Variant
from envsolve.model.stack import SCANNED
from envsolve.model.versions import canonical, minor, order
from envsolve.resolve.assessment import Assessor
from envsolve.solvers.files import ReleaseFiles
from envsolve.solvers.outcomes import SolveOptions
from envsolve.solvers.step_indexes import StepIndexes
from envsolve.solvers.target import SolveTarget

if TYPE_CHECKING:
    from envsolve.indexes.contents import Contents

_DOWNLOADS = 4
_ALTERNATIVES = 8
"""How many releases of a failing package are scanned, for a fix to choose from."""
_LARGE = 100 * 2**20
"""A smaller wheel of an unknown package is downloaded only if its name or its metadata speaks of GPUs."""
_GPU_WORDS = r"(?i)cuda|\bgpus?\b|nvidia|Requires-Dist: torch\b(?!.*extra ==)"


def with_scans(assessor: Assessor, variant: Variant, machine: Machine, python: str, options: SolveOptions) -> Assessor:
    """The assessor, knowing the wheels that a variant's pins install."""
    return assessor.knowing(_OnDemand(variant, machine, python, replace(options, matrix=assessor.matrix)).chosen())


def with_scans_for_fix(assessor: Assessor, spec: Spec, options: SolveOptions) -> Assessor:
    """Also knowing other releases of those that fail, so that a fix can move them."""
    for trial in assessor.assess(spec).trials:
        variant, machine, python = trial.stack.variant, trial.machine, trial.stack.python
        knowing = with_scans(assessor, variant, machine, python, options)
        judged = trial if knowing is assessor else knowing.trial(spec, variant, machine)
        faulty = {finding.package for finding in judged.findings if finding.needs_repair}
        failing = {own.name: own.version for own in judged.stack.packages.values() if own.name in faulty}
        scan = _OnDemand(variant, machine, python, replace(options, matrix=knowing.matrix))
        assessor = knowing.knowing(scan.alternatives(failing))
    return assessor


class _WantedWheel(NamedTuple):
    pin: Pin
    files: ReleaseFiles
    network: Network


class _OnDemand:
    """For one variant on one target. What cannot be fetched gets no row, and so stays not judged."""

    def __init__(self, variant: Variant, machine: Machine, python: str, options: SolveOptions) -> None:
        self._variant, self._machine, self._python, self._options = variant, machine, python, options
        self._matrix = options.matrix

    def chosen(self) -> list[Build]:
        """The release that each pin names, or the newest that it allows."""
        return self._builds(list(self._pins()))

    def alternatives(self, failing: dict[str, str]) -> list[Build]:
        """For these names and versions: the newest release, and the last patches of the nearest minor releases."""
        wanted = []
        for own in (own for own in self._pins() if own.pin.name in failing and self._known_by_scans(own.pin)):
            with suppress(CannotAsk):
                versions = list({minor(version): version for version in own.files.dates(own.pin.name)}.values())
                place = sum(order(version) < order(failing[own.pin.name]) for version in versions)
                nearest = sorted(range(len(versions)), key=lambda other: (abs(other - place), -other))
                chosen = list(dict.fromkeys([*versions[-1:], *(versions[other] for other in nearest)]))
                wanted += [own._replace(pin=Pin(own.pin.name, "pip", f"=={each}")) for each in chosen[:_ALTERNATIVES]]
        return self._builds(wanted)

    def _pins(self) -> Iterator[_WantedWheel]:
        """Those that are unknown or known by scans, and the releases of a framework that the matrix lacks."""
        for step in self._variant.steps:
            pins = [pin for pin in step.pins if pin.ecosystem == "pip" and pin.name and not pin.only_constrains]
            pins = list(filter(self._may_be_scanned, pins))
            with suppress(CannotAsk):
                if pins and step.options.isdisjoint(("uninstall", SCANNED)):
                    indexes = StepIndexes.of(step, self._options)
                    target = SolveTarget(self._machine, self._python)
                    files = ReleaseFiles(indexes, target)
                    yield from (_WantedWheel(pin, files, indexes.settings.network) for pin in pins if target.wants(pin))

    def _known_by_scans(self, pin: Pin) -> bool:
        role = self._matrix.role(pin.name, "pip")
        return bool(role and SCANNED in role.traits)

    def _may_be_scanned(self, pin: Pin) -> bool:
        role = self._matrix.role(pin.name, "pip")
        if not role or SCANNED in role.traits:
            return True
        return bool(pin.exact and (role.computes or role.role == "companion") and not self._row(pin, pin.exact))

    def _row(self, pin: Pin, version: str) -> Build | None:
        public, _, local = version.partition("+")
        rows = (row for row in self._matrix.builds(pin.name, public) if not row.conda and row.local == local)
        return next((row for row in rows if row.platform in (self._machine.platform, "any")), None)

    def _lacks(self, pin: Pin) -> bool:
        version = pin.exact or next(iter(self._matrix.allowed(pin)), "")
        row = self._row(pin, version) if version else None
        return row is None or row.unscanned or bool(pin.url) or (row.origin == PRIVATE and not pin.exact)

    def _builds(self, wanted: Sequence[_WantedWheel]) -> list[Build]:
        with ThreadPoolExecutor(_DOWNLOADS) as pool:
            builds = list(filter(None, pool.map(self._build, [own for own in wanted if self._lacks(own.pin)])))
        for files in {own.files for own in wanted}:
            files.save()
        return builds

    def _build(self, wanted: _WantedWheel) -> Build | None:
        pin, files, network = wanted
        suspect = is_gpu_name(pin) or self._matrix.role(pin.name, "pip") is not None
        if self._options.prefer and not (suspect or pin.exact or pin.url):
            return None  # `create` takes an older release than the newest, and scans it once it is installed.
        with suppress(CannotAsk, InputError, OSError):
            if not (pin.exact or pin.url) and (allowed := list(filter(pin.allows, files.dates(pin.name)))):
                pin = pin._replace(constraint=f"=={allowed[-1]}")
            wheel = files.of(pin) if pin.exact or pin.url else None
            if not (wheel and wheel.file.tags):
                return None
            file = wheel.file
            compiled = any(tag.platform != "any" for tag in file.tags)
            if not (suspect or (compiled and (file.size >= _LARGE or wheel.mentions(_GPU_WORDS)))):
                return None
            return self._scanned(pin, wheel, network, suspect)
        return None

    def _scanned(self, pin: Pin, wheel: Contents, network: Network, suspect: bool) -> Build | None:
        """A framework is read by its recipe, which knows where it records its CUDA. Any other wheel is read whole."""
        from envsolve.binaries import facts
        from envsolve.harvest import recipes, wheels

        file, say = wheel.file, self._options.say
        named = self._row(pin, file.version) or self._new_row(pin.name, file.version, wheel.requires)
        if self._matrix.role(pin.name, "pip") and not self._known_by_scans(pin):
            from envsolve.harvest import one_wheel

            recipe = recipes.recipe(pin.name)
            return one_wheel.row(named, wheel, recipe, network, say) if recipe and not recipe.surveyed else None
        found = wheels.scan(file, network, say)
        if suspect or facts.holds_gpu_code(found):
            return facts.measured(named._replace(source=f"scan of {file.filename}"), found)
        return None

    def _new_row(self, name: str, full_version: str, requires: list[str]) -> Build:
        version, _, local = full_version.partition("+")
        ties = (text for text in requires if self._matrix.role(canonical(re.split(r"[^\w.-]", text)[0]), "pip"))
        return Build(
            name,
            version,
            PRIVATE,
            self._machine.platform,
            local=local,
            pythons=(minor(self._python),),
            cuda=cuda_in(f"{name} {local}"),
            requires=tuple(ties),
        )
