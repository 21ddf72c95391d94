"""What `create` settles beyond a fix: the Python, the framework's release, and stand-ins for repositories.

None of it is written into the spec, which leaves these open. The lock records it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from urllib.parse import urlsplit

from envsolve.imports.project import ProjectCode
from envsolve.indexes.addresses import is_remote, public
from envsolve.indexes.errors import CannotAsk
from envsolve.matrix.catalogue import Matrix
from envsolve.model.changes import PinChange
from envsolve.model.machine import Machine
from envsolve.model.spec import Pin, Spec, Step, Variant
from envsolve.model.stack import Package
from envsolve.model.versions import canonical, is_prerelease, minor, numbers, order, pip_allows
from envsolve.resolve.assessment import Assessor, JudgedStack
from envsolve.solvers import SolveOptions
from envsolve.solvers.allowed import Allowed
from envsolve.solvers.files import ReleaseFiles
from envsolve.solvers.memory import remembered
from envsolve.solvers.relaxing.rungs import named_version
from envsolve.solvers.releases import releases
from envsolve.solvers.state import pep440, pypi_names
from envsolve.solvers.step_indexes import StepIndexes
from envsolve.solvers.target import SolveTarget

_PYTHONS = tuple(f"3.{each}" for each in range(8, 15))


@dataclass(frozen=True, slots=True)
class Revival:
    day: date | None
    """None under `--as-of` and `--strategy latest`."""
    code: ProjectCode
    notes: dict[str, str] = field(default_factory=dict)
    """What the report must say, by what it is about."""


def released(variant: Variant, options: SolveOptions) -> dict[str, date]:
    """The upload day of each release that the variant pins. A conda package goes by its release on PyPI.

    Beside pins, a lower bound counts too. Bounds alone are often years older than the code.
    """

    def look_up() -> dict[str, str]:
        pins = list(_as_pip_pins(variant, options.matrix))
        pinned = {pin.name: pin for pin in pins if named_version(pin)}
        floors = ((pin.name, re.search(r">=\s*([\w.]+)", pin.constraint)) for pin in pins if pinned)
        pinned = {**{name: Pin(name, "pip", f"=={floor[1]}") for name, floor in floors if floor}, **pinned}
        found = _indexes(options).files(pinned.values())
        days = {
            f"{name} {named_version(pin)}": min(
                filter(None, (f.uploaded[:10] for f in found[name] if pin.allows(f.version))), default=""
            )
            for name, pin in pinned.items()
        }
        return {release: day for release, day in days.items() if day}

    try:
        days = remembered("released and bounded", variant, replace(options, prefer=date.min), look_up, bool)
    except CannotAsk:
        return {}
    return {release: date.fromisoformat(day) for release, day in days.items()}


def pythons(trial: JudgedStack) -> list[str]:
    """Those that the spec leaves to choose from; none when it settles the matter."""
    variant = trial.stack.variant
    stated = [pin for step in variant.steps for pin in step.pins if pin.name == "python" and pin.ecosystem == "conda"]
    allowed = [
        each
        for each in _PYTHONS
        if all(pin.allows(f"{each}.99") or pin.allows(f"{each}.0") for pin in stated)
        and (not variant.python or pip_allows(variant.python.value, f"{each}.99"))
    ]
    settled = trial.machine.python or variant.image or any(step.python for step in variant.steps)
    return [] if settled or len(allowed) < 2 else allowed


def python(trial: JudgedStack, options: SolveOptions, floors: Mapping[str, str]) -> str:
    """The Python for which most of the spec's releases have wheels. `floors` are the oldest that the target can use."""
    stack, variant = trial.stack, trial.stack.variant
    if not (allowed := pythons(trial)):
        return stack.python
    needed = [Pin(pypi_names(own.name)[0], "pip") for own in stack.packages.values() if own.kind.role != "provider"]
    pins = list({pin.name: pin for pin in (*needed, *_as_pip_pins(variant, options.matrix))}.values())

    def choose() -> str:
        files = _indexes(options).files(pins)
        day = str(options.prefer or options.as_of or date.today())
        offers = {
            each: {
                pin.name: [
                    own
                    for own in releases(files[pin.name], SolveTarget(trial.machine, each), options)
                    if own.ready and pin.allows(own.version) and not is_prerelease(own.version)
                ]
                for pin in pins
            }
            for each in allowed
        }
        timely = {
            each: {name: next((r.version for r in reversed(own) if r.uploaded <= day), "") for name, own in by.items()}
            for each, by in offers.items()
        }
        best = {pin.name: max((timely[each][pin.name] for each in allowed), key=order) for pin in pins}
        costs = {
            each: (
                sum(
                    all(order(own.version) < order(floor) for own in offers[each].get(name, ()))
                    for name, floor in floors.items()
                ),
                sum(not offers[each][pin.name] for pin in pins if _is_held(pin, options.matrix)),
                sum(not offers[each][pin.name] for pin in pins),
                sum(timely[each][name] != version for name, version in best.items()),
            )
            for each in allowed
        }
        tied = [each for each in allowed if costs[each] == min(costs.values())]
        if len(tied) == len(allowed) and stack.python in tied and not any(best.values()):
            return stack.python
        hint = minor(variant.hints["python"].value) if "python" in variant.hints else ""
        return hint if hint in tied else tied[(len(tied) - 1) // 2]

    try:
        return remembered(("python", trial.machine, pins, floors), variant, options, choose, bool)
    except CannotAsk:
        return stack.python


def open_choices(
    variant: Variant, python: str, machine: Machine, options: SolveOptions, notes: dict[str, str]
) -> list[PinChange]:
    """The chosen Python for a conda step, and a release for each repository that the sources rule out."""
    changes = []
    for number, step in enumerate(variant.steps):
        for pin in step.pins:
            if pin.name == "python" and pin.ecosystem == "conda" and len(numbers(named_version(pin))) < 2:
                changes.append(PinChange(number, pin, pin._replace(constraint=f"{python}.*"), ""))
            elif is_remote(pin.url) and not pin.exact and not Allowed.by(options).address(pin.url.removeprefix("git+")):
                files = ReleaseFiles(StepIndexes.of(step, options), SolveTarget(machine, python))
                new = _published(pin, files)
                fate = f"gives way to the release of {new.name}" if new else "is left out: no index has its releases"
                notes[pin.url] = f"{public(pin.url)} lies outside the allowed sources, and {fate}"
                changes.append(PinChange(number, pin, new, ""))
    return changes


def supplies(url: str, module: str) -> bool:
    """Whether a repository has a module's name."""
    return canonical(_repository(url)[1]) == canonical(module)


def framework_floors(judged: Sequence[JudgedStack], written: Variant, spec: Spec, assessor: Assessor) -> Iterator[Pin]:
    """For each floating framework that is too old for a target, a limit to the first release that serves them all."""
    pinned = {pin.name for step in written.steps for pin in step.pins if named_version(pin)}
    stack = judged[0].stack
    faulty = {finding.package for trial in judged for finding in trial.findings if finding.needs_repair}
    for package in stack.packages.values():
        if package.kind.computes and package.name in faulty and package.name not in pinned and package.pin:
            newer = [each for each in assessor.matrix.releases(package.name) if order(each) > order(package.version)]
            fit = (
                each
                for each in reversed(newer)
                if not is_prerelease(each) and _serves(package, each, judged, spec, assessor)
            )
            if version := next(fit, None):
                yield Pin(package.name, package.pin.ecosystem, f">={version}", only_constrains=True)


def front_floors(variant: Variant, floors: Mapping[str, str], matrix: Matrix) -> Iterator[PinChange]:
    """A front's older releases ask for back ends that no index has, and so would not even solve."""
    for name, version in floors.items():
        if (role := matrix.role(name, "pip")) and role.role == "front":
            limit = Pin(name, "pip", f">={version}", only_constrains=True)
            steps = (number for number, step in enumerate(variant.steps) if step.installer in ("pip", "uv", "poetry"))
            yield from (PinChange(number, None, limit, "") for number in steps)


def without_image(variant: Variant, matrix: Matrix, notes: dict[str, str]) -> Variant:
    """A prefix has no base image, so the frameworks that one holds come from the index, in that release or a later."""
    base = matrix.image(variant.image.value) if variant.image else None
    if not base:
        return variant
    named = {name for step in variant.steps for pin in step.pins for name in pypi_names(pin.name)}
    roles = ((build, matrix.role(build.name, "conda" if build.conda else "pip")) for build in base.packages)
    pins = tuple(
        Pin(name, "pip", f">={'.'.join(map(str, numbers(build.version))) or 0}")
        for build, role in roles
        if role and role.role in ("framework", "companion") and (name := pypi_names(build.name)[0]) not in named
    )
    notes["image"] = f"{base.reference} and its system packages are not used" + "".join(
        f"; {pin} stands in" for pin in pins
    )
    place = next((number for number, step in enumerate(variant.steps) if step.installer not in ("apt", "conda")), None)
    bare = variant._replace(image=None, variables={}, steps=(*variant.steps, *[Step("pip", ())] * (place is None)))
    return applied(bare, (PinChange(-1 if place is None else place, None, pin, "") for pin in pins))


def applied(variant: Variant, changes: Iterable[PinChange]) -> Variant:
    """A variant with changes made in memory alone."""
    steps = list(variant.steps)
    for change in changes:
        # The step that stands for an undeclared framework goes once an edit declares it.
        number = min(change.step, len(steps) - 1)
        pins = [change.new if _same(pin, change.old) else pin for pin in steps[number].pins]
        added = [change.new] * (change.old is None and change.new not in pins)
        steps[number] = steps[number]._replace(pins=tuple(filter(None, [*pins, *added])))
    return variant._replace(steps=tuple(steps))


def _same(pin: Pin, other: Pin | None) -> bool:
    """Wherever edits have moved it to."""
    return other is not None and pin._replace(span=None) == other._replace(span=None)


def _serves(package: Package, version: str, judged: Sequence[JudgedStack], spec: Spec, assessor: Assessor) -> bool:
    assert package.pin
    stack = judged[0].stack
    pin = Pin(package.name, package.pin.ecosystem, f"=={version}", extras=package.extras)
    alone = stack.variant._replace(steps=(stack.variant.steps[package.step]._replace(pins=(pin,), resolved=False),))
    trials = (assessor.trial(spec, alone, replace(trial.machine, python=stack.python)) for trial in judged)
    return not any(finding.needs_repair for trial in trials for finding in trial.findings)


def _repository(url: str) -> tuple[str, str]:
    owner, name = [*urlsplit(url).path.strip("/").split("/"), ""][:2]
    return owner, re.sub(r"(?:\.git)?(?:@.*)?$", "", name)


def _published(pin: Pin, files: ReleaseFiles) -> Pin | None:
    """The project on the index whose own metadata points at this repository. A like name alone proves nothing."""
    owner, repository = _repository(pin.url)
    home = re.compile(rf"(?i)/{re.escape(owner)}/{re.escape(repository)}(?:\.git)?(?:[/#]|$)")
    tag = re.search(r"@v?(\d+(?:\.\d+)+)(?:#|$)", pin.url)
    for name in dict.fromkeys(filter(None, (pin.name, canonical(repository)))):
        versions = list(files.dates(name))
        contents = files.contents(name, versions[-1]) if versions else None
        if contents and any(map(home.search, contents.home_pages)):
            files.save()
            return Pin(name, "pip", f"=={tag[1]}" if tag and tag[1] in versions else "", extras=pin.extras)
    return None


def _as_pip_pins(variant: Variant, matrix: Matrix) -> Iterator[Pin]:
    """Without local versions, which the main index does not have."""
    for step in variant.steps:
        for pin in step.pins if "uninstall" not in step.options else ():
            version, role = pep440(named_version(pin)), matrix.role(pin.name, pin.ecosystem)
            if pin.ecosystem == "pip" and pin.name and not pin.url:
                yield Pin(pin.name, "pip", re.sub(r"\+[\w.]+", "", pin.constraint))
            elif (
                pin.ecosystem == "conda" and version and role and role.role in ("framework", "companion", "dependency")
            ):
                yield Pin(pypi_names(pin.name)[0], "pip", f"=={version}" + ".*" * (not pin.exact))


def _is_held(pin: Pin, matrix: Matrix) -> bool:
    role = matrix.role(pin.name, "pip")
    return bool(role and role.computes)


def _indexes(options: SolveOptions) -> StepIndexes:
    return StepIndexes.of(Step("pip", ()), options)
