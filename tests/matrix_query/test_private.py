import json
import shutil
from pathlib import Path

import pytest

from envsolve.cli import main

SAMPLE = Path(__file__).parents[1] / "stored/v1/private.json"
BUILD = {"name": "torch", "version": "2.5.1+acme1", "cuda": "12.8", "sass": "90"}


@pytest.fixture(autouse=True)
def project():
    shutil.copy(SAMPLE, "ours.json")
    Path("requirements.txt").write_text("torch==2.5.1+acme1\n")


def errors(report):
    return [finding["code"] for finding in report["findings"] if finding["severity"] == "error"]


def test_a_private_build_is_judged_by_its_own_kernels(envsolve):
    assert envsolve("audit requirements.txt --gpu rtx5090")["status"] != 0
    assert envsolve("audit requirements.txt --gpu rtx5090 --matrix ours.json")["status"] == 0
    report = envsolve("audit requirements.txt --gpu a100 --matrix ours.json")
    assert errors(report) == ["arch-dropped"]
    assert report["findings"][0]["evidence"][0]["source"] == "ours.json"
    assert envsolve("audit requirements.txt --gpu rtx5090")["status"] != 0


def test_the_variable_and_the_key_name_it_too(envsolve, monkeypatch):
    Path("envsolve.toml").write_text('matrix = ["ours.json"]\n')
    assert envsolve("audit requirements.txt --gpu rtx5090")["status"] == 0
    Path("envsolve.toml").unlink()
    monkeypatch.setenv("ENVSOLVE_MATRIX", "ours.json")
    assert envsolve("audit requirements.txt --gpu rtx5090")["status"] == 0


def test_a_private_image(envsolve):
    Path("Dockerfile").write_text("FROM registry.example/ml/base:2031.1\n")
    assert errors(envsolve("audit Dockerfile --gpu a100 --driver 535 --matrix ours.json")) == []
    assert errors(envsolve("audit Dockerfile --gpu h100 --driver 535 --matrix ours.json")) == ["arch-too-new"]
    assert errors(envsolve("audit Dockerfile --gpu rtx3080 --driver 470 --matrix ours.json")) == ["driver-too-old"]


def test_private_builds_can_be_listed(envsolve):
    (build,) = envsolve("matrix acme-kernels --matrix ours.json")["builds"]
    assert (build["gpus"], build["install"]) == ("sm_80-sm_90", "pip install acme-kernels==1.0")
    listed = envsolve("matrix torch==2.5.1 --gpu b200 --matrix ours.json")["builds"]
    assert "2.5.1+acme1" in [build["version"] for build in listed]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        ("{", "not valid JSON"),
        ({"format": 2}, '"format": 1'),
        ({"format": 1, "builds": {}}, "builds must be a list of objects"),
        ({"format": 1, "builds": [{"name": "torch"}]}, "entry 1 of builds has no version"),
        ({"format": 1, "builds": [{**BUILD, "saas": "90"}]}, "unknown key 'saas'"),
        ({"format": 1, "builds": [{**BUILD, "cuda": 12.8}]}, "cuda must be a string"),
        ({"format": 1, "builds": [{**BUILD, "sass": "hopper"}]}, "'hopper' is not a GPU target"),
        ({"format": 1, "images": [{"reference": "x", "packages": [1]}]}, "packages must be a list of objects"),
    ],
)
def test_a_bad_file_is_one_line(capsys, content, cause):
    if content:
        Path("bad.json").write_text(content if isinstance(content, str) else json.dumps(content))
    assert main(["audit", "requirements.txt", "--gpu", "h100", "--matrix", "bad.json"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "bad.json" in line and cause in line


def test_a_private_row_that_states_only_its_cuda_is_no_placeholder(envsolve):
    rows = [{"name": "acme-ops", "version": "1.0", "cuda": "12.4"}, {**BUILD, "name": "acme-ops", "version": "2.0"}]
    Path("ours.json").write_text(json.dumps({**json.loads(SAMPLE.read_text()), "builds": rows}))
    Path("requirements.txt").write_text("acme-ops==1.0\n")
    assert envsolve("audit requirements.txt --gpu h100 --driver 580 --matrix ours.json")["verdict"] == "pass"
