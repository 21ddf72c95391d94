"""pip's requirements files, with the files that they include."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Literal

from envsolve.formats.context import MAX_ENTRIES, Context, check_count
from envsolve.formats.syntax.pasted import blank, without_surroundings
from envsolve.formats.syntax.pip_syntax import MAX_LENGTH, parse_requirement
from envsolve.model.errors import InputError
from envsolve.model.spec import Gap, Installer, Pin, Source, Spec, Step, Variant
from envsolve.model.text import Document, Span, redact

MAX_INCLUDE_DEPTH = 64
MAX_SOURCES = 1000
MAX_CHARACTERS = 8 * 2**20
"""Of a file with all that it includes."""
MAX_ENTRY = 2**17
"""Of one requirement with its hashes."""

_SHORT = {"-r": "requirement", "-c": "constraint", "-e": "editable", "-i": "index-url", "-f": "find-links"}
_SOURCES: dict[str, Literal["index", "extra-index", "find-links"]] = {
    "index-url": "index",
    "pypi-url": "index",
    "extra-index-url": "extra-index",
    "find-links": "find-links",
}
_IGNORED = ("trusted-host", "use-feature", "hash", "config-settings", "global-option", "install-option")
_WITH_VALUE = frozenset({*_SHORT.values(), *_SOURCES, *_IGNORED, "no-binary", "only-binary"})
_FLAGS = frozenset({"no-index", "pre", "prefer-binary", "require-hashes"})
_WORD = r"""(?:[^\s"']|"[^"]*"|'[^']*')+"""
_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
_VERSION_LIKE = r"cpu|[a-z]{0,4}\d{1,4}(?:\.\d{1,4}){0,3}(?:\+\w{1,12})?"


def read(document: Document, context: Context) -> Spec:
    from envsolve.formats.requirements.recognise import written_for_conda

    found = Requirements(context, os.path.dirname(document.path), installer=context.installer or "pip")
    whole = document.span(0, len(document.text))
    if written_for_conda(document.text, context.matrix):
        step = Step("conda", tuple(_conda_pins(document, found.gaps)), span=whole)
    else:
        found.add_document(document)
        step = found.step(whole)
    documents = {document.path: document, **found.documents}
    return Spec(document.path, "requirements", (Variant((step,)),), documents, tuple(found.gaps))


def include(
    path: str, context: Context, *, variables: Mapping[str, str] | None = None
) -> tuple[tuple[Pin, ...], tuple[Source, ...], tuple[Gap, ...]]:
    """What `pip install -r PATH` takes from a file; `variables` fill its `${NAME}`s."""
    found = Requirements(context, os.path.dirname(path), variables)
    found.add_document(context.load_included(path))
    return tuple(found.pins), tuple(found.sources), tuple(found.gaps)


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each entry and where it starts. Comments, prompts, fences and continuations are blanked, so offsets hold."""
    text = without_surroundings(text)
    if "#" in text:
        text = re.sub(r"#(?<!\S#)[^\r\n]*", blank, text)
    if "\\" in text:
        text = re.sub(r"\\[ \t]*(?:\r\n?|\n|\Z)", blank, text)
    for match in re.finditer(r"\S[^\r\n]*", text):
        yield match.start(), match[0].rstrip()


def relative_paths(text: str, offset: int = 0) -> Iterator[tuple[int, int]]:
    """Where an entry names a file or a folder of links by a path from the file that holds it."""
    with suppress(ValueError):
        for name, start, end in _options(text) if text.startswith("-") else ():
            if name in ("requirement", "constraint", "find-links") and not re.match(r"[/\\$~]|\w+:", text[start:end]):
                yield offset + start, offset + end


def _conda_pins(document: Document, gaps: list[Gap]) -> Iterator[Pin]:
    from envsolve.formats.syntax.conda_syntax import parse_matchspec

    for start, text in _entries(document, 0, 0):
        span = document.span(start, start + len(text))
        try:
            yield parse_matchspec(text, span)
        except ValueError as error:
            gaps.append(Gap("unreadable", str(error), span))


def _entries(document: Document, count: int, characters: int) -> list[tuple[int, str]]:
    """A file's entries, given how much has been read before it."""
    if characters + len(document.text) > MAX_CHARACTERS:
        raise InputError(f"larger than the limit of {MAX_CHARACTERS >> 20} MiB for requirements", document.path)
    entries = list(islice(logical_lines(document.text), MAX_ENTRIES + 1))
    check_count(count + len(entries), document.path)
    return entries


class Requirements:
    """What one run of pip is given, gathered entry by entry. Local paths are relative to `directory`."""

    def __init__(
        self, context: Context, directory: str, variables: Mapping[str, str] | None = None, installer: str = "pip"
    ) -> None:
        self.context, self.directory, self.variables, self.installer = context, directory, variables or {}, installer
        self.pins: list[Pin] = []
        self.sources: list[Source] = []
        self.gaps: list[Gap] = []
        self.options: set[str] = set()
        self.documents: dict[str, Document] = {}
        self._count = self._characters = 0
        self._open: list[str] = []
        self._done: set[tuple[str, bool]] = set()

    def step(self, span: Span) -> Step:
        installer: Installer = "uv" if self.installer == "uv" else "pip"
        return Step(installer, tuple(self.pins), tuple(self.sources), span, options=frozenset(self.options))

    def add_document(self, document: Document, constraints: bool = False) -> None:
        identity = os.path.realpath(document.path)
        if (identity, constraints) in self._done:
            return
        self._open.append(identity)
        self.documents[document.path] = document
        entries = _entries(document, self._count, self._characters)
        self._count += len(entries)
        self._characters += len(document.text)
        for start, text in entries:
            self.add_entry(document, text, document.span(start, start + len(text)), constraints)
        self._done.add((self._open.pop(), constraints))

    def add_entry(self, document: Document, text: str, span: Span, constraints: bool = False) -> None:
        """Take one requirement or line of options. What cannot be read becomes a gap."""
        check_count(len(self.gaps), document.path)
        try:
            if len(text) > MAX_ENTRY:
                raise ValueError(f"longer than {MAX_ENTRY:,} characters")
            if text.startswith("-"):
                self._add_options(document, text, span, constraints)
                return
            if options := "-" in text and re.search(r"\s(?:--[A-Za-z]|-[fi]\s)", text):
                self._check_trailing(document, text[options.start() + 1 :], span.start + options.start() + 1)
                text = text[: options.start()].rstrip()
                span = replace(span, end=min(span.end, span.start + len(text)))
            self._add_pin(text, span, constraints)
        except ValueError as error:
            self.gaps.append(Gap("unreadable", str(error), span))

    def _check_trailing(self, document: Document, options: str, offset: int) -> None:
        for name, start, end in _options(options):
            if name in _SOURCES:
                reason = f"pip ignores `--{name}` after a requirement; it needs a line of its own"
                self.gaps.append(Gap("not-followed", reason, document.span(offset + start, offset + end)))

    def _add_pin(self, text: str, span: Span, constraints: bool) -> None:
        text = self._expand(text) if len(text) <= MAX_LENGTH else text
        try:
            pin = parse_requirement(text, span)
        except ValueError:
            if unset := _VARIABLE.search(text):
                raise ValueError(f"it depends on {unset[0]}, which is not set") from None
            raise
        if pin.url:
            from envsolve.formats.local_projects import located

            pin = located(pin, self.directory, os.path.dirname(span.file), os.path.join(self.directory, ".."))
        self.pins.append(pin._replace(only_constrains=True) if constraints else pin)

    def _add_options(self, document: Document, text: str, span: Span, constraints: bool) -> None:
        options = _options(text)
        if self.installer != "uv" and any(_SOURCES.get(name) == "index" for name, _, _ in options):
            self._discard_extra_indexes(span)
        for name, start, end in options:
            place = document.span(min(span.start + start, span.end), min(span.start + end, span.end))
            value = text[start:end]
            if name == "editable":
                self._add_pin(value, place, constraints)
            elif name in ("requirement", "constraint"):
                self._include(self._expand(value), place, name == "constraint")
            elif name in _SOURCES:
                self._add_source(Source(_SOURCES[name], self._expand(value), place), place)
            elif name == "no-index":
                self._add_source(Source("no-index", "", place), place)
            elif name not in _IGNORED:
                self.options.add(name if name in _FLAGS else f"{name}={value}")

    def _discard_extra_indexes(self, span: Span) -> None:
        """In a file, pip starts its list of indexes afresh at each `--index-url`."""
        for source in self.sources:
            if source.kind == "extra-index" and source.span:
                reason = f"pip discards this index at the later `--index-url` ({span.file}:{span.line})"
                self.gaps.append(Gap("not-followed", reason, source.span))
        self.sources[:] = [source for source in self.sources if source.kind != "extra-index"]

    def _add_source(self, source: Source, span: Span) -> None:
        if len(self.sources) >= MAX_SOURCES:
            raise InputError(f"more than the limit of {MAX_SOURCES:,} sources", span.file, span.line)
        self.sources.append(source)
        if unset := _VARIABLE.search(source.address.rpartition("@")[2]):
            self.gaps.append(Gap("not-followed", f"the address depends on {unset[0]}, which is not set", span))

    def _include(self, target: str, span: Span, constraints: bool) -> None:
        if re.match(r"(?i)https?://", target) or _VARIABLE.search(target):
            unset = _VARIABLE.search(target)
            cause = f"its path depends on {unset[0]}, which is not set" if unset else "it is not on this machine"
            self.gaps.append(Gap("not-judged", f"the included file was not read: {cause}", span, redact(target)))
            return
        path = os.path.join(os.path.dirname(span.file), re.sub(r"^file:(?://)?", "", target).replace("\\", "/"))
        if os.path.realpath(path) in self._open:
            raise InputError(f"including {target} makes a cycle", span.file, span.line)
        if len(self._open) >= MAX_INCLUDE_DEPTH:
            raise InputError(f"includes are nested more than {MAX_INCLUDE_DEPTH} deep", span.file, span.line)
        try:
            document = self.context.load_included(path)
        except InputError as error:
            raise InputError(f"included file {target}: {error.cause}", span.file, span.line) from None
        self.add_document(document, constraints)

    def _expand(self, text: str) -> str:
        return _VARIABLE.sub(self._value, text) if "${" in text else text

    def _value(self, variable: re.Match[str]) -> str:
        """This process's variables often hold tokens, so only values that look like a version are taken from it."""
        own = os.environ.get(variable[1], "")
        return self.variables.get(variable[1]) or (own if re.fullmatch(_VERSION_LIKE, own) else variable[0])


def _options(text: str) -> list[tuple[str, int, int]]:
    """Each option's long name, with the bounds of its value or, for a flag, of itself."""
    found: list[tuple[str, int, int]] = []
    words = re.finditer(_WORD, text)
    for word in words:
        name, start = _option_name(word[0])
        start, end = word.start() + start, word.end()
        if name in _FLAGS:
            start = word.start()
        elif start >= end:
            value = next(words, None)
            if not value:
                raise ValueError(f"`{word[0]}` needs a value")
            start, end = value.span()
        quoted = text[start] in "'\"" and text[end - 1] == text[start]
        if name == "editable" and not quoted:
            return [*found, (name, start, len(re.split(r"\s--[a-z]", text[: start + MAX_LENGTH])[0].rstrip()))]
        found.append((name, start + quoted, end - quoted))
    return found


def _option_name(word: str) -> tuple[str, int]:
    """The long name of an option, which pip lets one shorten, and where in the word its value starts."""
    if word[:2].lower() in _SHORT:
        return _SHORT[word[:2].lower()], 2
    written = word.partition("=")[0]
    if written.startswith("--"):
        stem, known = written[2:].lower(), _WITH_VALUE | _FLAGS
        names = [stem] if stem in known else [name for name in known if name.startswith(stem)]
        if len(names) == 1:
            return names[0], len(written) + 1
    shown = f"`{written}`" if re.fullmatch(r"-[\w-]{1,40}", written) else "this"
    raise ValueError(f"{shown} is not an option of a requirements file")
