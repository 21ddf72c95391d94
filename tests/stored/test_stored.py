"""Files that users stored with release 0.1, in version 1 of each format, still open whole."""

import json
from pathlib import Path

import jsonschema
import pytest

import envsolve
from envsolve.machines import config
from envsolve.matrix import catalogue
from envsolve.matrix.tables import DATA

V1 = Path(__file__).with_name("v1")


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "requirements.txt").write_text("torch==2.5.1\n")
    return tmp_path / "requirements.txt"


def test_a_machine_file(spec):
    [machine] = envsolve.audit(spec, machine=V1 / "machine.json").machines
    assert (str(machine), machine.glibc) == ("NVIDIA A100-SXM4-40GB (sm_80), driver 535.104.05", "2.31")
    assert (machine.system.nvcc, machine.system.library_path) == ("11.8", (("cudnn", "8.9.7"),))


def test_a_configuration():
    result = envsolve.audit(V1 / "requirements.txt")
    assert [(str(own.gpus[0].arch), own.driver.version, own.python) for own in result.machines] == [
        ("sm_80", "535", "3.10"),
        ("sm_75", "470", "3.10"),
    ]
    settings = config.load(str(V1))
    assert (settings.fail_on, settings.installer, tuple(settings.ignore)) == ("warning", "uv", ("ptx-jit-only",))


def test_a_private_matrix():
    matrix = catalogue.load([str(V1 / "private.json")])
    assert str(matrix.builds("acme-kernels")[0].kernels) == "sm_80 sm_90a, without PTX"
    assert matrix.image("registry.example/ml/base:1").system.nvcc == "11.8"


def test_an_overlay(monkeypatch):
    monkeypatch.setenv("ENVSOLVE_CACHE", str(V1 / "cache"))
    build = catalogue.load().builds("torch", "9.0.0")[0]
    assert (build.cuda, build.cudnn, build.links) == ("12.8", "9.10.2", ("libcudart.so.12",))
    assert str(build.kernels) == "sm_90 sm_100, with PTX for compute_100"


def test_a_saved_report_fits_the_schema_and_its_keys_are_still_written():
    saved = json.loads((V1 / "report.json").read_text())
    jsonschema.validate(saved, json.loads(Path(DATA, "schemas/report.schema.json").read_text()))
    today = envsolve.audit(V1 / "requirements.txt", gpu="h100", driver="535").to_json()
    assert saved.keys() <= today.keys()
    assert saved["findings"][0].keys() <= today["findings"][0].keys()
