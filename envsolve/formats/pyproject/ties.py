"""Ties: what a tool's own table adds to a standard requirement, such as its index, under some condition."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from envsolve.formats.pyproject import markers
from envsolve.formats.pyproject.reading import Manifest
from envsolve.formats.syntax.toml_nodes import TomlNode
from envsolve.model.spec import Pin


@dataclass(frozen=True, slots=True)
class Tie:
    node: TomlNode
    marker: str = ""
    index: str = ""
    url: str = ""
    constraint: str = ""


def tied(reading: Manifest, pin: Pin, ties: Sequence[Tie]) -> list[Pin]:
    """One pin for each tie that can apply, and one for wherever none does."""
    if not ties or pin.url:
        return [pin]
    with reading.tolerating(pin.span or reading.span(ties[0].node)):
        pins = [_with(reading, pin, tie) for tie in ties]
        if all(tie.marker for tie in ties):
            pins.append(pin._replace(marker=markers.both(pin.marker, markers.neither(tie.marker for tie in ties))))
        return [each for each in pins if markers.places(each.marker)]
    return [pin]


def _with(reading: Manifest, pin: Pin, tie: Tie) -> Pin:
    constraint = ",".join(dict.fromkeys(filter(None, (pin.constraint, tie.constraint))))
    pin = pin._replace(constraint=constraint, source=tie.index, marker=markers.both(pin.marker, tie.marker))
    return reading.addressed(pin, tie.url)
