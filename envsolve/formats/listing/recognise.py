"""Telling a pasted listing or report from other files."""

from __future__ import annotations

import re

from envsolve.formats.claims import MAX_CHARACTERS, Claim, Sample, statements
from envsolve.formats.context import Context
from envsolve.formats.syntax.pasted import prompts
from envsolve.model.errors import InputError
from envsolve.model.text import Document

_PLAIN_REQUIREMENT = re.compile(r"[\w.+\[\],-]+(?:$|(?:[<>~=!]=|[<>])\S+$)|--?[a-z]|git\+")
_FROZEN = r"[\w.+-]+(?:===?[^\s=*,]+| @ \S+)$|-e "
_COMMAND = r"\b(?:pip3? (?:freeze|list)|conda list)\b"
_FURNITURE = rf"[\W_]+$|-e |\W*(?:name|package)\W+version\b|.*{_COMMAND}"
_FIELD = r"[\w ()/-]{2,40}:"


def claim(sample: Sample) -> Claim | None:
    """`pip freeze` prints a valid requirements file, so its rows are a listing only by a prompt, a fence or prose."""
    document = Document(sample.document.path, sample.document.text[:MAX_CHARACTERS])
    commands = "\n".join([*prompts(document.text), *sample.lines])
    printed = re.search(_COMMAND, commands) or re.search("(?m)^```", document.text)
    if sample.lines and not printed and all(map(_PLAIN_REQUIREMENT.match, sample.lines)):
        return None
    from envsolve.formats.listing import read as listing

    try:
        variant = listing.read(document, Context(matrix=sample.matrix)).variants[0]
    except InputError as error:
        return None if error.cause == listing.ABSENT else Claim(0.9)
    numbers = {pin.span.line for step in variant.steps for pin in step.pins if pin.span}
    rows = {row for number in numbers for row in statements(document.line(number).lower())}
    report = bool(variant.installed)
    share = sample.share(lambda line: line in rows or re.match(_FURNITURE, line) or (report and re.match(_FIELD, line)))
    only_frozen = not report and all(re.match(_FROZEN, row) for row in rows)
    return Claim(min(share, 0.5) if only_frozen and not printed else share, amid_prose=True)


def is_named(sample: Sample) -> bool:
    return False
