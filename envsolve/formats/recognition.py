"""Which reader a document needs. Content decides; the name counts only for a file that shows too little."""

from __future__ import annotations

import os
import re
from itertools import islice

from envsolve.formats.context import Context
from envsolve.model.errors import InputError
from envsolve.model.text import Document

SAMPLE = 2**18
"""How many characters are looked at."""

_LOCK = (
    r"(?m)^(?:[ \t]{0,16}@explicit\b|\[\[packages?\]\]|lock-version[ \t]*=|[ \t]{1,16}content_hash:"
    r"|version:[ \t]*\d+[ \t]*\n(?:(?:#.*)?\n){0,20}(?:environments|metadata|platforms):)"
)
_PIXI = r"\[(?:workspace|(?:pypi-)?dependencies|(?:feature|target)\.[^\]\n]{1,200})\]"
_PYPROJECT = r"\[\[?[ \t]*(?:project|tool|build-system|dependency-groups)[ \t]*[.\]]"
_FROM = r"from[ \t]+(?:--\S+[ \t]+)*(?:[^\s\\]+(?:[ \t]+as[ \t]+\S+)?[ \t]*(?:#.*|\\)?|\\)$"
_SIGNS_OF_A_PASTE = ("pip freeze", "pip3 freeze", "pip list", "conda list", "[pip", "used to build", "cupy version")


def recognise(document: Document) -> str:
    """The name of the reader's module; empty when the document is no spec."""
    return by_content(document) or _by_name(document)


def by_content(document: Document) -> str:
    """Like `recognise`, for a file whose name is no reason to take it for a spec."""
    text = _sample(document)
    if _starts_like_dockerfile(text):
        return "dockerfile"
    structured = _by_structure(text)
    first = re.search(r"(?m)^[ \t]{0,80}([^#`\s].*)", text)
    if structured and first and re.match(r"""[\[{%@]|---|["']?[\w.-]+["']?[ \t]*[:=]""", first[1]):
        return structured
    kind = structured or ("requirements" if _is_requirements(text) else "")
    return "listing" if (not kind or _looks_pasted(text)) and _is_listing(document) else kind


def _sample(document: Document) -> str:
    return document.text[:SAMPLE].replace("\r\n", "\n").replace("\r", "\n").lower()


def _by_structure(text: str) -> str:
    if "[" in text and _has_line(text, _PYPROJECT):
        names_channels = re.search(r"(?m)^\[project\][^\[]{0,2000}(?:\[[^\[]{0,2000}){0,8}?^channels[ \t]*=", text)
        is_pixi = (names_channels or _has_line(text, _PIXI)) and not _has_line(text, r"\[(?:tool\.pixi|build-system)")
        return "pixi" if is_pixi and _has_line(text, r"(?:channels|platforms)[ \t]*=") else "pyproject"
    if any(word in text for word in ("@explicit", "[[package", "version", "content_hash")) and re.search(_LOCK, text):
        return "locks"
    if "[" in text and _has_line(text, _PIXI) and _has_line(text, r"(?:channels|platforms)[ \t]*="):
        return "pixi"
    if "dependencies" not in text:
        return ""
    if re.search(r"""(?m)^(?:\{.{0,400}?)?["']?dependencies["']?[ \t]*:""", text):
        return "environment"
    indented = _has_line(text, r'"?channels"?[ \t]*:') and _has_line(text, r'"?dependencies"?[ \t]*:')
    return "environment" if indented else ""


def _has_line(text: str, pattern: str) -> bool:
    return re.search(rf"(?m)^[ \t]{{0,16}}(?:{pattern})", text) is not None


def _starts_like_dockerfile(text: str) -> bool:
    """Only comments and `ARG` may come before a Dockerfile's first `FROM`."""
    continued = False
    for match in re.finditer(r"\S.*", text):
        line = match[0][:1000].rstrip()
        if not line.startswith("#"):
            if not continued and not re.match(r"arg\s", line):
                return line.startswith("from") and re.match(_FROM, line) is not None
            continued = line.endswith(("\\", "`"))
    return False


def _is_requirements(text: str) -> bool:
    """Most lines are requirements, and one of them is more than a word that might be anything."""
    from envsolve.formats.requirements.read import logical_lines, written_for_conda

    lines = [line for _, line in islice(logical_lines(text), 200)]
    exported = sum(1 for line in lines if line.count("=") == 2 and re.fullmatch(r"[^=\s]+=[^=\s*]+=[^=\s*]+", line))
    if exported * 2 > len(lines):
        return False
    if written_for_conda(text):
        return True
    readable = [line for line in lines if _is_entry(line)]
    return len(readable) * 2 > len(lines) and any(map(_is_telling, readable))


def _is_entry(line: str) -> bool:
    from envsolve.formats.syntax.pip_syntax import parse_requirement

    try:
        return bool(re.match(r"--[a-z-]{3}|-[rceif]", line) or parse_requirement(line.partition(" --")[0], None))
    except ValueError:
        return False


def _is_telling(line: str) -> bool:
    if re.search(r"^-[rce][ \t]|^--(?:extra-)?index-url|(?:[=<>~]=|[<>]) ?\d|git\+|\.whl\b", line):
        return True
    from envsolve.matrix.packages import kind

    return kind(re.split(r"[\[;\s]", line)[0], "pip") is not None


def _looks_pasted(text: str) -> bool:
    """A command or a report stands outside the comments, or a code fence holds nothing but exact pins."""
    if not any(sign in text for sign in (*_SIGNS_OF_A_PASTE, "```")):
        return False
    lines = [line for line in text.split("\n") if not line.lstrip().startswith("#")]
    if any(sign in line for line in lines for sign in _SIGNS_OF_A_PASTE):
        return True
    frozen = all("==" in line or " @ " in line or not _is_entry(line) for line in lines)
    return frozen and "dependencies:" not in text and any(line.startswith("```") for line in lines)


def _is_listing(document: Document) -> bool:
    from envsolve.formats.listing import read as listing

    try:
        listing.read(Document(document.path, document.text[:SAMPLE]), Context())
    except InputError as error:
        return error.cause != listing.ABSENT
    return True


def _by_name(document: Document) -> str:
    """A file named like a spec gets that reader, which can then say what is wrong with it."""
    name = os.path.basename(document.path).lower()
    if "dockerfile" in name or "containerfile" in name:
        return "dockerfile"
    if name in ("pyproject.toml", "pixi.toml"):
        return name.removesuffix(".toml")
    if name.endswith(".lock") or name.startswith(("pylock.", "conda-lock.")):
        return "locks"
    if name.endswith((".yml", ".yaml")):
        return "environment"
    from envsolve.formats.requirements.read import logical_lines

    lines = [line for _, line in islice(logical_lines(_sample(document)), 200)]
    near_miss = any(re.match(r"[\w.-]+[ \t]*(?:[=<>~!]+ ?|[ \t])\d", line) for line in lines)
    if is_named_like_requirements(document.path):
        return "requirements" if not lines or near_miss or any(map(_is_entry, lines)) else ""
    return "requirements" if name == "-" and lines and all(map(_is_entry, lines)) else ""


def is_named_like_requirements(path: str) -> bool:
    folder, name = os.path.split(path.lower())
    return bool(re.search(r"requir|constraint|^reqs?\b", name)) or os.path.basename(folder) == "requirements"
