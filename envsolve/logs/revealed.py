"""The environment that a log reveals: a pasted listing, or else the versions in its paths and banners."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from envsolve.formats.context import Context
from envsolve.formats.listing import read as listing
from envsolve.formats.present import resolved_steps
from envsolve.logs.page import Page
from envsolve.matrix.packages import kind
from envsolve.model.errors import InputError
from envsolve.model.spec import Mention, Pin, Spec, Variant
from envsolve.model.text import Document
from envsolve.model.versions import canonical

_VERSION = r"(?P<version>\d{1,4}\.\d{1,4}[\w.]{0,30}?(?:(?:\+|%2B)\w{1,20})?)"
_NAMED = rf"(?<![\w.-])(?P<name>[A-Za-z][\w-]{{0,50}}?)-{_VERSION}"
_VARIANT = r"(?P<version>[\d.]{3,12}\+(?:cu\d{2,3}|cpu))"
# Each pattern under a word that it needs. A bare `torch 2.1.0` is left out: pip's and conda's builds of it differ.
_SEEN = {
    "xFormers was built": rf"(?P<name>PyTorch) \S{{1,40}} with CUDA \w{{1,6}} \(you have {_VARIANT}",
    "orch": rf"(?i)\b(?P<name>(?:py)?torch(?:vision|audio)?)(?: version)?[ :-]{{1,30}}{_VARIANT}(?!\d| with CUDA)",
    "LLM": rf"(?P<name>v?LLM) (?:API server version |engine \(v){_VERSION}(?![\w.+])",
    ".whl": rf"{_NAMED}-(?:\d\w{{0,9}}-)?(?:cp|py)\d[\w.-]{{1,160}}\.whl(?!\.metadata| is not)",
    "-packages": rf"{_NAMED}(?:-py\d[\w.-]{{1,40}})?\.(?:egg|dist-info)",
}
_ALIASES = {"pytorch": "torch", "llm": "vllm"}
_NGC = r"== (PyTorch|TensorFlow|TensorRT) ==[=\s]{1,200}NVIDIA Release (\d\d\.\d\d(?:-tf\d)?)"


def spec(page: Page, name: str, whole: bool, platform: str) -> Spec | None:
    """Its document has the log's own line numbers, unless the log was too large to keep whole."""
    document = _document(page, name) if whole else Document(f"{name} (excerpt)", "\n".join(t for _, t in page.lines))
    python = _python(document)
    with suppress(InputError):
        pasted = listing.read(document, Context())
        variant = pasted.variants[0]
        filled = replace(variant, python=variant.python or python, platform=variant.platform or platform)
        return replace(pasted, variants=(filled,))
    pins = {pin.name: pin for pin in _pins(document) if kind(pin.name, "pip")}
    image = _image(document)
    if not pins and not image:
        return None
    steps = resolved_steps(list(pins.values()), partial=True) if pins else ()
    variant = Variant(steps, image=image, python=python, platform=platform)
    return Spec(document.path, "listing", (variant,), {document.path: document})


def _document(page: Page, name: str) -> Document:
    lines = dict(page.lines)
    return Document(name, "\n".join(lines.get(number, "") for number in range(1, max(lines, default=0) + 1)))


def _pins(document: Document) -> Iterator[Pin]:
    """Of two pins of one name, the later is the surer."""
    text = document.text
    seen = [found for anchor, pattern in _SEEN.items() if anchor in text for found in re.finditer(pattern, text)]
    for line in re.finditer(r"Successfully installed [^\n]{1,20000}", text):
        seen += re.compile(rf"{_NAMED}(?!\S)").finditer(text, *line.span())
    for found in seen:
        name, version = canonical(found["name"]), found["version"].replace("%2B", "+").lower()
        yield Pin(_ALIASES.get(name, name), "pip", f"=={version}", span=document.span(*found.span("version")))


def _python(document: Document) -> Mention | None:
    found = re.search(r"python([23]\.\d{1,2})/(?:site|dist)-packages", document.text)
    return Mention(f"=={found[1]}.*", document.span(*found.span(1))) if found else None


def _image(document: Document) -> Mention | None:
    found = re.search(_NGC, document.text)
    if not found:
        return None
    return Mention(f"nvcr.io/nvidia/{found[1].lower()}:{found[2]}-py3", document.span(*found.span(2)))
