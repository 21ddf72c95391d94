"""The frameworks' own images: pytorch/pytorch and tensorflow/tensorflow."""

from __future__ import annotations

import re
from dataclasses import replace

from envsolve.matrix.cuda import evidence
from envsolve.matrix.images.nvidia import branches, cuda_release, cudnn_of
from envsolve.matrix.images.reference import Reference, distro, extras, framework, release, releases
from envsolve.model.build import Build, Image
from envsolve.model.findings import Evidence
from envsolve.model.machine import System
from envsolve.model.stack import CUDNN
from envsolve.model.versions import numbers

_PYTORCH_TAG = (
    r"(?P<version>\d+(?:\.\d+){1,2})[-_]cuda(?P<cuda>\d+(?:\.\d+)?)[-_]cudnn(?P<cudnn>\d+)(?:\.\d+)?"
    r"(?:-(?P<flavour>runtime|devel))?"
)
_PYTORCH_SOURCE = "pytorch/test-infra:tools/scripts/generate_docker_release_matrix.py"
_TENSORFLOW_TAG = r"(?P<version>\d+\.\d+\.\d+(?:rc\d+)?)(?P<gpu>-gpu)?(?P<py3>-py3)?(?P<jupyter>-jupyter)?"


def pytorch_image(reference: Reference) -> Image | None:
    tag = re.fullmatch(_PYTORCH_TAG, reference.tag)
    row = release(reference.repository, tag["version"]) if tag else None
    if not tag or not row:
        return None
    version, cuda, base = _padded(tag["version"], 3), _padded(tag["cuda"], 2), distro(row["distro"])
    from_conda = row["origin"].startswith("conda:")
    variant = "cu" + cuda.replace(".", "")
    torch = Build(
        framework(reference)["package"],
        version,
        row["origin"],
        "linux-64",
        variant=variant,
        local="" if from_conda else variant,
        cuda=cuda,
        cudnn=tag[CUDNN],
        runtime="conda" if from_conda else "wheels",
        source=_PYTORCH_SOURCE,
    )
    # Conda's CUDA libraries lie in the interpreter's own library directory, where any package finds them.
    system = System(cuda=cuda if from_conda else "", glibc=base["glibc"], complete=True)
    image = Image(
        reference.text,
        system,
        Evidence(f"pytorch/pytorch:{reference.tag} holds torch {version} for CUDA {cuda}", "documented", torch.source),
        python=row["python"],
        distro_python=base["python"],
        distro_gcc=base["gcc"],
        packages=(torch, *(extras(row["packages"], row["source"]) if _padded(row["from"], 3) == version else ())),
    )
    if tag["flavour"] == "runtime":
        return image
    # A devel image is built on nvidia/cuda's, and from cuDNN 9 on, on one that has no cuDNN of its own.
    toolkit = cuda_release(cuda)
    cudnn = cudnn_of(toolkit, tag[CUDNN]) if int(tag[CUDNN]) < 9 else ""
    system = replace(system, cuda=cuda, nvcc=cuda, cudnn=cudnn, gcc=base["gcc"], complete=bool(cudnn))
    return image._replace(system=system, requires_cuda=cuda, compat_branches=branches(toolkit, cuda))


def _padded(version: str, parts: int) -> str:
    return ".".join(map(str, (*numbers(version), 0, 0)[:parts]))


def pytorch_tags(reference: Reference) -> list[str]:
    flavour = "runtime" if reference.tag.endswith("runtime") else "devel"
    return [f"{tag}-{flavour}" for row in releases(reference.repository) for tag in row["tags"].split()]


def tensorflow_image(reference: Reference) -> Image | None:
    tag = re.fullmatch(_TENSORFLOW_TAG, reference.tag)
    row = release(reference.repository, tag["version"]) if tag else None
    if not tag or not row:
        return None
    version, base = tag["version"], distro(row["distro"])
    cuda, cudnn = (row["cuda"], row[CUDNN]) if tag["gpu"] else ("", "")
    tensorflow = Build(
        framework(reference)["package"],
        version,
        row["origin"],
        "linux-64",
        variant="" if tag["gpu"] else "cpu",
        cuda=cuda,
        cudnn=cudnn,
        runtime="system" if tag["gpu"] else "",
        source="tensorflow/docs:site/en/install/docker.md",
    )
    holds = f"CUDA {cuda} and cuDNN {cudnn}" if cuda else "GPU support" if tag["gpu"] else "no CUDA"
    claim = f"tensorflow/tensorflow:{reference.tag} holds TensorFlow {version} with {holds}"
    return Image(
        reference.text,
        System(cuda=cuda, cudnn=cudnn, gcc=base["gcc"], glibc=base["glibc"]),
        evidence(claim, row) if row["basis"] == "documented" else Evidence(claim, "documented", tensorflow.source),
        python=row["python"] if tag["py3"] or numbers(version) >= (2, 2) else "2.7",
        distro_python=base["python"],
        distro_gcc=base["gcc"],
        packages=(tensorflow, *extras(row["packages"], row["source"])),
        requires_cuda=cuda,
        compat_branches=branches(cuda_release(cuda), cuda) if tag["gpu"] else (),
    )


def tensorflow_tags(reference: Reference) -> list[str]:
    """Always GPU images, also in place of a CPU one."""
    suffix = "-gpu-jupyter" if reference.tag.endswith("-jupyter") else "-gpu"
    return [tag + suffix for row in releases(reference.repository) for tag in row["tags"].split()]
