"""What a log gives away about the machine and the packages, wherever in it that stands."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

from envsolve.logs.facts import capability
from envsolve.logs.page import LogPage
from envsolve.logs.signatures import catalogue
from envsolve.logs.templates import TemplateMatch
from envsolve.matrix.gpus import find, is_alias
from envsolve.matrix.tables import table
from envsolve.model.errors import InputError
from envsolve.model.machine import Gpu

_LOG_WIDE = frozenset({"sm", "archs", "oldest", "newest", "cuda", "driver", "driver_cuda", "nvcc", "framework_version"})
"""Fields that hold for the whole log, whichever message states them."""
_BUILT_FOR = re.compile(r"- (\d{1,2})\.(\d) which supports hardware cc")
_CUDA_TAG = re.compile(r"(?:\+cu|whl/cu|_cuda)(\d{1,2})\.?(\d)(?![\dx])")
_GPU = re.compile(
    r"(?<![\w#/.+-])(?:(?i:rtx|gtx|geforce|quadro|titan|tesla|jetson)|(?i:[ahv]100)|(?:G?[ABH]\d{2,3}G?|[KP]\d{2,3}|L40S?|[LT]4)\b)"
    r"[\w-]{0,20}(?: (?!(?:and|or|but|on|to)\b)[\w-]{1,20}){0,4}"
)
_MENTIONS = 30
_CLAUSE_END = re.compile(r"[.,;!?] | (?:but|while|however|whereas) ", re.IGNORECASE)
_WORKS = re.compile(r"(?i)\b(?:works|worked|fine|successfully)\b")
_FAILS = re.compile(r"(?i)\b(?:not|never|no longer|fail\w*|error)\b|n['\u2019]t\b")


def gather(page: LogPage, matches: Iterable[TemplateMatch], gpus: Sequence[Gpu]) -> dict[str, str]:
    """The first statement of each fact wins, and those in error messages come before the rest."""
    clues: dict[str, str] = {}
    for match in sorted(matches, key=lambda match: match.start):
        clues = {name: value for name, value in capability(match.fields).items() if name in _LOG_WIDE} | clues
    for clue in catalogue().clues:
        for template in clue.templates:
            if first := next(iter(page.find(template)), None):
                clues = {**capability(first.fields), **clue.sets, **clues}
    if built := _BUILT_FOR.findall(page.folded):
        clues.setdefault("archs", " ".join(f"sm_{major}{minor}" for major, minor in built))
    if tag := _CUDA_TAG.search(clues.get("framework_version") or page.folded):
        clues.setdefault("cuda", f"{tag[1]}.{tag[2]}")
    return _with_gpu(clues, gpus)


def _with_gpu(clues: dict[str, str], gpus: Sequence[Gpu]) -> dict[str, str]:
    """Add the GPU's name and capability, where the log leaves no doubt which GPU is meant."""
    if (sm := re.sub(r"\D", "", clues.pop("sm", ""))) in {row["sm"] for row in table("architectures")}:
        clues["sm"] = sm
    meant = [gpu for gpu in gpus if clues.get("sm") in (None, str(gpu.arch.sm))]
    if len({gpu.arch for gpu in meant}) == 1:
        clues = {"gpu": meant[0].name, "sm": str(meant[0].arch.sm), **clues}
    return clues


def named_gpus(page: LogPage) -> list[Gpu]:
    """The GPUs that the text names, in its order. Left out are one that is said to work, and an ambiguous name."""
    gpus: list[Gpu] = []
    mentions = islice(_GPU.finditer(page.text), _MENTIONS)
    for mention in dict.fromkeys(found[0] for found in mentions if not _said_to_work(page, found.start())):
        ends = [word.end() for word in re.finditer(r"[^ -]+", mention)]
        if name := next((mention[:end] for end in reversed(ends) if is_alias(mention[:end])), None):
            with suppress(InputError):
                gpus.append(find(name))
    return list(dict.fromkeys(gpus))


def _said_to_work(page: LogPage, place: int) -> bool:
    before, after = page.around(place, place, after=0), page.text[place : place + 200].partition("\n")[0]
    clause = _CLAUSE_END.split(before)[-1] + _CLAUSE_END.split(after)[0]
    return bool(_WORKS.search(clause)) and not _FAILS.search(clause)
