"""What the reader leaves for the editor: how each pin, source and step was written."""

from __future__ import annotations

from dataclasses import dataclass, field

from envsolve.formats.dockerfile.words import Word
from envsolve.model.spec import Mention, Pin, Source, Spec, Step
from envsolve.model.text import Span


@dataclass(frozen=True, slots=True)
class Included:
    """A file that a step reads, as its own reader gives it, with the variant and step that were taken."""

    spec: Spec
    variant: int = 0
    step: int = 0
    alone: bool = False
    """Whether the command itself can take no packages."""


@dataclass(frozen=True, slots=True)
class Command:
    """A command that installs."""

    words: tuple[Word, ...]
    instruction: int
    """Where its `RUN` starts."""
    exec_form: bool
    variables: dict[str, Word]
    files: tuple[Included, ...]
    backend: Word | None
    """uv's `--torch-backend`."""


@dataclass(slots=True)
class Notes:
    words: dict[Pin | Source | Mention, Word] = field(default_factory=dict)
    commands: dict[tuple[Span | None, str], Command] = field(default_factory=dict)
    stages: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By variant name: where its stage's `FROM` starts and ends."""
    images: set[Mention] = field(default_factory=set)


def place_of(step: Step) -> tuple[Span | None, str]:
    """The key of a step's command."""
    return step.span, step.installer


@dataclass(frozen=True, slots=True)
class DockerSpec(Spec):
    notes: Notes = field(default_factory=Notes, compare=False, repr=False)
