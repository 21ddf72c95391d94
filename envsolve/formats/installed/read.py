"""An installed environment, read from its metadata and binaries. Nothing in it is imported or run."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import partial

from envsolve.formats.installed import layout, measuring, scanning
from envsolve.formats.installed.records import InstalledRecord, Records
from envsolve.formats.present import origin, resolved_steps, without_conda_twins
from envsolve.matrix import catalogue
from envsolve.matrix.catalogue import Matrix
from envsolve.model.build import Build
from envsolve.model.spec import Mention, Spec, Variant
from envsolve.model.stack import SCANNED

_WITHOUT_OWN_CODE = ("provider", "selector", "dependency", "dependent")


@dataclass(frozen=True, slots=True)
class Installation:
    spec: Spec
    built: tuple[tuple[InstalledRecord, Build], ...]
    """The distributions that may hold GPU code, each with what its files say of its build."""


def read_environment(prefix_or_python: str, matrix: Matrix | None = None) -> Spec:
    """Read a virtual, conda or system environment, named by its folder or its interpreter. Raises InputError."""
    return read_installation(prefix_or_python, matrix or catalogue.load()).spec


def read_installation(prefix_or_python: str, matrix: Matrix) -> Installation:
    place = layout.find(prefix_or_python)
    found = Records(place, matrix)
    conda = found.conda()
    records = [*conda, *_own(found.distributions(), conda, matrix)]
    platform = next((record.platform for record in records if record.platform), place.platform)
    exporting = {row["requirement"] for row in matrix.table("abis") if row["symbols"]}
    frameworks = [record for record in records if record.pin.name in exporting]
    beside = " ".join(f"{record.pin.name}{record.pin.constraint}" for record in frameworks)
    pins, built = [], []
    with scanning.scan_cache(place.prefix) as scans:
        for record in records:
            pin, role, build = record.pin, matrix.role(record.pin.name, record.pin.ecosystem), None
            if not (role and role.role in _WITHOUT_OWN_CODE):
                describe = partial(measuring.build_of, record, role, place, platform) if role else None
                if describe and measuring.is_described(pin, role):
                    build = scans.build(record, "", describe)
                else:
                    build = scans.build(record, beside, partial(_scan, record, platform, frameworks))
                    build = describe() if describe and not build else build
            if build and build.local and pin.ecosystem == "pip":
                pin = pin._replace(constraint=f"=={build.full_version}")
            pins.append(pin)
            built += [(record, build)] if build else []
    variant = Variant(
        tuple(step._replace(options=step.options | {SCANNED}) for step in resolved_steps(pins)),
        python=Mention(f"=={place.python}.*") if place.python else None,
        platform=platform,
        variables={name: Mention(value) for name, value in found.variables().items()},
        installed=tuple(build for _, build in built),
    )
    spec = Spec(os.path.normpath(prefix_or_python), "installed", (variant,), found.documents, tuple(found.gaps))
    return Installation(spec, tuple(built))


def _scan(record: InstalledRecord, platform: str, frameworks: list[InstalledRecord]) -> Build | None:
    if not scanning.compiled_files(record):
        return None
    pin = record.pin
    version, _, local = pin.exact.partition("+")
    source = f"scan of the files that {record.place} lists"
    named = Build(pin.name, version, origin(pin), platform, "", local, pin.build, source=source)
    return scanning.scanned(record, named._replace(requires=record.requires), frameworks)


def _own(pip: list[InstalledRecord], conda: list[InstalledRecord], matrix: Matrix) -> list[InstalledRecord]:
    """The distributions that no conda package put there. Old metadata does not name its installer."""
    unsigned = [record.pin for record in pip if not record.installer]
    own = {id(pin) for pin in without_conda_twins(unsigned, [record.pin for record in conda], matrix)}
    by_conda = "conda" if conda else None
    return [record for record in pip if id(record.pin) in own or record.installer not in ("", by_conda)]
