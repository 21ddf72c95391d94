"""From a stream of bytes to findings."""

from __future__ import annotations

import codecs
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from envsolve.logs.clues import gather, named_gpus
from envsolve.logs.frames import PROJECT, Tracebacks
from envsolve.logs.page import LogPage
from envsolve.logs.sieve import Excerpt, sift
from envsolve.logs.sightings import Sighting, matches, sightings
from envsolve.logs.signatures import catalogue
from envsolve.matrix.catalogue import Matrix, load
from envsolve.model.errors import InputError
from envsolve.model.findings import Evidence, Finding, Severity
from envsolve.model.machine import Gpu
from envsolve.model.spec import Spec
from envsolve.model.text import Span

_UNNAMED = "<log>"
_MOST = 4
"""How many separate troubles are reported."""


@dataclass(frozen=True, slots=True)
class ParsedLog:
    findings: tuple[Finding, ...] = ()
    """The likeliest cause, the other candidates for that message (they share its span), then any other trouble."""
    lines: Mapping[int, str] = field(default_factory=dict)
    """The cleaned text of each line that a span points to. Spans count their columns within it."""
    spec: Spec | None = None
    gpus: tuple[str, ...] = ()
    driver: str = ""


def diagnose(text: str, matrix: Matrix | None = None) -> tuple[Finding, ...]:
    """The causes of the errors in a text, likeliest first; empty when none is recognised."""
    excerpt = _excerpt(io.BytesIO(codecs.BOM_UTF8 + text.encode("utf-8", "replace")), _UNNAMED)
    return _read(LogPage(excerpt.pieces), excerpt, _UNNAMED, matrix or load(), ())[0].findings


def read_log(stream: BinaryIO, name: str, matrix: Matrix | None = None, declared: Sequence[Gpu] = ()) -> ParsedLog:
    """Name the causes of a log of any size, and say what it reveals of the environment and the machine.

    The `declared` GPUs count when the log names none.
    """
    from envsolve.logs import revealed

    matrix = matrix or load()
    excerpt = _excerpt(stream, name)
    page = LogPage(excerpt.pieces)
    reading, clues = _read(page, excerpt, name, matrix, declared)
    spec = revealed.spec(page, name, matrix, whole=excerpt.tallies is None, platform=clues.get("platform", ""))
    if not spec:
        return reading
    gpus, driver = spec.gpus or reading.gpus, spec.driver or reading.driver
    return replace(reading, spec=replace(spec, gpus=gpus, driver=driver), gpus=gpus, driver=driver)


def _excerpt(stream: BinaryIO, name: str) -> Excerpt:
    known = catalogue()
    messages = (template for signature in known.signatures.values() for template in signature.templates)
    try:
        return sift(stream, name, messages, (template for clue in known.clues for template in clue.templates))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}", name) from None


def _read(
    page: LogPage, excerpt: Excerpt, name: str, matrix: Matrix, declared: Sequence[Gpu]
) -> tuple[ParsedLog, dict[str, str]]:
    found = matches(page)
    gpus = named_gpus(page)
    clues = gather(page, (each.match for each in found), gpus or declared)
    findings: list[Finding] = []
    lines: dict[int, str] = {}
    for sighting in _separate(sightings(Tracebacks(page, matrix), found, clues)):
        span, line = page.quote(name, sighting.facts.match.start, sighting.facts.match.end)
        if lines.setdefault(span.line, line) != line:
            # Two messages lie far apart on one long line: show both stretches.
            shift = len(lines[span.line]) + 1
            lines[span.line] += " " + line
            span = Span(name, span.line, span.column + shift, span.start + shift, span.end + shift)
        findings += _findings(sighting, span, _how_often(sighting, excerpt), leading=not findings)
    # A thread may name GPUs that work, too; the one that failed is that whose capability the log prints.
    failed = [clues["gpu"]] if "gpu" in clues else [f"sm_{clues['sm']}"] if "sm" in clues else []
    names = tuple(failed or (gpu.name for gpu in gpus))
    return ParsedLog(tuple(findings), lines, None, names, clues.get("driver", "")), clues


def _separate(ranked: list[Sighting]) -> list[Sighting]:
    """Leave out what an earlier sighting already explains."""
    kept: list[Sighting] = []
    explained: set[str] = set()
    for sighting in ranked:
        codes = {catalogue().causes[name].code for name in sighting.meaning.causes}
        follows = sighting.meaning.rank in ("effect", "mention") or sighting.meaning.fallback
        if not kept or not (follows or codes & explained):
            kept.append(sighting)
            explained |= codes
    return kept[:_MOST]


def _how_often(sighting: Sighting, excerpt: Excerpt) -> str:
    count, exact = sighting.count, excerpt.tallies is None
    tally = (excerpt.tallies or {}).get(sighting.template)
    if tally and tally.kept == count:
        count, exact = tally.total, tally.exact
    return f" ({'' if exact else 'at least '}{count:,} times in the log)" if count > 1 else ""


def _findings(sighting: Sighting, span: Span, how_often: str, leading: bool) -> Iterator[Finding]:
    meaning, facts = sighting.meaning, sighting.facts
    first, *others = (catalogue().causes[name] for name in meaning.causes)
    printed = facts["printed"][:200]
    package = facts.fill(meaning.package or "{owner}")

    def finding(code: str, severity: Severity, label: str, message: str, advice: str) -> Finding:
        return Finding(
            code=code,
            severity=severity,
            message=facts.fill(message),
            help=facts.fill(advice),
            package=package if package not in ("", PROJECT) else None,
            span=span,
            label=label,
            evidence=(Evidence(f'the log says "{printed}"', meaning.basis, meaning.source),),
        )

    message = meaning.message + how_often + (f"; most likely {first.says}" if others else "")
    advice = meaning.help or (facts["culprit"] and first.help_for_package) or first.help
    yield finding(first.code, "error" if leading else "warning", first.label, message, advice)
    for cause in others if leading else ():
        yield finding(cause.code, "note", cause.label, f"another candidate: {cause.says}", cause.check)
