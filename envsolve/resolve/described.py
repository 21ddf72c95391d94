"""Builds that the matrix does not list, as far as their names describe them."""

from __future__ import annotations

import re
from typing import cast

from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.labels import cuda_in, lacks_cuda, stated_version, torch_in
from envsolve.model.build import Build, Runtime
from envsolve.model.findings import Basis
from envsolve.model.kernels import Group
from envsolve.model.spec import Pin, Step
from envsolve.model.stack import SCANNED, Package, PackageRole
from envsolve.model.versions import order
from envsolve.needs.markers import Interpreter


def from_label(name: str, version: str, label: str, kind: PackageRole, interpreter: Interpreter) -> Build | None:
    """What a local version, a build string or an address says; None when it says nothing."""
    cuda, torch = cuda_in(label), torch_in(label) if kind.base and kind.role != "plugin" else ""
    if not (cuda or torch or lacks_cuda(label)):
        return None
    cudnn = re.search(r"cudnn(\d)\.?(\d)?", label)
    return Build(
        name,
        version,
        "unknown",
        interpreter.platform,
        variant="cpu" if lacks_cuda(label) else "",
        cuda=cuda,
        cudnn=".".join(filter(None, cudnn.groups())) if cudnn else "",
        requires=(f"{kind.base}=={torch}.*",) if torch else (),
        source=f"its name: {label}",
    )


def of_conda(pin: Pin, version: str, kind: PackageRole, interpreter: Interpreter) -> Build | None:
    """The build behind a build string, or a version such as `1.0.2.cu117`."""
    builds = (from_label(pin.name, version, label, kind, interpreter) for label in (pin.build, version))
    return next(filter(None, builds), None)


def of_wheel(pin: Pin, step: Step, kind: PackageRole, interpreter: Interpreter, matrix: Matrix) -> Build | None:
    """The build behind a wheel's address, a local version, a name such as `cudf-cu12`, or a page of prebuilt wheels."""
    version, local = stated_version(pin), pin.exact.partition("+")[2]
    if pin.url and not pin.build:
        return None
    pages = [pin.source, *(source.address for source in step.sources)] if kind.role == "extension" else []
    folder = "/".join(pin.url.replace("%2B", "+").split("/")[-3:-1])
    own_pages = (page for page in pages if torch_in(page) or (f"/{pin.name}/" in page and not kind.base))
    for label in (local, folder, pin.name, *own_pages, *makers_pages(step, kind)):
        if found := from_label(pin.name, version, label.lower(), kind, interpreter):
            if label == local and kind.base and not found.requires and torch_in(folder):
                found = found._replace(requires=(f"{kind.base}=={torch_in(folder)}.*",))
            return _listed(found, interpreter, matrix) or _with_kernels(found._replace(local=local), kind, matrix)
    return None


def makers_pages(step: Step, kind: PackageRole) -> list[str]:
    """The pages of links that are named for a scanned package and a CUDA. They hold other builds than PyPI does."""
    pages = (source.address.lower() for source in step.sources if source.kind == "find-links")
    named = (page for page in pages if SCANNED in kind.traits and kind.project in re.split(r"[/.]", page))
    return list(filter(cuda_in, named))


def _with_kernels(build: Build, kind: PackageRole, matrix: Matrix) -> Build:
    """Some makers publish CUDA builds on a page of their own, from a build script whose targets are known."""
    for row in matrix.rows("unlisted", kind.project, build.version) if build.cuda else ():
        kernels, basis = Group.parse(row["sass"], row["ptx"]), cast(Basis, row["basis"])
        return build._replace(kernels=kernels, runtime=cast(Runtime, row["runtime"]), basis=basis, source=row["source"])
    return build


def _listed(build: Build, interpreter: Interpreter, matrix: Matrix) -> Build | None:
    """The matrix's own row for the same release and CUDA."""
    same = [
        row
        for version in matrix.releases(build.name)
        if order(version) == order(build.version)
        for row in matrix.builds(build.name, version)
        if not row.conda and row.platform == interpreter.platform and row.cuda == build.cuda != ""
    ]
    return max(same, key=lambda row: row.local, default=None)


def nearest_release(package: Package, matrix: Matrix) -> Build | None:
    """A build of the listed release that comes next after an unlisted one, or else of the last."""
    versions = matrix.releases(package.name)
    later = [version for version in versions if package.version and order(version) >= order(package.version)]
    return next(iter(matrix.builds(package.name, later[-1] if later else versions[0])), None) if versions else None


def completed(found: Build, interpreter: Interpreter, matrix: Matrix) -> Build:
    """A build that an image or an environment holds, with the gaps filled from the matrix's row for it."""
    names = [name for name in matrix.distributions(found.name) if found.conda and matrix.role(name, "conda")]
    names = list(dict.fromkeys([*names, found.name]))
    rows = [
        row
        for name in names
        for row in matrix.builds(name, found.version)
        if row.platform == interpreter.platform and found.origin != "image" and _agrees(found, row)
    ]
    row = min(rows, key=lambda row: (row.origin != found.origin, row.local != found.local), default=None)
    if row is None:
        return found
    if found.kernels:
        return row._replace(kernels=found.kernels, basis=found.basis, source=found.source)
    return row


def _agrees(found: Build, row: Build) -> bool:
    if found.cpu_only or row.cpu_only:
        return found.cpu_only == row.cpu_only
    if found.local not in ("", row.local, row.variant):
        return False
    return row.cuda == found.cuda if found.cuda else row.origin == found.origin
