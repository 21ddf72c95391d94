"""What the reader leaves for the editor: how each pin, source and step was written."""

from __future__ import annotations

from dataclasses import dataclass, field

from envsolve.formats.shell.text import SourceMap
from envsolve.formats.shell.words import Word
from envsolve.matrix.catalogue import Matrix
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
class InstallCommand:
    """A command that installs."""

    words: tuple[Word, ...]
    instruction: int
    """Where its `RUN` or its line starts."""
    exec_form: bool
    variables: dict[str, Word]
    files: tuple[Included, ...]
    backend: Word | None
    """uv's `--torch-backend`."""


@dataclass(slots=True)
class EditNotes:
    words: dict[Pin | Source | Mention, Word] = field(default_factory=dict)
    commands: dict[tuple[Span | None, str], InstallCommand] = field(default_factory=dict)
    images: set[Mention] = field(default_factory=set)


def place_of(step: Step) -> tuple[Span | None, str]:
    """The key of a step's command."""
    return step.span, step.installer


@dataclass(frozen=True, slots=True)
class ShellSpec(Spec):
    """A spec that was read from commands, with what is needed to edit them."""

    notes: EditNotes = field(kw_only=True, compare=False, repr=False)
    sources: SourceMap = field(kw_only=True, compare=False, repr=False)
    matrix: Matrix = field(kw_only=True, compare=False, repr=False)
