"""Changes to a spec, whatever its format. An editor turns them into edits of the text."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from envsolve.model.spec import Pin, Source


@dataclass(frozen=True, slots=True)
class PinChange:
    """Replace a pin, add one (`old` is None) or remove one (`new` is None), in the variant's step number `step`.

    A pip pin added to a conda step goes to the pip section that follows it, which is made if need be.
    """

    step: int
    old: Pin | None
    new: Pin | None
    reason: str
    later: bool = False
    """Install `new` after the step instead, with the step's packages present and without build isolation."""


@dataclass(frozen=True, slots=True)
class SourceChange:
    """Replace, add or remove a source. A new channel goes first; an index added to a conda step serves its pip pins."""

    step: int
    old: Source | None
    new: Source | None
    reason: str
    serves: tuple[str, ...] = ()
    """The packages that should come from it, for formats that tie packages to an index."""


@dataclass(frozen=True, slots=True)
class SettingChange:
    """Set the base image's reference, the Python version (`X.Y`) that no pin states, or an environment variable."""

    kind: Literal["image", "python", "variable"]
    value: str
    reason: str
    name: str = ""


Change = PinChange | SourceChange | SettingChange


@dataclass(frozen=True, slots=True)
class LineChange:
    """One line of a fix. `before` is empty for a line that is added, and `after` for one that is removed."""

    file: str
    line: int
    before: str
    after: str
    reason: str


class NotEditable(Exception):
    """The format has no way to say this change. The text says why, for the user."""
