"""What base images hold and demand, told from their references alone."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from envsolve.matrix.images import frameworks, nvidia, plain, serving
from envsolve.matrix.images.reference import Reference
from envsolve.model.build import Image

_Family = tuple[Callable[[Reference], Image | None], Callable[[Reference], list[str]] | None]
_NGC = "pytorch tensorflow tensorrt tensorrtserver tritonserver jax mxnet paddlepaddle kaldi dgl pyg vllm cuda-dl-base"
_CONDA = "continuumio/miniconda3 condaforge/miniforge3 condaforge/mambaforge mambaorg/micromamba continuumio/anaconda3"
_VERSION_VARIABLES = {"nvidia/cuda": "CUDA_VERSION", "python": "PYTHON_VERSION", "pytorch/pytorch": "PYTORCH_VERSION"}
_FAMILIES: dict[str, _Family] = {
    "nvidia/cuda": (nvidia.cuda_image, nvidia.cuda_tags),
    "nvidia/cudagl": (nvidia.cuda_image, None),
    "pytorch/pytorch": (frameworks.pytorch_image, frameworks.pytorch_tags),
    "tensorflow/tensorflow": (frameworks.tensorflow_image, frameworks.tensorflow_tags),
    "python": (plain.python_image, plain.python_tags),
    **{f"nvidia/{name}": (nvidia.ngc_image, nvidia.ngc_tags) for name in _NGC.split()},
    **dict.fromkeys(_CONDA.split(), (plain.conda_image, None)),
    **dict.fromkeys(("ubuntu", "debian", "centos", "rockylinux", "almalinux"), (plain.distro_image, None)),
}


@cache
def image(reference: str) -> Image | None:
    """None for an image that nothing is known about."""
    parsed = Reference.parse(reference)
    family = _FAMILIES.get(parsed.repository)
    return (family[0] if family else serving.serving_image)(parsed) if parsed.tag else None


def preset_variables(reference: str) -> dict[str, str]:
    """The variables of an image that its tag gives away, and that Dockerfiles are wont to use."""
    parsed = Reference.parse(reference)
    name, version = _VERSION_VARIABLES.get(parsed.repository), parsed.tag.partition("-")[0]
    return {name: version} if name and version.count(".") == 2 else {}


def alternatives(reference: str) -> list[str]:
    """Other references of the same family and flavour that are known to exist, oldest first, on the same registry."""
    parsed = Reference.parse(reference)
    tags = _FAMILIES[parsed.repository][1] if parsed.repository in _FAMILIES and image(reference) else None
    return [f"{parsed.name}:{tag}" for tag in tags(parsed) if tag != parsed.tag] if tags else []
