"""The requirements that a project declares to setuptools. Arguments of `setup()` outrank `setup.cfg`."""

from __future__ import annotations

import ast
import configparser
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from envsolve.formats.context import Context, check_count
from envsolve.formats.requirements.read import include, logical_lines
from envsolve.formats.setup_files import values
from envsolve.formats.setup_files.script import SYSTEMS, SetupScript, TooInvolved
from envsolve.formats.setup_files.values import Conditional, FileContent, String, Unknown, Value
from envsolve.formats.syntax.pip_syntax import parse_constraint, parse_requirement
from envsolve.model.errors import InputError
from envsolve.model.spec import Gap, Mention, Pin
from envsolve.model.text import Document, Span
from envsolve.model.versions import canonical

FILES = ("setup.py", "setup.cfg")


@dataclass
class Declared:
    context: Context
    name: str = ""
    python: Mention | None = None
    sets: dict[str, list[Pin]] = field(default_factory=dict)
    """By extra. The base set has no name."""
    gaps: dict[Gap, None] = field(default_factory=dict)

    def add(self, key: str, pins: list[Pin]) -> None:
        """setuptools lets an extra's name carry a marker, as in `gpu:sys_platform=="linux"`."""
        extra, _, marker = key.partition(":")
        own = self.sets.setdefault(canonical(extra.strip()), [])
        own += [_limited(pin, marker) for pin in pins]
        check_count(len(own), pins[0].span.file if pins and pins[0].span else "")

    def parsed(self, text: str, span: Span) -> list[Pin]:
        try:
            return [parse_requirement(text, span)]
        except ValueError as error:
            self.gaps[Gap("unreadable", str(error), span)] = None
            return []

    def included(self, path: str, span: Span, extra: str) -> list[Pin]:
        name = os.path.relpath(path, os.path.dirname(span.file) or ".")
        try:
            pins, _, gaps = include(os.path.join(os.path.dirname(span.file), name), self.context)
        except InputError as error:
            self.unread(f"{name}: {error.cause}", span, name, bool(extra))
            return []
        self.gaps.update(dict.fromkeys(gaps))
        return list(pins)

    def unread(self, reason: str, span: Span, subject: str, harmless: bool = False) -> None:
        self.gaps[Gap("not-followed" if harmless else "not-judged", reason, span, subject)] = None

    def set_python(self, text: str, span: Span) -> None:
        """Old projects write `>=3.6.*`, which installers still accept."""
        try:
            self.python = (
                Mention(parse_constraint(re.sub(r"([<>]=?\s*[\d.]+)\.\*", r"\1", text)), span) if text else None
            )
        except ValueError as error:
            self.gaps[Gap("unreadable", str(error), span)] = None


def declared(document: Document, context: Context) -> Declared:
    """From a `setup.cfg`, or from a `setup.py` with the `setup.cfg` beside it. Raises InputError."""
    found = Declared(context)
    if re.search(r"(?im)^\[(?:options|metadata)[\].]", document.text) or document.path.endswith(".cfg"):
        _read_config(document, found)
        return found
    if os.path.isfile(config := os.path.join(os.path.dirname(document.path), "setup.cfg")):
        _read_config(context.load(config), found)
    _read_script(document, found)
    return found


def setup_file(directory: str) -> str:
    """The file that setuptools starts from; empty if there is none."""
    return next(filter(os.path.isfile, (os.path.join(directory, name) for name in FILES)), "")


def _limited(pin: Pin, marker: str) -> Pin:
    if not marker:
        return pin
    return pin._replace(marker=f"({pin.marker}) and ({marker})" if pin.marker else marker)


def _read_config(document: Document, found: Declared) -> None:
    try:
        configparser.RawConfigParser(strict=False).read_string(re.sub(r"\r\n?", "\n", document.text))
    except configparser.Error as error:
        line = getattr(error, "lineno", None) or getattr(error, "errors", [(None,)])[0][0]
        raise InputError("not a valid setup.cfg: expected `[section]` or `key = value`", document.path, line) from None
    for section, key, start, text in _settings(document.text):
        span = document.span(start, start + len(text.rstrip()))
        if (section, key) == ("metadata", "name"):
            found.name = canonical(text.strip())
        elif (section, key) == ("options", "python_requires"):
            found.set_python(text.strip(), span)
        elif (section, key) == ("options", "install_requires") or section == "options.extras_require":
            extra = "" if section == "options" else key
            found.add(extra, list(_listed(document, start, text, extra, found)))


def _settings(text: str) -> Iterator[tuple[str, str, int, str]]:
    """Each section, key, start of the value, and value. configparser keeps no places."""
    section = ""
    pattern = r"(?:^|(?<=\r))(?:\[([^\]\r\n]+)\]|([\w.-]+)[ \t]*[=:][ \t]*([^\r\n]*(?:[\r\n]+[ \t#;][^\r\n]*)*))"
    for match in re.finditer(pattern, text, re.MULTILINE):
        section = (match[1] or section).strip().lower()
        if match[2]:
            yield section, match[2].lower().replace("-", "_"), match.start(3), match[3]


def _listed(document: Document, start: int, text: str, extra: str, found: Declared) -> Iterator[Pin]:
    """A requirement a line; on one line, semicolons part them."""
    entries = [(offset, entry) for offset, entry in logical_lines(text) if not entry.startswith(";")]
    if len(entries) == 1 and not re.search(r"[\r\n]", text[: entries[0][0]]) and not re.search("['\"]", text):
        entries = [
            (entries[0][0] + part.start(), part[0].rstrip()) for part in re.finditer(r"[^;\s][^;]*", entries[0][1])
        ]
    for offset, entry in entries:
        span = document.span(start + offset, start + offset + len(entry))
        for name in entry.removeprefix("file:").split(",") if entry.startswith("file:") else ():
            yield from found.included(os.path.join(os.path.dirname(document.path), name.strip()), span, extra)
        if not entry.startswith("file:"):
            yield from found.parsed(entry, span)


def _read_script(document: Document, found: Declared) -> None:
    """A script that asks which system it is on is followed once for each, and what differs gets a marker."""
    tree, whole = values.parse(document), document.span(0, 0)
    systems = list(SYSTEMS) if re.search(r"\bplatform\b|\bos\.name\b", document.text) else ["linux"]
    try:
        calls = [SetupScript(document.path, system).arguments(tree) for system in systems]
        if calls[0] is None:
            found.unread("no call to `setup()` can be followed without running the script", whole, "setup.py")
            return
        linux, *others = (_Arguments(document, found).sets(call or {}) for call in calls)
    except (TooInvolved, RecursionError):
        found.unread("the script is too involved to follow without running it", whole, "setup.py")
        return
    windows = others[0] if others and calls[-1] is not None else linux
    for key in {**linux, **windows}:
        here, there = dict.fromkeys(linux.get(key, ())), dict.fromkeys(windows.get(key, ()))
        if here and ":" not in key:
            found.sets.pop(canonical(key), None)
        found.add(key, [pin if pin in there else _limited(pin, 'sys_platform != "win32"') for pin in here])
        found.add(key, [_limited(pin, 'sys_platform == "win32"') for pin in there if pin not in here])


class _Arguments:
    """From the values that `setup()` is given to pins."""

    def __init__(self, document: Document, found: Declared) -> None:
        self._document = document
        self._found = found
        self._seen: set[object] = set()

    def sets(self, arguments: dict[str, Value]) -> dict[str, list[Pin]]:
        name, python, extras = (arguments.get(key) for key in ("name", "python_requires", "extras_require"))
        if isinstance(name, String):
            self._found.name = canonical(name.value)
        if isinstance(python, String):
            self._found.set_python(python.value, self._place(python.node, python.value))
        wanted = {"": arguments.get("install_requires", arguments.get("**"))}
        wanted |= {key: value for key, value in extras.items() if key != "**"} if isinstance(extras, dict) else {}
        sets = {}
        for key, value in wanted.items():
            self._seen.clear()
            sets[key] = list(self._pins(value, key, whole=True))
        return sets

    def _pins(self, value: Value, extra: str, whole: bool = False) -> Iterator[Pin]:
        identity = value.path if isinstance(value, FileContent) else id(value)
        if identity in self._seen:
            return
        self._seen.add(identity)
        if isinstance(value, list):
            for item in value:
                yield from self._pins(item, extra)
        elif isinstance(value, String):
            for _, entry in logical_lines(value.value):
                yield from self._found.parsed(entry, self._place(value.node, entry))
        elif isinstance(value, FileContent):
            yield from self._found.included(value.path, self._place(value.node), extra)
        elif isinstance(value, Conditional):
            yield from self._conditional(value, extra)
        elif isinstance(value, Unknown):
            self._unknown(self._place(value.node), extra, whole)

    def _conditional(self, value: Conditional, extra: str) -> Iterator[Pin]:
        """A bare name is taken to be wanted. A version that may not be in force is not judged."""
        for pin in (pin for option in value.options for pin in self._pins(option, extra)):
            if not pin.span or pin.span.file != self._document.path or not (pin.constraint or pin.url):
                yield pin
            elif self._bears_on_gpu(pin.name):
                reason = f"only running the script would show whether `{pin}` is asked for"
                self._found.unread(reason, pin.span, pin.name, bool(extra))

    def _unknown(self, span: Span, extra: str, whole: bool) -> None:
        text = self._document.text[span.start : span.end]
        stem = re.match(r"""f?["']([\w.-]+)""", text)
        harmless = bool(extra) or bool(stem and not whole and not self._bears_on_gpu(canonical(stem[1])))
        self._found.unread("only running the script would show these requirements", span, "install_requires", harmless)

    def _bears_on_gpu(self, name: str) -> bool:
        role = self._found.context.matrix.role(name, "pip")
        return role is not None and role.role not in ("dependency", "dependent")

    def _place(self, node: ast.AST, text: str = "") -> Span:
        """Where the text is written within a string; the whole expression when it was computed."""
        start, end = values.bounds(self._document, node)
        inside = text and re.search(rf"(?<![\w.-]){re.escape(text)}(?![\w.-])", self._document.text[start:end])
        return self._document.span(*((start + inside.start(), start + inside.end()) if inside else (start, end)))
