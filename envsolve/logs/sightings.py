"""Find the known messages on a page, settle what each means, and put the likeliest root cause first.

A pasted report says one thing several times: in its title, in its prose, in the log and in replies that quote it. Each
place is weighed, and the best-evidenced one speaks for the message. How often it is repeated does not count.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from envsolve.logs.facts import Facts, cuda_version
from envsolve.logs.frames import Blame, Strength, Tracebacks
from envsolve.logs.page import LogPage
from envsolve.logs.signatures import RANKS, Signature, catalogue
from envsolve.logs.templates import Template, TemplateMatch
from envsolve.matrix.tables import table
from envsolve.model.versions import numbers

_NUMBER_ONLY = "cuda-error-number"
_PLACES = 200
"""How many unlike places of one signature are weighed."""
_TOLD, _HARMLESS = 1, 2
_WARNED = re.compile(r"Warning: |\bWARN(?:ING)?\b|(?:^|: )W(?:\d{4})? |\[W[:\] ]")
_IN_SOURCE = re.compile(r"""(?:raise [\w.]{1,60}\(\s?(?:\d{1,5} )?|\n\d{1,5} )f?["'][^"'\n]{0,80}$""")
_TITLE = re.compile(r"#{1,4} (?!error\b)|(?i:title:|subject:|re: |\[(?:bug|question|issue|help)\b)")
_PERSON_SPEAKS = re.compile(
    r"\bI(?:['\u2019](?:m|ve|d)| (?:[a-z]{2,12}) )|\b(?i:my|anyone|same (?:error|issue|problem|here)) "
    r"|\b[Ww]e (?:get|got|see|saw|hit|had|also|tried|keep|are (?:getting|seeing))\b"
)
_RULED_OUT = re.compile(r"\b(?:(?:thought|suspected) it (?:was|might be)|not|isn't)(?: an?| the)? \W?$")
_LOG_STARTS = re.compile(r"```|Traceback|File \"|\.py\b")


@dataclass(frozen=True, slots=True)
class SignatureMatch:
    signature: Signature
    template: Template
    match: TemplateMatch


@dataclass(frozen=True, slots=True)
class Sighting:
    """One meaning, at the place that shows it best."""

    meaning: Signature
    facts: Facts
    template: Template
    count: int = 1


class _Surroundings(NamedTuple):
    """What the text around a message says about it."""

    line: str
    blame: Blame
    in_prose: bool
    in_source: bool
    warned: bool
    quoted: bool
    alone: bool

    @property
    def weight(self) -> tuple[int, ...]:
        firm = self.blame.strength if self.blame.strength > Strength.NEARBY else 0
        return not self.in_prose, not self.in_source, firm, not self.quoted, not self.alone, self.blame.strength


@dataclass(slots=True)
class _Occurrence:
    """A message in one kind of surroundings, however often it stands so."""

    found: SignatureMatch
    around: _Surroundings
    sighting: Sighting | None
    """None when it means nothing here, or lies within a longer message."""
    last: int
    count: int = 0

    @property
    def position(self) -> int:
        """Outside a traceback the last of equal lines counts, since a title can be a copy of any line."""
        return self.found.match.start if self.around.blame.strength >= Strength.TRACEBACK else self.last

    def echoes(self, other: _Occurrence) -> bool:
        """Whether it only repeats a place that tells more."""
        own, theirs = self.around, other.around
        if own.weight > theirs.weight or any(text not in theirs.line for text in self.found.match.fields.values()):
            return False
        shortened = len(own.line) < len(theirs.line) and _words(own.line) <= _words(theirs.line)
        if shortened and own.blame.strength < Strength.TRACEBACK:
            return True
        speaks = other.sighting is not None and other.sighting.meaning.rank != "noise"
        return own.weight < theirs.weight and (speaks or own.in_prose)


def matches(page: LogPage) -> list[SignatureMatch]:
    return [
        SignatureMatch(signature, template, match)
        for signature in catalogue().signatures.values()
        for template in signature.templates
        for match in page.find(template)
    ]


def sightings(tracebacks: Tracebacks, found: list[SignatureMatch], clues: Mapping[str, str]) -> list[Sighting]:
    """By rank, and within a rank in the log's order, since a cause comes before what it sets off."""
    ranked: list[tuple[int, int, Sighting]] = []
    for group in _occurrences(tracebacks, found, clues):
        for each in group:
            if not each.sighting or each.sighting.meaning.rank == "noise" or any(map(each.echoes, group)):
                continue
            alike = [other for other in group if other.sighting and _is_repeat(other, each)]
            sighting = replace(each.sighting, count=sum(other.count for other in alike))
            ranked.append((RANKS.index(sighting.meaning.rank), each.position, sighting))
    return [sighting for *_, sighting in sorted(ranked, key=lambda each: each[:2])]


def _is_repeat(one: _Occurrence, other: _Occurrence) -> bool:
    same = one.found.template is other.found.template and one.found.match.fields == other.found.match.fields
    return same and (one.around.in_prose, one.around.in_source) == (other.around.in_prose, other.around.in_source)


def _occurrences(
    tracebacks: Tracebacks, found: list[SignatureMatch], clues: Mapping[str, str]
) -> list[list[_Occurrence]]:
    """Grouped by signature. A longer match is more specific, and silences those within it unless they state a cause."""
    groups: dict[str, dict[object, _Occurrence]] = {}
    claimed = bytearray(len(tracebacks.page.text))
    for each in sorted(found, key=lambda each: (each.signature.fallback, each.match.start - each.match.end)):
        start, end = each.match.start, each.match.end
        if each.signature.fallback:
            silenced = any(claimed[start:end])
        else:
            silenced = all(claimed[start:end]) and (each.signature.rank != "cause" or claimed[start] == _HARMLESS)
        around = _surroundings(tracebacks, start, end)
        if around.in_prose and _RULED_OUT.search(tracebacks.page.text, max(0, start - 40), start):
            continue
        signature = _by_number(each, tracebacks.page, clues) if each.signature.id == _NUMBER_ONLY else each.signature
        if not signature:
            continue
        group = groups.setdefault(signature.id, {})
        key = (
            each.template,
            silenced,
            around._replace(line=re.sub(r"\d+", "", around.line)),
            *each.match.fields.values(),
        )
        if key not in group:
            if len(group) >= _PLACES:
                continue
            facts = Facts(tracebacks, each.match, clues, around.blame.owner)
            group[key] = _Occurrence(each, around, None if silenced else _read(each, signature, facts, around), start)
        occurrence = group[key]
        occurrence.count, occurrence.last = occurrence.count + 1, max(occurrence.last, start)
        if occurrence.sighting:
            claimed[start:end] = [_HARMLESS if occurrence.sighting.meaning.rank == "noise" else _TOLD] * (end - start)
    return [list(group.values()) for group in groups.values()]


def _surroundings(tracebacks: Tracebacks, start: int, end: int) -> _Surroundings:
    page = tracebacks.page
    before = page.around(start, start, after=0)
    speaks = _PERSON_SPEAKS.search(before) and not _LOG_STARTS.search(before, _last_start(_PERSON_SPEAKS, before))
    return _Surroundings(
        page.around(start, end),
        tracebacks.blame(start, end),
        in_prose=bool(speaks or (_TITLE.match(before) and not _LOG_STARTS.search(before))),
        in_source=bool(_IN_SOURCE.search(page.text, max(0, start - 160), start)),
        warned=bool(_WARNED.search(before)),
        quoted=page.is_quoted(start),
        alone=page.stands_alone(start),
    )


def _last_start(pattern: re.Pattern[str], text: str) -> int:
    return max(found.start() for found in pattern.finditer(text))


def _words(line: str) -> set[str]:
    return set(re.findall(r"\w+", line.lower()))


def _read(found: SignatureMatch, signature: Signature, facts: Facts, around: _Surroundings) -> Sighting | None:
    meaning = next((case for case in signature.cases if facts.hold(case.when)), signature)
    if meaning.rank == "noise":
        return Sighting(meaning, facts, found.template)
    if not meaning.causes:
        return None
    ranks = [
        meaning.rank,
        "warning" if around.warned and meaning.rank == "error" else "cause",
        "effect" if signature is not found.signature else "cause",  # A bare number yields to any message.
        "mention" if around.in_prose else "cause",
        "hint" if around.in_source else "cause",  # A traceback also prints `raise` statements that did not run.
    ]
    return Sighting(replace(meaning, rank=max(ranks, key=RANKS.index)), facts, found.template)


def _by_number(found: SignatureMatch, page: LogPage, clues: Mapping[str, str]) -> Signature | None:
    """CUDA 10.1 renumbered its errors and reused some numbers, so one that comes with a message is passed over."""
    if re.match(r"\)? ?: ?[A-Za-z]", page.text[found.match.end : found.match.end + 6]):
        return None
    version = numbers(cuda_version(clues.get("cuda", "")))
    for column in ("number", "old_number") if not version else ("number",) if version >= (10, 1) else ("old_number",):
        for row in table("cuda_errors"):
            if row[column] == found.match.fields["number"]:
                return catalogue().signatures[row["signature"]]
    return None
