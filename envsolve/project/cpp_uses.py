"""Uses of removed headers and macros in C++ and CUDA source."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from envsolve.project.python_uses import ApiHit, Row

_NOT_CODE = re.compile(
    r"""(\#[ \t]*include[ \t]*"[^"\r\n]*")|//[^\r\n]*|/\*[\s\S]*?(?:\*/|\Z)"""
    r"""|"[^"\\\r\n]*(?:\\[\s\S][^"\\\r\n]*)*"?|'\\?.'"""
)
_CONDITIONAL = re.compile(r"#[ \t]*(if|elif|endif)([^\r\n]*)")
_ASKS_VERSION = re.compile(r"(?i)^\s+0\s*$|torch_version|version_[gl]e|__has_include|(?:py)?torch_m(?:aj|in)or")
_FORMS = {
    "include": r"""#[ \t]*include[ \t]*[<"]({})[>"]""",
    "name": r"\b({})\b",
    "dispatch-on-type": r"\b(?:{})\w{{0,40}}\s*\([^()]{{0,200}}?(?:\.|->)(type\(\))\s*,",
}


def hits(text: str, rows: Sequence[Row]) -> Iterator[ApiHit]:
    rows = [row for row in rows if any(name in text for name in row["pattern"].split())]
    if not rows:
        return
    code = _NOT_CODE.sub(lambda match: match[1] or " " * len(match[0]), text)
    own = set(re.findall(r"#[ \t]*(?:define|ifdef|ifndef)[ \t]+(\w+)", code))
    guarded = _guarded(code)
    for row in rows:
        pattern = _FORMS[row["form"]].format("|".join(map(re.escape, row["pattern"].split())))
        for match in re.finditer(pattern, code):
            if match[1] not in own and bisect_right(guarded, match.start()) % 2 == 0:
                api = f"Tensor.type() in {row['pattern']}*" if row["form"] == "dispatch-on-type" else match[1]
                yield ApiHit(row, api, *match.span(1))


def _guarded(code: str) -> list[int]:
    """Where the stretches under `#if 0` or a test of the version start and end, in turn."""
    edges: list[int] = []
    depth = guarded_at = 0
    for directive in _CONDITIONAL.finditer(code):
        depth += directive[1] == "if"
        if directive[1] == "endif":
            if guarded_at and guarded_at == depth:
                edges.append(directive.end())
                guarded_at = 0
            depth = max(0, depth - 1)
        elif depth and not guarded_at and _ASKS_VERSION.search(directive[2]):
            edges.append(directive.start())
            guarded_at = depth
    return edges
