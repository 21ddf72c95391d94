"""Packages that are already installed, as a listing or an environment shows them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from envsolve.matrix.catalogue import Matrix
from envsolve.model.spec import Pin, Step
from envsolve.model.versions import canonical, is_prerelease, same_release

PARTIAL = "partial"
"""The option of a resolved step that shows only some of its packages, so that a missing one may well be there."""


def resolved_steps(pins: Sequence[Pin], *, partial: bool = False) -> tuple[Step, ...]:
    """A conda step and a pip step, each only where it has packages."""
    options = frozenset([PARTIAL] if partial else [])
    conda = tuple(pin for pin in pins if pin.ecosystem == "conda")
    pip = tuple(pin for pin in pins if pin.ecosystem == "pip")
    steps = Step("conda", conda, resolved=True, options=options), Step("pip", pip, resolved=True, options=options)
    return tuple(step for step in steps if step.pins) or steps[1:]


def project(pin: Pin, matrix: Matrix) -> str:
    """A name that conda's and pip's packages of one project share."""
    known = matrix.role(pin.name, pin.ecosystem)
    return known.project if known and known.role != "provider" else canonical(pin.name)


def without_conda_twins(pins: Iterable[Pin], conda: Iterable[Pin], matrix: Matrix) -> list[Pin]:
    """Drop the pip rows that are only pip's view of a conda package."""
    versions = {project(pin, matrix): pin.exact for pin in conda}
    named = ((pin, project(pin, matrix)) for pin in pins)
    return [pin for pin, name in named if not (name in versions and _is_twin(pin, versions[name]))]


def _is_twin(pin: Pin, conda_version: str) -> bool:
    """conda builds often keep a development number in their Python metadata, as `0.8.0a0+45f960c` for 0.8.2."""
    if re.search(r"\+(?:cu\d|cpu|rocm)", pin.exact):
        return False
    return not pin.exact or is_prerelease(pin.exact) or same_release(pin.exact, conda_version)


def origin(pin: Pin) -> str:
    """Where an installed package came from, as the matrix names origins; `local` for somebody's own build."""
    if pin.ecosystem == "conda":
        channel = re.sub(r"/label/.*", "", pin.source.rstrip("/"))
        is_defaults = not channel or re.search(r"(?:^|/)pkgs/\w+$", channel)
        return "conda:" + ("defaults" if is_defaults else channel.rpartition("/")[2])
    local = pin.exact.partition("+")[2]
    if re.fullmatch(r"cu\d+|cpu|rocm[\d.]+", local):
        return "pytorch-index"
    return "local" if local or pin.url else "pypi"
