"""conda's `@EXPLICIT` lists: one package address a line."""

from __future__ import annotations

import os
import re
from collections import Counter
from shlex import quote

from envsolve.formats.context import Context, check_count
from envsolve.formats.locks.lockfile import beside, conda_steps, lock_spec
from envsolve.formats.syntax.conda_syntax import SUBDIR, parse_package_address
from envsolve.formats.syntax.pip_syntax import parse_requirement
from envsolve.model.spec import Gap, Pin, Spec, Variant
from envsolve.model.text import Document

_PIP_COMMENT = re.compile(r"# ?pip +(?=[\w.-]+ *(?:@|===?))")
"""conda-lock keeps pip's packages in comments."""


def read(document: Document, context: Context) -> Spec:
    pins: list[Pin] = []
    gaps: list[Gap] = []
    for line in re.finditer(r"\S[^\r\n]*", document.text):
        pip = _PIP_COMMENT.match(line[0])
        if not pip and line[0].startswith(("#", "@")):
            continue
        start = pip.end() if pip else 0
        text = re.split(r"\s(?:#|--hash)", line[0][start:], maxsplit=1)[0].rstrip()
        span = document.span(line.start() + start, line.start() + start + len(text))
        try:
            if not pip and not text.partition("#")[0].lower().endswith((".conda", ".tar.bz2")):
                raise ValueError("expected the address of a conda package")
            pins.append(parse_requirement(text, span) if pip else parse_package_address(text, span))
        except ValueError as error:
            gaps.append(Gap("unreadable", str(error), span))
        check_count(len(pins) + len(gaps), document.path)
    platform = _platform(document.text)
    manifest = beside(document, "environment.yml", "environment.yaml")
    variant = Variant(conda_steps(pins), platform=platform)
    return lock_spec(document, context, [variant], gaps, manifest, _relock(document, manifest, platform))


def _platform(text: str) -> str:
    if stated := re.search(rf"(?i)#[ \t]?platform:[ \t]*({SUBDIR})", text):
        return stated[1].lower()
    subdirs = Counter(re.findall(rf"/(?!noarch)({SUBDIR})/", text))
    return subdirs.most_common(1)[0][0] if subdirs else ""


def _relock(document: Document, manifest: str, platform: str) -> str:
    own, source = quote(os.path.basename(document.path)), os.path.basename(manifest) or "environment.yml"
    if "conda-lock" in document.text[:200]:
        return f"conda-lock -f {source} -k explicit{platform and ' -p '}{platform} --filename-template {own}"
    return f"conda env create -f {source} -n relocked && conda list -n relocked --explicit > {own}"
