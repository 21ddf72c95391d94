"""The nvcc releases that a package's own source refuses, from `data/source_builds.csv` and the `same-nvcc` trait."""

from collections.abc import Iterator
from typing import NamedTuple

from envsolve.matrix import cuda
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.labels import tagged_version
from envsolve.model.findings import Evidence
from envsolve.model.stack import Extension, Package, Stack
from envsolve.model.versions import major, minor, numbers, order
from envsolve.needs.between import is_patched

_NEWEST = "9999"


class Refusal(NamedTuple):
    cause: str
    evidence: Evidence
    certain: bool
    """False for a checkout at no release's tag, which is often a fork or patched for this very reason, and
    for one that the recipe edits."""


def has_trait(package: Package, name: str) -> bool:
    """Whether this release has a trait that `NAME-from=V` may limit. An unknown release counts as the newest."""
    version = package.version or tagged_version(package.pin.url if package.pin else "") or _NEWEST
    stated = name in package.kind.traits or package.kind.trait(name)
    return bool(stated) and order(version) >= order(package.kind.trait(f"{name}-from") or "0")


def refusals(extension: Extension, stack: Stack, matrix: Matrix) -> Iterator[Refusal]:
    package, nvcc, torch = extension.package, extension.nvcc, extension.torch
    if not (nvcc and nvcc.version):
        return
    address = package.pin.url if package.pin else ""
    version = package.version or tagged_version(address)
    certain = bool(version or not address) and not is_patched(package, stack)
    has = f"{nvcc.holder} has {minor(nvcc.version)}"
    for row in matrix.rows("source_builds", package.project, version or _NEWEST * bool(address)):
        first, last = row["cuda_from"], row["cuda_to"]
        too_old = numbers(nvcc.version) < numbers(first)[: len(numbers(nvcc.version))]
        if too_old or major(nvcc.version) > int(last or _NEWEST):
            span = f"{first} to {last}" if first and last else f"{first} or newer" if first else f"{last} or older"
            claim = f"{package.name} {version}".rstrip() + f" compiles with CUDA {span}"
            yield Refusal(f"{claim}, and {has}", cuda.evidence(claim, row), certain)
    if "same-nvcc" in package.kind.traits and torch and min(len(numbers(torch.cuda)), len(numbers(nvcc.version))) > 1:
        row = next(row for row in matrix.table("packages") if row["project"] == package.project)
        if major(torch.cuda) == major(nvcc.version) and minor(torch.cuda) != minor(nvcc.version):
            claim = f"{package.name} compiles its CUDA code only with the nvcc of {torch.name}'s CUDA"
            yield Refusal(f"{claim} {minor(torch.cuda)}, and {has}", cuda.evidence(claim, row), certain=False)
