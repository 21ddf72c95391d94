"""What is harvested from wheels and source distributions."""

import random

import pytest

from envsolve.matrix import catalogue
from envsolve.model.build import Build
from envsolve.model.kernels import Group
from tests.binaries.fakes import elf, fatbin, tarred, zipped
from tests.harvest.registry import LINUX, torch_wheel, wheel


def test_a_new_release_reaches_the_matrix(registry, update):
    requires = ["filelock", "nvidia-cublas-cu12==12.8.4.1", "nvidia_cudnn_cu12 (==9.10.2.21) ; os_name=='posix'"]
    data = torch_wheel(requires=[*requires, "numpy; extra == 'test'"])
    for python in ("cp310-cp310", "cp39-cp39", "cp313-cp313t", "pp310-pypy310_pp73"):
        registry.upload(f"torch-9.0.0-{python}-{LINUX}.whl", data, **{"requires-python": ">= 3.9"})
    registry.upload("torch-9.0.0-cp39-cp39-win_amd64.whl", torch_wheel(None))
    registry.upload("torch-9.0.0-cp39-none-macosx_11_0_arm64.whl", b"")
    registry.upload("torch-9.0.0-cp39-cp39-musllinux_1_2_x86_64.whl", b"")
    overlay = update("torch")
    assert list(overlay) == ["9.0.0 linux-64 cu128", "9.0.0 win-64 cpu"]
    assert overlay["9.0.0 linux-64 cu128"] == Build(
        *("torch", "9.0.0", "pypi", "linux-64", "cu128"),
        pythons=("3.9", "3.10"),
        requires_python=">=3.9",
        glibc="2.32",
        cuda="12.8",
        cudnn="9.10.2",
        runtime="wheels",
        requires=("nvidia-cublas-cu12==12.8.4.1", 'nvidia-cudnn-cu12==9.10.2.21; os_name == "posix"'),
        kernels=Group.parse("80 90"),
        links=("libcudart.so.12", "libcudnn.so.9"),
        uploaded="2031-02-03",
        basis="measured",
        source=f"scan of torch-9.0.0-cp39-cp39-{LINUX}.whl",
    )
    assert set(overlay.values()) <= set(catalogue.load().builds("torch", "9.0.0"))


def test_only_the_deciding_libraries_travel(registry, update):
    ballast = {"torch/lib/libtorch_cpu.so": random.Random(0).randbytes(2**21)}
    registry.upload(f"torch-9.0.0-cp39-cp39-{LINUX}.whl", torch_wheel(files=ballast))
    assert update("torch")["9.0.0 linux-64 cu128"].basis == "measured"
    assert registry.sent.total() < 2**18


def test_bundled_libraries_are_no_links_and_bundled_nvrtc_is_a_compiler(registry, update):
    bundled = {"torch/lib/libcudnn.so.9": b"", "torch/lib/libnvrtc-0a1b2c3d.so.12": b""}
    registry.upload(f"torch-9.0.0-cp39-cp39-{LINUX}.whl", torch_wheel(files=bundled))
    (build,) = update("torch").values()
    assert (build.links, build.runtime, build.compiler) == (("libcudart.so.12",), "bundled", "12.8")


def test_the_binaries_outrank_the_record_and_the_difference_is_told(registry, update, capsys):
    registry.upload(f"torch-9.0.0-cp39-cp39-{LINUX}.whl", torch_wheel(recorded="80 90 120"))
    assert update("torch", "--no-scan")["9.0.0 linux-64 cu128"].kernels == Group.parse("80 90 120")
    assert update("torch")["9.0.0 linux-64 cu128"].kernels == Group.parse("50 60 70", "70@8.7")
    assert "records sm_80 sm_90 sm_120, without PTX, but holds sm_50" in capsys.readouterr().err


def test_one_scan_speaks_for_siblings_with_the_same_cuda_requirements(registry, update):
    for version, torch, sass in [
        ("9.1.0", 8, "75 80"),
        ("9.1.1", 9, "70 80"),
        ("9.1.2", 9, "80 90"),
        ("9.2rc1", 9, "80 90"),
    ]:
        library = {"vllm/_C.abi3.so": elf(fatbin(sass, "80@8.7"), needed=["libcudart.so.12"])}
        registry.upload(f"vllm-{version}-cp38-abi3-{LINUX}.whl", wheel("vllm", [f"torch=={torch}"], library))
    found = [(build.basis, build.kernels, build.cuda) for build in update("vllm").values()]
    assert found == [
        ("measured", Group.parse("75 80", "80@8.7"), "12.8"),
        ("documented", Group.parse("80 90", "80@8.7"), "12.8"),
        ("measured", Group.parse("80 90", "80@8.7"), "12.8"),
        ("documented", None, ""),
    ]


@pytest.mark.parametrize(
    ("name", "needed", "ptx", "cuda"),
    [
        ("onnxruntime_gpu", "libcudart.so.10.2", "", "10.2"),
        ("onnxruntime_gpu", "libcudart.so.11.0", "80@7.4", "11.4"),
        ("onnxruntime_gpu", "libcudart.so.11.0", "", "11"),
        ("onnxruntime_gpu", "libcudart.so.12", "80@8.5", "12"),
        ("onnxruntime_gpu", "libcudart.so.12", "80@7.8", "12"),
        ("onnxruntime_gpu", "libm.so.6", "80@8.3", "12"),
        ("onnxruntime_gpu", "libm.so.6", "70@6.4", "10.1"),
        ("cupy_cuda12x", "libcudart.so.12", "80@8.7", "12"),
        ("cupy_cuda92", "libcudart.so.9.2", "", "9.2"),
    ],
)
def test_the_cuda_version_is_no_sharper_than_the_evidence(registry, update, name, needed, ptx, cuda):
    library = elf(fatbin("60 70", ptx), needed=[needed])
    files = {"x/libonnxruntime_providers_cuda.so": library, "x/thrust.so": library}
    registry.upload(f"{name}-99.0-cp39-cp39-{LINUX}.whl", wheel(name, files=files))
    first, second = (update(name.replace("_", "-")) for _ in range(2))
    assert ([build.cuda for build in first.values()], second) == ([cuda], first)


def test_binaries_without_cuda_make_a_cpu_build(registry, update):
    registry.upload(
        "torchvision-9.0-cp39-cp39-manylinux2014_aarch64.whl", wheel("torchvision", files={"t/_C.so": elf()})
    )
    assert list(update("torchvision")) == ["9.0 linux-aarch64 cpu"]
    assert list(update("torchvision")) == ["9.0 linux-aarch64 cpu"]


def test_triton_gives_its_compilers(registry, update):
    releases = {"ptxas": b"12.9", "ptxas-blackwell": b"13.1"}
    files = {name: elf(rodata=b"Cuda compilation tools, release " + number) for name, number in releases.items()}
    registry.upload(f"triton-9.0-cp39-cp39-{LINUX}.whl", wheel("triton", files=files))
    assert update("triton")["9.0 linux-64"].compiler == "12.9 13.1"


def test_tensorflow_on_windows_is_described_by_its_own_record(registry, update):
    info = "[('cuda_compute_capabilities', ['sm_35', 'compute_80']), ('cuda_version', '64_112')"
    info += ", ('cudnn_version', '64_8')]"
    data = wheel("tensorflow", files={"tensorflow/python/platform/build_info.py": info})
    registry.upload("tensorflow-2.9.99-cp39-cp39-win_amd64.whl", data)
    registry.upload("tensorflow-2.11.99-cp39-cp39-win_amd64.whl", wheel("tensorflow"))
    gpu, cpu = update("tensorflow").values()
    assert (gpu.cuda, gpu.cudnn, gpu.kernels) == ("11.2", "8", Group.parse("35 80", "80"))
    assert (cpu.variant, "tensorflow-intel" in cpu.source) == ("cpu", True)


@pytest.mark.parametrize(
    ("tags", "platform", "pythons", "requires_python", "glibc"),
    [
        ("cp27-cp27mu-manylinux1_x86_64", "linux-64", ("2.7",), "", "2.5"),
        ("1-cp311-cp311-manylinux_2_28_aarch64.manylinux2014_aarch64", "linux-aarch64", ("3.11",), "", "2.17"),
        ("cp38-abi3-linux_x86_64", "linux-64", (), ">=3.8", ""),
        ("py39-none-win_amd64", "win-64", (), ">=3.9", ""),
        ("py2.py3-none-any", "any", (), "", ""),
    ],
)
def test_wheel_tags(registry, update, tags, platform, pythons, requires_python, glibc):
    registry.upload(f"numpy-9.0-{tags}.whl", b"")
    build = update("numpy")[f"9.0 {platform}"]
    assert (build.pythons, build.requires_python, build.glibc) == (pythons, requires_python, glibc)
    assert not registry.fetched()


def test_source_distributions_old_and_new(registry, update):
    egg = b"numpy>=1.9\nsix\n\n[cuda:python_version < '3']\njaxlib==0.1\n\n[test]\npillow\n"
    registry.upload("jax-9.0.tar.gz", tarred({"j/PKG-INFO": b"Name: jax\n", "j/jax.egg-info/requires.txt": egg}, "gz"))
    registry.upload("jax-9.1.zip", zipped({"j/PKG-INFO": "Name: jax\nRequires-Dist: numpy<3\n"}))
    assert {key: build.requires for key, build in update("jax").items()} == {
        "9.0 source": ("numpy>=1.9", 'jaxlib==0.1; python_version < "3" and extra == "cuda"'),
        "9.1 source": ("numpy<3",),
    }


def test_served_metadata_spares_the_wheel(registry, update):
    registry.upload("jax-9.0-py3-none-any.whl", b"", **{"core-metadata": True})
    registry.files["/files/jax-9.0-py3-none-any.whl.metadata"] = b"Requires-Dist: jaxlib==9.0\n"
    assert update("jax")["9.0 any"].requires == ("jaxlib==9.0",)


def test_a_pytorch_style_index(registry, update):
    registry.upload_variant("cu128", f"torch-9.0.0+cu128-cp39-cp39-{LINUX}.whl", torch_wheel())
    registry.upload_variant("cu128", f"torch-9.0.0+rocm6.2-cp39-cp39-{LINUX}.whl", b"")
    registry.upload_variant("cu126", f"torch-9.0.0-cp39-cp39-{LINUX}.whl", torch_wheel("12.6", "50 90"))
    registry.upload_variant("cpu", f"torch-9.0.0+cpu-cp39-cp39-{LINUX}.whl", torch_wheel(None))
    options = [f"--torch-index={registry.url}/whl/{variant}" for variant in ("cu128", "cu126", "cpu")]
    found = update("torch", "--no-index", *options).values()
    assert [(build.origin, build.variant, build.local, build.kernels) for build in found] == [
        ("pytorch-index", "cpu", "cpu", None),
        ("pytorch-index", "cu126", "", Group.parse("50 90")),
        ("pytorch-index", "cu128", "cu128", Group.parse("80 90")),
    ]


def test_a_harvested_row_never_knows_less_than_the_documented_one(registry, update):
    registry.upload_variant("cu113", "torch-1.12.1+cu113-cp39-cp39-linux_x86_64.whl", wheel("torch"))
    (build,) = update("torch", f"--torch-index={registry.url}/whl/cu113").values()
    assert (build.cuda, build.kernels) == ("11.3", Group.parse("37 50 60 70 75 80 86"))
