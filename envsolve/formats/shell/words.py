"""Words with their quotes removed and variables filled in, each part knowing where it was written."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from envsolve.formats.shell.text import Text

_PLAIN = re.compile(r"""[^\\'"$`]+""")
_IN_QUOTES = re.compile(r"""[^\\"$`]+""")
_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*#?!$]")
_MODIFIED = re.compile(r"(\w+)(:?[-+=?]|##?|%%?|//?|:|\^\^|,,|$)")
_FIELD = r"""(?:\$\{[^{}]*\}|\\.|'[^']*'|"(?:\\.|[^"\\])*"|\S)+"""
_OUTPUTS = {"uname": "Linux", "uname -s": "Linux"}
_LONGEST_PATTERNED = 256


class Piece(NamedTuple):
    """A run of a word's characters that was written in one place: in the word, or in a variable's value."""

    text: str
    start: int = -1
    """Negative when it is written nowhere in the file."""
    end: int = -1
    quote: str = ""
    """The quote around the place where it was written."""
    variable: str = ""
    """The variable that it arrived through."""
    exact: bool = True
    """False when the text was computed from what is written there."""
    known: bool = True
    """False for a variable or command whose value is known only when it runs; `text` then names it."""
    splits: bool = False
    """Whether a shell parts words at its spaces."""

    def part(self, start: int, end: int) -> Piece:
        if start <= 0 and end >= len(self.text):
            return self
        text = self.text[start:end]
        if self.start < 0 or self.end - self.start != len(self.text):
            return self._replace(text=text, exact=False)
        return self._replace(text=text, start=self.start + start, end=self.start + start + len(text))


@dataclass(frozen=True, slots=True)
class Word:
    pieces: tuple[Piece, ...]
    start: int = -1
    """With `end`, the word as it stands in its command, quotes included."""
    end: int = -1
    written: Text | None = None
    flag: int = -1
    """Where the option starts whose value it is."""

    @staticmethod
    def given(text: str, variable: str = "") -> Word:
        """A value from outside the file."""
        return Word((Piece(text, variable=variable),))

    @property
    def value(self) -> str:
        return self.pieces[0].text if len(self.pieces) == 1 else "".join(piece.text for piece in self.pieces)

    @property
    def unknown(self) -> str:
        """The first part whose value is not known; empty when all are."""
        return next((piece.text for piece in self.pieces if not piece.known), "")

    def part(self, start: int, end: int | None = None) -> Word:
        """Like `value[start:end]`."""
        pieces, offset, end = [], 0, len(self.value) if end is None else end
        for piece in self.pieces:
            if offset + len(piece.text) > start and offset < end:
                pieces.append(piece.part(max(0, start - offset), end - offset))
            offset += len(piece.text)
        in_place = start and pieces and not pieces[0].variable and pieces[0].start >= 0 and not pieces[0].quote
        return replace(self, pieces=tuple(pieces), start=pieces[0].start if in_place else self.start)

    def fields(self, everywhere: bool = False) -> list[Word]:
        """The words that a shell makes of it, or a program that reads it as a list."""
        if not everywhere and not any(piece.splits for piece in self.pieces):
            return [self] if self.pieces else []
        groups: list[list[Piece]] = [[]]
        for piece in self.pieces:
            if not (piece.known and (piece.splits or everywhere)):
                groups[-1].append(piece)
                continue
            for run in re.finditer(r"(\s+)|\S+", piece.text):
                groups.append([]) if run[1] else groups[-1].append(piece.part(*run.span()))
        return [replace(self, pieces=tuple(group)) for group in groups if group]


Lookup = Callable[[str], Word | None]


def values_of(variables: dict[str, Word]) -> dict[str, str]:
    return {name: word.value for name, word in variables.items()}


def split(text: Text) -> Iterator[Text]:
    """An instruction's arguments, parted at spaces outside quotes."""
    return (text.slice(*match.span()) for match in re.finditer(_FIELD, text.value))


def json_list(text: Text) -> list[Word] | None:
    """The strings of an instruction in JSON form; None for any other form."""
    string = r'"(?:\\.|[^"\\])*"'
    if not re.fullmatch(rf"\[\s*(?:{string}\s*(?:,\s*{string}\s*)*)?\]", text.value):
        return None
    words = []
    for match in re.finditer(string, text.value):
        written = text.slice(*match.span())
        piece = Piece(
            re.sub(r'\\(["\\/])', r"\1", match[0][1:-1]), *text.bounds(match.start() + 1, match.end() - 1), '"'
        )
        words.append(Word((piece,), *text.bounds(*match.span()), written))
    return words


def expand(text: Text, lookup: Lookup) -> Word:
    """One word, by the rules that Docker and the shell share."""
    start, end = text.bounds(0, len(text.value))
    if _PLAIN.fullmatch(text.value):
        return Word((Piece(text.value, start, end, exact=not text.stands_for),), start, end, text)
    return Word(tuple(_Expansion(text, lookup).pieces(0, len(text.value), "")), start, end, text)


@dataclass(slots=True)
class _Expansion:
    text: Text
    lookup: Lookup

    def pieces(self, at: int, end: int, outer: str) -> Iterator[Piece]:
        value, quote = self.text.value, outer
        while at < end:
            char, after = value[at], at + 1
            if run := (_IN_QUOTES if quote else _PLAIN).match(value, at, end):
                after = run.end()
                yield self._literal(run[0], at, after, quote)
            elif char == "'":
                close = value.find("'", after, end) % (end + 1)
                yield self._literal(value[after:close], after, close, char)
                after = close + 1
            elif char == '"':
                quote = "" if quote else char
                if quote and value.startswith('"', after):
                    yield self._literal("", after, after, char)
            elif char == "\\":
                after = min(at + 2, end)
                escaped = value[at + 1 : after]
                kept = char if quote and escaped not in '$`"\\\n' else ""
                yield self._literal(kept + escaped.strip("\n"), at, after, quote)
            else:
                after, found = self._substitution(at, end, quote)
                yield from found
            at = after

    def _literal(self, text: str, start: int, end: int, quote: str) -> Piece:
        return Piece(text, *self.text.bounds(start, end), quote, exact=not self.text.stands_for)

    def _substitution(self, at: int, end: int, quote: str) -> tuple[int, list[Piece]]:
        value = self.text.value
        if value[at] == "`":
            close = value.find("`", at + 1, end) % (end + 1)
            return close + 1, self._command(value[at + 1 : close])
        if value.startswith(("(", "{"), at + 1, end):
            close = _closing(value, at + 1, end)
            if value[at + 1] == "(":
                return close + 1, self._command(value[at + 2 : close])
            return close + 1, self._braced(at + 2, close, quote)
        if name := _NAME.match(value, at + 1, end):
            return name.end(), _through(name[0], self._value(name[0]), quote)
        return at + 1, [self._literal("$", at, at + 1, quote)]

    def _value(self, name: str) -> list[Piece]:
        word = self.lookup(name)
        return list(word.pieces) if word else [Piece(f"${{{name}}}", known=False)]

    def _command(self, command: str) -> list[Piece]:
        """Commands whose output is known are looked up as variables are, under their own text."""
        command = " ".join(command.split())
        program = re.fullmatch(r"(?:which|command -v) ([\w.]+)", command)
        output = program[1] if program else _OUTPUTS.get(command)
        if "dirname" in command and re.search(r"\$\{?(?:0|BASH_SOURCE)", command) and (own := self.lookup("0")):
            output = own.value + "/.." * (command.count("dirname") + command.count("/.."))
        word = Word.given(output) if output else self.lookup(f"$({command})")
        return _through("a command", list(word.pieces) if word else [Piece("$(...)", known=False)], '"')

    def _braced(self, start: int, end: int, quote: str) -> list[Piece]:
        if array := re.fullmatch(r"(\w+)\[[@*]\]", self.text.value[start:end]):
            return _through(array[1], self._value(array[1]), "")
        match = _MODIFIED.match(self.text.value, start, end)
        if not match:
            return [Piece("${...}", known=False)]
        name, operator = match.groups()
        pieces = self._value(name)
        if operator.endswith(("-", "=", "+")):
            is_set = self.lookup(name) is not None and (operator[0] != ":" or any(piece.text for piece in pieces))
            if is_set == operator.endswith("+"):
                return _through(name, list(self.pieces(match.end(), end, quote)), quote)
            pieces = pieces if is_set else []
        elif operator and not operator.endswith("?"):
            argument = "".join(piece.text for piece in self.pieces(match.end(), end, ""))
            pieces = _computed(pieces, operator, argument)
        return _through(name, pieces, quote)


def _through(name: str, pieces: list[Piece], quote: str) -> list[Piece]:
    return [piece._replace(variable=piece.variable or name, splits=not quote or name == "@") for piece in pieces]


def _closing(value: str, opening: int, end: int) -> int:
    depth = 0
    for bracket in re.compile(r"[{}]" if value[opening] == "{" else r"[()]").finditer(value, opening, end):
        depth += 1 if bracket[0] in "{(" else -1
        if not depth:
            return bracket.start()
    return end


def _computed(pieces: list[Piece], operator: str, argument: str) -> list[Piece]:
    """`${V%.*}` and its kin. The result keeps the places that it depends on."""
    value = "".join(piece.text for piece in pieces)
    if not all(piece.known for piece in pieces) or max(len(value), len(argument)) > _LONGEST_PATTERNED:
        return [Piece(next((piece.text for piece in pieces if not piece.known), "${...}"), known=False)]
    result = _apply(value, operator, argument)
    if result is None:
        return [Piece("${...}", known=False)]
    return [piece._replace(text="" if index else result, exact=False) for index, piece in enumerate(pieces)]


def _apply(value: str, operator: str, argument: str) -> str | None:
    cuts = range(len(value) + 1)
    if operator[0] == "#":
        ends = cuts if operator == "#" else reversed(cuts)
        return next((value[cut:] for cut in ends if fnmatchcase(value[:cut], argument)), value)
    if operator[0] == "%":
        starts = reversed(cuts) if operator == "%" else cuts
        return next((value[:cut] for cut in starts if fnmatchcase(value[cut:], argument)), value)
    if operator[0] == "/":
        old, _, new = argument.partition("/")
        return None if not old or set(old) & set("*?[#%") else value.replace(old, new, -1 if operator == "//" else 1)
    if operator == ":":
        limits = re.fullmatch(r"(\d+)(?::(-?\d+))?", argument)
        return value[int(limits[1]) :][: int(limits[2]) if limits[2] else None] if limits else None
    return value.upper() if operator == "^^" else value.lower()
