import textwrap

import pytest

from envsolve import formats
from envsolve.matrix import catalogue
from envsolve.matrix.labels import cuda_in, torch_in
from envsolve.matrix.places import channel, index
from envsolve.model.machine import Machine
from envsolve.resolve.stacks import select

WHL = "https://wheels.example/whl"


@pytest.fixture
def picks(tmp_path):
    def run(text, **machine):
        path = tmp_path / "spec"
        path.write_text(textwrap.dedent(text).lstrip("\n") + "\n")
        stack = select(formats.read(str(path)).variants[0], Machine(**machine), catalogue.load())
        return {"python": stack.python} | {project: str(package) for project, package in stack.packages.items()}

    return run


def conda(channels, *pins):
    return f"channels: [{channels}]\ndependencies:\n" + "".join(f"  - {pin}\n" for pin in pins)


@pytest.mark.parametrize(
    ("text", "python", "torch"),
    [
        ("torch", "3.8", "torch 2.4.1 (CUDA 12.1)"),
        ("torch<2", "", "torch 1.13.1 (CUDA 11.7)"),
        ("torchvision==0.13.1", "", "torch 1.12.1 (CUDA 10.2)"),
        ("timm>=0.9", "3.8", "torch 2.4.1 (CUDA 12.1)"),
        ("vllm==0.9.1", "", "torch 2.7.0 (CUDA 12.6)"),
        (f"--extra-index-url {WHL}/cu118\ntorch==2.1.0", "", "torch 2.1.0+cu118"),
        (f"--index-url {WHL}/cu118\ntorch", "3.12", "torch 2.7.1+cu118"),
        (f"-f {WHL}/torch_stable.html\ntorch==1.9.0+cu111", "", "torch 1.9.0+cu111"),
        (f"{WHL}/cu113/torch-1.12.1%2Bcu113-cp39-cp39-linux_x86_64.whl", "3.9", "torch 1.12.1+cu113"),
        (
            'torch==2.0.1; python_version < "3.10"\ntorch==2.4.1; python_version >= "3.10"',
            "3.9",
            "torch 2.0.1 (CUDA 11.7)",
        ),
    ],
)
def test_what_pip_picks(picks, text, python, torch):
    assert picks(text, python=python)["torch"] == torch


def test_a_floating_companion_backtracks_to_the_pinned_framework(picks):
    assert picks("torchvision\ntorch==2.1.2")["torchvision"].startswith("torchvision 0.16.2")


def test_pip_pools_indexes_and_uv_takes_the_first(codes):
    spec = f"--extra-index-url {WHL}/cu118\ntorch"
    assert codes(spec, "v100", python_version="3.12") == ["arch-dropped"]
    assert codes(spec, "v100", python_version="3.12", installer="uv") == []


def test_with_no_python_stated_the_newest_that_has_builds_is_judged(picks):
    assert picks("torch==1.12.1")["python"] == "3.10"
    assert picks("torch\nnumpy==1.19.2")["python"] == "3.8"
    assert picks("torch==1.12.1", active_python="3.8")["python"] == "3.8"


def test_pythons_with_another_verdict_are_named(audit):
    [note] = [finding for finding in audit("torch", "v100").findings if finding.code == "python-dependent"]
    assert "passes on Python 3.9" in note.message


@pytest.mark.parametrize(
    ("channels", "pins", "torch"),
    [
        ("pytorch", ["pytorch=1.12.1", "cudatoolkit=11.3"], "pytorch 1.12.1 (CUDA 11.3)"),
        ("pytorch", ["pytorch=1.12.1"], "pytorch 1.12.1 (CUDA 11.6)"),
        ("pytorch", ["pytorch=1.12.1=*cuda10.2*"], "pytorch 1.12.1 (CUDA 10.2)"),
        ("pytorch", ["pytorch=1.12.1", "cudatoolkit=11.0"], "pytorch 1.12.1 (CPU only)"),
        ("pytorch", ["pytorch=1.12.1", "cpuonly"], "pytorch 1.12.1 (CPU only)"),
        ("pytorch", ["python=3.9", "pytorch", "cudatoolkit=11.3"], "pytorch 2.5.1 (CPU only)"),
        ("pytorch", ["torchvision=0.11.2", "cudatoolkit=11.3"], "pytorch 1.10.1 (CUDA 11.3)"),
        ("pytorch, nvidia", ["python>=3.8", "pytorch>=1.13", "pytorch-cuda=11.8"], "pytorch 2.5.1 (CUDA 11.8)"),
        ("pytorch, nvidia", ["pytorch=2.1.0", "pytorch-cuda=11.8"], "pytorch 2.1.0 (CUDA 11.8)"),
        ("conda-forge, pytorch", ["pytorch=1.12.1", "cudatoolkit=11.3"], "pytorch 1.12.1 (CUDA 11.2)"),
        ("conda-forge", ["pytorch::pytorch=1.12.1", "cudatoolkit=11.3"], "pytorch 1.12.1 (CUDA 11.3)"),
    ],
)
def test_what_conda_picks(picks, channels, pins, torch):
    assert picks(conda(channels, *pins))["torch"] == torch


def test_a_pip_section_keeps_condas_torch_unless_it_needs_another(picks):
    base = ["python=3.9", "pytorch=1.12.1", "cudatoolkit=11.3"]
    assert picks(conda("pytorch", *base, "pip: [torchvision==0.13.1]"))["torch"] == "pytorch 1.12.1 (CUDA 11.3)"
    assert picks(conda("pytorch", *base, "pip: [torchvision==0.15.2]"))["torch"] == "torch 2.0.1 (CUDA 11.7)"


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("torch==1.12.1+cu113", {}, "is not on PyPI"),
        ("torch==1.12.1", {"python_version": "3.12"}, "no build for Python 3.12"),
        (f"--index-url {WHL}/cu121\ntorch==2.6.0", {}, "not on the PyTorch cu121 index"),
        (conda("pytorch", "python=3.11", "pytorch=1.4.0"), {}, "no build for Python 3.11"),
        (conda("pytorch, nvidia", "pytorch", "pytorch-cuda=12.8"), {}, "does not exist"),
        ("FROM ubuntu:18.04\nRUN python3.9 -m pip install torch==2.7.0", {}, "needs glibc 2.28"),
    ],
)
def test_no_such_build(audit, text, options, cause):
    finding = audit(text, **options).findings[0]
    assert (finding.code, finding.severity) == ("no-such-build", "error")
    assert cause in finding.message


def test_an_unknown_source_never_proves_an_absence(audit):
    assert audit("--find-links https://wheels.example/ours\ntorch==2.1.0+ours").verdict == "undecided"


@pytest.mark.parametrize(
    ("text", "cuda", "torch"),
    [
        ("py3.8_cuda11.3_cudnn8.2.0_0", "11.3", ""),
        ("cuda112py39h1234_1", "11.2", ""),
        ("py35_py27__9.0.176_7.1.2_2", "9.0", ""),
        ("cupy-cuda12x", "12", ""),
        ("cupy-cuda92", "9.2", ""),
        ("pt21cu121", "12.1", "2.1"),
        ("pt113cu117", "11.7", "1.13"),
        ("cu12torch2.10cxx11abitrue", "12", "2.10"),
        ("whl/torch-2.1.0+cu118.html", "11.8", "2.1"),
        ("torch260cu126", "12.6", "2.6"),
        ("torch200cu118", "11.8", "2.0"),
        ("torch2100cu128", "12.8", "2.10"),
        ("torch113cu117", "11.7", "1.13"),
        ("torch210cu121", "12.1", ""),
        ("py38_cu113_pyt1110", "11.3", "1.11"),
    ],
)
def test_labels(text, cuda, torch):
    assert (cuda_in(text), torch_in(text)) == (cuda, torch)


def test_sources_are_told_by_their_path():
    assert index("https://mirror.example/pytorch-wheels/cu118/").variant == "cu118"
    assert index(f"{WHL}/nightly/cu128").origin == "unknown"
    assert channel("https://mirror.example/anaconda/pkgs/main") == "defaults"
    assert channel("nvidia/label/cuda-11.8.0") == "nvidia"


def uv_project(requirement, settings):
    return f'[project]\ndependencies = ["{requirement}"]\n[tool.uv]\n{settings}'


def image(*commands, base="python:3.11"):
    return f"FROM {base}\n" + "".join(f"RUN {command}\n" for command in commands)


CU118 = f"pip install torch==2.5.1 --index-url {WHL}/cu118"


@pytest.mark.parametrize(
    ("text", "torch"),
    [
        (uv_project("torch", 'exclude-newer = "2024-11-15T00:00:00Z"'), "torch 2.5.1 (CUDA 12.4)"),
        (uv_project("torch>=2.1.0", 'resolution = "lowest-direct"'), "torch 2.1.0 (CUDA 12.1)"),
        (uv_project("torch==2.5.1", 'torch-backend = "cu118"'), "torch 2.5.1 (CUDA 12.4)"),
        (uv_project("torch==2.5.1", 'override-dependencies = ["torch==2.4.1"]'), "torch 2.4.1 (CUDA 12.1)"),
        (
            uv_project("torch", f'index-strategy = "unsafe-first-match"\nindex = [{{ url = "{WHL}/cu121" }}]'),
            "torch 2.5.1+cu121",
        ),
        (image(CU118, "pip install -U torch==2.5.1 peft"), "torch 2.5.1+cu118"),
        (image(CU118, "pip install -U --upgrade-strategy eager torchvision==0.19.1"), "torch 2.4.1 (CUDA 12.1)"),
        (image(CU118, "pip install --force-reinstall torchvision==0.20.1"), "torch 2.5.1 (CUDA 12.4)"),
        (f"-f {WHL}/torch_stable.html\ntorch==2.0.1", "torch 2.0.1+rocm"),
        (f"-f {WHL}/cu118/torch_stable.html\ntorch==2.0.1", "torch 2.0.1+cu118"),
        (conda("pytorch, nvidia", "pytorch=2.4.0", "pytorch-cuda=12.1", "pip: [torch<2.6]"), "torch 2.5.1 (CUDA 12.4)"),
    ],
)
def test_the_installers_own_ways(picks, text, torch):
    assert picks(text, python="3.11")["torch"] == torch


def test_conda_keeps_the_newest_framework_under_a_python_without_a_version(picks):
    text = conda("pytorch, nvidia, defaults", "python", "pytorch", "torchvision", "pytorch-cuda=12.1")
    assert picks(text)["torch"] == "pytorch 2.5.1 (CUDA 12.1)"


def test_a_guessed_python_does_not_switch_the_framework_off(picks):
    found = picks('numpy\ntorch==2.4.1; python_version < "3.12"')
    assert (found["python"], found["torch"]) == ("3.11", "torch 2.4.1 (CUDA 12.1)")


@pytest.mark.parametrize(("setting", "errors"), [("", ["no-such-build"]), ("CONDA_OVERRIDE_CUDA=12.6 ", [])])
def test_an_image_build_shows_conda_no_driver(codes, setting, errors):
    command = f"{setting}conda install -c conda-forge python=3.12 pytorch-gpu=2.5.1 cuda-version=12.6"
    assert codes(image(command, base="condaforge/miniforge3"), driver="560") == errors


def test_a_release_past_the_cut_off_cannot_be_installed(audit):
    (finding,) = audit(uv_project("torch==2.7.0", 'exclude-newer = "2024-11-15"'), driver="580").findings
    assert (finding.code, finding.severity, "exclude-newer" in finding.message) == ("no-such-build", "error", True)


def test_the_requirement_that_replaces_a_package_is_the_one_named(tmp_path):
    (tmp_path / "spec").write_text(
        image("pip install torch==1.12.1", "pip install timm peft==0.15.0", base="python:3.10")
    )
    stack = select(formats.read(str(tmp_path / "spec")).variants[0], Machine(), catalogue.load())
    assert stack.packages["torch"].via == "peft"
