"""Whole reports, on old releases whose facts no refresh of the data changes. UPDATE_SNAPSHOTS=1 rewrites them."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import envsolve
from envsolve.model.changes import LineChange
from envsolve.model.checks import Check
from envsolve.model.text import Span
from envsolve.report.checks import Verification
from envsolve.report.fixes import reasons

SNAPSHOTS = Path(__file__).parent / "snapshots"
OLD = "requirements.txt --python-version 3.9"
REPORTS = {
    "audit.txt": f"audit {OLD} --gpu a100 --driver 535",
    "audit.md": f"audit {OLD} --gpu t4@535 --gpu a100@535 --format markdown",
    "audit.github": f"audit {OLD} --gpu a100 --driver 535 --format github",
    "fleet.txt": f"audit {OLD} --gpu t4@535 --gpu t4@418 --gpu a100@535 --gpu l4@535",
    "fix.txt": "fix old/requirements.txt --python-version 3.8 --gpu a100 --driver 535 --offline",
    "explain.txt": "explain train.log",
    "verify.txt": "verify --gpu h100",
}


@pytest.mark.parametrize("name", REPORTS)
def test_snapshot(name, run, project, launches):
    launches()
    project("old/requirements.txt", "numpy==1.19.5\ntorchvision==0.7.0\ntorch==1.6.0\n")
    project("old/train.py", "import torch\n\na = torch.rfft(x, 2)\n")
    report = re.sub(r"\d{4}-\d\d-\d\d", "DATE", run(REPORTS[name]).out)
    if os.environ.get("UPDATE_SNAPSHOTS"):
        (SNAPSHOTS / name).write_text(report, encoding="utf-8")
    assert report == (SNAPSHOTS / name).read_text(encoding="utf-8")


def test_removed_apis_show_their_line_and_are_listed_once(run, project):
    project("train.py", "import torch\n" + "spectrum = torch.rfft(x, 2)\n" * 8)
    project("requirements.txt", "torch==1.6.0\nnumpy<2\n")
    command = "fix --gpu h100 --python-version 3.8 --offline"
    report = run(command).out
    assert report.count("warning[removed-api]") == 1
    assert " 2 | spectrum = torch.rfft(x, 2)\n   |            ^^^^^^^^^^\n" in report
    assert "train.py:7:12 and 2 more" in report and "(8 warnings left)" in report
    assert "train.py:9:12" in run(command, "-v").out


def test_one_error_in_many_files_is_told_once_with_every_place(run, project):
    names = [project(f"{number}/requirements.txt", "torch==1.12.1\nnumpy<2\n") for number in range(8)]
    report = run("audit --gpu a100 --driver 535", *names).out
    assert report.count("error[") == 1 and "8 files (8 fail; 8 errors)" in report
    assert all(f"{name}:1:1" in report for name in names)


def test_a_fleet_shares_a_finding_that_names_its_gpu_midway(run, project):
    project("requirements.txt", "tensorflow==2.10.0\nnumpy<2\n")
    report = run("audit --gpu h100@535 --gpu h200@535 --gpu t4@535").out
    assert report.count("warning[ptx-jit-only]") == 1 and "H100 (sm_90) or NVIDIA H200 (sm_90);" in report


def test_a_fix_does_not_advise_running_fix(run):
    report = run("fix --gpu h100 --offline --keep torch").out
    assert "error[arch-too-new]" in report and "impossible: " in report and "`envsolve fix`" not in report


def test_each_reason_is_given_once_with_the_cause_first():
    index = "where the builds are (uv reads this; pip does not)"
    changes = [
        LineChange("f", 1, "python=3.7", "python=3.8", "torch 2 needs Python 3.8"),
        LineChange("f", 2, "torch==1 # old", "torch==2 # old", "torch 2 has kernels; torch 2 needs Python 3.8"),
        LineChange("f", 3, "", "[index]", index),
        LineChange("f", 3, "", "url = 1", index),
        LineChange("f", 4, "  - cudnn=7", "", "torch 2 does not use it"),
    ]
    [table] = reasons(changes)
    assert table.rows == [
        ("2", "torch==2", "torch 2 has kernels"),
        ("1", "python=3.8, 1 more", "torch 2 needs Python 3.8"),
        ("3", "add [index], 1 more", index),
        ("4", "remove cudnn=7", "torch 2 does not use it"),
    ]


def test_carets_allow_for_wide_letters_and_long_lines(run, project):
    project("Dockerfile", f"FROM python:3.9\nRUN echo {'x' * 5000} 模型 && pip install torch==1.12.1 {'y' * 5000}\n")
    source, marks = run("audit Dockerfile --gpu a100").out.splitlines()[2:4]
    assert len(source) < 110
    assert marks.index("^") == source.index("torch==") + 2 and marks.count("^") == len("torch==1.12.1")


def test_a_finding_on_line_0_is_about_its_whole_file(project):
    report = envsolve.audit("requirements.txt", gpu="a100")
    report = replace(report, findings=(replace(report.findings[0], span=Span("requirements.txt", 0, 1, 0, 0)),))
    assert "--> requirements.txt\n   = " in str(report)
    assert report.to_json()["findings"][0]["line"] is None


@pytest.mark.parametrize("format", ["text", "github", "markdown"])
def test_quiet_prints_only_what_fails(run, project, launches, format):
    launches()
    project("loose.txt", "torch==1.12.1\n")

    def quiet(command):
        return run(command, "--quiet", "--format", format)

    assert quiet("audit loose.txt --gpu t4") == (0, "", "")
    assert quiet("fix loose.txt --gpu t4 --offline") == (0, "", "")
    failed = quiet("audit loose.txt --gpu a100").out
    assert "arch-too-new" in failed and "abi-mismatch" not in failed and "matrix" not in failed
    assert "abi-mismatch" in quiet("audit loose.txt --gpu t4 --fail-on warning").out
    verified = quiet("verify --gpu h100").out
    assert "torch conv" in verified and "torch matmul" not in verified


def test_an_audit_loads_no_other_format(project):
    script = "import sys; from envsolve.cli import main; main(['audit', '--gpu=a100']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "envsolve.report.text" in loaded
    assert not {f"envsolve.report.{name}" for name in ("sarif", "github", "markdown", "jupyter", "fixes")} & set(loaded)


def test_checks_from_several_nodes_make_one_table():
    checks = [
        Check("torch matmul", "cuda:0 NVIDIA A100", "fail", detail="no kernel image", node="n2"),
        Check("torch matmul", "cuda:0 Tesla T4", "pass", node="n1"),
        Check("torch matmul", "cuda:1 Tesla T4", "pass", node="n1"),
    ]
    lines = str(Verification(verdict="fail", checks=tuple(checks))).splitlines()
    assert [re.split(r" {2,}", line) for line in lines[1:3]] == [
        ["pass", "n1", "2 x Tesla T4", "2 passed"],
        ["fail", "n2", "NVIDIA A100", "1 failed", "torch matmul: no kernel image"],
    ]
