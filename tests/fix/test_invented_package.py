"""Adding a package is adding rows: no code and no table knows `quasar`."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import envsolve
from envsolve.cli import main


def rows(*targets):
    builds = [
        {"name": "quasar-cu12", "version": f"{number}.0", "cuda": "12.1", "sass": sass, "requires": [f"torch=={torch}"]}
        for number, (sass, torch) in enumerate(targets, 1)
    ]
    return json.dumps({"format": 1, "builds": builds})


@pytest.fixture
def matrix(tmp_path):
    (tmp_path / "rows.json").write_text(rows(("70 80", "2.4.1"), ("80 90", "2.5.1")))
    return tmp_path / "rows.json"


def test_audit_judges_it(tmp_path, matrix):
    (tmp_path / "requirements.txt").write_text("quasar-cu12==1.0\n")
    finding = envsolve.audit(tmp_path / "requirements.txt", gpu="h100", matrix=matrix).findings[0]
    assert (finding.code, finding.severity, finding.package) == ("arch-too-new", "error", "quasar-cu12")


def test_fix_moves_it_with_the_torch_that_it_needs(fix, matrix):
    assert fix("torch==2.4.1\nquasar-cu12==1.0\n", "h100", matrix=matrix)[1] == "torch==2.5.1\nquasar-cu12==2.0\n"


def test_matrix_lists_the_builds_that_work(matrix, capsys):
    assert main(["matrix", "quasar", "--gpu", "h100", "--matrix", str(matrix), "-q"]) == 0
    assert capsys.readouterr().out.split() == ["pip", "install", "quasar-cu12==2.0"]


def test_two_threads_audit_with_different_matrices(tmp_path, matrix):
    (tmp_path / "other.json").write_text(rows(("80 90", "2.4.1")))
    spec = tmp_path / "requirements.txt"
    spec.write_text("quasar-cu12==1.0\n")
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(
            lambda own: envsolve.audit(spec, gpu="h100", matrix=own), [matrix, tmp_path / "other.json"] * 10
        )
        assert [result.verdict for result in results] == ["fail", "pass"] * 10
