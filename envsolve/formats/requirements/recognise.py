"""Telling a requirements file from other files. A lone word is a valid requirement, so that alone proves nothing."""

from __future__ import annotations

import os
import re

from envsolve.formats.claims import Claim, Sample
from envsolve.formats.syntax.pip_syntax import parse_requirement
from envsolve.matrix.catalogue import Matrix

_TELLING = re.compile(r"^-[rce][ \t]|^--(?:extra-)?index-url|(?:[=<>~]=|[<>]) ?\d|git\+|\.whl\b")
_EXPORTED = re.compile(r"[^=\s]+=[^=\s*]+=[^=\s*]+$")
_FOR_CONDA = re.compile(r"[\w.:/-]{1,200} ?= ?\d")
_NEAR_MISS = r"^[\w.-]+[ \t]*(?:[=<>~!]+ ?|[ \t])\d|\w[=>]=\d|^pip3? install "


def claim(sample: Sample) -> Claim | None:
    if sample.share(_EXPORTED.match) > 0.5:
        return None
    if written_for_conda(sample.text, sample.matrix):
        return Claim(sample.share(lambda line: _FOR_CONDA.match(line) or _is_entry(line)))
    entries = [line for line in sample.lines if _is_entry(line)]
    telling = (line for line in entries if _TELLING.search(line) or sample.matrix.role(_name(line), "pip"))
    if 2 * len(entries) > len(sample.lines):
        return Claim(len(entries) / len(sample.lines)) if any(telling) else None
    return Claim(count / len(sample.lines)) if (count := len(list(telling))) else None


def is_named(sample: Sample) -> bool:
    lines = sample.lines
    if has_usual_name(sample.document.path):
        near_miss = any(re.search(_NEAR_MISS, line) for line in lines)
        return not lines or near_miss or any(map(_is_entry, lines))
    return sample.name in ("-", "<stdin>") and bool(lines) and all(map(_is_entry, lines))


def has_usual_name(path: str) -> bool:
    folder, name = os.path.split(path.lower())
    return bool(re.search(r"requir|constraint|^reqs?\b", name)) or os.path.basename(folder) == "requirements"


def written_for_conda(text: str, matrix: Matrix) -> bool:
    """Whether a list is one for `conda install --file`, rather than one for pip with `=` mistyped for `==`."""
    text = text[: 2**16].lower().replace("\r", "\n")
    code = re.sub(r"#(?<!\S#).*", "", text)
    lines = code.split("\n")
    single = sum(1 for line in lines if _FOR_CONDA.match(line))
    if single < 2 or single <= code.count("=="):
        return False
    if re.search(r"(?m)^python[\s=<>]|^\S{1,200}(?:::|=\d[^=\s]*=)|^#.*conda (?:create|install)", text):
        return True
    return any(matrix.role(name, "conda") and not matrix.role(name, "pip") for name in map(_name, lines))


def _name(line: str) -> str:
    return re.split(r"[^\w./-]", line, maxsplit=1)[0]


def _is_entry(line: str) -> bool:
    try:
        return bool(re.match(r"--[a-z-]{3}|-[rceif]", line) or parse_requirement(line.partition(" --")[0], None))
    except ValueError:
        return False
