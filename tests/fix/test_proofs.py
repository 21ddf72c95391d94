"""The real uv, on a wheelhouse of empty wheels that bear real names."""

import socket
import sys
import zipfile
from pathlib import Path

import pytest

import envsolve
from envsolve.environments.tally import Launch
from envsolve.matrix.gpus import find
from envsolve.model.checks import Check
from envsolve.model.findings import Finding

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
OLD, NEW = ("2.9.0", "2.9.1")
TARGET = {"gpu": "rtx5090", "driver": "580", "python_version": PYTHON}
SPEC = "torch==2.6.0\nhelper==1.0\n"

pytestmark = pytest.mark.skipif(sys.version_info >= (3, 15), reason="these releases of torch end at Python 3.14")


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    (tmp_path / "wheels").mkdir()
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))

    def make(name, version, *requires):
        info = f"{name}-{version}.dist-info"
        needs = "".join(f"Requires-Dist: {need}\n" for need in requires)
        with zipfile.ZipFile(tmp_path / "wheels" / f"{name}-{version}-py3-none-any.whl", "w") as archive:
            archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}")
            archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            archive.writestr(f"{info}/RECORD", "")

    return make


@pytest.fixture
def prove(fix):
    return lambda text=SPEC, **options: fix(text, **{**TARGET, "offline": False, "wheelhouse": "wheels", **options})


def test_a_solved_fix_writes_its_lock(wheel, prove, tmp_path):
    wheel("torch", OLD, "part")
    wheel("part", "3.0")
    wheel("helper", "1.0")
    result, text = prove(lock="solved.txt")
    assert (result.proof, text) == ("solved", f"torch=={OLD}\nhelper==1.0\n")
    assert "part==3.0" in (tmp_path / "solved.txt").read_text()


def test_only_the_pin_that_conflicts_is_loosened(wheel, prove):
    wheel("torch", OLD)
    wheel("helper", "1.0", "torch<2.7")
    wheel("helper", "1.1", "torch")
    wheel("helper", "2.0", "torch")
    assert prove()[1] == f"torch=={OLD}\nhelper==1.1\n"


def test_a_candidate_that_does_not_solve_gives_way_to_the_next(wheel, prove):
    wheel("torch", OLD, "missing")
    wheel("torch", NEW)
    wheel("helper", "1.0")
    assert prove()[1] == f"torch=={NEW}\nhelper==1.0\n"


def test_a_repository_is_set_aside_and_listed(wheel, prove):
    wheel("torch", OLD)
    result, _ = prove("torch==2.6.0\ngit+https://git.example/lab/tool.git\n")
    assert (result.proof, result.unproved) == ("solved", ("tool",))


def test_solve_sees_a_torch_that_no_pin_names(wheel, tmp_path):
    wheel("helper", "1.0", "torch==2.6.0")
    wheel("torch", "2.6.0")
    spec = tmp_path / "requirements.txt"
    spec.write_text("helper==1.0\n")
    assert envsolve.audit(spec, **TARGET).verdict == "pass"
    solved = envsolve.audit(spec, solve=True, wheelhouse=tmp_path / "wheels", **TARGET)
    assert solved.findings[0].code == "arch-too-new"


def test_no_solution_and_could_not_ask_are_different_answers(wheel, prove, fix):
    wheel("torch", OLD, "missing")
    result, text = prove()
    assert (result.status, text) == ("impossible", SPEC)
    assert "does not solve" in result.blockers[0]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        options = {**TARGET, "offline": False, "source": f"http://127.0.0.1:{closed.getsockname()[1]}/simple"}
        assert fix("torch==2.6.0\n", require_proof=True, **options)[0].status == "impossible"
        result, _ = fix("torch==2.6.0\n", **options)
    assert (result.status, result.proof) == ("fixed", "matrix")
    assert "could not be asked" in result.proof_note


def test_a_failed_launch_moves_on_and_never_changes_the_spec(wheel, prove, monkeypatch):
    wheel("torch", OLD)
    wheel("helper", "1.0")
    gpus = (find("rtx5090"),)

    def launch(python, **_):
        works = any(Path(python).parent.parent.rglob(f"torch-{NEW}.dist-info"))
        failure = () if works else (Finding(code="launch-failed", severity="error", message="it broke"),)
        verdict = "pass" if works else "fail"
        return Launch((Check("torch matmul", "cuda:0", verdict, 0.1),), failure, verdict, gpus)

    monkeypatch.setattr("envsolve.environments.runner.launch", launch)
    result, text = prove(verify=True)
    assert (result.status, text) == ("impossible", SPEC)
    assert "did not launch: it broke" in result.blockers[0]
    wheel("torch", NEW)
    result, text = prove(verify=True)
    assert (result.proof, text) == ("launched", f"torch=={NEW}\nhelper==1.0\n")
