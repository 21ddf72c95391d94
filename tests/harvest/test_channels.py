"""What is harvested from a conda channel."""

import io
import json
import tracemalloc

import pytest

from envsolve.harvest import channels
from envsolve.harvest.recipes import recipe
from envsolve.matrix import catalogue
from envsolve.model.kernels import Group
from tests.binaries.fakes import conda, elf, fatbin, tarred

LIBRARY = {
    "lib/libtorch_cuda.so": elf(fatbin("50 90", "90@8.5"), needed=["libcudart.so.12", "libnccl.so.2"]),
    "lib/libnccl.so.2": "libnccl.so.2.27",
}


@pytest.mark.parametrize("compressed", [True, False])
def test_builds_are_gathered_over_pythons_and_scanned_once(registry, update, compressed):
    depends = ["__glibc >=2.17,<3.0.a0", "cudatoolkit >=11.2,<12", "cudnn >=8.2.1.32,<9.0a0", "libgcc >=9"]
    for build in ("cuda112py38h0123abc_1", "cuda112py310h4567def_2", "cpu_py38h0123abc_0"):
        data = tarred(LIBRARY, "bz2")
        registry.upload_conda(f"pytorch-9.0-{build}.tar.bz2", data, depends * ("cuda" in build), compressed)
    cpu, gpu = update("pytorch").values()
    assert (cpu.variant, cpu.build, cpu.cuda) == ("cpu", "cpu_py{XY}h*_*", "")
    assert (gpu.origin, gpu.variant, gpu.build) == ("conda:conda-forge", "cu112", "cuda112py{XY}h*_*")
    assert (gpu.pythons, gpu.glibc, gpu.cudnn, gpu.uploaded) == (("3.8", "3.10"), "2.17", "8.2.1", "2031-02-03")
    assert (gpu.requires, gpu.kernels) == (tuple(depends[1:3]), Group.parse("50 90", "90@8.5"))
    assert registry.fetched() == {"pytorch-9.0-cuda112py310h4567def_2.tar.bz2"}
    registry.upload_conda("pytorch-9.0-cuda112py311h89abcde_3.tar.bz2", b"", depends, compressed)
    _, rebuilt = update("pytorch").values()
    assert (rebuilt.pythons[-1], rebuilt.kernels, registry.fetched()) == ("3.11", gpu.kernels, set())


def test_a_split_package_takes_its_kernels_from_its_part(registry, update):
    registry.upload_conda("libtorch-9.0-cuda126_h0123abc_3.conda", conda(LIBRARY))
    registry.upload_conda("pytorch-9.0-cuda126_py312_h0123abc_3.conda", depends=["libtorch 9.0.*"])
    (build,) = update("pytorch", "--no-index", "--channel", f"{registry.url}/conda-forge").values()
    assert (build.kernels, build.basis) == (Group.parse("50 90", "90@8.5"), "measured")
    assert build.links == ("libcudart.so.12",)
    assert registry.fetched() == {"libtorch-9.0-cuda126_h0123abc_3.conda"}


def test_each_cuda_major_of_a_split_package_gets_its_own_part(registry, update):
    for cuda, sass in {"12": "50 90", "13": "75 90"}.items():
        depends = [f"cuda-version >={cuda}"]
        data = conda({"thrust.so": elf(fatbin(sass))})
        registry.upload_conda(f"cupy-core-99-py312hcore{cuda}_0.conda", data, constrains=depends)
        registry.upload_conda(f"cupy-99-py312h{cuda}_0.conda", depends=[*depends, "cupy-core 99"])
    update("cupy", "--no-index", "--channel=conda-forge")
    found = {build.cuda: build.kernels for build in catalogue.load().builds("cupy", "99")}
    assert found == {"12": Group.parse("50 90"), "13": Group.parse("75 90")}


@pytest.mark.parametrize(
    ("name", "version", "string", "depends", "expected"),
    [
        (
            "pytorch",
            "2.1",
            "py3.8_cuda11.8_cudnn8.7.0_0",
            [],
            ("cu118", "py{X.Y}_cuda11.8_cudnn8.7.0_*", "11.8", "8.7.0"),
        ),
        ("torchvision", "0.9", "py36cuda110h0c4e2d7_0_cuda", [], ("cu110", "py{XY}cuda110h*_*_cuda", "11.0", "")),
        ("cupy", "8.2", "py37h3b37ca7_0", ["cudatoolkit 10.2|10.2.*"], ("cu102", "py37h3b37ca7_0", "10.2", "")),
        ("cupy", "12.3", "py39h3b173b9_0", ["cudatoolkit >=11.2,<12"], ("", "py39h3b173b9_0", "11", "")),
        ("cudnn", "8.9.7.29", "h092f7fd_0", ["cuda-version >=12.0,<13"], ("", "h092f7fd_0", "12", "8.9.7")),
        ("cudatoolkit", "11.3.1", "h9edb442_0", [], ("", "*", "11.3", "")),
    ],
)
def test_build_strings(name, version, string, depends, expected):
    record = {"name": name, "version": version, "build": string, "depends": depends, "fn": "f"}
    (release,) = channels.releases("https://conda.example/pytorch", "linux-64", [record], recipe(name, conda=True))
    assert (release.build.variant, release.build.build, release.build.cuda, release.build.cudnn) == expected


def test_large_repodata_is_sifted_in_little_memory(monkeypatch):
    names = ["cupy" if index % 50 == 0 else "cupy-xarray" for index in range(8000)]
    record = {"version": "1", "build": "0", "license": "é" * 500}
    packages = {f"{name}-1-{index}.conda": {"name": name, **record} for index, name in enumerate(names)}
    stream = io.BytesIO(json.dumps({"packages.conda": packages}, ensure_ascii=False).encode())
    monkeypatch.setattr(channels, "_CHUNK", 100_003)
    tracemalloc.start()
    found = [record["fn"] for record in channels._sift(stream, ["cupy", "cudnn"])]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == [f"cupy-1-{index}.conda" for index in range(0, 8000, 50)]
    assert peak < stream.tell() / 5


@pytest.mark.parametrize(
    ("file", "data", "cause"),
    [
        ("other", b"", "not a conda channel"),
        ("repodata.json", b"<html>Sign in</html>", "not whole JSON"),
        ("repodata.json.zst", b"rubbish, and more", "cannot be unpacked"),
        ("repodata.json", b'{"pytorch-1-0.conda": {"name": "pytorch", "version": 1, "build": "0"}}', "broken record"),
    ],
)
def test_a_broken_channel_is_named(registry, update, capsys, file, data, cause):
    registry.files[f"/conda-forge/linux-64/{file}"] = data
    assert update("pytorch", status=2) == {}
    assert cause in capsys.readouterr().err
