"""Give a word a new value, by changing each part of it where that part is written."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from envsolve.formats.shell.text import SourceMap
from envsolve.formats.shell.words import Piece, Word
from envsolve.formats.syntax.line_edits import trimmed
from envsolve.model.changes import NotEditable
from envsolve.model.text import Edit

_TOKEN = r"\d+(?:\.\d+)*|[A-Za-z]+|."
_VERSION = r"\d+(?:\.\d+)*"
_MOST_VARIABLES = 6


def quoted(text: str, within: str = "", like: str = "") -> str:
    """Text as one word of a shell. Patterns stay bare where the text that they replace (`like`) had them bare."""
    if text and not re.search(r"""[\s<>;|&()'"]""", text) and set(text) & set("*?[") <= set(like):
        return text
    quote = "'" if within == '"' or (not within and ('"' in text or like.startswith("'"))) else '"'
    return quote + _inside(_inside(text, quote), within) + quote


def _inside(text: str, quote: str) -> str:
    if not quote:
        return text
    return text.replace('"', '\\"') if quote == '"' else text.replace("'", '"')


@dataclass
class ScriptEdits:
    """The edits to some commands, gathered so that two which share a variable can be made to agree."""

    sources: SourceMap
    wanted: dict[tuple[int, int], str] = field(default_factory=dict)
    """What each piece of a rewritten word must read, by its place, whether that is new or not."""
    changed: set[tuple[int, int]] = field(default_factory=set)
    _edits: dict[tuple[int, int, str], str] = field(default_factory=dict)

    def refusal(self, start: int, cause: str) -> NotEditable:
        span = self.sources.span(max(start, 0), max(start, 0))
        return NotEditable(f"{span.file}:{span.line}: {cause}")

    def insert_line(self, before: int, text: str, reason: str) -> None:
        """Put a line above the one that holds an offset, and above the comments on that one."""
        document, span = self.sources.document_at(before), self.sources.span(before, before)
        number = span.line
        while number > 1 and document.line(number - 1).lstrip().startswith("#"):
            number -= 1
        at = before - span.start + document.line_bounds(number)[0]
        self.replace(at, at, text + document.newline, reason)

    def replace(self, start: int, end: int, text: str, reason: str) -> None:
        if self.sources.text[start:end] != text:
            self._edits.setdefault(trimmed(self.sources.text, start, end, text), reason)

    def cut(self, start: int, end: int, reason: str) -> None:
        self._edits.setdefault((start, end, ""), reason)

    def discard(self, start: int, end: int) -> None:
        """Forget the edits inside a stretch that is about to be replaced whole."""
        self._edits = {key: reason for key, reason in self._edits.items() if not start <= key[0] <= key[1] <= end}

    def rewrite(self, word: Word, value: str, reason: str) -> None:
        within = word.written.within if word.written else ""
        texts = _spread(word.pieces, value)
        if texts is None:
            self.overwrite(word, value, reason)
            return
        *texts, suffix = texts
        for piece, text in zip(word.pieces, texts, strict=True):
            self._set(word, piece, text, within, reason)
        if suffix:
            closed = self.sources.text[word.end - 1] in "'\""
            self.replace(word.end - closed, word.end - closed, suffix if closed else quoted(suffix, within), reason)

    def overwrite(self, word: Word, value: str, reason: str) -> None:
        """Write the whole value in the word's place."""
        self._refuse_outside(word, *(piece for piece in word.pieces if piece.known))
        old = self.sources.text[word.start : word.end]
        self.replace(word.start, word.end, quoted(value, word.written.within if word.written else "", old), reason)

    def _refuse_outside(self, word: Word, *pieces: Piece) -> None:
        if outside := next((piece for piece in pieces if piece.start < 0), None):
            name = outside.variable or outside.text
            raise self.refusal(
                word.start, f"the value of {name} comes from --build-arg, the base image or the caller, not the file"
            )
        if word.start < 0 or (word.written and word.written.stands_for):
            raise self.refusal(word.start, "what has to change is put together when the command runs")

    def _set(self, word: Word, piece: Piece, text: str, within: str, reason: str) -> None:
        place = (piece.start, piece.end)
        if piece.exact and piece.start >= 0 and self.wanted.setdefault(place, text) != text:
            raise self.refusal(piece.start, f"{piece.variable or 'this'} would have to be two things at once")
        if text == piece.text:
            return
        if piece.start < 0:
            self._refuse_outside(word, piece)
        if not piece.exact:
            raise self.refusal(word.start, f"what has to change is computed from {piece.variable or 'other text'}")
        self.changed.add(place)
        within = "" if piece.variable else within
        bare = not piece.quote and (text or len(word.pieces) == 1)
        self.replace(*place, quoted(text, within, piece.text) if bare else _inside(text, piece.quote), reason)

    def edits(self) -> list[Edit]:
        """Insertions at one place stay in the order in which they were made."""
        found: list[tuple[int, int, str, str]] = []
        for (start, end, text), reason in sorted(self._edits.items(), key=lambda item: item[0][:2]):
            if found and start < found[-1][1]:
                raise self.refusal(start, "two changes to one command disagree")
            if found and found[-1][0] == found[-1][1] == start:
                *_, earlier, its_reason = found.pop()
                text, reason = earlier + text, "; ".join(dict.fromkeys((its_reason, reason)))
            found.append((start, end, text, reason))
        return [Edit(self.sources.span(start, end), text, reason) for start, end, text, reason in found]


def _spread(pieces: tuple[Piece, ...], value: str) -> list[str] | None:
    """The text for each piece, then what is to follow the word; None when the word must be written anew."""
    if len(pieces) == 1:
        return [value, ""]
    if not any(piece.variable for piece in pieces):
        return None
    few = sum(bool(piece.variable) for piece in pieces) <= _MOST_VARIABLES
    match = re.fullmatch("".join(map(_pattern, pieces)) + r"(|\+[\w.]+)", value) if few else None
    texts = list(match.groups()) if match else _aligned(pieces, value)
    # A variable is never emptied, or filled with something that its name would belie.
    pairs = zip(pieces, texts or (), strict=False)
    return None if any(old.variable and _shape(old.text) != _shape(new) for old, new in pairs) else texts


def _shape(text: str) -> tuple[bool, bool]:
    return bool(text), bool(re.search("[<>=,]", text))


def _pattern(piece: Piece) -> str:
    """Only variables may change, and one that held a bare version must go on holding one."""
    if not piece.variable:
        return f"({re.escape(piece.text)})"
    return f"({re.escape(piece.text)}|{_VERSION if re.fullmatch(_VERSION, piece.text) else '[^@]+'})"


def _aligned(pieces: tuple[Piece, ...], value: str) -> list[str] | None:
    """Each changed run of tokens goes to the piece that held the old run."""
    old = [(token, number) for number, piece in enumerate(pieces) for token in re.findall(_TOKEN, piece.text)]
    new, texts = re.findall(_TOKEN, value), [""] * (len(pieces) + 1)
    matcher = SequenceMatcher(None, [token for token, _ in old], new, autojunk=False)
    for _, first, last, start, end in matcher.get_opcodes():
        owners = [number for _, number in old[first:last]]
        if len(owners) != end - start:
            if len(set(owners)) > 1 and end > start:
                return None
            beside = [number for _, number in old[max(first - 1, 0) : first + 1] if not pieces[number].variable]
            at_end = first == len(old) and not beside
            owner = len(pieces) if at_end else (owners or beside or [old[first][1]])[0]
            owners = [owner] * (end - start)
        for owner, token in zip(owners, new[start:end], strict=True):
            texts[owner] += token
    return texts
