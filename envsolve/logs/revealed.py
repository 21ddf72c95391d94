"""The environment that a log reveals: a pasted listing, or else the versions in its paths and banners."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from envsolve.formats.context import Context
from envsolve.formats.listing import read as listing
from envsolve.formats.present import resolved_steps
from envsolve.logs.page import LogPage
from envsolve.logs.signatures import catalogue
from envsolve.matrix.catalogue import Matrix
from envsolve.model.errors import InputError
from envsolve.model.spec import Mention, Pin, Spec, Variant
from envsolve.model.text import Document
from envsolve.model.versions import canonical

_VERSION = r"(?P<version>\d{1,4}\.\d{1,4}[\w.]{0,30}?(?:(?:\+|%2B)\w{1,20})?)"
_NAMED = rf"(?<![\w.-])(?P<name>[A-Za-z][\w-]{{0,50}}?)-{_VERSION}"
# Each pattern stands under a word that it needs.
_FILE_NAMES = {
    ".whl": rf"{_NAMED}-(?:\d\w{{0,9}}-)?(?:cp|py)\d[\w.-]{{1,160}}\.whl(?!\.metadata| is not)",
    "-packages": rf"{_NAMED}(?:-py\d[\w.-]{{1,40}})?\.(?:egg|dist-info)",
}


def spec(page: LogPage, name: str, matrix: Matrix, whole: bool, platform: str) -> Spec | None:
    """Its document has the log's own line numbers, unless the log was too large to keep whole."""
    document = _document(page, name) if whole else Document(f"{name} (excerpt)", "\n".join(t for _, t in page.lines))
    python = _python(document)
    with suppress(InputError):
        pasted = listing.read(document, Context(matrix=matrix))
        variant = pasted.variants[0]
        filled = variant._replace(python=variant.python or python, platform=variant.platform or platform)
        return replace(pasted, variants=(filled,))
    pins = {pin.name: pin for pin in _pins(document) if matrix.role(pin.name, "pip")}
    image = _image(document)
    if not pins and not image:
        return None
    steps = resolved_steps(list(pins.values()), partial=True) if pins else ()
    variant = Variant(steps, image=image, python=python, platform=platform)
    return Spec(document.path, "listing", (variant,), {document.path: document})


def _document(page: LogPage, name: str) -> Document:
    lines = dict(page.lines)
    return Document(name, "\n".join(lines.get(number, "") for number in range(1, max(lines, default=0) + 1)))


def _pins(document: Document) -> Iterator[Pin]:
    """Of two pins of one name, the later is the surer."""
    text = document.text
    for banner in catalogue().banners:
        for found in re.finditer(banner["pattern"], text) if banner["word"] in text else ():
            yield _pin(document, banner.get("package") or found["name"], found)
    seen = [found for word, pattern in _FILE_NAMES.items() if word in text for found in re.finditer(pattern, text)]
    for line in re.finditer(r"Successfully installed [^\n]{1,20000}", text):
        seen += re.compile(rf"{_NAMED}(?!\S)").finditer(text, *line.span())
    yield from (_pin(document, found["name"], found) for found in seen)


def _pin(document: Document, name: str, found: re.Match[str]) -> Pin:
    version = found["version"].replace("%2B", "+").lower()
    return Pin(canonical(name), "pip", f"=={version}", span=document.span(*found.span("version")))


def _python(document: Document) -> Mention | None:
    found = re.search(r"python([23]\.\d{1,2})/(?:site|dist)-packages", document.text)
    return Mention(f"=={found[1]}.*", document.span(*found.span(1))) if found else None


def _image(document: Document) -> Mention | None:
    found = re.search(catalogue().patterns["ngc-banner"], document.text)
    if not found:
        return None
    return Mention(f"nvcr.io/nvidia/{found[1].lower()}:{found[2]}-py3", document.span(*found.span(2)))
