"""Packages that are judged by what a scan found, builds from source, and what is left unjudged."""

import json

import pytest

import envsolve

CUDNN8 = "FROM nvidia/cuda:12.1.1-cudnn8-runtime-ubuntu22.04\nRUN apt-get install -y python3-pip\n"
BASE = "FROM nvidia/cuda:12.1.1-base-ubuntu22.04\nRUN apt-get install -y python3-pip\n"
CONDA = "FROM condaforge/miniforge3:24.3.0-0\nRUN conda install -y "
DEVEL = "FROM nvidia/cuda:{}-devel-ubuntu22.04\nRUN apt-get install -y python3-pip\n"


@pytest.fixture
def acme(audit, tmp_path):
    """Findings about an invented package, as `severity code`."""

    def run(text, gpu="a100", **row):
        build = {"name": "acme", "version": "1.0", "cuda": "12", "sass": "70 80", **row}
        (tmp_path / "own.json").write_text(json.dumps({"format": 1, "builds": [build]}))
        result = audit(text, gpu, driver="580", python_version="3.10", matrix="own.json")
        return [f"{own.severity} {own.code}" for own in result.findings if own.package == "acme"]

    return run


@pytest.mark.parametrize(
    ("text", "links", "found"),
    [
        (CUDNN8 + "RUN pip install acme", "libcublas.so.12 libcudnn.so.8", []),
        (CUDNN8 + "RUN pip install acme", "libcudnn.so.9", ["error cudnn-mismatch"]),
        (CUDNN8 + "RUN pip install acme", "libcudnn.so.8|libcudnn.so.9", []),
        (CUDNN8 + "RUN pip install acme", "libcudart.so.11.0", ["error toolkit-mismatch"]),
        (CUDNN8 + "RUN pip install acme torch==2.5.1", "libcudnn.so.9", []),
        ("FROM python:3.10\nRUN pip install acme", "libcublas.so.12", ["error toolkit-mismatch"]),
        ("FROM python:3.10\nRUN pip install acme nvidia-cublas-cu12", "libcublas.so.12", ["warning toolkit-mismatch"]),
        (CUDNN8 + "RUN pip install acme", "libcufft.so.11 libcurand.so.10 libcusolver.so.11 libcusparse.so.12", []),
        (CUDNN8 + "RUN pip install acme", "libcufft.so.12", ["error toolkit-mismatch"]),
        (CUDNN8 + "RUN pip install acme", "libcurand.so.10.0", ["error toolkit-mismatch"]),
        (CUDNN8 + "RUN pip install acme", "libcusolver.so.12", ["error toolkit-mismatch"]),
        (CUDNN8 + "RUN pip install acme", "libcusparse.so.9.0", ["error toolkit-mismatch"]),
        (BASE + "RUN pip install acme", "libcufft.so.11", ["error toolkit-mismatch"]),
        (BASE + "RUN apt-get install -y libcufft-12-1 && pip install acme", "libcufft.so.11", []),
        (BASE + "RUN apt-get install -y cuda-libraries-12-1 && pip install acme", "libcufft.so.11", []),
        (BASE + "RUN pip install acme torch==2.5.1", "libcufft.so.11", []),
        (BASE + "RUN pip install acme nvidia-cufft-cu12", "libcufft.so.11", ["warning toolkit-mismatch"]),
        (BASE + "RUN pip install acme nvidia-cufft==12.0.0.15", "libcufft.so.11", ["error toolkit-mismatch"]),
        (CONDA + "libcufft=11.0.2.54 && pip install acme", "libcufft.so.11", []),
        (CONDA + "libcusolver=11.4.5.107 && pip install acme", "libcusparse.so.12", []),
        ("acme", "libcublas.so.12", ["note toolkit-mismatch"]),
        ("acme\ntorch==2.11.0", "libcublas.so.12", ["warning toolkit-mismatch"]),
    ],
)
def test_a_soname_is_an_error_only_where_everything_is_known(acme, text, links, found):
    assert acme(text, links=links) == found


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("acme\ntorch==2.2.2\nnumpy<2", []),
        ("acme\ntorch==2.3.0", ["error companion-mismatch"]),
        ("FROM nvcr.io/nvidia/pytorch:24.03-py3\nRUN pip install acme", []),
    ],
)
def test_symbols_bound_the_makers_own_torch(acme, text, found):
    assert acme(text, abi="torch>=2.2.0,<2.3.0") == found


def test_the_old_numpy_abi_fails_with_a_pin_and_warns_without(acme):
    assert acme("acme\nnumpy==2.1.0", abi="numpy<2") == ["error abi-mismatch"]
    assert acme("acme", abi="numpy<2") == ["warning abi-mismatch"]


def test_a_package_that_most_people_run_on_the_cpu_only_warns(audit):
    result = audit("xgboost==3.4.1", "v100", driver="535", python_version="3.12")
    assert result.verdict == "pass"
    assert "arch-dropped" in {finding.code for finding in result.findings if finding.severity == "warning"}
    assert audit("xgboost==0.90\nlightgbm\ncatboost==0.26", "h100", python_version="3.8").verdict == "pass"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("acme-cu12==1.0\ntqdm", ["acme-cu12"]),
        ("acme==1.0+cu118", ["acme"]),
        ("ctranslate2==99.0", ["ctranslate2"]),
        ("FROM example/serve:3-cuda12", ["example/serve:3-cuda12"]),
        ("FROM vllm/vllm-openai:latest", ["vllm/vllm-openai:latest"]),
        ("FROM nvidia/cuda:12.4.7-runtime-ubuntu22.04", ["nvidia/cuda:12.4.7-runtime-ubuntu22.04"]),
        ("FROM example/serve:3\nRUN pip install gpustat git+https://example.com/a/b.git", []),
        ("FROM python:3.11\nRUN pip install acme-gpu\nRUN pip uninstall -y acme-gpu", []),
        ("acme-gpu==1; sys_platform == 'win32'\ntqdm==4.66.0", []),
    ],
)
def test_what_bears_on_the_gpu_and_was_not_judged_is_no_pass(audit, text, names):
    result = audit(text, driver="580")
    assert [finding.package for finding in result.findings if finding.code == "not-judged"] == names
    assert result.verdict == ("undecided" if names else "pass")


@pytest.mark.parametrize(
    ("image", "gpu", "errors"),
    [
        ("vllm/vllm-openai:v0.6.3", "rtx5090", ["arch-too-new"]),
        ("vllm/vllm-openai:v0.10.2", "rtx5090", []),
        ("ghcr.io/huggingface/text-generation-inference:2.4", "b200", ["arch-too-new"]),
        ("lmsysorg/sglang:v0.4.6.post5-cu124", "b200", ["arch-too-new"]),
        ("lmsysorg/sglang:v0.5.5", "h100", []),
    ],
)
def test_serving_images_hold_their_torch(codes, image, gpu, errors):
    assert codes(f"FROM {image}", gpu, driver="580") == errors


@pytest.mark.parametrize(
    ("cuda", "command", "gpu", "errors"),
    [
        ("12.4.1", 'CMAKE_ARGS="-DGGML_CUDA=on -DCMAKE_CUDA_ARCHITECTURES=80;90" pip install {}', "t4", 1),
        ("12.4.1", 'CMAKE_ARGS="-DCMAKE_CUDA_ARCHITECTURES=75 -DGGML_CUDA=on" pip install {}', "h100", 0),
        ("12.4.1", 'CMAKE_ARGS="-DCMAKE_CUDA_ARCHITECTURES=75-real -DGGML_CUDA=on" pip install {}', "h100", 1),
        ("12.4.1", 'CMAKE_ARGS="-DGGML_CUDA=on -DCMAKE_CUDA_ARCHITECTURES=all-major" pip install {}', "t4", 0),
        ("12.4.1", "CUDAARCHS=120 CMAKE_ARGS=-DGGML_CUDA=1 pip install {}", "h100", 1),
        ("12.4.1", "CUDAARCHS=90 pip install {}", "t4", 0),
        ("13.0.0", "nvcc -arch=sm_70 -o k k.cu", "a100", 1),
        ("12.4.1", "nvcc -arch=sm_70 -o k k.cu", "a100", 0),
        ("12.4.1", "nvcc -gencode arch=compute_70,code=sm_70 -o k k.cu", "a100", 1),
    ],
)
def test_stated_targets_must_suit_nvcc_and_the_gpu(codes, cuda, command, gpu, errors):
    text = DEVEL.format(cuda) + "RUN " + command.format("llama-cpp-python")
    assert codes(text, gpu, driver="580") == ["compiler-arch"] * errors


@pytest.mark.parametrize(
    ("command", "errors"),
    [
        ("pip install pycuda==2024.1.2", ["compiler-mismatch"]),
        ("nvcc -o k k.cu", ["compiler-mismatch"]),
        ("CMAKE_ARGS=-DGGML_CUDA=ON pip install llama-cpp-python", ["compiler-mismatch"]),
        ("pip install llama-cpp-python tensorrt==10.5.0", []),
        ("pip install torch==2.4.1 deepspeed==0.19.5", []),
    ],
)
def test_only_what_compiles_cuda_needs_nvcc(codes, command, errors):
    assert codes(f"{CUDNN8}RUN {command}", driver="580") == errors


def test_a_fix_adds_the_missing_libraries_and_shows_the_way_to_them(tmp_path):
    (spec := tmp_path / "Dockerfile").write_text("FROM python:3.11-bookworm\nRUN pip install ctranslate2==4.4.0\n")
    assert envsolve.fix(spec, gpu="a100", driver="580", offline=True, write=True).status == "fixed"
    assert 'ctranslate2==4.4.0 nvidia-cublas-cu12 "nvidia-cudnn-cu12==8.*"' in spec.read_text()
    assert "LD_LIBRARY_PATH=/usr/local/lib/python3.11/site-packages/nvidia/cublas/lib:" in spec.read_text()


MXNET = "RUN pip install mxnet-cu112==1.9.1 'numpy<1.24'\n"
FORGE = "FROM condaforge/miniforge3:24.3.0-0\nRUN conda install -y python=3.9 cudatoolkit=11.2"
BY_APT = "FROM nvidia/cuda:11.2.2-base-ubuntu20.04\nRUN apt-get install -y python3-pip cuda-libraries-11-2 libcudnn8"


@pytest.mark.parametrize(
    ("start", "lacks_nccl"),
    [
        (f"{FORGE} cudnn=8.1", True),
        (f"{FORGE} cudnn=8.1 nccl", False),
        (f"{FORGE} cudnn=8.1 nccl=2.14", False),
        (f"{FORGE} cudnn=8.1 cupy", False),
        (BY_APT, True),
        (f"{BY_APT} libnccl2=2.8.4-1+cuda11.2", False),
        ("FROM nvidia/cuda:11.2.2-cudnn8-runtime-ubuntu20.04\nRUN apt-get install -y python3-pip", False),
    ],
)
def test_a_linked_nccl_must_come_from_somewhere(audit, start, lacks_nccl):
    errors = [each.message for each in audit(f"{start}\n{MXNET}", driver="535").findings if each.severity == "error"]
    assert ["libnccl.so.2" in message for message in errors] == [True] * lacks_nccl


@pytest.mark.parametrize("gpu", ["t4", "h100", "rtx5090"])
@pytest.mark.parametrize("release", ["2.4.1", "2.9.0"])
def test_cutensor_runs_on_each_generation_and_without_nccl(audit, release, gpu):
    spec = f"FROM python:3.11-bookworm\nRUN pip install cutensor-cu13=={release} nvidia-cublas==13.*"
    assert audit(spec, gpu, driver="580").findings == ()


@pytest.mark.parametrize(
    ("start", "added"),
    [
        (FORGE, "cudatoolkit=11.2 cudnn=8 nccl=2\n"),
        (f"{FORGE} cudnn=8.1", "cudnn=8.1 nccl=2\n"),
        ("FROM python:3.9-bookworm", "nvidia-nccl-cu11 nvidia-nvtx-cu11"),
    ],
)
def test_a_fix_takes_missing_libraries_from_where_the_toolkit_comes(tmp_path, start, added):
    (spec := tmp_path / "Dockerfile").write_text(f"{start}\n{MXNET}")
    assert envsolve.fix(spec, gpu="a100", driver="535", offline=True, write=True).status == "fixed"
    assert added in spec.read_text() and "mxnet-cu112==1.9.1" in spec.read_text()


@pytest.mark.parametrize(
    ("pin", "platform", "verdict"),
    [
        ("mxnet-cu117", "win-64", "undecided"),
        ("transformer-engine-cu12==0.0.0", "linux-64", "undecided"),
        ("cuequivariance-ops-jax-cu12==0.13.0", "linux-64", "pass"),
        ("taichi==1.7.4", "linux-64", "pass"),
    ],
)
def test_a_release_without_gpu_code_passes_only_if_the_code_comes_another_way(audit, pin, platform, verdict):
    assert audit(pin, driver="580", platform=platform, python_version="3.12").verdict == verdict


def test_a_placeholder_release_is_no_fix(tmp_path):
    (spec := tmp_path / "requirements.txt").write_text("mxnet-cu112==1.9.1\nnumpy<1.24\n")
    result = envsolve.fix(spec, gpu="h100", driver="580", offline=True, write=True, python_version="3.9")
    assert result.status == "impossible" and "1.0.0" not in str(result)


def conda(*pins):
    return "channels: [pytorch, conda-forge]\ndependencies:\n" + "".join(f"  - {pin}\n" for pin in pins)


@pytest.mark.parametrize(
    ("pins", "gpu", "driver", "errors"),
    [
        ("cudf=25.10 cuda-version=13.0", "a100", "535", ["driver-too-old"]),
        ("cudf=25.10 cuda-version=13.0", "v100", "580", ["arch-dropped"]),
        ("cudf=25.10 cuda-version=12.9", "v100", "535", []),
        ("rapids=25.10 cuda-version>=12.2,<=12.9", "a100", "535", []),
        ("rapids=25.10 cuda-version>=12.2,<=12.9", "a100", "470", ["driver-too-old"]),
        ("cuvs=25.10 cuda-version=13", "a100", "535", ["driver-too-old"]),
        ("cudf=0.14 cudatoolkit=10.2", "a100", "535", ["arch-too-new"]),
        ("cudf=0.14 cudatoolkit=11.0", "a100", "535", ["no-such-build"]),
        ("cuml=23.02 cuda-version=12.0", "a100", "535", ["no-such-build"]),
        ("cuml=24.10 cuda-version=13.0", "a100", "580", ["no-such-build"]),
        ("cuml=25.08 cuda-version=11.8", "a100", "580", ["no-such-build"]),
        ("cuml=25.06 cuda-version=11.8", "a100", "580", []),
        ("pycuda cuda-version=13.0", "t4", "535", ["driver-too-old"]),
        ("openmm=8.1 cuda-version=12.6", "t4", "550", ["ptx-too-new"]),
        ("openmm=8.1 cuda-version=12.4", "t4", "550", []),
        ("openmm=8.1 cuda-version>=12,<13", "t4", "550", []),
        ("numba cuda-version=12.6", "t4", "550", []),
    ],
)
def test_an_unlisted_conda_package_is_judged_by_the_pinned_cuda(audit, pins, gpu, driver, errors):
    result = audit(conda(*pins.split()), gpu, driver=driver)
    assert [finding.code for finding in result.findings if finding.severity == "error"] == errors
    assert result.verdict == ("fail" if errors else "pass")


def test_the_cuda_of_an_earlier_conda_step_still_holds(codes):
    steps = "RUN conda install -y cuda-version=13.0\nRUN conda install -y -c rapidsai cudf=25.10"
    assert codes(f"FROM condaforge/miniforge3\n{steps}", driver="535") == ["driver-too-old"]


@pytest.mark.parametrize(
    ("text", "gpu", "names"),
    [
        (conda("cudf=25.10"), "a100", ["cudf"]),
        (conda("cudf=24.10", "cuda-version>=12"), "a100", ["cudf"]),
        (conda("cudf=23.02", "pytorch-cuda=12.1"), "a100", ["cudf"]),
        (conda("cuml", "cuda-version=12.2"), "a100", []),
        (conda("cuml", "cuda-version=12.2"), "p100", ["cuml"]),
        (conda("cuml<24.2", "cuda-version=12.0"), "p100", []),
        (conda("dgl-cuda10.1"), "rtx3090", ["dgl-cuda10.1"]),
        (conda("faiss-gpu=1.7.2", "cudatoolkit=11.1"), "rtx3090", ["faiss-gpu"]),
        (conda("pytorch=1.12.1", "cudatoolkit=11.3", "dgl=1.0.2.cu102"), "a100", ["dgl"]),
        (conda("pytorch=1.12.1", "cudatoolkit=11.3", "dgl=1.0.2.cu113"), "a100", []),
        (conda("acme", "cuda-version=13.0"), "a100", ["cuda-version"]),
        (conda("acme", "cudatoolkit=10.2"), "a100", ["cudatoolkit"]),
        (conda("acme", "cudatoolkit=10.2"), "v100", []),
        ("cugraph-cu12", "p100", ["cugraph-cu12"]),
        ("cugraph-cu12", "a100", []),
        ("tensorrt==8.6.1", "a100", ["tensorrt"]),
        ("tensorrt==10.4.0\ntensorrt-cu12==10.4.0", "a100", []),
        ("sglang[all]==0.4.8", "v100", ["sglang"]),
        ("ultralytics[all]", "a100", []),
        ("-f https://a.example/llama-cpp-python/whl/cu124\nllama-cpp-python", "a100", ["llama-cpp-python"]),
        ("-f https://a.example/whl/cu124\nllama-cpp-python", "a100", []),
    ],
)
def test_a_choice_that_decides_and_cannot_be_told_is_no_pass(audit, text, gpu, names):
    result = audit(text, gpu, driver="535", python_version="3.10")
    assert [finding.package for finding in result.findings if finding.undecided] == names
    assert {finding.code for finding in result.findings if finding.undecided} <= {"not-judged"}


def test_a_wheel_from_its_makers_page_is_not_taken_for_that_of_pypi(audit):
    page = "-f https://data.dgl.example/wheels/torch-2.1/cu121/repo.html\n"
    codes = [{own.code for own in audit(text + "dgl\ntorch==2.1.0", "a100").findings} for text in ("", page)]
    assert ["cpu-build" in own for own in codes] == [True, False]
    assert "not-judged" in codes[1]


def test_condas_name_for_a_framework_does_not_pass_with_pip(audit):
    result = audit("pytorch==1.12.1\ntqdm", "h100", driver="580")
    assert (result.verdict, [own.help for own in result.findings]) == ("undecided", ["write `torch`"])
