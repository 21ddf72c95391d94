import pytest

from envsolve.matrix.images import alternatives, image
from envsolve.matrix.images.reference import distro
from envsolve.matrix.tables import table
from envsolve.model.kernels import Arch
from envsolve.model.machine import System


@pytest.mark.parametrize(
    ("tag", "system"),
    [
        ("12.4.1-base-ubuntu22.04", System(glibc="2.35", complete=True)),
        ("12.4.1-cudnn-runtime-ubuntu22.04", System(cuda="12.4", cudnn="9.1.0", glibc="2.35", complete=True)),
        ("11.2.2-cudnn8-devel-ubuntu20.04", System("11.2", "11.2", "8.1.1", "9.4", "2.31", complete=True)),
        ("8.0-cudnn6-devel-ubuntu16.04", System("8.0", "8.0", "6.0.21", "5.4", "2.23", complete=True)),
        ("11.2-cudnn8-devel", System("11.2", "11.2", "8")),
    ],
)
def test_cuda_flavours(tag, system):
    assert image(f"nvidia/cuda:{tag}").system == system


def test_only_recent_cuda_images_put_the_toolkit_on_the_library_path():
    assert not image("nvidia/cuda:12.6.3-runtime-ubuntu24.04").system.library_path
    assert ("nvjitlink", "12.9") in image("nvidia/cuda:12.9.1-runtime-ubuntu24.04").system.library_path
    assert not image("nvidia/cuda:12.9.1-base-ubuntu24.04").system.library_path


def test_driver_demands():
    cuda = image("nvidia/cuda:12.1.1-devel-ubuntu22.04")
    assert (cuda.requires_cuda, cuda.compat_branches) == ("12.1", (470, 525))
    assert image("nvidia/cuda:14.0.0-devel-ubuntu26.04").compat_branches is None
    assert not image("pytorch/pytorch:2.1.0-cuda12.1-cudnn8-runtime").requires_cuda
    assert image("pytorch/pytorch:2.1.0-cuda12.1-cudnn8-devel").requires_cuda == "12.1"


@pytest.mark.parametrize(
    ("reference", "withdrawn"),
    [
        ("nvidia/cuda", True),
        ("nvidia/cuda:10.2-devel-ubuntu18.04", True),
        ("nvidia/cuda:11.1-devel-ubuntu20.04", True),
        ("nvidia/cuda:11.7.0-devel-ubuntu22.04", True),
        ("nvidia/cuda:11.7.1-devel-ubuntu22.04", False),
        ("nvidia/cuda:13.4.1-devel-ubuntu24.04", False),
        ("nvidia/cudagl:11.3.0-devel-ubuntu20.04", False),
    ],
)
def test_withdrawn(reference, withdrawn):
    assert image(reference).withdrawn is withdrawn


@pytest.mark.parametrize("prefix", ["docker.io/", "nvcr.io/", "mirror.example:5000/proxy/docker.io/"])
def test_registries_and_digests_do_not_hide_an_image(prefix):
    plain = "nvidia/cuda:12.4.1-base-ubuntu22.04"
    assert image(f"{prefix}{plain}@sha256:{'0' * 64}").system == image(plain).system
    assert all(other.startswith(prefix) and "@" not in other for other in alternatives(f"{prefix}{plain}@sha256:00"))


@pytest.mark.parametrize(
    "reference",
    [
        "",
        "scratch",
        "runpod/pytorch:2.1.0",
        "registry.example/team/python:3.9",
        "python@sha256:00",
        "pytorch/pytorch",
        "nvcr.io/nvidia/pytorch:99.01-py3",
        "nvcr.io/nvidia/tritonserver:25.08-trtllm-python-py3",
    ],
)
def test_unknown(reference):
    assert image(reference) is None
    assert alternatives(reference) == []


def test_pytorch_names_the_public_build_it_holds():
    old = image("pytorch/pytorch:1.12.1-cuda11.3-cudnn8-runtime").packages[0]
    assert (old.name, old.version, old.origin, old.variant) == ("torch", "1.12.1", "conda:pytorch", "cu113")
    new = image("pytorch/pytorch:2.7.1-cuda12.8-cudnn9-devel")
    assert (new.packages[0].origin, new.packages[0].full_version) == ("pytorch-index", "2.7.1+cu128")
    assert (new.python, new.system.nvcc) == ("3.11", "12.8")
    short = image("pytorch/pytorch:0.4_cuda9_cudnn7").packages[0]
    assert (short.version, short.cuda) == ("0.4.0", "9.0")


def test_tensorflow():
    assert image("tensorflow/tensorflow:2.13.0").packages[0].cpu_only
    assert image("tensorflow/tensorflow:2.18.0-gpu-jupyter").system.cudnn == "8.9.6"
    assert image("tensorflow/tensorflow:1.15.0-gpu").python == "2.7"
    assert image("tensorflow/tensorflow:1.15.0-gpu-py3").python == "3.6"


def test_ngc():
    founding = image("nvcr.io/nvidia/pytorch:21.12-py3")
    assert (founding.system.cuda, founding.python) == ("11.5", "3.8")
    assert founding.compat_branches == (418, 440, 450, 460, 470)
    assert founding.packages[0].kernels is None
    assert image("nvcr.io/nvidia/pytorch:25.03-py3").packages[0].kernels.fit(Arch(7, 0)) == "none"
    assert image("nvcr.io/nvidia/tensorflow:20.03-tf1-py3").packages[0].version == "1.15.2"
    assert image("nvcr.io/nvidia/tensorrt:20.08-py3").requires_cuda == "11.0"


@pytest.mark.parametrize(
    ("reference", "python", "gcc", "glibc"),
    [
        ("python:3.8-slim", "3.8", "", "2.36"),
        ("python:3.8.5", "3.8", "8.3", "2.28"),
        ("docker.io/library/python:3.11-bullseye", "3.11", "10.2", "2.31"),
        ("python:2", "2.7", "8.3", "2.28"),
        ("ubuntu:focal-20240427", "", "", "2.31"),
        ("debian:12.5-slim", "", "", "2.36"),
        ("continuumio/miniconda3:4.12.0", "3.9", "", "2.31"),
        ("quay.io/condaforge/mambaforge:23.3.1-1", "3.10", "", "2.31"),
        ("mambaorg/micromamba:1.5-jammy", "", "", "2.35"),
    ],
)
def test_plain_images(reference, python, gcc, glibc):
    found = image(reference)
    assert (found.python, found.system) == (python, System(gcc=gcc, glibc=glibc, complete=True))


def test_alternatives_keep_the_flavour_and_the_nearest_system():
    found = alternatives("nvidia/cuda:10.2-cudnn7-runtime-ubuntu18.04")
    assert "nvidia/cuda:11.8.0-cudnn8-runtime-ubuntu18.04" in found
    assert "nvidia/cuda:12.3.2-cudnn9-runtime-ubuntu20.04" in found
    assert "nvidia/cuda:13.0.2-cudnn-runtime-ubuntu22.04" in found
    assert {"python:3.9-slim-buster", "python:3.12-slim"} <= set(alternatives("python:3.7-slim-buster"))
    assert "nvcr.io/nvidia/tensorflow:23.04-tf1-py3" not in alternatives("nvcr.io/nvidia/tensorflow:20.03-tf1-py3")


@pytest.mark.parametrize(
    "reference",
    [
        "nvidia/cuda:11.0-base",
        "nvidia/cuda:12.1.1-cudnn8-devel-rockylinux9",
        "pytorch/pytorch:1.7.0-cuda11.0-cudnn8-devel",
        "tensorflow/tensorflow:2.3.0-gpu",
        "nvcr.io/nvidia/tensorrt:20.08-py3",
        "python:3.8",
    ],
)
def test_every_alternative_is_known_and_still_published(reference):
    found = alternatives(reference)
    assert found
    assert reference not in found
    assert not any(image(other).withdrawn for other in found)


def test_tables_are_sourced_and_agree():
    for name in ("images", "cuda_images", "ngc", "distros"):
        for row in table(name):
            assert row["basis"] in ("measured", "documented", "inferred")
            assert row["source"]
            assert not row.get("distro") or distro(row["distro"])["glibc"]
