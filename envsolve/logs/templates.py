"""A library's message with its variable parts named: `Unsupported gpu architecture 'compute_{target}'`.

Case, spacing and punctuation do not count, since terminals, Markdown and hands change all three. Every repeat in the
pattern made from a template is bounded, so that no log can make it backtrack without end.
"""

from __future__ import annotations

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

_PLACEHOLDER = re.compile(r"\{(\w+|\.\.\.)\}")
_IN_WORD = r"[^\s'\"`,;()?]"
_WORD = _IN_WORD + "{1,300}"
_SHAPES = {
    name: shape
    for names, shape in {
        "version have want nvcc gcc framework_version": r"\d[a-z0-9.+]{0,40}",
        "cuda driver_cuda": r"(?:\d{4,5}|\d{1,2}(?:\.|, ?)\d(?:\.\d{1,3})?|\d{1,2})(?!\d)",
        "driver": r"\d{3}(?:\.\d{1,3}){0,2}(?!\d)",
        "sm target oldest newest": r"\d{1,2}(?:\.|, ?)?\d[af]?(?!\d)",
        "number count sm_major sm_minor": r"\d{1,12}(?!\d)",
        "sm_hex": r"[0-9a-f]{3}(?![0-9a-f])",
        "archs": r"(?:(?:sm_|compute_)\d{2,3}[af]?[^a-z0-9]{0,4}){1,40}",
        "wanted found": r"\d{1,2}, ?\d{1,2}, ?\d{1,2}",
        "text": r"[^\n]{1,120}?",
        "rest": r"[^\n`]{1,120}?(?=\n|`| \d{1,4} errors? |$)|[^\n`]{1,120}",
    }.items()
    for name in names.split()
}
_NOT_LETTERS = bytes(code for code in range(256) if chr(code) not in string.ascii_lowercase)


def fold(text: str) -> str:
    """Lower-case ASCII of the same length, which is what patterns run on."""
    return text.encode("ascii", "replace").lower().decode()


def letters(text: str) -> bytes:
    return text.encode("ascii", "ignore").lower().translate(None, _NOT_LETTERS)


@dataclass(frozen=True, slots=True)
class TemplateMatch:
    start: int
    end: int
    fields: dict[str, str]


class Template:
    def __init__(self, text: str) -> None:
        self.text = text
        parts = _PLACEHOLDER.split(text)
        self.literals: list[str] = parts[::2]
        self.names: list[str] = parts[1::2]

    @property
    def phrases(self) -> list[str]:
        """The stretches whose words are all fixed: a placeholder for digits does not part them."""
        return _PLACEHOLDER.split(re.sub(r"\{(?:number|count)\}", " ", self.text))[::2]

    def may_occur(self, skeleton: bytes) -> bool:
        """Whether a text's `letters` hold all the fixed parts. It spares compiling nearly every pattern."""
        return all(letters(literal) in skeleton for literal in self.literals)

    def find(self, text: str, folded: str) -> Iterator[TemplateMatch]:
        for found in self._pattern.finditer(folded):
            start = found.start()
            fields = {name: text[slice(*found.span(name))].strip(" \n.:") for name in found.groupdict()}
            if not self.literals[0]:
                extension = re.match(r"\.(\w+)|", self.literals[1])
                start, fields[self.names[0]] = _word_before(text, start + len((extension and extension[1]) or ""))
            yield TemplateMatch(start, found.end(), fields)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """It opens with fixed text, which `re` finds quickly; a leading placeholder is read backwards afterwards."""
        skip = 0 if self.literals[0] else 1
        # Before a gap a word must be taken whole, or every way of cutting it would be tried with every gap.
        word = f"{_WORD}(?!{_IN_WORD})" if "..." in self.names else _WORD
        first, *rest = self.literals[skip:]
        pattern = _fixed(re.sub(r"^[\W_]+", "", first), closing=not rest)
        for index, (name, literal) in enumerate(zip(self.names[skip:], rest, strict=True), 1):
            pattern += r".{0,240}?" if name == "..." else f"(?P<{name}>{_SHAPES.get(name, word)})"
            pattern += _fixed(literal, closing=index == len(rest))
        return re.compile(pattern, re.DOTALL)


def _fixed(literal: str, closing: bool) -> str:
    pieces = re.split(r"([^a-z0-9]+)", re.sub(r"[\W_]+$", "", literal.lower()) if closing else literal.lower())
    if len(pieces) == 3 and not (pieces[0] or pieces[2]):  # Something must part two placeholders.
        return "[^a-z0-9_]{1,6}"
    for index in range(1, len(pieces), 2):
        # Beside a placeholder, a slash or an underscore belongs to the path or the symbol.
        beside = not (pieces[index - 1] and pieces[index + 1]) and not {"_", "/"} & set(pieces[index])
        pieces[index] = "[^a-z0-9_/]{0,6}" if beside else "[^a-z0-9]{0,8}"
    return "".join(pieces)


def _word_before(text: str, end: int) -> tuple[int, str]:
    floor = max(0, end - 300)
    before = text[floor:end].rstrip(" \n:'\"`)")
    word = re.split(r"[\s'\"`(]", before)[-1]
    return floor + len(before) - len(word), word
