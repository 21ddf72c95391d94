"""An installed environment, read from its metadata and binaries. Nothing in it is imported or run."""

from __future__ import annotations

import os
from dataclasses import replace

from envsolve.formats.installed import layout, measuring, records
from envsolve.formats.present import resolved_steps, without_conda_twins
from envsolve.model.spec import Mention, Spec, Variant


def read_environment(prefix_or_python: str) -> Spec:
    """Read a virtual, conda or system environment, named by its folder or its interpreter. Raises InputError."""
    place = layout.find(prefix_or_python)
    found = records.Records(place)
    conda = found.conda()
    pip = _own(found.distributions(), conda)
    platform = next((record.platform for record in (*conda, *pip) if record.platform), place.platform)
    pins, builds = [], []
    for record in (*conda, *pip):
        build = measuring.build_of(record, place, platform)
        pin = record.pin
        if build and build.local and pin.ecosystem == "pip":
            pin = replace(pin, constraint=f"=={build.full_version}")
        pins.append(pin)
        builds += [build] if build else []
    variant = Variant(
        resolved_steps(pins),
        python=Mention(f"=={place.python}.*") if place.python else None,
        platform=platform,
        variables={name: Mention(value) for name, value in found.variables().items()},
        installed=tuple(builds),
    )
    return Spec(os.path.normpath(prefix_or_python), "installed", (variant,), found.documents, tuple(found.gaps))


def _own(pip: list[records.Record], conda: list[records.Record]) -> list[records.Record]:
    """The distributions that no conda package put there. Old metadata does not name its installer."""
    unsigned = [record.pin for record in pip if not record.installer]
    own = {id(pin) for pin in without_conda_twins(unsigned, [record.pin for record in conda])}
    by_conda = "conda" if conda else None
    return [record for record in pip if id(record.pin) in own or record.installer not in ("", by_conda)]
