"""`[tool.conda-lock]`, under which a project's dependencies name conda packages unless they say otherwise."""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.formats.pyproject.reading import Manifest
from envsolve.formats.syntax.conda_syntax import parse_matchspec
from envsolve.matrix.catalogue import Matrix
from envsolve.model.spec import Pin, Step
from envsolve.model.versions import canonical


def steps(reading: Manifest, declared: Step) -> tuple[Step, Step]:
    """Split a project's one step into conda's and pip's."""
    tool = reading.root["tool"]
    own = tool["conda-lock"]
    entries = [*tool["poetry"]["dependencies"].children.values(), *own["dependencies"].children.values()]
    from_pypi = {canonical(entry.key) for entry in entries if entry["source"].text.lower() == "pypi"}
    all_pip = own["default-non-conda-source"].text == "pip"
    conda, pip = list(_own_pins(reading)), []
    listed = {pin.name for pin in conda}
    for pin in declared.pins:
        if all_pip or pin.url or pin.source or pin.name in from_pypi:
            pip.append(pin)
        elif pin.name not in listed:
            name = _conda_name(pin.name, reading.context.matrix)
            conda.append(Pin(name, "conda", _conda_constraint(pin), marker=pin.marker, span=pin.span))
    channels = tuple(source for item in own["channels"].items for source in reading.source("channel", item))
    return Step("conda", tuple(conda), channels, declared.span), declared._replace(pins=tuple(pip))


def _conda_name(name: str, matrix: Matrix) -> str:
    """conda-lock translates PyPI's names, as `torch` into `pytorch`."""
    rows = matrix.table("packages")
    project = next((row["project"] for row in rows if (row["name"], row["ecosystem"]) == (name, "pip")), "")
    twins = (row["name"] for row in rows if (row["project"], row["ecosystem"]) == (project, "conda"))
    return next(twins, name) if project == name else name


def _conda_constraint(pin: Pin) -> str:
    return f"{pin.exact}.*" if pin.exact else pin.constraint.removeprefix("==")


def _own_pins(reading: Manifest) -> Iterator[Pin]:
    for entry in reading.entries(reading.root["tool"]["conda-lock"]["dependencies"]):
        with reading.tolerating(reading.entry_span(entry)):
            if entry.text:
                joint = "=" if entry.text[0].isdigit() else " "
                yield parse_matchspec(entry.key + joint + entry.text, reading.entry_span(entry))
