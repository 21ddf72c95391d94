"""What surrounds a file that was copied from a terminal or a page. It is blanked, so that offsets still hold."""

from __future__ import annotations

import re

_ENVIRONMENT = r"(?:\([^()\r\n]{1,80}\)[ \xa0]?){0,2}"
_PLACE = r"(?:\[[^\[\]\r\n]{1,160}\]|[\w.-]{1,64}@[\w.-]{1,80}(?:[: ][^\s$#%]{1,200})? ?|(?:ba|z)?sh-[\d.]{1,8})"
_PROMPT = (
    rf"(?m)(?:^|(?<=\r)){_ENVIRONMENT}"
    rf"(?:(?:{_PLACE}[$#%]|(?:~[^\s$]{{0,200}} ?)?\$|[%\u276f\u279c])(?!\S)"
    r"|(?:PS )?[A-Za-z]:\\[^>\r\n]{0,200}>)[^\r\n]*"
)
_FENCE = r"(?m)(?:^|(?<=\r))```\w{0,12}"
_PROMPT_MARKS = ("$", "%", "@", "]#", "sh-", ":\\", "\u276f", "\u279c")


def blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def prompts(text: str) -> list[str]:
    """The lines that hold a shell's prompt, each with the command typed at it."""
    return re.findall(_PROMPT, text) if any(mark in text for mark in _PROMPT_MARKS) else []


def without_surroundings(text: str) -> str:
    """Blank Markdown's fences, and the prompts near either end."""
    if "```" in text:
        text = re.sub(_FENCE, blank, text)
    return _without_prompts(text) if len(text) < 2**16 else _at_ends(text)


def _at_ends(text: str) -> str:
    head, tail = text.find("\n", 2**12) + 1, text.rfind("\n", 0, -(2**12)) + 1
    return _without_prompts(text[:head]) + text[head:tail] + _without_prompts(text[tail:]) if head <= tail else text


def _without_prompts(text: str) -> str:
    return re.sub(_PROMPT, blank, text) if any(mark in text for mark in _PROMPT_MARKS) else text
