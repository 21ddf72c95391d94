"""Makefiles: plain variables, and the commands of a target and its prerequisites. Conditionals are not decided."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from envsolve.formats.shell import interpreter
from envsolve.formats.shell.options import Grammar, parse
from envsolve.formats.shell.scripts import MATTERS, Execute
from envsolve.formats.shell.state import Call, Session
from envsolve.formats.shell.text import Stretch, Text, lines
from envsolve.formats.shell.words import Word, expand
from envsolve.model.text import Document

_GRAMMAR = Grammar.of("directory file", "C=directory f=file makefile=file")
_ASSIGNMENT = re.compile(r"(export\s+)?([\w.-]+)\s*(\?|::?)?=\s*([^#]*?)\s*(?:#.*)?$")
_RULE = re.compile(r"([\w./ -]+):(?!:?=)([^#;]*)")


@dataclass(slots=True)
class MakeRule:
    prerequisites: list[str]
    commands: list[Text] = field(default_factory=list)


def make(call: Call, execute: Execute) -> None:
    """Only the project's own Makefile is read."""
    arguments, context, session = parse(call.words[1:], _GRAMMAR), call.reading.context, call.session.fork()
    folder, file = arguments.last("directory"), arguments.last("file")
    session.directory = session.path(folder.value if folder else ".")
    origin = session.find(file.value if file else "Makefile")
    if not origin or origin.kind != "context" or not re.search(MATTERS, context.peek(origin.address)):
        return
    given = {word.value.partition("=")[0]: word for word in arguments.operands if "=" in word.value}
    rules = read(context.load(context.on_disk(origin.address)), session)
    for name, word in given.items():
        _assign(session, name, word.part(len(name) + 1))
    targets = [word.value for word in arguments.operands if "=" not in word.value and not word.value.isdigit()]
    for target in targets or [name for name in rules if not name.startswith(".")][:1]:
        build(target, rules, session, execute)


def read(document: Document, session: Session) -> dict[str, MakeRule]:
    """The rules by target. The variables are set in the session."""
    rules: dict[str, MakeRule] = {}
    rule = None
    _assign(session, "MAKE", Word.given("make"))
    for line in _continued(lines(document.text, session.host.reading.sources.add(document))):
        session.host.reading.spend(0.5)
        if marks := re.match(r"\t[\s@+-]*", line.value):
            if rule:
                rule.commands.append(line.slice(marks.end(), len(line.value)))
        elif assigned := _ASSIGNMENT.match(line.value):
            if assigned[3] != "?" or not session.lookup(assigned[2]):
                _assign(session, assigned[2], expand(line.slice(*assigned.span(4)), session.lookup))
            session.exported.update([assigned[2]] if assigned[1] else [])
        elif head := _RULE.match(line.value):
            rule = MakeRule(head[2].split())
            rules.update(dict.fromkeys(head[1].split(), rule))
    return rules


def build(target: str, rules: dict[str, MakeRule], session: Session, execute: Execute) -> None:
    reading = session.host.reading
    key = posixpath.join(session.directory, f"make {target}")
    if target in rules and key not in reading.running:
        reading.running.append(key)
        for prerequisite in rules[target].prerequisites:
            build(prerequisite, rules, session, execute)
        for command in rules[target].commands:
            interpreter.follow(command, session.fork(), execute)
        reading.running.remove(key)


def _assign(session: Session, name: str, value: Word) -> None:
    """To the shell reader, make's `$(NAME)` is a command whose output is known."""
    session.variables[name] = session.variables[f"$({name})"] = value


def _continued(rest: Iterator[Stretch]) -> Iterator[Text]:
    stretches = []
    for start, line in rest:
        stretches.append((start, line.removesuffix("\\")))
        if not line.endswith("\\"):
            yield Text.join(stretches)
            stretches = []
