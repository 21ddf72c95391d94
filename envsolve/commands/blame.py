"""Which package to change after an import or a build has failed for real."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, timedelta

from packaging.requirements import Requirement

from envsolve.commands import bounds
from envsolve.commands.bounds import Cure
from envsolve.commands.settling import Settled
from envsolve.environments.importing import ImportOutcome
from envsolve.imports.cures import Bound
from envsolve.matrix import cuda, places
from envsolve.model.spec import Pin
from envsolve.model.versions import canonical, minor, order

_LATER = (timedelta(days=365), timedelta(days=900))


def for_absent(outcomes: Iterable[ImportOutcome], settled: Settled) -> Iterator[Cure]:
    """The well-known distributions of the modules that were not found: all at once, then one by one."""
    known = {row["module"]: row["distribution"] for row in settled.options.matrix.table("modules")}
    reasons = {
        name: f"{(each.packages or ['the project'])[-1]} imports {each.absent}, which nothing installs"
        for each in outcomes
        if (name := known.get(each.absent)) and name not in settled.imports.packages
    }
    return bounds.additions(reasons)


def for_stated(modules: Iterable[str], settled: Settled, stated: Callable[[], Mapping[str, Pin]]) -> Iterator[Cure]:
    """For each module that was not found, the requirement of its name in another of the project's recipes."""
    for module in dict.fromkeys(modules):
        pin = stated().get(canonical(module))
        if pin and pin.span and pin.name not in settled.imports.packages:
            reason = f"the project imports {module}, and {pin.span.file} installs it"
            yield from (Cure((Bound(pin.name, each, ""),), reason) for each in dict.fromkeys((pin.constraint, "")))


def for_library(outcome: ImportOutcome, settled: Settled) -> Iterator[Cure]:
    """The wheel of a system library, for a package that fails where the machine has none."""
    for row in settled.options.matrix.table("modules"):
        if row["library_from"] and row["module"] in outcome.packages[-1:]:
            library = Requirement(row["library_from"])
            if library.name not in settled.imports.packages:
                reason = f"{row['module']} fails without its library: {outcome.brief}"
                yield Cure((Bound(library.name, str(library.specifier), ""),), reason)


def for_import(module: str, outcome: ImportOutcome, settled: Settled, by_project: bool) -> Iterator[Cure]:
    """Two packages that fail together are brought to the same time. One that fails alone moves later."""
    check, reason = settled.imports, f"import {module} fails with {outcome.brief}"
    running = [own[0].file.name for top in outcome.packages if (own := check.site.suppliers.get(top))]
    words = dict.fromkeys(map(canonical, re.findall(r"[A-Za-z][\w-]+", outcome.brief.partition(": ")[2])))
    named = [own[0].file.name] if (own := check.site.suppliers.get(outcome.lacking)) else []
    named = named or [word for word in words if word in check.site.releases]
    suspects = list(dict.fromkeys([*named[:1], *reversed(running)]))[:2]
    days = {name: check.site.releases[name].file.uploaded[:10] for name in suspects}
    movable = [name for name in suspects if check.packages[name].pin.name not in settled.held]
    for name in sorted(movable, key=settled.firmness) if not outcome.is_about_host else ():
        other = next((day for each, day in days.items() if each != name), "")
        project = str(settled.options.prefer or "") if by_project and not running else ""
        if bound := _of_day(name, other or project, settled):
            yield Cure((bound,), reason)
    for stride in _LATER:
        for name in (name for name in movable if days[name] and name in (running[-1:] or named)):
            if bound := _of_day(name, str(date.fromisoformat(days[name]) + stride), settled, or_next=True):
                yield Cure((bound,), reason)


def for_framework(module: str, outcome: ImportOutcome, settled: Settled) -> Iterator[Cure]:
    """The series before, of a framework that lacks a name. Its own kernels may then be compiled at start-up."""
    check, matrix = settled.imports, settled.options.matrix
    archs = {gpu.arch for trial in settled.judged for gpu in trial.machine.gpus}
    for file in (own.file for own in check.site.suppliers.get(outcome.lacking, ())):
        role, files = matrix.role(file.name, "pip"), check.packages[file.name].files
        if not (role and role.computes and files):
            continue
        for version in [each for each in files.dates(file.name) if order(each) < order(minor(file.version))][-1:]:
            builds = (own for own in matrix.builds(file.name, version) if own.origin == places.PYPI and own.cuda)
            if any((kit := cuda.toolkit(own.cuda)) and archs <= set(kit.archs) for own in builds):
                yield Cure((Bound(file.name, f"=={version}", version),), f"import {module} fails with {outcome.brief}")


def for_build(name: str, log: str, settled: Settled) -> Iterator[Cure]:
    """A package that its script could not import; then the nearest later release, which has a wheel if any does."""
    if (outcome := ImportOutcome.in_log(log)).packages:
        yield from for_import(outcome.packages[0], outcome, settled, by_project=False)
    own = settled.imports.packages.get(name)
    if own and own.files and name not in settled.held:
        versions = list(own.files.dates(name))
        later = [each for each in versions if order(each) > order(own.pin.exact)]
        for version in dict.fromkeys([*later[:1], *later[-1:]]):
            yield Cure((Bound(name, f">={version}", version),), f"{name} {own.pin.exact} does not build")
        if not later and versions and versions[-1] != own.pin.exact:
            yield Cure((Bound(name, f"<={versions[-1]}", versions[-1]),), f"{name} {own.pin.exact} does not build")


def _of_day(name: str, day: str, settled: Settled, or_next: bool = False) -> Bound | None:
    """A bound that leads to the newest release of a day; None when that is the present one."""
    files, present = settled.imports.packages[name].files, settled.imports.site.releases[name].file.version
    dates = files.dates(name) if files and day else {}
    version = next((each for each in reversed(dates) if dates[each] <= day), "")
    if or_next and order(version or "0") <= order(present):
        version = next((each for each in dates if order(each) > order(present)), "")
    if not version or order(version) == order(present):
        return None
    return Bound(name, f"{'>=' if order(version) > order(present) else '<='}{version}", version)
