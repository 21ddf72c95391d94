"""The changes that make conda install one particular build."""

from __future__ import annotations

import re
from collections.abc import Iterator

from envsolve.matrix import places
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.labels import without_cuda
from envsolve.model.build import Build
from envsolve.model.changes import Change, PinChange, SettingChange, SourceChange
from envsolve.model.spec import Pin, Source
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import minor


def framework(old: Package, build: Build, stack: Stack, reason: str) -> Iterator[Change]:
    pin, channel, step = (
        old.pin if old.named else None,
        build.origin.removeprefix("conda:"),
        stack.variant.steps[old.step],
    )
    new = Pin(
        build.name,
        "conda",
        f"=={build.version}" if build_glob(build) else f"{build.version}.*",
        build_glob(build),
        _tie(pin, channel),
        marker=pin.marker if pin else "",
    )
    yield PinChange(old.step, pin, new, reason)
    if channel not in places.channels(step):
        yield SourceChange(old.step, None, Source("channel", channel), "where that build is published")
    if build.origin == places.FORGE and stack.variant.image and "no-driver" in step.options:
        why = "an image build sees no driver, and conda installs a CUDA build only when told of one"
        yield SettingChange("variable", build.cuda, why, "CONDA_OVERRIDE_CUDA")


def companion(old: Package, version: str, base: Package, matrix: Matrix) -> Iterator[PinChange]:
    """A paired companion, from its framework's channel."""
    pin, origin = old.pin, base.build.origin if base.build else ""
    if pin is None:
        return
    reason = f"the {old.name} that is built for {base.release}"
    # Other channels do not rebuild every patch release, and of two that pair with one framework they may hold either.
    paired = [own for own, partners in matrix.partners(old.name).items() if base.version in partners]
    series = version if origin == places.CHANNEL and len(paired) == 1 else minor(version)
    tie = _tie(pin, origin.removeprefix("conda:")) if old.from_conda and origin in places.CHANNELS_WITH_ROWS else ""
    new = Pin(old.name, "conda", f"{series}.*", source=tie, marker=pin.marker)
    if not old.from_conda:
        yield PinChange(old.step, pin, None, f"{old.name} now comes from the same channel as {base.name}")
        yield PinChange(base.step, None, new, reason)
    elif pin.build or pin.source != new.source or not pin.constraint or not pin.allows(version):
        yield PinChange(old.step, pin, new, reason)


def any_later_build(old: Package, base: Package) -> Iterator[PinChange]:
    """Let the solver take the first release that has a build for the framework."""
    if old.pin:
        release = without_cuda(old.version)
        new = old.pin._replace(constraint=f">={release}" if release else old.pin.constraint, build="")
        if base.build and base.build.origin == places.FORGE:  # Other channels do not build for conda-forge's framework.
            new = new._replace(source="")
        yield PinChange(old.step, old.pin, new, f"{old.name} needs a build for {base.release}")


def build_glob(build: Build) -> str:
    """A build string that admits the CUDA variant for any Python, so that no solver falls back to the CPU."""
    flavour = re.search(r"cuda\d+(?:\.\d)?", build.build)
    return f"*{flavour[0]}*" if flavour else ""


def _tie(old: Pin | None, channel: str) -> str:
    return "" if not old or not old.source else old.source if places.channel(old.source) == channel else channel
