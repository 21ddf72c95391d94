"""Real kernels and real faults, in the interpreter that runs the tests."""

import os
import re
import shutil
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import envsolve
from envsolve.environments.loading import load
from envsolve.environments.runner import launch
from envsolve.environments.scripts.survey import locate

pytestmark = pytest.mark.gpu
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="no nvcc")


def needs(module):
    return pytest.mark.skipif(not locate(module), reason=f"no {module}")


def failures(result, package=None):
    """The names of the failed checks and the codes of the errors, of one package or of all."""
    names = {check.name for check in result.checks if check.status == "fail" and check.name.startswith(package or "")}
    errors = [finding for finding in result.findings if finding.severity == "error"]
    return names, {finding.code for finding in errors if package in (None, finding.package)}


@pytest.fixture(scope="module")
def own_sm(bare_python):
    sm = launch(bare_python).gpus[0].arch.sm
    if sm < 80:
        pytest.skip("the faults are built for sm_75, which this GPU must not be able to run")
    return sm


def test_the_checks_fail_for_just_the_packages_that_the_audit_faults():
    result = launch(sys.executable, full=True, compiles=bool(shutil.which("nvcc")))
    errors = (finding for finding in envsolve.audit(env=sys.executable).findings if finding.severity == "error")
    faulted = {finding.package.partition("-")[0] for finding in errors}
    assert {check.name.split()[0] for check in result.checks if check.status != "pass"} == faulted
    assert result.verdict == ("fail" if faulted else "pass")


def test_a_hidden_gpu():
    result = launch(sys.executable, variables={"CUDA_VISIBLE_DEVICES": ""})
    assert failures(result) == ({"driver PTX kernel"}, {"driver-broken"})
    assert "CUDA_VISIBLE_DEVICES=''" in result.findings[0].message


@needs_nvcc
def test_error_209_from_a_build_for_another_architecture(bare_python, own_sm):
    result = launch(bare_python, compiles=True, variables={"TORCH_CUDA_ARCH_LIST": "7.5"})
    assert failures(result) == ({"nvcc build"}, {"compiler-arch"})
    assert "error 209" in result.checks[-1].detail


@needs("cupy")
@pytest.mark.skipif("NEWER_NVRTC" not in os.environ, reason="NEWER_NVRTC names no libnvrtc newer than the driver")
def test_error_222_from_cupy_with_a_newer_nvrtc():
    nvrtc = os.environ["NEWER_NVRTC"]
    libraries = os.pathsep.join([os.path.dirname(nvrtc), os.environ.get("LD_LIBRARY_PATH", "")])
    variables = {"LD_PRELOAD": nvrtc, "LD_LIBRARY_PATH": libraries, "CUPY_COMPILE_WITH_PTX": "1"}
    result = launch(sys.executable, variables=variables)
    assert failures(result, "cupy") == ({"cupy elementwise", "cupy RawKernel"}, {"ptx-too-new"})


@needs("torchvision")
def test_error_209_from_a_torchvision_without_this_gpus_kernels(tmp_path):
    shutil.copytree(locate("torchvision"), tmp_path / "torchvision")
    for libraries in Path(locate("torchvision")).parent.glob("torchvision.libs"):
        (tmp_path / libraries.name).symlink_to(libraries)
    for library in tmp_path.glob("torchvision/_C*.so"):
        library.write_bytes(relabelled(library.read_bytes()))
    result = launch(sys.executable, variables={"PYTHONPATH": str(tmp_path)})
    assert failures(result, "torchvision") == ({"torchvision NMS kernel"}, {"arch-too-new"})


def relabelled(library):
    """Every fat binary entry marked as a cubin for sm_35."""
    data = bytearray(library)
    for container in re.finditer(rb"\x50\xed\x55\xba\x01\x00\x10\x00", library):
        entry = container.start() + 16
        end = entry + struct.unpack_from("<Q", data, entry - 8)[0]
        while entry < end:
            struct.pack_into("<H", data, entry, 2)
            struct.pack_into("<I", data, entry + 28, 35)
            entry += sum(struct.unpack_from("<IQ", data, entry + 4))
    return data


@needs("torch")
@pytest.mark.skipif("OTHER_TORCHVISION" not in os.environ, reason="OTHER_TORCHVISION names no wheel for another torch")
def test_a_mismatched_torchvision(tmp_path):
    with zipfile.ZipFile(os.environ["OTHER_TORCHVISION"]) as wheel:
        wheel.extractall(tmp_path)
    result = launch(sys.executable, variables={"PYTHONPATH": str(tmp_path)})
    assert failures(result, "torchvision") == ({"torchvision NMS kernel"}, {"companion-mismatch"})


@needs("jax")
def test_jax_on_the_cpu(bare_python, tmp_path):
    for entry in Path(locate("jax")).parent.iterdir():
        if not entry.name.startswith(("torch", "cupy", "numba", "jax_cuda", "jax_plugins")):
            (tmp_path / entry.name).symlink_to(entry)
    result = launch(bare_python, variables={"PYTHONPATH": str(tmp_path)})
    assert failures(result) == ({"jax elementwise"}, {"cpu-build"})


@needs_nvcc
def test_the_driver_judges_fat_binaries(tmp_path, own_sm):
    (tmp_path / "kernel.cu").write_text("__global__ void fill(float *values) { values[threadIdx.x] = 1; }")

    def build(sm, kind):
        target = f"-gencode=arch=compute_{sm},code={kind}_{sm}"
        subprocess.run(["nvcc", "-fatbin", "-Xfatbin=-compress=false", target, "kernel.cu"], cwd=tmp_path, check=True)
        return (tmp_path / "kernel.fatbin").read_bytes()

    native, foreign = build(own_sm, "sm"), build(75, "sm")
    future = re.sub(rb"\n\.version \d\.\d", b".version 99.0", build(75, "compute"))
    codes = [answers[0].code for answers in load([native, foreign, future, b"no fat binary", native])]
    assert codes[:3] + codes[4:] == [0, 209, 222, 0]
    assert codes[3] != 0
