"""The changes that make pip or uv install one particular wheel."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from envsolve.matrix import derived, packages, places
from envsolve.matrix.labels import torch_in
from envsolve.model.build import Build
from envsolve.model.changes import Change, PinChange, SourceChange
from envsolve.model.spec import Pin, Source, Step
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import major, minor, order
from envsolve.needs.markers import Interpreter
from envsolve.repair.goal import Goal
from envsolve.repair.moves import leftovers
from envsolve.repair.moves.companions import Follower
from envsolve.resolve.wheels import requirements


def extra_choices(package: Package, build: Build) -> Iterator[tuple[str, ...]]:
    """The extras as they are, then with each of those that bring CUDA as wheels."""
    offered = {name for text in build.requires for name in re.findall(r'extra == "([^"]+)"', text.replace("_", "-"))}
    kind = packages.kind(build.name, "pip") or package.kind
    choices = [tuple(choice.split("&")) for choice in kind.trait("cuda-extras").split("+") if choice]
    if not choices or set(package.extras) <= offered:
        yield package.extras
    others = tuple(name for name in package.extras if "cuda" not in name)
    for choice in choices:
        if set(choice) <= offered and not set(choice) <= set(package.extras) and not build.conda:
            yield (*others, *choice)


def changes(
    package: Package, build: Build, followers: Sequence[Follower], python: str, stack: Stack, goal: Goal
) -> list[Change]:
    number = package.step
    step = stack.variant.steps[number]
    if step.installer == "conda" and stack.variant.steps[number + 1 : number + 2]:
        after = stack.variant.steps[number + 1]
        number, step = (number + 1, after) if after.installer in ("pip", "uv") else (number, step)
    old = package.pin if package.named else None
    address = _index_address(step, old, build)
    found: list[Change] = list(_repin(package, old, build, number, address, describe(build, goal)))
    for follower in followers:
        paired = bool(derived.partners(follower.package.name))
        unmoved = order(follower.version) == order(follower.package.version) and "+" not in follower.pin.constraint
        if follower.build and (paired or not unmoved):
            reason = f"the {follower.package.name} that is built for {build.name} {build.full_version}"
            own = follower.package.step if follower.pin.ecosystem == "pip" and not follower.build.local else number
            found += _repin(follower.package, follower.pin, follower.build, own, address, reason)
    if "index" in package.kind.traits or package.project == "torch":
        serves = (
            build.name,
            *(follower.package.name for follower in followers if follower.build and follower.build.local),
        )
        found += _sources(
            number, step, build, address, serves, tied=bool(old and old.source and old.ecosystem == "pip")
        )
    found += _constraints(stack, [build, *(follower.build for follower in followers if follower.build)])
    needs = requirements(build, package.extras, Interpreter(python, stack.platform))
    return [*found, *extension_pages(package, build, stack), *leftovers.of_wheel(package, build, needs, stack, goal)]


def _constraints(stack: Stack, chosen: Sequence[Build]) -> Iterator[PinChange]:
    """A constraints file that holds a package back moves with it."""
    wanted = {build.name: build for build in chosen}
    for number, step in enumerate(stack.variant.steps):
        for pin in step.pins:
            if pin.only_constrains and (build := wanted.get(pin.name)) and not pin.allows(build.full_version):
                yield PinChange(number, pin, replace(pin, constraint=f"=={build.version}"), f"it ruled out {build}")


def describe(build: Build, goal: Goal) -> str:
    """Why a build was chosen."""
    gpus = ", ".join(map(str, goal.archs))
    if build.kernels and gpus and goal.jit(build) is not None:
        return f"{build} has {'PTX' if goal.jit(build) else 'kernels'} for {gpus}"
    return f"{build} is the nearest release that works here"


def _repin(
    package: Package, old: Pin | None, build: Build, step: int, address: str, reason: str
) -> Iterator[PinChange]:
    """A pin that is already pip's, in that step, changes in place; any other leaves its own step."""
    tied = address if old and old.source and old.ecosystem == "pip" and build.origin == derived.INDEX else ""
    marker = old.marker if old else ""
    new = Pin(build.name, "pip", f"=={build.full_version}", source=tied, extras=package.extras, marker=marker)
    if old and old.ecosystem == "pip" and package.step == step:
        if replace(old, span=None) != new:
            yield PinChange(step, old, new, reason)
        return
    if old:
        yield PinChange(
            package.step, old, None, f"{build.name} now comes from {places.Place(build.origin, build.local)}"
        )
    yield PinChange(step, None, new, reason)


def _index_address(step: Step, old: Pin | None, build: Build) -> str:
    """The variant's index, on the mirror that the spec already uses."""
    addresses = [old.source if old else "", *(source.address for source in step.sources if source.kind != "find-links")]
    known = next((address for address in addresses if places.index(address).variant), "")
    stem = re.sub(rf"/{re.escape(places.index(known).variant)}(/.*)?$", "", known) if known else places.PYTORCH_INDEX
    return f"{stem.removesuffix('/lts/1.8')}/{build.variant}"


def _sources(
    number: int, step: Step, build: Build, address: str, serves: tuple[str, ...], tied: bool
) -> Iterator[SourceChange]:
    """One PyTorch source, for the new variant; none for PyPI's wheel, over which a local version would win."""
    present = [source for source in step.sources if places.index(source.address).origin == derived.INDEX]
    if build.origin != derived.INDEX:
        yield from (SourceChange(number, source, None, f"{build.name} now comes from PyPI") for source in present)
        return
    reason = f"where the {build.variant} builds are published"
    if any(places.index(source.address).holds(build) for source in present):
        return
    if present:
        kind = "extra-index" if present[0].kind == "find-links" else present[0].kind
        yield SourceChange(number, present[0], Source(kind, address), reason, serves)
    elif not tied:
        yield SourceChange(number, None, Source("extra-index", address), reason, serves)


def extension_pages(package: Package, build: Build, stack: Stack) -> Iterator[Change]:
    """Pages of prebuilt extensions are named for a torch release and a CUDA; local versions on them are too."""
    if package.project != "torch" or _pages_agree(stack, build):
        return
    reason = f"wheels for torch {build.version} and CUDA {build.cuda}; an extension that has none there is compiled"
    for number, step in enumerate(stack.variant.steps):
        for source in step.sources:
            if source.kind == "find-links" and torch_in(source.address):
                yield SourceChange(number, source, Source(source.kind, _page_for(source.address, build)), reason)
        for pin in step.pins:
            if torch_in(pin.exact.partition("+")[2]) and not pin.url:
                yield PinChange(number, pin, replace(pin, constraint=pin.constraint.partition("+")[0]), reason)
            elif pin.ecosystem == "conda" and torch_in(pin.build):
                rebuilt = replace(pin, constraint=f">={pin.exact}" if pin.exact else pin.constraint, build="")
                yield PinChange(number, pin, rebuilt, f"that build is for torch {torch_in(pin.build)}")


def _pages_agree(stack: Stack, build: Build) -> bool:
    extensions = [package.build for package in stack.packages.values() if package.kind.role == "extension"]
    wanted = (f"torch=={minor(build.version)}.*",)
    return all(
        own.requires == wanted and major(own.cuda) == major(build.cuda)
        for own in extensions
        if own and own.origin.endswith("unknown")
    )


def _page_for(address: str, build: Build) -> str:
    variant = "cu" + build.cuda.replace(".", "")
    address = re.sub(
        r"(torch-?)\d\.\d+(\.\d+)?", lambda old: old[1] + minor(build.version) + (".0" if old[2] else ""), address
    )
    return re.sub(r"(?<![a-z])(cu\d+|cpu)(?![a-z])", variant, address)
