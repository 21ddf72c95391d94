import pytest

from envsolve.formats import read
from envsolve.formats.context import Context
from envsolve.formats.listing import read as listing
from envsolve.model.errors import InputError
from envsolve.model.machine import System
from envsolve.model.text import Document

HEADER = "# packages in environment at /opt/envs/demo:\n#\n# Name       Version     Build  Channel\n"
TABLE = """\
_libgcc_mutex             0.1                        main
blas                      1.0                         mkl
cudatoolkit               7.5                           2    https://mirror.example/pkgs/free
jpeg                      9b                   h024ee3a_2
python                    3.5.4                         0
pytorch                   0.4.1           py35_py27__9.0.176_7.1.2_2    pytorch
Typing_Extensions         3.10.0                   pypi_0    pypi
zlib                      1.2.11                        0    conda-forge
"""
CONDA = [
    "_libgcc_mutex=0.1=main",
    "blas=1.0=mkl",
    "https://mirror.example/pkgs/free::cudatoolkit=7.5=2",
    "jpeg=9b=h024ee3a_2",
    "python=3.5.4=0",
    "pytorch::pytorch=0.4.1=py35_py27__9.0.176_7.1.2_2",
    "conda-forge::zlib=1.2.11=0",
]
PIP_LIST = """\
Package    Version      Editable project location
---------- ------------ -------------------------
mine       0.1          /home/me/mine
mypy_extensions 1.0.0
pytz       2024
torch      2.1.0+cu121
"""
COLLECT_ENV = """\
Collecting environment information...
PyTorch version: 1.7.1
Is debug build: False
CUDA used to build PyTorch: 10.2

OS: Ubuntu 20.04.1 LTS (x86_64)
GCC version: (Ubuntu 9.3.0-17ubuntu1~20.04) 9.3.0
Libc version: glibc-2.31
Python version: 3.8 (64-bit runtime)
CUDA runtime version: 11.1.105
GPU models and configuration:
GPU 0: A100-SXM4-40GB
  MIG 3g.20gb Device 0:
GPU 1: A100-SXM4-40GB
GPU 2: GeForce RTX 3090

Nvidia driver version: 460.32.03
cuDNN version: Probably one of the following:
/usr/lib/x86_64-linux-gnu/libcudnn.so.8.0.5

Versions of relevant libraries:
[pip3] numpy==1.19.2
[pip3] torch==1.7.1
[pip3] torchaudio==0.7.0a0+a853dff
[pip3] torchvision==0.8.2
[conda] blas                      1.0                         mkl
[conda] numpy                     1.19.2           py38h54aff64_0
[conda] pytorch                   1.7.1           py3.8_cuda10.2.89_cudnn7.6.5_0    pytorch
[conda] torchaudio                0.7.2                      py38    pytorch
[conda] torchvision               0.8.2                    pypi_0    pypi
"""
CUPY = """\
OS                           : Linux-5.4.0-generic-x86_64-with-glibc2.10
Python Version               : 3.8.15
CuPy Version                 : {version}
NumPy Version                : 1.23.5
CUDA Build Version           : 11040
CUDA Driver Version          : 11060
CUDA Runtime Version         : 11040
NVRTC Version                : (11, 5)
cuDNN Build Version          : 8400
cuDNN Version                : 8204
Device 0 Name                : Tesla T4
Device 0 Compute Capability  : 75
Device 1 Name                : Graphics Device
Device 1 Compute Capability  : 86
"""


def spec_of(text):
    spec = read("paste", Context({"paste": Document("paste", text)}))
    assert spec.format == "listing"
    return spec


def pins(spec):
    assert all(step.resolved for step in spec.variants[0].steps)
    return {step.installer: [str(pin) for pin in step.pins] for step in spec.variants[0].steps}


def one_line(text):
    return " ".join(text.split())


def quoted(text):
    return "".join(f"> {line}\n" for line in text.splitlines())


def as_markdown(text):
    return "".join(f"| {' | '.join(line.split())} |\n" for line in text.splitlines())


def from_a_web_page(text):
    return text.replace(" ", "\xa0")


def in_issue(text):
    return f"I run pytorch 1.7 on cuda 10.2 with 2 GPUs, after pip install a==1 b==2 c==3.\n```\n{text}\n```\nAny idea?"


@pytest.mark.parametrize(
    "pasted", [str, one_line, quoted, as_markdown, in_issue, lambda text: in_issue(one_line(text))]
)
@pytest.mark.parametrize("header", [HEADER, ""])
def test_conda_list(header, pasted):
    spec = spec_of(pasted(header + TABLE))
    assert pins(spec) == {"conda": CONDA, "pip": ["typing-extensions==3.10.0"]}
    assert (spec.gaps, spec.variants[0].steps[0].options) == ((), frozenset())


def test_a_row_keeps_its_place():
    spec = spec_of(one_line(TABLE))
    span = spec.variants[0].steps[0].pins[5].span
    assert spec.documents["paste"].text[span.start : span.end] == "pytorch 0.4.1 py35_py27__9.0.176_7.1.2_2"


def test_a_damaged_row_is_a_gap():
    spec = spec_of(HEADER + TABLE.replace("0.4.1           py35", "??? py35"))
    assert [gap.span.line for gap in spec.gaps] == [9]
    assert pins(spec)["conda"] == [pin for pin in CONDA if "pytorch" not in pin]


def test_export():
    spec = spec_of("# platform: win-64\nblas=1.0=mkl\ntorch=2.2.0=pypi_0\nthop=0.1.1-22=pypi_0\nnumpy=1.2\na=1=0\n")
    assert pins(spec) == {"conda": ["blas=1.0=mkl", "a=1=0", "numpy=1.2"], "pip": ["torch==2.2.0", "thop==0.1.1-22"]}
    assert spec.variants[0].platform == "win-64"


@pytest.mark.parametrize("pasted", [str, one_line, quoted, in_issue])
def test_pip_list(pasted):
    expected = ["mine==0.1", "mypy-extensions==1.0.0", "pytz==2024", "torch==2.1.0+cu121"]
    assert pins(spec_of(pasted(PIP_LIST))) == {"pip": expected}


def test_filtered_output_is_partial():
    spec = spec_of("$ pip list | grep torch\ntorch          2.1.0\ntorchvision    0.16.0\n")
    assert pins(spec) == {"pip": ["torch==2.1.0", "torchvision==0.16.0"]}
    assert spec.variants[0].steps[0].options == {"partial"}


@pytest.mark.parametrize("form", ["(env) $ pip freeze\n{}", "```\n{}```"])
def test_a_freeze_is_told_from_requirements_by_what_surrounds_it(form):
    frozen = "numpy==1.26.4\nsix @ file:///build/six/work\ntorch==2.3.1\n"
    assert pins(spec_of(form.format(frozen))) == {"pip": ["numpy==1.26.4", "six", "torch==2.3.1"]}
    assert read("paste", Context({"paste": Document("paste", f"# from pip freeze\n{frozen}")})).format == "requirements"


@pytest.mark.parametrize(
    "pasted", [str, one_line, quoted, from_a_web_page, lambda text: "PyTorch version: 9.9\n" + text]
)
def test_collect_env(pasted):
    spec = spec_of(pasted(COLLECT_ENV))
    (variant,) = spec.variants
    assert pins(spec) == {
        "conda": [
            "blas=1.0=mkl",
            "numpy=1.19.2=py38h54aff64_0",
            "pytorch::pytorch=1.7.1=py3.8_cuda10.2.89_cudnn7.6.5_0",
            "pytorch::torchaudio=0.7.2=py38",
        ],
        "pip": ["torchvision==0.8.2"],
    }
    assert (spec.gpus, spec.driver, spec.gaps) == (("A100-SXM4-40GB", "GeForce RTX 3090"), "460.32.03", ())
    assert (variant.platform, variant.python.value) == ("linux-64", "==3.8.*")
    assert variant.system == System(nvcc="11.1", cudnn="8.0.5", gcc="9.3.0", glibc="2.31")
    assert [(build.name, build.origin, build.cuda) for build in variant.installed] == [
        ("pytorch", "conda:pytorch", "10.2")
    ]
    assert variant.steps[0].options == {"partial"}


@pytest.mark.parametrize(
    ("version", "cuda", "row", "expected"),
    [
        ("2.4.0+cu121", "12.1", "2.4.0", ("pypi", "cu121", "12.1")),
        ("2.4.0+cu118", "11.8", "2.4.0+cu118", ("pytorch-index", "cu118", "11.8")),
        ("2.4.0+cpu", "None", "2.4.0", ("pypi", "cpu", "")),
        ("2.1.0a0+32f93b1", "12.2", "2.1.0a0+32f93b1", ("local", "cu122", "12.2")),
    ],
)
def test_vllm_report(version, cuda, row, expected):
    spec = spec_of(
        f"====\nOS              : Microsoft Windows 11\n====\nPyTorch version     : {version}\nIs debug build : False\n"
        f"CUDA used to build PyTorch   : {cuda}\nGPU models and configuration : No CUDA\n[pip3] torch=={row}\n"
        "[conda] Could not collect\nvLLM Version      : 0.5.4\nvLLM Build Flags:\nLD_LIBRARY_PATH=/opt/cuda/lib64\n"
    )
    (variant,) = spec.variants
    assert pins(spec) == {"pip": [f"torch=={version}", "vllm==0.5.4"]}
    assert [(build.origin, build.variant, build.cuda) for build in variant.installed] == [expected]
    assert (variant.platform, spec.gpus, variant.variables["LD_LIBRARY_PATH"].value) == (
        "win-64",
        (),
        "/opt/cuda/lib64",
    )


@pytest.mark.parametrize("pasted", [str, one_line])
@pytest.mark.parametrize(("version", "name"), [("10.6.0", "cupy-cuda114"), ("11.0.0", "cupy-cuda11x")])
def test_cupy_show_config(version, name, pasted):
    spec = spec_of(pasted(CUPY.format(version=version)))
    assert pins(spec) == {"pip": [f"{name}=={version}", "numpy==1.23.5"]}
    assert (spec.gpus, spec.driver) == (("Tesla T4", "sm_86"), "510")
    assert spec.variants[0].system == System(cuda="11.5", cudnn="8.2.4")
    assert spec.variants[0].installed[0].cuda == "11.4"


def test_nvidia_smi_beside_a_listing_gives_the_machine():
    spec = spec_of(
        "| NVIDIA-SMI 535.104.05     Driver Version: 535.104.05   CUDA Version: 12.2     |\n"
        "|   0  NVIDIA GeForce RTX 3080        Off | 00000000:01:00.0  On |    N/A |\n"
        "| 30%   41C    P8     20W / 320W |    500MiB / 10240MiB |      0%      Default |\n\n" + PIP_LIST
    )
    assert (spec.gpus, spec.driver, len(pins(spec)["pip"])) == (("NVIDIA GeForce RTX 3080",), "535.104.05", 4)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I have torch 1.7 and cuda 10.2 and it fails 3 times.",
        "Ubuntu 20.04\nCUDA 11.3\nPyTorch 1.7\n",
        "PyTorch version: 1.7\nOS: Linux",
        "$ pip install torch==1.7 torchvision==0.8 numpy==1.19\nCollecting torch==1.7\n",
        "$ conda install pytorch=1.7=py38_0\n",
        "timeout   5   ms_1\ncolumn 8 utf_8\nx==1\n",
        "Epoch 1 loss_0 0.5\nstep 100 2\n  File x.py, line 3 in forward_1\n",
    ],
)
def test_text_without_a_listing(text):
    with pytest.raises(InputError, match="holds no package listing"):
        listing.read(Document("issue", text), Context())
