"""A command's words, sorted into options and operands."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from envsolve.formats.shell.words import Word


@dataclass(frozen=True, slots=True)
class Grammar:
    with_value: frozenset[str]
    aliases: Mapping[str, str]

    @staticmethod
    def of(with_value: str, aliases: str = "") -> Grammar:
        """From long names without dashes, and `alias=name` pairs; both separated by spaces."""
        return Grammar(frozenset(with_value.split()), dict(pair.split("=") for pair in aliases.split()))


@dataclass(slots=True)
class Arguments:
    operands: list[Word] = field(default_factory=list)
    values: list[tuple[str, Word]] = field(default_factory=list)
    flags: set[str] = field(default_factory=set)

    def all(self, *names: str) -> list[Word]:
        return [word for name, word in self.values if name in names]

    def last(self, *names: str) -> Word | None:
        return next(reversed(self.all(*names)), None)

    def take_verb(self) -> str:
        return self.operands.pop(0).value if self.operands else ""


def parse(words: list[Word], grammar: Grammar, *, wraps: bool = False) -> Arguments:
    """When the command `wraps` another, everything from the first operand on belongs to that one."""
    found, rest = Arguments(), iter(words)
    for word in rest:
        if word.value == "--":
            found.operands += rest
        elif word.value.startswith("-") and word.value != "-":
            _add_option(found, word, rest, grammar)
        else:
            found.operands += [word, *(rest if wraps else ())]
    return found


def _add_option(found: Arguments, word: Word, rest: Iterator[Word], grammar: Grammar) -> None:
    text = word.value
    if text.startswith("--"):
        long = text.partition("=")[0]
        written = [(long[2:], len(long))]
    else:
        written = [(letter, index) for index, letter in enumerate(text[1:], 2)]
    for name, end in written:
        name = grammar.aliases.get(name, name)
        if name not in grammar.with_value:
            found.flags.add(name)
            continue
        value = word.part(end + text.startswith("=", end)) if end < len(text) else next(rest, None)
        if value:
            found.values.append((name, replace(value, flag=word.start)))
        return
