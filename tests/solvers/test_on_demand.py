"""Wheels that the matrix lacks are scanned for `audit --solve` and `fix`."""

import hashlib
import json

import pytest

import envsolve
from tests.binaries.fakes import elf, kernels, zipped
from tests.solvers.registries import LINUX

TARGET = {"gpu": "h100", "driver": "580", "python_version": "3.11"}


@pytest.fixture
def publish(registry):
    def put(name, version, library, summary="CUDA kernels", more=()):
        info, folder = f"{name}-{version}.dist-info", registry.root / "simple" / name
        data = zipped(
            {
                f"{name}/_C.so": library,
                **dict(more),
                f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nSummary: {summary}\n",
                f"{info}/WHEEL": f"Wheel-Version: 1.0\nTag: cp311-cp311-{LINUX}\n",
            }
        )
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}-{version}-cp311-cp311-{LINUX}.whl").write_bytes(data)
        files = [
            {
                "filename": path.name,
                "url": path.name,
                "hashes": {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()},
            }
            for path in folder.glob("*.whl")
        ]
        (folder / "dates.json").write_text(json.dumps({"meta": {"api-version": "1.0"}, "name": name, "files": files}))

    return put


def test_an_unknown_wheel_is_judged_from_its_files_and_scanned_once(publish, tmp_path, monkeypatch):
    publish("acme", "1.0", elf(kernels("70 80")))
    publish("plain", "1.0", elf(kernels("70 80")), summary="Parses dates")
    (spec := tmp_path / "requirements.txt").write_text("acme==1.0\nplain==1.0\n")
    assert envsolve.audit(spec, **TARGET).verdict == "pass"
    for _ in range(2):
        result = envsolve.audit(spec, solve=True, source="pypi", **TARGET)
        assert [(own.package, own.code) for own in result.findings if own.severity == "error"] == [
            ("acme", "arch-too-new")
        ]
        monkeypatch.setattr("envsolve.binaries.contents.of_archive", None)


def test_a_fix_moves_it_to_a_release_that_it_scans_too(publish, tmp_path):
    for version, targets in {"1.0": "70 80", "1.1": "70 80", "1.2": "80 90", "2.0": "80 90"}.items():
        publish("acme", version, elf(kernels(targets)))
    (spec := tmp_path / "requirements.txt").write_text("acme==1.0\n")
    result = envsolve.fix(spec, source="pypi", write=True, **TARGET)
    assert (result.status, spec.read_text()) == ("fixed", "acme==1.2\n")


@pytest.mark.parametrize(("gpu", "errors"), [("h100", []), ("v100", ["arch-dropped"])])
def test_a_framework_that_is_newer_than_the_matrix_is_read_by_its_recipe(publish, tmp_path, monkeypatch, gpu, errors):
    files = {"torch/version.py": "cuda = '12.8'\n", "torch/lib/libtorch_cuda.so": elf(kernels("80 90"))}
    publish("torch", "9.0.0", elf(kernels("70")), more=files)
    (spec := tmp_path / "requirements.txt").write_text("torch==9.0.0\n")
    target = {**TARGET, "gpu": gpu}
    assert envsolve.audit(spec, **target).verdict == "undecided"
    for _ in range(2):
        result = envsolve.audit(spec, solve=True, source="pypi", **target)
        assert [own.code for own in result.findings] == errors
        assert "torch 9.0.0 (CUDA 12.8)" in str(result)
        monkeypatch.setattr("envsolve.harvest.one_wheel.read_notes", None)


@pytest.mark.parametrize(
    ("tag", "glibc", "severities"),
    [
        ("manylinux_2_34_x86_64", {}, ["warning"]),
        ("manylinux_2_34_x86_64", {"glibc": "2.31"}, ["error"]),
        ("manylinux_2_34_x86_64", {"glibc": "2.35"}, []),
        ("manylinux_2_34_aarch64", {}, ["error"]),
    ],
)
def test_an_assumed_glibc_fails_no_solve(registry, tmp_path, tag, glibc, severities):
    registry.wheel("meshes", "1.0", tag=f"cp311-cp311-{tag}")
    (spec := tmp_path / "requirements.txt").write_text("meshes==1.0\n")
    found = [own for own in envsolve.audit(spec, solve=True, **glibc, **TARGET).findings if own.code == "not-solved"]
    assert [own.severity for own in found] == severities
    assert all("glibc 2.34 or newer" in own.message for own in found if own.severity == "warning")
