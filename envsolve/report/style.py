"""Colour, wrapping, and making text from a user's file safe for a terminal and for a CI log."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple, TextIO

from envsolve.model.text import redact

_CODES = {"bold": "1", "dim": "2", "red": "1;31", "green": "1;32", "yellow": "1;33", "blue": "1;34", "cyan": "1;36"}
_WIDTHS = (40, 120)
# Runners obey `##[`, `##vso[` and `##teamcity[` anywhere in a line, and `::` at its start.
MARKER = r"(?<=#)#(?=[a-z]{0,8}\[)"
_SECRET_WORDS = re.compile(
    "token|secret|pass[wp]|[_h]pass|key|_pwd|pat[-_= ]|auth|login|http-basic|curl|gh[opsur]_|hf_|pypi-age"
)
_SECRET_NAME = r"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|_PASS|_PWD|_PAT|_KEY|APIKEY|_AUTH)"
_SECRET_KEY = r"(?<![a-z])(?:password|passwd|token|secret|api[_-]?key|access[_-]key)"
_BEFORE_SECRET = (
    rf"""(?:{_SECRET_NAME}|{_SECRET_KEY})["']? {{0,8}}(?:=|: ) {{0,8}}""",
    rf"\bENV \w{{0,60}}{_SECRET_NAME} ",
    r"--(?:[a-z]{1,12}-)?(?:password|token|api-key|secret)[= ]",
    r"(?i:authorization): \w{1,12} ",
    r"\blogin \S{1,200} password ",  # .netrc
    r"\bhttp-basic\.\S{1,100} \S{1,200} |\bpypi-token\.\S{1,100} |\bwandb login (?!-)",
    r"\bcurl [^|;&\n]{0,200}?(?<= )(?:-u|--user)[= ]?",
    r"\b(?:sshpass|docker login[^|;&\n]{0,200}?) -p ?",
)
_SECRET = rf"""({"|".join(_BEFORE_SECRET)})(?!["']?[$=])(?:"[^"]*"|'[^']*'|[^\s"']+)"""
_ISSUED_TOKEN = r"\b(?:gh[opsur]_|github_pat_|glpat-|pypi-AgE)[\w-]{16,}|\bhf_[A-Za-z]{30,}"
"""GitHub's, GitLab's, PyPI's and Hugging Face's, which are known by their prefixes wherever they stand."""


def hidden(text: str) -> str:
    """Without credentials: those in addresses, and the values of settings such as `HF_TOKEN=` and `--password`.

    A byte that could not be decoded becomes U+FFFD.
    """
    if not text.isascii():
        text = re.sub("[\udc80-\udcff]", "\ufffd", text)
    text = redact(text)
    if not _SECRET_WORDS.search(text.lower()):
        return text
    return re.sub(_ISSUED_TOKEN, "***", re.sub(_SECRET, r"\1***", text))


def plain(text: str) -> str:
    """One line without credentials, in which whatever a terminal or a CI runner would obey is spelt out."""
    text = hidden(text)
    if not text.isprintable():
        text = "".join(letter if letter.isprintable() or letter == "\t" else ascii(letter)[1:-1] for letter in text)
    if "##" in text:
        text = re.sub(MARKER, r"\\x23", text)
    return text.replace(":", r"\x3a", 1) if text.lstrip().startswith("::") else text


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], every: bool = False, most: int = 5) -> str:
    """`a, b and 7 more`."""
    rest = 0 if every or len(names) <= most + 1 else len(names) - most
    return ", ".join(names[: len(names) - rest]) + (f" and {rest} more" if rest else "")


class Style(NamedTuple):
    """`style("text", "red")` is the text made plain and, on a terminal, coloured."""

    colour: bool = False
    width: int = 0
    """Where prose wraps. Off a terminal it does not, so that grep finds a whole message."""

    @staticmethod
    def of(stream: TextIO) -> "Style":
        if not stream.isatty():
            return Style()
        try:
            columns = os.get_terminal_size(stream.fileno()).columns
        except (OSError, ValueError):
            columns = 0
        colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        return Style(colour, min(columns, _WIDTHS[1]) if columns >= _WIDTHS[0] else 0)

    def __call__(self, text: str, colour: str = "") -> str:
        return f"\x1b[{_CODES[colour]}m{plain(text)}\x1b[0m" if self.colour and colour and text else plain(text)

    def hanging(self, lead: Sequence[tuple[str, str]], text: str, colour: str = "", indent: int = 0) -> list[str]:
        """Coloured pieces, then prose that wraps at `indent`, or else under its own start."""
        start = sum(len(plain(piece)) for piece, _ in lead)
        first, *rest = self._wrapped(plain(text), start, indent or start)
        head = "".join(self(*piece) for piece in lead) + self(first, colour)
        return [head, *(" " * (indent or start) + self(line, colour) for line in rest)]

    def _wrapped(self, text: str, start: int, indent: int) -> list[str]:
        """Words are never broken, and a column too narrow to read is left to the terminal."""
        if self.width - indent < _WIDTHS[0] - 16:
            return [text]
        lines: list[str] = []
        for word in text.split(" "):
            if lines and (start if len(lines) == 1 else indent) + len(lines[-1]) + len(word) < self.width:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
        return lines

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]], colours: Sequence[str] = ()) -> list[str]:
        """Aligned columns under a header; the last one wraps. `colours` gives each row's first cell its colour."""
        cells = [[plain(cell) for cell in row] for row in (header, *rows)]
        widths = [max(map(len, column)) + 2 for column in zip(*cells, strict=True)]
        head, *body = [[*map(str.ljust, row[:-1], widths), row[-1]] for row in cells]
        lines = [self("".join(head).rstrip(), "bold")]
        for row, colour in zip(body, colours or [""] * len(body), strict=True):
            lead = [(cell, "" if column else colour) for column, cell in enumerate(row[:-1])]
            lines += map(str.rstrip, self.hanging(lead, row[-1], "" if lead else colour))
        return lines
