"""The rows of `conda list`, `pip list` and their exports. A row counts by its company, so prose is passed over."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, pairwise

from envsolve.formats.present import project, without_conda_twins
from envsolve.formats.requirements.read import logical_lines
from envsolve.formats.syntax.conda_syntax import channel_name, parse_matchspec
from envsolve.formats.syntax.pip_syntax import parse_requirement
from envsolve.matrix.catalogue import Matrix
from envsolve.model.errors import InputError
from envsolve.model.spec import Gap, Pin
from envsolve.model.text import Document
from envsolve.model.versions import canonical

MAX_ROWS = 20_000

_NAME = r"(?<!\S)(?P<name>[a-z0-9_][\w.+-]{0,100})"
_VERSION = r"v?\d[\w.+!-]{0,80}"
_SAME_LINE = r"[^\S\r\n]{1,200}"
_LINE_END = r"[ \t]{0,200}(?:[\r\n]|\Z)"
_FOLDER = r"(?:/|[a-z]:\\)"
_CONDA_ROW = (
    rf"{_NAME}\s{{1,200}}(?P<version>{_VERSION}|custom)\s{{1,200}}(?P<build>[\w.+]{{1,100}}|<pip>)(?!\S)"
    rf"(?!{_SAME_LINE}\d+\.\d)"
    rf"(?:(?:{_SAME_LINE}|\s{{1,200}}(?=https?:|pypi\s|conda-forge\s))"
    rf"(?P<channel>[a-z<][^\s,]{{0,300}})(?!\S)(?!{_SAME_LINE}(?:v?\d|custom\s)))?"
)
_SURE_BUILD = r"[\w.+]*_\d+(?:_\w+)?|\d+_[a-z]\w*|\w*h[0-9a-f]{7}\w*|<pip>"
_LIKELY_BUILD = r"\d+|\w*_\w*|py\d\w*|main|mkl|openblas|blis|netlib|cuda|cpu|gpu|eigen|mpich|openmpi|nompi"
_CONDA_HEADER = r"\bname\s{1,200}version\s{1,200}build\b(?:\s{1,200}channel\b)?[\s─-]{0,400}"
_PIP_HEADER = (
    r"\bpackage\s{1,200}version\b(?:\s{1,200}(?:editable|project|location|build|installer)\b){0,5}[\s:─-]{1,800}"
)
_PIP_ROW = (
    rf"{_NAME}{_SAME_LINE}\(?(?P<version>{_VERSION})\)?(?!\S)"
    rf"(?:{_SAME_LINE}\d+\w{{0,40}}(?={_LINE_END}|{_SAME_LINE}{_FOLDER}))?"
    rf"(?:(?:{_SAME_LINE}{_FOLDER}\S{{0,400}}(?: [^\s\\/]{{0,80}}[\\/]\S{{0,400}}){{0,4}}){{1,2}}"
    rf"(?:{_SAME_LINE}[a-z]{{2,12}}(?:{_SAME_LINE}\d[\d.]{{0,12}})?(?={_LINE_END}))?)?"
)
_EXPORT_ROW = rf"{_NAME}=(?P<version>[\w.+!-]{{1,80}})=(?P<build>[\w.+]{{1,100}})(?!\S)"
_FROZEN_ROW = rf"{_NAME}(?:===?{_VERSION}| @ [a-z+]{{3,12}}://\S{{1,2000}})(?!\S)"
_JSON_LIST = r'(?m)^\[\s{0,80}\{(?=[^{}]{0,2000}?"name"\s{0,8}:)(?=[^{}]{0,2000}?"version"\s{0,8}:)'
_NOT_PACKAGES = frozenset({"cuda", "driver", "gcc", "python", "ubuntu", "windows"})
_RANGE = (
    r"(?m)^[ \t]{0,16}(?P<entry>(?P<name>[\w.-]{1,100})(?:\[[\w,-]{1,80}\])? ?"
    r"[<>~!=]=? ?\d[\w.*+,<>=!~ ]{0,80})(?:#.*)?\r?$"
)

_Run = list[re.Match[str]]


@dataclass(frozen=True, slots=True)
class Rows:
    pins: tuple[Pin, ...]
    gaps: tuple[Gap, ...]
    whole: bool
    """Whether they show every package, which the output of `grep` or of a report does not."""


def rows(document: Document, text: str, matrix: Matrix) -> Rows:
    """`text` is the document's, with its decoration blanked. Of two rows for one package, the first counts."""
    if opening := re.search(_JSON_LIST, document.text):
        from envsolve.formats.listing.json_lists import records

        pins, unreadable = records(document, opening.start())
        return Rows(tuple(_limited(iter(pins), document)), tuple(unreadable), True)
    from_conda = _limited(chain(_conda_table(document, text), _conda_export(document, text)), document)
    taken = {pin.span.start for pin in from_conda if pin.span}
    from_pip = _limited(chain(_frozen(document, text), _pip_table(document, text, taken, matrix)), document)
    conda = [pin for pin in from_conda if pin.ecosystem == "conda"]
    by_pip = [pin for pin in from_conda if pin.ecosystem == "pip"]
    overlaid = {pin.name for pin in by_pip}
    own = {id(pin) for pin in without_conda_twins(from_pip, conda, matrix)}
    distinct: dict[tuple[str, str], Pin] = {}
    for pin in (*conda, *(pin for pin in from_pip if id(pin) in own or pin.name in overlaid), *by_pip):
        distinct.setdefault((pin.ecosystem, pin.name), pin)
    filtered = re.search(r"(?i)\[(?:pip3?|conda)\]|\bgrep\b|\bfindstr\b", document.text)
    complete = ("conda", "python") in distinct or ("pip", "pip") in distinct or _has_header(text)
    if not complete and not any(matrix.role(pin.name, pin.ecosystem) for pin in distinct.values()):
        return Rows((), (), False)  # Manuals and logs are full of lines that look like rows.
    whole = complete and not filtered
    gaps = {gap.span.line: gap for gap in _gaps(document, text, [*from_conda, *from_pip])}
    listed = {project(pin, matrix) for pin in distinct.values()}
    gaps |= {gap.span.line: gap for gap in _requirements_beside(document, text, listed, matrix)}
    return Rows(tuple(distinct.values()), tuple(gaps.values()), whole)


def _requirements_beside(document: Document, text: str, listed: set[str], matrix: Matrix) -> Iterator[Gap]:
    """A requirement on a GPU package that no row shows must not pass for prose."""
    for line in islice(re.finditer(_RANGE, text), MAX_ROWS):
        name = canonical(line["name"])
        role = matrix.role(name, "pip") or matrix.role(name, "conda")
        if role and role.role not in ("dependency", "provider") and role.project not in listed:
            span = document.span(line.start("entry"), line.start("entry") + len(line["entry"].rstrip()))
            yield Gap("unreadable", "a requirement, and not a row of the listing", span)


def _limited(pins: Iterator[Pin], document: Document) -> list[Pin]:
    first = list(islice(pins, MAX_ROWS + 1))
    if len(first) > MAX_ROWS:
        raise InputError(f"more than the limit of {MAX_ROWS:,} rows for a listing", document.path)
    return first


def _has_header(text: str) -> bool:
    return re.search(rf"(?i){_CONDA_HEADER}|{_PIP_HEADER}|\bpip3? freeze", text) is not None


def _runs(matches: Iterator[re.Match[str]], text: str) -> Iterator[_Run]:
    """Rows that follow each other, with nothing but space or list marks between them."""
    run: _Run = []
    for match in islice(matches, MAX_ROWS + 1):
        if run and text[run[-1].end() : match.start()].strip(" \t\r\n-,"):
            yield run
            run = []
        run.append(match)
    if run:
        yield run


def _ends(pattern: str, text: str) -> set[int]:
    return {match.end() for match in re.finditer(pattern, text, re.IGNORECASE)}


def _conda_table(document: Document, text: str) -> Iterator[Pin]:
    headers = _ends(_CONDA_HEADER, text)
    begun = False
    for run in _runs(_conda_rows(text), text):
        sure = run[0].start() in headers or any(re.fullmatch(_SURE_BUILD, row["build"].lower()) for row in run)
        if sure or (_in_columns(run[0]) and (begun or run[0]["channel"] or len(run) > 1)):
            begun = True
            yield from (_conda_pin(document, row, row["channel"] or "") for row in run)


def _conda_rows(text: str) -> Iterator[re.Match[str]]:
    search, position = re.compile(_CONDA_ROW, re.IGNORECASE).search, 0
    while row := search(text, position):
        build = row["build"].lower()
        on_one_line = not re.search(r"[\r\n]", text[row.start() : row.end("build")])
        likely = re.fullmatch(_LIKELY_BUILD, build) or (_in_columns(row) and row["channel"])
        if not row["name"].isdigit() and (re.fullmatch(_SURE_BUILD, build) or (likely and on_one_line)):
            yield row
            position = row.end()
        else:
            position = row.end("name")


def _in_columns(row: re.Match[str]) -> bool:
    return row.start("version") - row.end("name") > 1 or row.string[row.end("name")] == "\t"


def _conda_pin(document: Document, row: re.Match[str], channel: str) -> Pin:
    name, version, build = row["name"].lower(), row["version"].lower(), row["build"].lower()
    span = document.span(row.start(), row.end("build"))
    if build in ("pypi_0", "<pip>", "dev_0") or channel.lower() == "pypi":
        return Pin(canonical(name), "pip", f"=={version}", span=span)
    source = "" if channel.startswith("<") else channel_name(channel)
    return Pin(name, "conda", f"=={version}", build, source, span=span)


def _conda_export(document: Document, text: str) -> Iterator[Pin]:
    candidates = islice(re.finditer(_EXPORT_ROW, text, re.IGNORECASE), MAX_ROWS + 1)
    found = [row for row in candidates if not _in_command_or_comment(row)]
    yield from (_conda_pin(document, row, "") for row in found)
    lines = list(logical_lines(text)) if found else []
    if 2 * len(found) > len(lines):  # Nothing but an export, where some rows may have been edited by hand.
        starts = {row.start() for row in found}
        for start, line in lines:
            if start not in starts and (" " not in line or "=" in line):
                with suppress(ValueError):
                    yield parse_matchspec(line, document.span(start, start + len(line)))


def _in_command_or_comment(row: re.Match[str]) -> bool:
    before = re.split(r"[\r\n]", row.string[max(0, row.start() - 300) : row.start()])[-1]
    return "install " in before.lower() or (before.lstrip().startswith("#") and "platform:" not in before)


def _pip_table(document: Document, text: str, taken: set[int], matrix: Matrix) -> Iterator[Pin]:
    headers = _ends(_PIP_HEADER, text)
    matches = (row for row in re.finditer(_PIP_ROW, text, re.IGNORECASE) if row.start() not in taken)
    begun = False
    for run in _runs(matches, text):
        alone = [row for row in run if _alone_on_line(row) and "." in row["version"]]
        if run[0].start() in headers:
            begun, alone = True, run
        elif not alone or not ((begun and _in_columns(alone[0])) or _is_pip_list(run, alone, matrix)):
            continue
        for row in alone:
            span = document.span(row.start(), row.end("version"))
            yield Pin(canonical(row["name"]), "pip", f"=={row['version'].lower()}", span=span)


def _is_pip_list(run: _Run, alone: _Run, matrix: Matrix) -> bool:
    """Without its header, a list has to differ from a table of figures and from "Ubuntu 20.04, CUDA 11.3"."""
    names = {canonical(row["name"]) for row in run}
    only_condas = any(matrix.role(name, "conda") and not matrix.role(name, "pip") for name in names)
    if names & _NOT_PACKAGES or only_condas or not (len(alone) > 2 or _in_columns(alone[0])):
        return False
    return "pip" in names or any(matrix.role(name, "pip") for name in names)


def _alone_on_line(row: re.Match[str]) -> bool:
    before = row.string[max(0, row.start() - 40) : row.start()].rstrip(" \t-")
    after = row.string[row.end() : row.end() + 400].lstrip(" \t")
    return before[-1:] in "\r\n" and after[:1] in "\r\n"


def _frozen(document: Document, text: str) -> Iterator[Pin]:
    for run in _runs(re.finditer(_FROZEN_ROW, text, re.IGNORECASE), text):
        if _in_command_or_comment(run[0]):
            continue
        for row in run:
            tagged = document.text[max(0, row.start() - 8) : row.start()].lower().rstrip().endswith(("[pip]", "[pip3]"))
            if tagged or len(run) > 2 or _alone_on_line(row):
                span = document.span(*row.span())
                try:
                    yield parse_requirement(row[0], span)
                except ValueError:  # Versions from before PEP 440 still get installed.
                    yield Pin(canonical(row["name"]), "pip", "===" + row[0].rpartition("=")[2], span=span)


def _gaps(document: Document, text: str, pins: list[Pin]) -> tuple[Gap, ...]:
    """Lines that interrupt a table, and lines at its edge that start like a row."""
    lines = sorted({line for pin in pins if pin.span for line in (pin.span.line, document.span(pin.span.end, 0).line)})
    inside = {first + 1 for first, second in pairwise(lines) if second == first + 2}
    edges = {line + step for line in lines for step in (-1, 1)} - set(lines)
    gaps = []
    for line in sorted(edges - {0, document.span(len(text), 0).line + 1}):
        start, end = document.line_bounds(line)
        content = text[start:end].strip()
        like_a_row = len(content) < 200 and re.fullmatch(r"[\w.-]+(?:\s?[=<>~!]\S*|\s+\d\S*(?:\s+\S+)?)", content)
        interrupts = line in inside and re.match(r"\w", content) and not re.match(r"(?i)could not|no relevant", content)
        if (like_a_row or interrupts) and not _has_header(content):
            start = text.index(content, start)
            gaps.append(Gap("unreadable", "not a row of the listing", document.span(start, start + len(content))))
    return tuple(gaps)
