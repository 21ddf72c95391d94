"""The text form of builds: JSON Lines, a header and then one build a line, with defaults left out."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from envsolve.model.build import Build
from envsolve.model.kernels import Group
from envsolve.model.versions import order

FORMAT = 1
_DEFAULTS = {name: Build._field_defaults.get(name) for name in Build._fields}
_SPACED = ("pythons", "links", "opens", "provides", "abi", "optional")


def to_row(build: Build) -> dict[str, Any]:
    """`version` comes first, so that a reader can index a file without parsing its lines."""
    row = {key: value for key, default in _DEFAULTS.items() if (value := getattr(build, key)) != default}
    del row["name"]
    row.update({key: " ".join(row[key]) for key in _SPACED if key in row})
    if kernels := row.pop("kernels", None):
        row.update(sass=" ".join(map(str, kernels.sass)), ptx=" ".join(map(str, kernels.ptx)))
    row.pop("basis", None)
    row.pop("source", None)
    return {**row, "basis": build.basis, "source": build.source}


def from_row(name: str, row: dict[str, Any]) -> Build:
    """Keys that this release does not know are passed over."""
    values = {key: value for key, value in row.items() if key in _DEFAULTS}
    values.update({key: tuple(row[key].split()) for key in _SPACED if key in row})
    values.update(name=name, requires=tuple(row.get("requires", ())))
    if "sass" in row or "ptx" in row:
        values["kernels"] = Group.parse(row.get("sass", ""), row.get("ptx", ""))
    return Build(**values)


def identity(build: Build) -> tuple[str, ...]:
    """Two rows with the same identity describe the same build."""
    return build.version, build.origin, build.platform, build.variant, build.build


def dumps(builds: Iterable[Build], updated: str) -> str:
    ordered = sorted(builds, key=lambda build: (order(build.version), identity(build)))
    return "".join(json.dumps(row) + "\n" for row in [{"format": FORMAT, "updated": updated}, *map(to_row, ordered)])


def loads(name: str, text: str) -> tuple[list[Build], str]:
    """The builds and the date of their last update. Raises ValueError on anything but a whole, known format."""
    try:
        header, *rows = map(json.loads, text.splitlines())
        if header["format"] != FORMAT:
            raise ValueError(f"format {header['format']} is not one that this release reads")
        return [from_row(name, row) for row in rows], str(header["updated"])
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"malformed row: {error}") from error
