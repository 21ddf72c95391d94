"""Builds as a user would install them: a command for each, and the stack that the command selects."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

from envsolve.matrix import places
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.places import PYTORCH_INDEX
from envsolve.model.build import Build
from envsolve.model.errors import InputError
from envsolve.model.machine import Machine
from envsolve.model.spec import SOURCE_FLAGS, Mention, Pin, Source, Step, Variant
from envsolve.model.stack import Package, PackageRole, Stack
from envsolve.model.versions import canonical, is_prerelease, minor, numbers, order
from envsolve.needs.context import RUNS_KERNELS, RuleContext
from envsolve.needs.markers import Interpreter
from envsolve.resolve import alone
from envsolve.resolve.changes import conda, toolkit
from envsolve.resolve.repair.releases import extra_choices
from envsolve.resolve.stacks import select
from envsolve.rules.abi_mismatch import open_caps


@dataclass(frozen=True, slots=True)
class Offer:
    build: Build
    step: Step
    stack: Stack
    subject: Package
    """The package whose kernels it stands for: for `jax`, the plugin that its extra brings."""
    pythons: tuple[str, ...]

    @property
    def command(self) -> str:
        sources = [word for source in self.step.sources for word in (SOURCE_FLAGS[source.kind], source.address)]
        options = [f"--{option}" for option in sorted(self.step.options)]
        return shlex.join([self.step.installer, "install", *map(str, self.step.pins), *options, *sources])


def role_of(name: str, matrix: Matrix) -> PackageRole | None:
    return matrix.role(name, "pip") or matrix.role(name, "conda")


def distributions(name: str, matrix: Matrix) -> list[str]:
    """Those that a name stands for. A project such as `cupy` stands for all that supply it."""
    wanted = canonical(name)
    if found := matrix.distributions(wanted) or [wanted] * (wanted in matrix.names):
        return found
    from difflib import get_close_matches

    known = sorted({*matrix.names, *map(matrix.project, matrix.names)})
    close = get_close_matches(wanted, known, cutoff=0.75) or [own for own in known if wanted in own][:3]
    hint = f"did you mean {' or '.join(close)}?" if close else "`envsolve matrix` lists its packages"
    raise InputError(f"the matrix has no package {name!r}; {hint}")


def offers(wanted: Pin, machine: Machine, matrix: Matrix) -> list[Offer]:
    """Newest first; within a release PyPI, then the PyTorch index, then conda, each with its newest CUDA first."""
    rows = [
        build
        for name in distributions(wanted.name, matrix)
        for build in matrix.builds(name)
        if _is_offered(build, wanted)
    ]
    interpreter = Interpreter(machine.python, machine.platform, machine.glibc)
    rows = [build for build in rows if interpreter.has_platform(build) and interpreter.has_glibc(build)]
    rows = [build for build in rows if not machine.python or interpreter.has_python(build)]
    found = [offer for build in rows for offer in _offers(build, replace(machine, active_python=""), matrix)]
    found.sort(key=lambda offer: order(offer.subject.cuda), reverse=True)
    found.sort(key=lambda offer: (offer.build.conda, offer.build.origin != "pypi", offer.build.origin))
    found.sort(key=lambda offer: order(offer.build.version), reverse=True)
    alike: dict[str, list[Offer]] = {}
    for offer in found:
        alike.setdefault(offer.command, []).append(offer)
    return list(map(_for_all_pythons, alike.values()))


def _for_all_pythons(alike: list[Offer]) -> Offer:
    """Some conda packages have a row for each Python. Free-threaded ones, such as `3.13t`, are left out."""
    pythons = {python for offer in alike for python in offer.pythons if python[-1].isdigit()}
    return replace(alike[0], pythons=tuple(sorted(pythons, key=numbers)))


def _is_offered(build: Build, wanted: Pin) -> bool:
    withdrawn = build.yanked or is_prerelease(build.version)
    usable = build.platform != "source" and not build.cpu_only and (bool(wanted.exact) or not withdrawn)
    return usable and wanted.allows(build.full_version)


def _offers(build: Build, machine: Machine, matrix: Matrix) -> Iterator[Offer]:
    kind = matrix.role(build.name, "conda" if build.conda else "pip")
    for step in [_conda_step(build, matrix)] if build.conda else _pip_steps(build, kind):
        if not kind or kind.role not in (*RUNS_KERNELS, "front"):
            stack = alone.stack(build, machine.platform, matrix)
            yield Offer(build, step, stack, next(iter(stack.packages.values())), build.pythons)
        elif offer := _selected(build, kind, step, machine, matrix):
            yield offer


def _pip_steps(build: Build, kind: PackageRole | None) -> Iterator[Step]:
    """With each extra that brings CUDA as wheels, where there is one."""
    choices = list(extra_choices(build, kind.trait("cuda-extras"), ())) if kind else []
    # Only a local version lets pip tell an index's build from PyPI's.
    index = Source("extra-index" if build.local else "index", f"{PYTORCH_INDEX}/{build.variant}")
    for extras in list(filter(None, choices)) or [()]:
        pin = Pin(build.name, "pip", f"=={build.full_version}", extras=extras)
        yield Step("pip", (pin,), (index,) * (build.origin == places.INDEX))


def _conda_step(build: Build, matrix: Matrix) -> Step:
    channels, selector = [build.origin.removeprefix("conda:")], toolkit.selector_for(build, matrix)
    role = matrix.role(selector.name, "conda") if selector else None
    if selector and role and build.origin == places.CHANNEL:
        toolkits = {minor(version) for version in matrix.releases(selector.name)}
        channels += [own] if (own := role.trait("libraries-on")) else ["conda-forge"] * (build.cuda in toolkits)
    pin = Pin(build.name, "conda", f"=={build.version}", conda.build_glob(build))
    # Beside a build string, `cuda-version` would only tie the solver's hands.
    pins = (pin, selector) if selector and role and (role.supplies or not pin.build) else (pin,)
    return Step("conda", pins, tuple(Source("channel", name) for name in channels))


def _selected(build: Build, kind: PackageRole, step: Step, machine: Machine, matrix: Matrix) -> Offer | None:
    """None when the command would not end in this build, or in none for a GPU."""
    stack = _stack(build, step, machine, matrix)
    caps = (cap for _, cap in open_caps(RuleContext(stack, machine, matrix)) if "extensions" not in cap.scope)
    needed = [cap for cap in caps if cap.evidence and cap.evidence.basis != "inferred"]
    if needed:
        bounds = (Pin(cap.project, step.pins[0].ecosystem, cap.constraint) for cap in needed)
        step = step._replace(pins=(*step.pins, *dict.fromkeys(bounds)))
        stack = _stack(build, step, machine, matrix)
    subject = stack.packages.get(kind.project)
    if stack.misses or not subject:
        return None
    if build.conda and not kind.computes:  # Selection leaves a conda companion's build to the solver.
        subject = subject._replace(build=build)
        stack = stack._replace(packages={**stack.packages, kind.project: subject})
    if not subject.build or _identity(subject.build) != _identity(build):
        return None
    if kind.role == "front":
        subject = next((package for package in stack.packages.values() if package.kind.computes and package.cuda), None)
    return Offer(build, step, stack, subject, subject.build.pythons) if subject and subject.build else None


def _stack(build: Build, step: Step, machine: Machine, matrix: Matrix) -> Stack:
    newest = minor(max(build.pythons, key=numbers, default=""))
    return select(Variant((step,), python=Mention(f"<={newest}.99") if newest else None), machine, matrix)


def _identity(build: Build) -> tuple[str, ...]:
    return build.name, build.full_version, build.origin, build.variant, build.cuda
