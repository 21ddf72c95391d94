"""From what a person, a driver or a cloud calls a GPU to its compute capability."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from envsolve.matrix.tables import rows_holding, table
from envsolve.model.errors import InputError
from envsolve.model.kernels import Arch
from envsolve.model.machine import Gpu

Row = dict[str, str]

_LONGEST_NAME = 120
_MOST_CHOICES = 8
_FILLER = ("nvidia", "geforce", "tesla", "generation", "edition", "design", "with", "gpu")
# Words that tell boards of one model apart, and say nothing of the chip.
_BOARD_WORDS = (
    "gb pci pcie e nvlink dgxs fhhl lc ls ac mega shared oem lhr laptop mobile notebook embedded max q maxq server "
    "workstation dc sff tensor core nvgpu founders"
)
_BOARD_PARTS = r"\d+(g|[gm]i?b)|sxm\d?|(hbm|gddr)\w*|nvl\d*|pg\d+"


class NamedGpu(NamedTuple):
    gpu: Gpu
    platform: str = ""
    """Set when the chip or the instance comes only with one kind of processor other than x86-64."""


def find(text: str) -> Gpu:
    """The GPU that a driver's name, an alias, a compute capability or a cloud instance stands for.

    >>> str(find("rtx3080")), str(find("g5.xlarge")), str(find("8.6"))
    ('NVIDIA GeForce RTX 3080 (sm_86)', 'NVIDIA A10G (sm_86)', 'sm_86')
    """
    return match(text).gpu


@lru_cache(maxsize=1024)
def match(text: str) -> NamedGpu:
    """As `find`, with the platform that the name implies."""
    text = text.strip().strip("'\"")
    if len(text) > _LONGEST_NAME:
        raise InputError(f"unknown GPU {text[:40]!r}...: too long for a name")
    if arch := _capability(text):
        return NamedGpu(Gpu(str(arch), arch, "jetson" if arch.tegra else ""), "linux-aarch64" if arch.tegra else "")
    if text.endswith(("...", "…")):
        return _cut_short(text)
    rows = _called(key(text)) or _instance(text) or _same_model(text)
    if not rows:
        raise InputError(_unknown(text))
    return _choose(text, rows)


@lru_cache(maxsize=1024)
def reported(name: str, arch: Arch | None = None) -> Gpu:
    """A GPU under the name that its driver gave. With the capability given too, the table need not know it."""
    try:
        known = find(name)
    except InputError:
        if not arch:
            raise
        return Gpu(name, arch, "jetson" if arch.tegra else "")
    return Gpu(known.name if name.endswith(("...", "…")) else name, arch or known.arch, known.segment)


def is_alias(text: str) -> bool:
    """Whether the table holds this very name, whatever its case and punctuation."""
    return bool(_called(key(text)))


def key(name: str) -> str:
    """A name as the table's aliases spell it: `NVIDIA GeForce RTX 3080` is `rtx3080`."""
    return "".join(_words(name))


def _words(name: str) -> list[str]:
    name = name.lower()
    for word in _FILLER:
        name = name.replace(word, " ")
    return re.findall(r"[a-z0-9]+", name)


def _capability(text: str) -> Arch | None:
    found = re.fullmatch(r"(?:sm|compute|cc)[_ -]?(\d\d?)\.?(\d)[af]?|(\d\d?)\.(\d)[af]?|(\d)(\d)", text.lower())
    if not found:
        return None
    arch = Arch(*(int(digits) for digits in found.groups() if digits))
    known = [Arch.of(int(row["sm"])) for row in table("architectures")]
    if arch in known or max(known) < arch < Arch(max(known).major + 4, 0):
        return arch
    nearest = sorted(known, key=lambda other: (other.major != arch.major, abs(other.sm - arch.sm)))[:3]
    raise InputError(f"no GPU has compute capability {arch.dotted}; the nearest are {_listed(sorted(nearest))}")


@lru_cache(maxsize=1024)
def _called(alias: str) -> list[Row]:
    """The rows that go by an alias. A row's first alias is its own name, and that outranks the rest."""
    rows = [row for row in rows_holding("gpus", alias) if alias in row["aliases"].split()]
    return [row for row in rows if row["aliases"].split()[0] == alias][:1] or rows


def _instance(text: str) -> list[Row]:
    name = text.lower().removeprefix("ml.").removeprefix("standard_")
    instances = [
        row
        for row in table("cloud_instances")
        if name == row["family"].lower() or (name[:1] == row["pattern"][0] and re.fullmatch(row["pattern"], name))
    ]
    if instances and not any(row["gpu"] for row in instances):
        raise InputError(f"{text!r} has an AMD GPU, which does not run CUDA")
    return [{**gpu, "platform": row["platform"]} for row in instances for gpu in _called(key(row["gpu"]))]


def _same_model(text: str) -> list[Row]:
    """The rows for a name that the table does not hold letter for letter."""
    if rows := next(filter(None, map(_called, _shorter_names(text))), None):
        return rows
    wanted = _model(text)
    longest = max(wanted, key=lambda part: (part.isdigit(), len(part)), default="")
    if len(longest) < 3:
        return []
    return [row for row in table("gpus") if longest in row["aliases"] and _within(wanted, _model(row["name"]))]


def _shorter_names(text: str) -> Iterator[str]:
    """The name without its MIG or vGPU profile, then with less and less said of the board."""
    whole = re.sub(r"(?i)[\s_-]mig([\s_-].*)?$", "", text)
    board, virtual = re.subn(r"(?i)(-\d)?-\d+[abcq](me)?(-shared)?$", "", whole)
    words = _words(board)
    while words:
        yield "".join(words)
        yield "".join(words).removeprefix("grid")
        if virtual:
            yield re.sub(r"(?<=\d)(dx|xm|xs|[dlpx])$", "", "".join(words)).removeprefix("grid")
        if not _is_of_board(words.pop()):
            return
        if len(words) > 1 and words[-1].isdigit() and len(words[-1]) < 3:
            yield "".join(words[:-1])


def _is_of_board(word: str) -> bool:
    return word in _BOARD_WORDS.split() or bool(re.fullmatch(_BOARD_PARTS, word))


def _model(name: str) -> list[str]:
    """The runs of letters and of digits that name the model."""
    return re.findall(r"[a-z]+|\d+", " ".join(word for word in _words(name) if not _is_of_board(word)))


def _within(wanted: list[str], model: list[str]) -> bool:
    rest = iter(model)
    return all(part in rest for part in wanted)


def _cut_short(text: str) -> NamedGpu:
    """nvidia-smi cuts names to fit its table. What is left will do if all that it could be share a capability."""
    stem = text.rstrip(".…").lower().removeprefix("nvidia ")
    rows = [row for row in table("gpus") if row["name"].lower().removeprefix("nvidia ").startswith(stem)]
    if not rows:
        rows = _same_model(re.sub(r"[^\s-]*$", "", stem)) or _same_model(stem)
    if len({row["sm"] for row in rows}) != 1:
        raise InputError(f"the GPU name {text!r} is cut too short to tell the model; `nvidia-smi -L` prints it whole")
    return _choose(text, rows)


def _choose(text: str, rows: list[Row]) -> NamedGpu:
    capabilities = sorted({int(sm) for row in rows for sm in row["sm"].split()})
    if len(capabilities) > 1:
        raise InputError(_ambiguous(text, rows, capabilities))
    segment = Counter(row["segment"] for row in rows).most_common(1)[0][0]
    platforms = {row["platform"] for row in rows}
    gpu = Gpu(_shared_name(text, rows), Arch.of(capabilities[0]), segment)
    return NamedGpu(gpu, platforms.pop() if len(platforms) == 1 else "")


def _shared_name(text: str, rows: list[Row]) -> str:
    """No more than is known: `a100` is `NVIDIA A100`, and not one of its boards."""
    letters = zip(*(row["name"] for row in rows), strict=False)
    shared = "".join(each[0] for each in takewhile(lambda each: len(set(each)) == 1, letters)).rstrip(" -")
    return shared if len(rows) == 1 or _within(_model(text)[:3], _model(shared)) else text


def _ambiguous(text: str, rows: list[Row], capabilities: list[int]) -> str:
    if len(rows) == 1:
        choices = _listed([Arch.of(sm) for sm in capabilities])
        return f"{rows[0]['name']} was sold with different chips; give its compute capability: {choices}"
    plainest = {row["sm"]: row for row in sorted(rows, key=lambda row: len(key(row["name"])), reverse=True)}
    newest_first = sorted(plainest.values(), key=lambda row: -int(row["sm"].split()[0]))[:_MOST_CHOICES]
    choices = _listed([f"{row['name']!r} (sm_{row['sm'].replace(' ', '/')})" for row in newest_first])
    return f"GPU {text!r} is ambiguous: it could be {choices}"


def _unknown(text: str) -> str:
    from difflib import get_close_matches

    aliases = {alias: row["name"] for row in reversed(table("gpus")) for alias in row["aliases"].split()}
    wanted = key(text)
    close = get_close_matches(wanted, aliases, n=12, cutoff=0.6)
    close.sort(key=lambda alias: (sorted(alias) != sorted(wanted), alias[:1] != wanted[:1]))
    suggestions = list({aliases[alias]: alias for alias in reversed(close)}.values())
    suggestions.sort(key=close.index)
    guess = f" (did you mean {_listed(suggestions[:3])}?)" if suggestions else ""
    return f"unknown GPU {text!r}{guess}; a compute capability such as sm_86 will also do"


def _listed(choices: list[str] | list[Arch]) -> str:
    *others, last = map(str, choices)
    return f"{', '.join(others)} or {last}" if others else last
