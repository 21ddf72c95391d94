"""NVIDIA's own images: nvidia/cuda, nvidia/cudagl and the monthly NGC containers."""

from __future__ import annotations

import re
from functools import cache

from envsolve.matrix.cuda import evidence
from envsolve.matrix.images.reference import Reference, Row, distro, extras, framework
from envsolve.matrix.tables import table
from envsolve.model.build import Build, Image
from envsolve.model.findings import Evidence
from envsolve.model.kernels import Group
from envsolve.model.machine import System
from envsolve.model.stack import CUDNN
from envsolve.model.versions import major, minor, numbers

_CUDA_TAG = (
    r"(?P<version>\d+\.\d+(?:\.\d+)?)(?:-(?P<cudnn>cudnn\d*))?(?:-(?P<flavour>base|runtime|devel))?(?:-(?P<os>.+))?"
)
# The TensorRT-LLM and Jetson variants of a month are built on other toolkits.
_NGC_TAG = r"(?P<month>\d\d\.\d\d)(?:\.\d)?(?!.*(?:trtllm|igpu))(?P<rest>-.+)?"
_MAIN_COLUMN = "main"
"""The column of `ngc.csv` for the framework whose targets and companions the table gives."""
_TAG_GRAMMAR = "https://nvidia.github.io/container-wiki/_sources/toolkit/container-images.rst.txt"


@cache
def cuda_release(version: str) -> Row | None:
    """The row of that very release, or else of the last in its series."""
    series = [row for row in table("cuda_images") if minor(row["cuda"]) == minor(version)]
    return next((row for row in series if row["cuda"] == version), series[-1] if series else None)


def branches(row: Row | None, cuda: str = "") -> tuple[int, ...] | None:
    """None when unknown. A CUDA without a row has the forward-compatibility library of NGC's images of it."""
    row = row or next((own for own in table("ngc") if own["cuda"] == cuda and own["compat_branches"]), None)
    return tuple(map(int, row["compat_branches"].split())) if row else None


def cudnn_of(row: Row | None, wanted_major: str) -> str:
    """The cuDNN that a release's images carry, as exactly as it is known."""
    known = row[CUDNN].split() if row else []
    return next((version for version in known if wanted_major in ("", str(major(version)))), wanted_major or "9")


def cuda_image(reference: Reference) -> Image | None:
    tag = re.fullmatch(_CUDA_TAG, reference.tag)
    if not tag:
        if (reference.repository, reference.tag) != ("nvidia/cuda", "latest"):
            return None
        source = "https://github.com/JuliaContainerization/SimpleContainerGenerator.jl/pull/95"
        gone = Evidence("nvidia/cuda has no `latest` tag", "documented", source)
        return Image(reference.text, System(), gone, withdrawn=True)
    cuda, flavour, base = minor(tag["version"]), tag["flavour"] or "devel", distro(tag["os"] or "")
    row = cuda_release(tag["version"])
    exact = row if row and row["cuda"] == tag["version"] else None
    exposed = flavour != "base" and bool(row["exposes_toolkit"] if row else major(cuda) > 12)
    system = System(
        cuda="" if flavour == "base" else cuda,
        nvcc=cuda if flavour == "devel" else "",
        cudnn=cudnn_of(exact, tag[CUDNN].removeprefix(CUDNN)) if tag[CUDNN] else "",
        gcc=base["gcc"] if flavour == "devel" else "",
        glibc=base["glibc"],
        library_path=(("cublas", cuda), ("nvjitlink", cuda)) if exposed else (),
        complete=flavour != "devel" or bool(base["gcc"]),
    )
    claim = f"{reference.repository}:{reference.tag} is a CUDA {cuda} {flavour} image"
    deleted = not exact["distros"] if exact else len(numbers(tag["version"])) == 2 and major(cuda) < 12
    return Image(
        reference.text,
        system,
        evidence(claim, row) if row else Evidence(claim, "documented", _TAG_GRAMMAR),
        distro_python=base["python"],
        distro_gcc=base["gcc"],
        requires_cuda=cuda,
        compat_branches=branches(row, cuda),
        withdrawn=deleted and reference.repository == "nvidia/cuda",
        unreleased=_unreleased(tag["version"]),
    )


def _unreleased(version: str) -> bool:
    """Only a patch past a series' last counts, and only from CUDA 11 on: the table lacks some that were withdrawn."""
    known = [numbers(row["cuda"]) for row in table("cuda_images")]
    wanted = numbers(version)
    last = max((release for release in known if release[:2] == wanted[:2]), default=())
    return (11,) <= wanted[:2] < max(known)[:2] and wanted > last


def cuda_tags(reference: Reference) -> list[str]:
    tag = re.fullmatch(_CUDA_TAG, reference.tag)
    if not tag:
        return []
    tags = []
    for row in table("cuda_images"):
        if system := _nearest(tag["os"] or "ubuntu", row["cudnn_distros" if tag[CUDNN] else "distros"].split()):
            cudnn = f"-{row['cudnn_tag']}" if tag[CUDNN] else ""
            tags.append(f"{row['cuda']}{cudnn}-{tag['flavour'] or 'devel'}-{system}")
    return tags


def _nearest(system: str, offered: list[str]) -> str:
    """The closest release of the same distribution, since another has another package manager."""
    family = system.rstrip("0123456789.")
    age = major(system[len(family) :])
    kin = [name for name in offered if name.rstrip("0123456789.") == family]
    return min(reversed(kin), key=lambda name: abs(major(name[len(family) :]) - age), default="")


def ngc_image(reference: Reference) -> Image | None:
    tag = re.fullmatch(_NGC_TAG, reference.tag)
    row = next((row for row in table("ngc") if row["month"] == tag["month"]), None) if tag else None
    if not row:
        return None
    cuda, base = row["cuda"], distro(row["distro"])
    python = row["python"] if reference.repository == "nvidia/pytorch" else base["python"]
    return Image(
        reference.text,
        System(cuda=cuda, nvcc=cuda, cudnn=row[CUDNN], gcc=base["gcc"], glibc=base["glibc"]),
        evidence(f"the NGC images of {row['month']} are built on CUDA {cuda}", row),
        python="2.7" if reference.tag.endswith("-py2") else python,
        distro_python=base["python"],
        distro_gcc=base["gcc"],
        packages=_ngc_packages(reference, row),
        # These set no demand for their own minor: from CUDA 11 on they start on any driver of the major.
        requires_cuda=cuda if major(cuda) < 11 else f"{major(cuda)}.0",
        compat_branches=branches(row) or None,
    )


def _ngc_packages(reference: Reference, row: Row) -> tuple[Build, ...]:
    column = framework(reference)["ngc_column"]
    if not row.get(column):
        return ()
    version, _, local = row[column].partition("+")
    build = Build(
        framework(reference)["package"],
        version,
        "image",
        "linux-64",
        local=local,
        cuda=row["cuda"],
        cudnn=row[CUDNN],
        runtime="system",
        basis=evidence("", row).basis,
        source=row["source"],
    )
    if column != _MAIN_COLUMN:
        return (build,)
    kernels = Group.parse(row["sass"], row["ptx"]) if row["sass"] else None
    return build._replace(kernels=kernels), *extras(row["beside_main"], row["source"])


def ngc_tags(reference: Reference) -> list[str]:
    """Only families that came out every month, and only their plain flavour."""
    rest = reference.tag[len("YY.MM") :]
    column = framework(reference)["ngc_column"]
    monthly = column or reference.repository in ("nvidia/tensorrt", "nvidia/tritonserver")
    if not monthly or rest not in ("-py3", "-tf1-py3", "-tf2-py3"):
        return []
    rest = "-tf1-py3" if column == "tf1" else rest
    # The table's months before 2021 are thinly sourced, and siblings skipped some of them.
    months = [
        row for row in table("ngc") if row[column or _MAIN_COLUMN] and (column == _MAIN_COLUMN or row["month"] > "21")
    ]
    return [row["month"] + rest for row in months if row["basis"] == "documented"]
