"""TORCH_CUDA_ARCH_LIST: reading one, and writing one for a set of GPUs."""

from __future__ import annotations

import re
from collections.abc import Iterable

from envsolve.matrix import cuda
from envsolve.matrix.tables import table
from envsolve.model.kernels import Arch, Group, Target
from envsolve.model.versions import numbers

VARIABLE = "TORCH_CUDA_ARCH_LIST"


def builder(version: str) -> tuple[set[str], dict[str, str]]:
    """The values that a torch release accepts, and its row of `torch_extensions.csv`."""
    rows = [row for row in table("torch_extensions") if numbers(row["from"]) <= numbers(version)]
    accepted: set[str] = set()
    for row in rows:
        accepted = (accepted | set(row["adds"].split())) - set(row["drops"].split())
    return accepted, rows[-1]


def values(text: str) -> list[str]:
    """The list's values; none when it holds a family's name or an unknown variable, which are not followed."""
    words = re.split(r"[;\s]+", text.strip("\"'; "))
    return words if all(re.fullmatch(r"\d{1,2}\.\d[af]?(\+PTX)?", word) for word in words) else []


def group(words: Iterable[str]) -> Group:
    targets = {word: Target.parse(word.removesuffix("+PTX").replace(".", "").zfill(2)) for word in words}
    return Group(tuple(targets.values()), tuple(target for word, target in targets.items() if word.endswith("+PTX")))


def serving(gpus: Iterable[Arch], nvcc: str = "", torch: str = "", keep: Iterable[str] = ()) -> str:
    """A list that serves the GPUs, with those of `keep` that the compilers accept. An unknown GPU gets PTX."""
    kit = cuda.toolkit(nvcc) if nvcc else None
    accepted = builder(torch)[0] if torch else None

    def known(word: str) -> bool:
        in_nvcc = not kit or group([word]).sass[0].arch in kit.archs
        return in_nvcc and (accepted is None or word.removesuffix("+PTX") in accepted)

    words = [word for word in keep if known(word)]
    for gpu in gpus:
        earlier = [arch for release in cuda.toolkits() for arch in release.archs if arch < gpu and not arch.tegra]
        options = [gpu.dotted, *(f"{arch.dotted}+PTX" for arch in sorted(set(earlier), reverse=True))]
        if group(words).fit(gpu) != "native" and (word := next(filter(known, options), "")):
            words = [*(other for other in words if other != word.removesuffix("+PTX")), word]
    return ";".join(sorted(set(words), key=lambda word: group([word]).sass))
