"""The shell's `test` and `[`, as far as known values decide them."""

from __future__ import annotations

from fnmatch import fnmatchcase

from envsolve.formats.shell.state import Session
from envsolve.formats.shell.words import Word

Status = bool | None
"""Whether a command succeeds; None when only running it would tell."""


def test(words: list[Word], session: Session) -> Status:
    values = [word.value for word in words]
    for joiners, settles in ((("-o", "||"), True), (("-a", "&&"), False)):
        if at := next((index for index, value in enumerate(values) if value in joiners), 0):
            sides = (test(words[:at], session), test(words[at + 1 :], session))
            return settles if settles in sides else None if None in sides else not settles
    if any(word.unknown for word in words):
        return None
    match values:
        case ["!", _, *_]:
            status = test(words[1:], session)
            return None if status is None else not status
        case [value] | ["-n", value]:
            return bool(value)
        case ["-z", value]:
            return not value
        case ["-f" | "-e" | "-s" | "-r" | "-d", path]:
            origin = session.find(path)
            return None if not origin or origin.kind == "clone" else origin.kind != "missing"
        case [left, "=" | "==" | "!=" | "-eq" | "-ne" as operator, right]:
            return fnmatchcase(left, right) == (operator in ("=", "==", "-eq"))
    return None
