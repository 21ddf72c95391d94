"""The changes that make conda install one particular CUDA build."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from envsolve.matrix import derived, places
from envsolve.matrix.labels import cuda_allowed
from envsolve.model.build import Build
from envsolve.model.changes import Change, PinChange, SourceChange
from envsolve.model.spec import Pin, Source, Step
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import minor
from envsolve.repair.goal import Goal
from envsolve.repair.moves import leftovers, pip_pins
from envsolve.repair.moves.companions import Follower
from envsolve.resolve import conda_step


def changes(
    package: Package, build: Build, followers: Sequence[Follower], python: str, stack: Stack, goal: Goal
) -> list[Change]:
    number, channel = package.step, build.origin.removeprefix("conda:")
    step = stack.variant.steps[number]
    old = package.pin if package.named else None
    new = Pin(
        build.name,
        "conda",
        f"=={build.version}",
        build_glob(build),
        _tie(old, channel),
        marker=old.marker if old else "",
    )
    found: list[Change] = [PinChange(number, old, new, pip_pins.describe(build, goal))]
    for follower in followers:
        found += _follow(follower, build, number, channel)
    selector = selector_for(build)
    found += _select(number, stack, selector, build)
    found += _channels(number, step, channel, selector)
    found += pip_pins.extension_pages(package, build, stack)
    return [*found, *leftovers.of_conda(package, build, selector, stack, goal)]


def build_glob(build: Build) -> str:
    """A build string that admits the CUDA variant for any Python, so that no solver falls back to the CPU."""
    flavour = re.search(r"cuda\d+(?:\.\d)?", build.build)
    return f"*{flavour[0]}*" if flavour else ""


def selector_for(build: Build) -> Pin | None:
    """The pin that chooses the CUDA libraries for a build: its own CUDA where it allows a range."""
    needs = conda_step.requirements(build)
    need = next((needs[name] for name in conda_step.SELECTORS if name in needs), None)
    allowed = cuda_allowed(need) if need else []
    version = build.cuda if build.cuda in allowed else next(iter(allowed), "")
    return Pin(need.name, "conda", f"{version}.*") if need and version else None


def _tie(old: Pin | None, channel: str) -> str:
    return "" if not old or not old.source else old.source if places.channel(old.source) == channel else channel


def _follow(follower: Follower, build: Build, number: int, channel: str) -> Iterator[PinChange]:
    old, name = follower.pin, follower.package.name
    reason = f"the {name} that is built for {build.name} {build.version}"
    if follower.build:
        if follower.version != follower.package.version:
            yield PinChange(follower.package.step, old, replace(old, constraint=f"=={follower.version}"), reason)
        return
    # Other channels do not rebuild every patch release, and where two pair with one torch a channel may hold either.
    paired = [version for version, torches in derived.partners(name).items() if build.version in torches]
    series = follower.version if build.origin == derived.CHANNEL and len(paired) == 1 else minor(follower.version)
    new = Pin(
        name, "conda", f"{series}.*", source=_tie(old, channel) if old.ecosystem == "conda" else "", marker=old.marker
    )
    if old.ecosystem == "pip":
        yield PinChange(follower.package.step, old, None, f"{name} now comes from the same channel as {build.name}")
        yield PinChange(number, None, new, reason)
    elif old.build or old.source != new.source or not old.constraint or not old.allows(follower.version):
        yield PinChange(follower.package.step, old, new, reason)


def _select(number: int, stack: Stack, selector: Pin | None, build: Build) -> Iterator[PinChange]:
    if selector is None:
        return
    reason = f"the CUDA libraries for {build.name} {build.version}"
    present = stack.packages.get(selector.name)
    if not present or not present.pin or present.pin.ecosystem != "conda":
        if build.origin == derived.CHANNEL:  # Elsewhere the build string is enough.
            yield PinChange(number, None, selector, reason)
    elif not present.pin.constraint or not set(cuda_allowed(present.pin)) <= set(
        cuda_allowed(conda_step.requirements(build)[selector.name])
    ):
        yield PinChange(present.step, present.pin, replace(selector, marker=present.pin.marker), reason)


def _channels(number: int, step: Step, channel: str, selector: Pin | None) -> Iterator[SourceChange]:
    present = places.channels(step)
    if selector and selector.name == "pytorch-cuda" and "nvidia" not in present:
        yield SourceChange(number, None, Source("channel", "nvidia"), "where the libraries of pytorch-cuda come from")
    if channel not in present:
        yield SourceChange(number, None, Source("channel", channel), "where that build is published")
