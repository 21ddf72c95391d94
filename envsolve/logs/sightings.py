"""Find the known messages on a page, settle what each means, and put the likeliest root cause first."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from envsolve.logs.facts import Facts
from envsolve.logs.page import Page
from envsolve.logs.signatures import RANKS, Signature, catalogue
from envsolve.logs.templates import Template, TemplateMatch
from envsolve.matrix.tables import table
from envsolve.model.versions import numbers

_NUMBER_ONLY = "cuda-error-number"
_WORDINGS = 200
"""How many different wordings of one signature are weighed."""
_TOLD, _HARMLESS = 1, 2
_WARNED = re.compile(r"Warning: |\bWARN(?:ING)?\b|(?:^|: )W(?:\d{4})? |\[W[:\] ]")
_IN_SOURCE = re.compile(r"""(?:raise [\w.]{1,60}\(\s?(?:\d{1,5} )?|\n\d{1,5} )f?["'][^"'\n]{0,80}$""")


@dataclass(frozen=True, slots=True)
class SignatureMatch:
    signature: Signature
    template: Template
    match: TemplateMatch


@dataclass(frozen=True, slots=True)
class Sighting:
    """One meaning, at the first place that shows it."""

    meaning: Signature
    facts: Facts
    template: Template
    count: int = 1


def hits(page: Page) -> list[SignatureMatch]:
    return [
        SignatureMatch(signature, template, match)
        for signature in catalogue().signatures.values()
        for template in signature.templates
        for match in page.find(template)
    ]


def sightings(page: Page, found: list[SignatureMatch], clues: Mapping[str, str]) -> list[Sighting]:
    """By rank, and within a rank in the log's order, since a cause comes before what it sets off."""
    weighed: dict[str, dict[object, Sighting | None]] = {}
    counts: Counter[int] = Counter()
    claimed = bytearray(len(page.text))
    # The longer match is the more specific, and silences those within it, unless they state a cause.
    for hit in sorted(found, key=lambda hit: hit.match.start - hit.match.end):
        start, end = hit.match.start, hit.match.end
        if claimed.find(0, start, end) < 0 and (hit.signature.rank != "cause" or claimed[start] == _HARMLESS):
            continue
        in_source = bool(_IN_SOURCE.search(page.text, max(0, start - 160), start))
        warned = bool(_WARNED.search(page.around(start, start, after=0)))
        wordings = weighed.setdefault(hit.signature.id, {})
        key = (hit.template, in_source, warned, *hit.match.fields.values())
        if key not in wordings and len(wordings) < _WORDINGS:
            wordings[key] = _weigh(hit, Facts(page, hit.match, clues), in_source, warned)
        if sighting := wordings.get(key):
            claimed[start:end] = [_HARMLESS if sighting.meaning.rank == "noise" else _TOLD] * (end - start)
            counts[id(sighting)] += 1
    every = [each for wordings in weighed.values() for each in wordings.values() if each]
    told = [replace(each, count=counts[id(each)]) for each in every if each.meaning.rank != "noise"]
    return sorted(told, key=lambda each: (RANKS.index(each.meaning.rank), each.facts.match.start))


def _weigh(hit: SignatureMatch, facts: Facts, in_source: bool, warned: bool) -> Sighting | None:
    signature = _by_number(facts) if hit.signature.id == _NUMBER_ONLY else hit.signature
    if not signature:
        return None
    meaning = next((case for case in signature.cases if facts.hold(case.when)), signature)
    if meaning.rank == "noise":
        return Sighting(meaning, facts, hit.template)
    if not meaning.causes:
        return None
    # A traceback also prints `raise` statements that did not run; a bare number yields to any message.
    floor = "hint" if in_source else "effect" if signature is not hit.signature else "cause"
    if floor == "cause" and meaning.rank == "error" and warned:
        floor = "warning"
    return Sighting(replace(meaning, rank=max(meaning.rank, floor, key=RANKS.index)), facts, hit.template)


def _by_number(facts: Facts) -> Signature | None:
    """CUDA 10.1 renumbered its errors and reused some numbers, so one that comes with a message is passed over."""
    if re.match(r"\)? ?: ?[A-Za-z]", facts.page.text[facts.match.end : facts.match.end + 6]):
        return None
    version = numbers(facts["cuda"])
    for column in ("number", "old_number") if not version else ("number",) if version >= (10, 1) else ("old_number",):
        for row in table("cuda_errors"):
            if row[column] == facts["number"]:
                return catalogue().signatures[row["signature"]]
    return None
