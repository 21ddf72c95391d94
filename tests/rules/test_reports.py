"""Public reports about less central GPU packages, and the edges of the rows that they led to."""

import sys
from pathlib import Path

import pytest

import envsolve

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FILES = sorted(Path(__file__).with_name("reports").glob("*.toml"))
REPORTS = tomllib.loads("".join(file.read_text(encoding="utf-8") for file in FILES))
RUNTIME, DEVEL = (f"FROM pytorch/pytorch:2.4.0-cuda12.1-cudnn9-{flavour}\nRUN " for flavour in ("runtime", "devel"))


@pytest.mark.parametrize("name", REPORTS)
def test_a_report(audit, name):
    """`known` is how far short of its label a case falls; doing better than that is welcome."""
    report = REPORTS[name]
    result, known = audit(report["spec"], **report["target"]), report.get("known")
    if "causes" not in report:
        assert result.verdict == "pass" or result.verdict == known == "undecided"
        return
    counted = ("error", "warning") if report.get("partial") or known == "warning" else ("error",)
    caught = any(own.code in report["causes"] and own.severity in counted for own in result.findings)
    assert caught or known == "missed" or result.verdict == known == "undecided"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (RUNTIME + "pip install gsplat==1.4.0", "fail"),
        (DEVEL + "pip install gsplat==1.4.0", "pass"),
        (RUNTIME + "pip install gsplat==1.4.0 --index-url https://wheels.example/whl/pt24cu121", "pass"),
        (RUNTIME + "conda install -y cuda-nvcc=12.1 && pip install deepspeed==0.15.1", "pass"),
        ("torch==2.4.0\ngsplat==1.4.0", "pass"),
        ("FROM nvidia/cuda:11.8.0-devel-ubuntu22.04\nRUN pip install paddlepaddle-gpu==2.6.2", "fail"),
        ("FROM nvidia/cuda:11.8.0-cudnn8-devel-ubuntu22.04\nRUN pip install paddlepaddle-gpu==2.6.2", "pass"),
        (DEVEL + "pip install git+https://git.example/lab/MinkowskiEngine.git@v0.5.4", "fail"),
        (DEVEL + "pip install git+https://git.example/lab/MinkowskiEngine.git", "undecided"),
        (DEVEL + "pip install git+https://git.example/lab/apex.git", "pass"),
        (DEVEL + "pip install git+https://git.example/lab/pytorch3d.git@v0.7.4", "fail"),
        (DEVEL + "pip install git+https://git.example/lab/pytorch3d.git@v0.7.5", "pass"),
        ("torch==2.4.0\nmmcv-full==1.7.1", "fail"),
        ("torch==2.4.0\nmmcv-full==1.7.2", "pass"),
        ("torch==2.4.0\nmmcv==1.7.1", "pass"),
        ("torch==2.0.1\nnumpy<2\ndeepspeed==0.8.1", "fail"),
        ("torch==2.4.0\ndeepspeed==0.9.5", "pass"),
        ("torch==2.5.1\nflashinfer==0.1.6+cu121torch2.4", "fail"),
        ("torch==2.4.0\nflashinfer==0.1.6+cu121torch2.4", "pass"),
        ("whisperx==3.3.1", "pass"),
        ("oneflow==0.9.0", "pass"),
        ("torch==2.5.0\nnatten==0.17.4+torch250cu124", "pass"),
    ],
)
def test_a_row_ends_where_its_source_does(audit, text, verdict):
    python = {} if text.startswith("FROM") else {"python_version": "3.10"}
    assert audit(text, driver="580", **python).verdict == verdict


@pytest.mark.parametrize(
    ("name", "cure"),
    [
        ("torchcodec08-with-torch28", "torchcodec==0.7.0"),
        ("bitsandbytes044-with-torch26", "bitsandbytes==0.45.1"),
        ("deepspeed0140-with-torch24", "deepspeed==0.14.4"),
        ("deepspeed-without-nvcc", "cudnn9-devel"),
        ("deepspeed-source-on-windows", "deepspeed==0.14.5"),
        ("minkowski-with-cuda121", "cuda11.8"),
        ("natten-cu126-with-default-torch26", "torch==2.6.0+cu126"),
        ("pyannote3-with-torchaudio29", "torchaudio==2.8.0"),
    ],
)
def test_a_fix_gives_a_cure_that_a_maintainer_would(tmp_path, name, cure):
    report = REPORTS[name]
    path = tmp_path / ("Dockerfile" if report["spec"].startswith("FROM") else "requirements.txt")
    path.write_text(report["spec"] + "\n")
    assert envsolve.fix(path, offline=True, write=True, **report["target"]).status == "fixed"
    assert cure in path.read_text()
