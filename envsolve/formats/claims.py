"""What a format is shown of a file in order to recognise it, and what it answers."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from envsolve.formats.syntax.pasted import without_surroundings
from envsolve.matrix.catalogue import Matrix
from envsolve.model.text import Document

MAX_CHARACTERS = 2**18
MAX_LINES = 400

_TOML_LINE = r"""\[\[?[\w"' .-]+\]\]?$|["']?[\w.-]+["']?[ \t]*=[ \t]*(?:["'\[{]|\d+$|true|false)|["'\]{}]"""


def statements(text: str) -> Iterator[str]:
    """The lines that say something: stripped, without comments, and joined where a backslash continues one."""
    text = re.sub(r"#(?<!\S#).*", "", text)
    text = re.sub(r"\\[ \t]*\n\s*", " ", text) if "\\" in text else text
    return (match[0][:1000].rstrip() for match in re.finditer(r"\S.*", text))


class Claim(NamedTuple):
    """A format's answer for a file that shows its marks."""

    share: float
    """How much of the file's lines its reader accounts for, from 0 to 1."""
    amid_prose: bool = False
    """Whether the format is at home among other text, so that a small share is enough."""


@dataclass(eq=False, repr=False)
class Sample:
    """The start of a file."""

    document: Document
    matrix: Matrix

    @property
    def name(self) -> str:
        return os.path.basename(self.document.path).lower()

    @cached_property
    def text(self) -> str:
        """In lower case and with plain line ends, without prompts and fences."""
        head = self.document.text[:MAX_CHARACTERS].replace("\r\n", "\n").replace("\r", "\n")
        return without_surroundings(head).lower().replace("\xa0", " ")

    @cached_property
    def lines(self) -> list[str]:
        return list(islice(statements(self.text), MAX_LINES))

    def has_line(self, pattern: str) -> bool:
        """Whether any line starts so, after its indent."""
        return re.search(rf"(?m)^[ \t]{{0,16}}(?:{pattern})", self.text) is not None

    def share(self, accounts_for: Callable[[str], object]) -> float:
        return sum(bool(accounts_for(line)) for line in self.lines) / max(len(self.lines), 1)

    def as_toml(self) -> Claim:
        """For a file that has a TOML format's tables. If it opens as TOML, the parser accounts for all of it."""
        is_toml = re.compile(_TOML_LINE).match
        return Claim(1 if is_toml(self.lines[0]) else self.share(is_toml))

    def as_yaml(self, own_line: str) -> Claim:
        """For a file that has a YAML format's keys. If it opens as YAML, the parser accounts for all of it."""
        opens = re.match(r"""[{%]|---|["']?[\w.-]+["']?[ \t]*:""", self.lines[0])
        return Claim(1 if opens else self.share(re.compile(own_line).match))
