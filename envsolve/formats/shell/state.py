"""What running a script would change: the host, its Python environments, the shell, and the command being run."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from envsolve.formats.shell.files import ROOT, Files, Origin, SourceTree
from envsolve.formats.shell.notes import EditNotes, Included, InstallCommand, place_of
from envsolve.formats.shell.text import SourceMap, Text
from envsolve.formats.shell.words import Word, expand, values_of
from envsolve.model.build import Image
from envsolve.model.compilation import Compilation
from envsolve.model.errors import InputError
from envsolve.model.spec import Gap, GapKind, Mention, Pin, Source, Step
from envsolve.model.text import Document, Span, redact

MAX_WORDS = 100_000
BASE = ""
"""The key of the environment that the host came with, or that apt fills."""

_Stated = TypeVar("_Stated", Pin, Source, Mention)


@dataclass(slots=True)
class ScriptReading:
    """One reading of a document that holds commands. All the stages of a Dockerfile share it."""

    document: Document
    context: SourceTree
    builds_image: bool = False
    """Whether the commands build a container image, and so see no GPU and none of the user's environments."""
    by_hand: bool = False
    """Whether a person types the commands, and so puts right a wrong directory or a missing quote."""
    own_names: set[str] = field(default_factory=set)
    """The canonical names that the project's own repository and distribution go by."""
    sources: SourceMap = field(init=False)
    running: list[str] = field(default_factory=list)
    """The scripts, functions and make targets that are being followed, so that one that calls itself ends."""
    notes: EditNotes = field(default_factory=EditNotes)
    gaps: list[Gap] = field(default_factory=list)
    """Those that break the build whichever stage is asked for."""
    instruction: int = 0
    """Where the `RUN` or the line that is being read starts."""
    spent: float = 0

    def __post_init__(self) -> None:
        self.sources = SourceMap(self.document)

    def spend(self, words: float) -> None:
        """Loops and variables can make a small file stand for an endless script."""
        self.spent += words
        if self.spent > MAX_WORDS:
            raise self.error(f"the script expands to more than the limit of {MAX_WORDS:,} words")

    def error(self, cause: str) -> InputError:
        span = self.sources.span(self.instruction, self.instruction)
        return InputError(redact(cause), span.file, span.line)

    def span(self, word: Word) -> Span:
        """Where a word's value is written, without its quotes; for a bare variable, where that is set."""
        written = [piece for piece in word.pieces if piece.text] or word.pieces
        if len(written) == 1 and written[0].start >= 0:
            return self.sources.span(written[0].start, written[0].end)
        start, end, text = max(word.start, 0), max(word.end, 0), self.sources.text
        quoted = end - start > 1 and text[start] in "'\"" and text[end - 1] == text[start]
        return self.sources.span(start + quoted, end - quoted)

    def note(self, stated: _Stated, word: Word) -> _Stated:
        self.notes.words[stated] = word
        return stated

    def mention(self, word: Word) -> Mention:
        return self.note(Mention(word.value, self.span(word)), word)


@dataclass(frozen=True, slots=True)
class MadeEnvironment:
    """A conda or virtual environment that the commands make."""

    prefix: str
    python: Mention | None = None
    sees: str | None = None
    """The environment whose packages show through."""


@dataclass(slots=True, eq=False)
class Host:
    """The system that the commands run on: the user's machine, or an image that is being built."""

    reading: ScriptReading
    files: Files
    image: Mention | None = None
    platform: str = ""
    inherited: dict[str, Word] = field(default_factory=dict)
    """Variables that the base image and the builder set."""
    arguments: dict[str, Word] = field(default_factory=dict)
    variables: dict[str, Word] = field(default_factory=dict)
    steps: list[tuple[str | None, Step]] = field(default_factory=list)
    """Each with its environment's key; None for the system's packages, which all environments share."""
    compilations: list[tuple[int, Compilation]] = field(default_factory=list)
    """Each with the number of steps before it."""
    gaps: list[Gap] = field(default_factory=list)
    environments: dict[str, MadeEnvironment] = field(default_factory=dict)
    targets: dict[str, str] = field(default_factory=dict)
    """The environment for each folder that pip was told to install into."""
    conda_base: str = BASE
    has_python: bool = False
    second_python: bool = False
    """Whether apt was asked for a Python by its version."""
    login: str | None = None
    """The environment that a start-up file activates."""
    newest: str | None = None
    """The environment made last on the user's machine. Instructions often leave its activation unsaid."""
    pythons: dict[str, Word] = field(default_factory=dict)
    """The versions that `python`, `python3` and `pip` were pointed at."""
    settings: dict[str, list[Source]] = field(default_factory=dict)
    """The sources in pip's and conda's configuration, by installer."""

    @property
    def known_image(self) -> Image | None:
        return self.reading.context.matrix.image(self.image.value) if self.image else None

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
        self.environments[key] = MadeEnvironment(prefix, python, sees)
        if not self.reading.builds_image:
            self.newest = key
        return key

    def on_path(self, path: Word | None) -> str:
        """The environment whose `python` a search path finds."""
        if self.newest is not None:
            return self.newest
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

    host: Host
    directory: str
    variables: dict[str, Word] = field(default_factory=dict)
    exported: set[str] = field(default_factory=set)
    active: str | None = None
    exec_form: bool = False
    previous: str = "/"
    functions: dict[str, Callable[[Call], object]] = field(default_factory=dict)

    def fork(self) -> Session:
        self.host.reading.spend(len(self.variables) / 100)
        return replace(self, variables=dict(self.variables), exported=set(self.exported))

    def lookup(self, name: str) -> Word | None:
        if name in ("PWD", "$(pwd)"):
            return Word.given(self.directory)
        if word := self.variables.get(name):
            self.host.reading.spend(len(word.pieces) / 4 + len(word.value) / 100)
        return word or self.host.lookup(name)

    def setting(self, name: str) -> Word | None:
        """A variable that a program started here would see, unless it is empty."""
        word = self.lookup(name) if self._passes(name) else None
        return word if word and word.value else None

    def switched_on(self, name: str) -> bool:
        word = self.setting(name)
        return word is not None and word.value.lower() in ("1", "true", "yes", "on")

    def _passes(self, name: str) -> bool:
        return name in self.exported or name in self.host.variables or name in self.host.arguments

    def own_variables(self) -> dict[str, Word]:
        return {name: word for name, word in self.variables.items() if self._passes(name)}

    def path(self, path: str) -> str:
        self.host.reading.spend((len(self.directory) + len(path)) / 100)
        if path.startswith("~") and (home := self.lookup("HOME")):
            path = home.value + path[1:]
        return "/" + posixpath.normpath(posixpath.join(self.directory, path)).lstrip("/")

    def find(self, path: str) -> Origin | None:
        self.host.reading.spend(4)
        return self.host.files.find(self.locate(path))

    def locate(self, path: str) -> str:
        """Like `path`. A person who does not find it here looks at the project's top."""
        here, files = self.path(path), self.host.files
        if not self.host.reading.by_hand or ((origin := files.find(here)) and origin.kind != "missing"):
            return here
        other = posixpath.normpath(posixpath.join(ROOT, path))
        return other if (origin := files.find(other)) and origin.kind != "missing" else here

    def environment(self, program: str = "") -> str:
        """The environment that a program belongs to, by its path or else by what is active."""
        if "/" in program:
            return self.host.environment_at(self.path(program).rsplit("/", 2)[0]) or BASE
        if self.active is not None:
            return self.active
        return self.host.on_path(self.lookup("PATH"))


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
    def host(self) -> Host:
        return self.session.host

    @property
    def reading(self) -> ScriptReading:
        return self.session.host.reading

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0].value)

    @property
    def span(self) -> Span:
        start = (self.head or self.words[0]).start
        return self.reading.sources.span(start, max(start, self.words[-1].end))

    def gap(self, reason: str, word: Word | None = None, kind: GapKind = "not-followed") -> None:
        self.gap_at(self.reading.span(word) if word else self.span, reason, kind)

    def gap_at(self, span: Span, reason: str, kind: GapKind) -> None:
        self.host.gaps.append(Gap(kind, redact(reason), span))

    def not_judged(self, subject: str, reason: str, word: Word | None = None) -> None:
        """Something here could change which GPU packages are installed, so the verdict cannot be a pass."""
        span = self.reading.span(word) if word else self.span
        self.host.gaps.append(Gap("not-judged", redact(reason), span, redact(subject)))

    def bears_on_gpu(self, name: str, ecosystem: str = "pip") -> bool:
        role = self.reading.context.matrix.role(name, ecosystem)
        return role is not None and role.role != "dependency"

    def variables(self) -> dict[str, Word]:
        """What the text sets for it. An `ARG` without a value sets nothing."""
        words = {**self.host.arguments, **self.host.variables, **self.session.own_variables()}
        self.reading.spend(sum(1 + len(word.pieces) for word in words.values()) / 40)
        return {name: word for name, word in words.items() if word.pieces}

    def add_step(
        self, environment: str | None, step: Step, files: Sequence[Included] = (), backend: Word | None = None
    ) -> None:
        self.reading.spend(len(step.pins) / 4)
        variables = self.variables()
        patched = {f"patched={pin.name}" for pin in step.pins if pin.url and pin.name in self.host.files.patched}
        options = step.options | patched
        step = step._replace(span=step.span or self.span, variables=values_of(variables), options=options)
        self.host.steps.append((environment, step))
        self.reading.notes.commands[place_of(step)] = InstallCommand(
            (*filter(None, [self.head]), *self.words),
            self.reading.instruction,
            self.session.exec_form,
            variables,
            tuple(files),
            backend or self.session.setting("UV_TORCH_BACKEND"),
        )
