import json
import sys

import pytest

from envsolve.formats.installed.read import read_environment
from envsolve.model.errors import InputError
from tests.binaries.fakes import elf, fatbin

SITE = "lib/python3.9/site-packages"
VERSION_PY = "raise SystemExit('never run')\n__version__ = '{}'\ncuda: Optional[str] = {}\nhip = None\n"


@pytest.fixture(autouse=True)
def no_user_site(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path / "user"))
    monkeypatch.delenv("PYTHONNOUSERSITE", raising=False)


def put(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def install(site, name, version, installer="pip", headers="", files=()):
    info = site / f"{name}-{version}.dist-info"
    put(info / "METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{headers}\nVersion: 0 in prose\n")
    put(info / "INSTALLER", f"{installer}\n")
    put(info / "WHEEL", "Tag: cp39-cp39-manylinux2014_aarch64\n")
    put(info / "RECORD", "".join(f"{file},,\n" for file in files))


def pins(spec):
    return {step.installer: [str(pin) for pin in step.pins] for step in spec.variants[0].steps}


def venv(folder, base=None):
    settings = f"home = {base}/bin\ninclude-system-site-packages = true\n" if base else ""
    put(folder / "pyvenv.cfg", f"{settings}version = 3.9.18\n")
    (folder / SITE).mkdir(parents=True)
    return folder / SITE


def test_torch_is_described_by_its_own_files(tmp_path):
    site = venv(tmp_path / "env")
    needs = 'Requires-Dist: sympy\nRequires-Dist: nvidia-cudnn-cu12==9.1.0.70; platform_system == "Linux"\n'
    libraries = ["torch/lib/libtorch_cuda.so", "torch/lib/libtorch_cuda_linalg.so"]
    install(site, "torch", "2.4.0", headers=needs, files=libraries)
    install(site, "Typing_Extensions", "4.12.2")
    put(site / "torch/version.py", VERSION_PY.format("2.4.0+cu121", "'12.1'"))
    put(site / libraries[0], elf(fatbin("70 80")))
    put(site / libraries[1], elf(fatbin("50 60 70 80") * 2))
    spec = read_environment(str(tmp_path / "env"))
    (variant,) = spec.variants
    (torch,) = variant.installed
    assert (spec.format, pins(spec)) == ("installed", {"pip": ["torch==2.4.0+cu121", "typing-extensions==4.12.2"]})
    assert (variant.python.value, variant.platform, variant.steps[0].resolved) == ("==3.9.*", "linux-aarch64", True)
    assert (torch.full_version, torch.origin, torch.variant, torch.cuda) == ("2.4.0+cu121", "pypi", "cu121", "12.1")
    assert torch.requires == ('nvidia-cudnn-cu12==9.1.0.70; platform_system == "Linux"',)
    assert (str(torch.kernels), torch.basis) == ("sm_70 sm_80, without PTX", "measured")
    span = variant.steps[0].pins[0].span
    assert spec.documents[span.file].line(span.line) == "Version: 2.4.0"


def test_a_companion_shows_its_cuda_only_in_its_version_file(tmp_path):
    site = venv(tmp_path)
    install(site, "torchvision", "0.19.1")
    put(site / "torchvision/version.py", "__version__ = '0.19.1+cu121'\n")
    (build,) = read_environment(str(tmp_path)).variants[0].installed
    assert (build.local, build.cuda) == ("cu121", "12.1")


def test_a_cpu_build_and_damaged_files(tmp_path):
    site = venv(tmp_path)
    install(site, "torch", "2.4.0+cpu")
    install(site, "xformers", "0.0.27", files=["xformers/_C.so"])
    put(site / "torch/version.py", VERSION_PY.format("2.4.0+cpu", "None"))
    put(site / "xformers/_C.so", b"\x7fELF cut short")
    put(site / "cupy_cuda12x-13.0.0.dist-info/RECORD")
    put(site / "~orch-1.0.dist-info/METADATA")
    spec = read_environment(str(tmp_path))
    assert [(build.name, build.cpu_only, build.kernels) for build in spec.variants[0].installed] == [
        ("cupy-cuda12x", False, None),
        ("torch", True, None),
        ("xformers", False, None),
    ]
    assert [gap.reason for gap in spec.gaps] == ["the record of cupy_cuda12x is damaged"]


def test_conda_packages_are_not_counted_twice(tmp_path):
    site = tmp_path / SITE
    record = {"build": "cuda120_1", "url": "https://c.example/conda-forge/linux-64/p.conda", "subdir": "linux-64"}
    put(tmp_path / "conda-meta/pytorch-2.1.0-cuda120_1.json", json.dumps({**record, "depends": ["cudnn >=8", "six"]}))
    for name in ("python-3.9.18-h0_0", "six-1.16.0-py_0", "numpy-1.26.4-py39_0"):
        put(tmp_path / f"conda-meta/{name}.json", '{"build": "0"}')
    put(tmp_path / "conda-meta/state", '{"env_vars": {"CUDA_HOME": "/opt/cuda"}}')
    put(tmp_path / "lib/libtorch_cuda.so", elf(fatbin("80 90")))
    put(site / "torch/version.py", VERSION_PY.format("2.1.0", "'12.0'"))
    put(site / "six-1.16.0-py3.9.egg-info", "Name: six\nVersion: 1.16.0\n")
    install(site, "torch", "2.1.0", "conda")
    install(site, "numpy", "2.0.0")
    install(tmp_path / "user" / SITE, "triton", "3.0.0")
    spec = read_environment(str(tmp_path))
    (variant,) = spec.variants
    assert pins(spec)["pip"] == ["numpy==2.0.0", "triton==3.0.0"]
    assert "https://c.example/conda-forge::pytorch=2.1.0=cuda120_1" in pins(spec)["conda"]
    torch = variant.installed[0]
    assert (torch.origin, torch.cuda, torch.requires) == ("conda:conda-forge", "12.0", ("cudnn >=8",))
    assert (str(torch.kernels), variant.variables["CUDA_HOME"].value) == ("sm_80 sm_90, without PTX", "/opt/cuda")


def test_the_search_order_is_the_interpreter_s(tmp_path):
    site = venv(tmp_path / "env", tmp_path / "base")
    install(site, "numpy", "1.26.4")
    install(tmp_path / "base" / SITE, "numpy", "2.0.0")
    install(tmp_path / "base/local/lib/python3.9/dist-packages", "jax", "0.4.30")
    put(site / "develop.pth", f"import os\n{tmp_path}/src\n")
    put(tmp_path / "src/mine.egg-info/PKG-INFO", "Name: mine\nVersion: 0.1\n")
    put(tmp_path / "base/bin/python3.9")
    (tmp_path / "env/bin").mkdir()
    (tmp_path / "env/bin/python").symlink_to(tmp_path / "base/bin/python3.9")
    assert pins(read_environment(f"{tmp_path}/env/bin/python")) == {
        "pip": ["jax==0.4.30", "mine==0.1", "numpy==1.26.4"]
    }
    assert pins(read_environment(f"{tmp_path}/base/bin/python3.9")) == {"pip": ["jax==0.4.30", "numpy==2.0.0"]}
    assert pins(read_environment(str(site))) == {"pip": ["numpy==1.26.4"]}


def test_the_environment_that_runs_the_tests():
    variant = read_environment(sys.executable).variants[0]
    assert variant.python.value == "=={}.{}.*".format(*sys.version_info)
    assert pytest.__version__ in [pin.exact for step in variant.steps for pin in step.pins if pin.name == "pytest"]


@pytest.mark.parametrize(("name", "cause"), [("absent", "no such"), (".", "not an environment"), ("notes", "neither")])
def test_what_is_no_environment(tmp_path, name, cause):
    put(tmp_path / "notes")
    with pytest.raises(InputError, match=cause):
        read_environment(str(tmp_path / name))
