"""The state of a build: its stages, their Python environments, and the command being run."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

from envsolve.formats.dockerfile.files import BuildContext, Files, Origin
from envsolve.formats.dockerfile.instructions import Text
from envsolve.formats.dockerfile.notes import Command, Included, Notes, place_of
from envsolve.formats.dockerfile.words import Word, expand, values_of
from envsolve.model.errors import InputError
from envsolve.model.spec import Gap, Mention, Pin, Source, Step
from envsolve.model.text import Document, Span, redact

MAX_WORDS = 100_000
BASE = ""
"""The key of the environment that the image came with, or that apt fills."""

_GapKind = Literal["unreadable", "not-followed"]
_Stated = TypeVar("_Stated", Pin, Source, Mention)


@dataclass(slots=True)
class DockerBuild:
    """What all the stages of one Dockerfile share."""

    document: Document
    context: BuildContext
    notes: Notes = field(default_factory=Notes)
    gaps: list[Gap] = field(default_factory=list)
    """Those that break the build whichever stage is asked for."""
    instruction: int = 0
    spent: float = 0

    def spend(self, words: float) -> None:
        """Loops and variables can make a small file stand for an endless build."""
        self.spent += words
        if self.spent > MAX_WORDS:
            raise self.error(f"the build expands to more than the limit of {MAX_WORDS:,} words")

    def error(self, cause: str) -> InputError:
        return InputError(
            redact(cause), self.document.path, self.document.span(self.instruction, self.instruction).line
        )

    def span(self, word: Word) -> Span:
        """Where a word's value is written, without its quotes; for a bare variable, where that is set."""
        written = [piece for piece in word.pieces if piece.text] or word.pieces
        if len(written) == 1 and written[0].start >= 0:
            return self.document.span(written[0].start, written[0].end)
        start, end, text = max(word.start, 0), max(word.end, 0), self.document.text
        quoted = end - start > 1 and text[start] in "'\"" and text[end - 1] == text[start]
        return self.document.span(start + quoted, end - quoted)

    def note(self, stated: _Stated, word: Word) -> _Stated:
        self.notes.words[stated] = word
        return stated

    def mention(self, word: Word) -> Mention:
        return self.note(Mention(word.value, self.span(word)), word)


@dataclass(frozen=True, slots=True)
class Environment:
    """A conda or virtual environment that the build makes."""

    prefix: str
    python: Mention | None = None
    sees: str | None = None
    """The environment whose packages show through."""


@dataclass(slots=True, eq=False)
class Stage:
    reading: DockerBuild
    name: str
    files: Files
    image: Mention | None = None
    platform: str = ""
    bounds: tuple[int, int] = (0, 0)
    parent: Stage | None = None
    workdir: str = "/"
    shell: list[Word] = field(default_factory=list)
    inherited: dict[str, Word] = field(default_factory=dict)
    """Variables that the base image and the builder set."""
    arguments: dict[str, Word] = field(default_factory=dict)
    variables: dict[str, Word] = field(default_factory=dict)
    steps: list[tuple[str | None, Step]] = field(default_factory=list)
    """Each with its environment's key; None for the system's packages, which all environments share."""
    gaps: list[Gap] = field(default_factory=list)
    environments: dict[str, Environment] = field(default_factory=dict)
    targets: dict[str, str] = field(default_factory=dict)
    """The environment for each folder that pip was told to install into."""
    conda_base: str = BASE
    has_python: bool = False
    second_python: bool = False
    """Whether apt was asked for a Python by its version."""
    login: str | None = None
    """The environment that a start-up file activates."""
    pythons: dict[str, Word] = field(default_factory=dict)
    """The versions that `python`, `python3` and `pip` were pointed at."""
    settings: dict[str, list[Source]] = field(default_factory=dict)
    """The sources in pip's and conda's configuration, by installer."""
    needs: list[Stage] = field(default_factory=list)
    copies: list[tuple[Stage, str]] = field(default_factory=list)
    """The other stages' environments that were copied in."""

    def child(self, name: str) -> Stage:
        containers = "variables arguments steps gaps environments targets pythons settings copies"
        copied = {key: getattr(self, key).copy() for key in containers.split()}
        self.reading.spend((sum(map(len, copied.values())) + len(self.files.layers)) / 100)
        return replace(self, name=name, parent=self, files=self.files.copy(), needs=[self], **copied)

    def lookup(self, name: str) -> Word | None:
        word = self.variables.get(name) or self.arguments.get(name) or self.inherited.get(name)
        if word:
            self.reading.spend(len(word.pieces) / 4 + len(word.value) / 100)
        return word

    def expand(self, text: Text) -> Word:
        self.reading.spend(1 + len(text.value) / 100)
        return expand(text, self.lookup)

    def environment_at(self, prefix: str) -> str | None:
        key = environment_key(prefix)
        return key if key in self.environments else None

    def make_environment(self, prefix: str, python: Mention | None = None, sees: str | None = None) -> str:
        key = environment_key(prefix)
        self.environments[key] = Environment(prefix, python, sees)
        return key

    def on_path(self, path: Word | None) -> str:
        """The environment whose `python` a search path finds."""
        for entry in path.value.split(":") if path else ():
            if entry in ("${PATH}", "/usr/bin") and self.has_python:
                return BASE
            folder, _, name = entry.rstrip("/").rpartition("/")
            if name == "bin" and (key := self.environment_at(folder)) is not None:
                return key
        return BASE if self.has_python else self.conda_base


def environment_key(prefix: str) -> str:
    """Conda's named environments are told by name alone, since where conda lives is often not shown."""
    named = re.search(r"(?:^|/)(envs/[^/]+)$", prefix)
    return named[1] if named else prefix


@dataclass(slots=True)
class Session:
    """One shell."""

    stage: Stage
    directory: str
    variables: dict[str, Word] = field(default_factory=dict)
    exported: set[str] = field(default_factory=set)
    active: str | None = None
    exec_form: bool = False
    previous: str = "/"

    def fork(self) -> Session:
        self.stage.reading.spend(len(self.variables) / 100)
        return replace(self, variables=dict(self.variables), exported=set(self.exported))

    def lookup(self, name: str) -> Word | None:
        if name in ("PWD", "$(pwd)"):
            return Word.given(self.directory)
        if word := self.variables.get(name):
            self.stage.reading.spend(len(word.pieces) / 4 + len(word.value) / 100)
        return word or self.stage.lookup(name)

    def setting(self, name: str) -> Word | None:
        """A variable that a program started here would see, unless it is empty."""
        word = self.lookup(name) if self._passes(name) else None
        return word if word and word.value else None

    def switched_on(self, name: str) -> bool:
        word = self.setting(name)
        return word is not None and word.value.lower() in ("1", "true", "yes", "on")

    def _passes(self, name: str) -> bool:
        return name in self.exported or name in self.stage.variables or name in self.stage.arguments

    def own_variables(self) -> dict[str, Word]:
        return {name: word for name, word in self.variables.items() if self._passes(name)}

    def path(self, path: str) -> str:
        self.stage.reading.spend((len(self.directory) + len(path)) / 100)
        if path.startswith("~") and (home := self.lookup("HOME")):
            path = home.value + path[1:]
        return "/" + posixpath.normpath(posixpath.join(self.directory, path)).lstrip("/")

    def find(self, path: str) -> Origin | None:
        self.stage.reading.spend(4)
        return self.stage.files.find(self.path(path))

    def environment(self, program: str = "") -> str:
        """The environment that a program belongs to, by its path or else by what is active."""
        if "/" in program:
            return self.stage.environment_at(self.path(program).rsplit("/", 2)[0]) or BASE
        if self.active is not None:
            return self.active
        return self.stage.on_path(self.lookup("PATH"))


@dataclass(frozen=True, slots=True)
class Call:
    """One command."""

    session: Session
    words: list[Word]
    heredoc: Text | None = None
    output: str = ""
    """The file that its output goes to."""
    appends: bool = False
    piped: str = ""
    """The commands whose output it reads."""
    head: Word | None = None
    """The interpreter that runs it, as in `python -m pip`."""

    @property
    def stage(self) -> Stage:
        return self.session.stage

    @property
    def reading(self) -> DockerBuild:
        return self.session.stage.reading

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0].value)

    @property
    def span(self) -> Span:
        start = (self.head or self.words[0]).start
        return self.reading.document.span(start, max(start, self.words[-1].end))

    def gap(self, reason: str, word: Word | None = None, kind: _GapKind = "not-followed") -> None:
        self.gap_at(self.reading.span(word) if word else self.span, reason, kind)

    def gap_at(self, span: Span, reason: str, kind: _GapKind) -> None:
        self.stage.gaps.append(Gap(kind, redact(reason), span))

    def variables(self) -> dict[str, Word]:
        """What the Dockerfile sets for it. An `ARG` without a value sets nothing."""
        words = {**self.stage.arguments, **self.stage.variables, **self.session.own_variables()}
        self.reading.spend(sum(1 + len(word.pieces) for word in words.values()) / 40)
        return {name: word for name, word in words.items() if word.pieces}

    def add_step(
        self, environment: str | None, step: Step, files: Sequence[Included] = (), backend: Word | None = None
    ) -> None:
        self.reading.spend(len(step.pins) / 4)
        variables = self.variables()
        step = replace(step, span=step.span or self.span, variables=values_of(variables))
        self.stage.steps.append((environment, step))
        self.reading.notes.commands[place_of(step)] = Command(
            (*filter(None, [self.head]), *self.words),
            self.reading.instruction,
            self.session.exec_form,
            variables,
            tuple(files),
            backend or self.session.setting("UV_TORCH_BACKEND"),
        )
