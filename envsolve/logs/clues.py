"""What a log gives away about the machine and the packages, wherever in it that stands."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

from envsolve.logs.page import Page
from envsolve.logs.signatures import catalogue
from envsolve.logs.templates import TemplateMatch
from envsolve.matrix.gpus import find, is_alias
from envsolve.matrix.tables import table
from envsolve.model.errors import InputError
from envsolve.model.machine import Gpu

_LOG_WIDE = frozenset({"sm", "archs", "oldest", "newest", "cuda", "driver", "driver_cuda", "nvcc", "torch"})
"""Fields that hold for the whole log, whichever message states them."""
_BUILT_FOR = re.compile(r"- (\d{1,2})\.(\d) which supports hardware cc")
_CUDA_TAG = re.compile(r"(?:\+cu|whl/cu|_cuda)(\d{1,2})\.?(\d)(?![\dx])")
_GPU = re.compile(
    r"(?<![\w#/.+-])(?:(?i:rtx|gtx|geforce|quadro|titan|tesla|jetson)|(?i:[ahv]100)|(?:G?[ABH]\d{2,3}G?|[KP]\d{2,3}|L40S?|[LT]4)\b)"
    r"[\w-]{0,20}(?: [\w-]{1,20}){0,4}"
)
_MENTIONS = 30


def gather(page: Page, matches: Iterable[TemplateMatch], gpus: Sequence[Gpu]) -> dict[str, str]:
    """The first statement of each fact wins, and those in error messages come before the rest."""
    clues: dict[str, str] = {}
    for match in sorted(matches, key=lambda match: match.start):
        clues = {name: value for name, value in match.fields.items() if name in _LOG_WIDE} | clues
    for clue in catalogue().clues:
        for template in clue.templates:
            if first := next(iter(page.find(template)), None):
                clues = {**first.fields, **clue.sets, **clues}
    if built := _BUILT_FOR.findall(page.folded):
        clues.setdefault("archs", " ".join(f"sm_{major}{minor}" for major, minor in built))
    if tag := _CUDA_TAG.search(clues.get("torch") or page.folded):
        clues.setdefault("cuda", f"{tag[1]}.{tag[2]}")
    return _with_gpu(clues, gpus)


def _with_gpu(clues: dict[str, str], gpus: Sequence[Gpu]) -> dict[str, str]:
    """Add the GPU's name and capability, where the log leaves no doubt which GPU is meant."""
    if "sm_major" in clues:
        clues.setdefault("sm", clues["sm_major"] + clues["sm_minor"])
    if (sm := re.sub(r"\D", "", clues.pop("sm", ""))) in {row["sm"] for row in table("architectures")}:
        clues["sm"] = sm
    meant = [gpu for gpu in gpus if clues.get("sm") in (None, str(gpu.arch.sm))]
    if len({gpu.arch for gpu in meant}) == 1:
        clues = {"gpu": meant[0].name, "sm": str(meant[0].arch.sm), **clues}
    return clues


def named_gpus(page: Page) -> list[Gpu]:
    """The GPUs that the text names, in its order. A name that fits several generations is passed over."""
    gpus: list[Gpu] = []
    for mention in dict.fromkeys(found[0] for found in islice(_GPU.finditer(page.text), _MENTIONS)):
        ends = [word.end() for word in re.finditer(r"[^ -]+", mention)]
        if name := next((mention[:end] for end in reversed(ends) if is_alias(mention[:end])), None):
            with suppress(InputError):
                gpus.append(find(name))
    return list(dict.fromkeys(gpus))
