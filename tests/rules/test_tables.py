import csv
import json
import os
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

from envsolve.matrix import catalogue
from envsolve.matrix.tables import DATA, table
from envsolve.model.errors import InputError
from envsolve.report.code_pages import pages

TABLES = sorted(
    name.removesuffix(".csv") for name in os.listdir(DATA) if name.endswith(".csv") and name != "checks.csv"
)


@pytest.mark.parametrize("name", TABLES)
def test_every_fact_has_a_basis_and_a_source(name):
    for row in table(name):
        assert row["basis"] in ("measured", "documented", "inferred"), row
        assert row["source"].strip(), row
    with Path(DATA, f"{name}.csv").open(newline="", encoding="utf-8") as file:
        assert len({len(row) for row in csv.reader(file)}) == 1


@pytest.mark.parametrize("name", ["caps", "defects", "ties", "per_cuda", "source_builds", "unlisted"])
def test_rows_name_known_projects_and_valid_ranges(name):
    projects = {*(row["project"] for row in table("packages")), *map(catalogue.load().project, catalogue.load().names)}
    for row in table(name):
        assert projects.issuperset(row["project"].split())
        assert row.get("code", "abi-mismatch") in pages()
        for column in {"versions", "works", "gpus", "glibc", "cuda"} & set(row):
            assert bool(SpecifierSet(row[column])) == bool(row[column])


@pytest.mark.parametrize("field", [{"sass": ""}, {"cuda": "twelve"}, {"platform": "linux"}, {"runtime": "own"}])
def test_a_private_build_with_a_bad_value_is_refused(audit, tmp_path, field):
    row = {"name": "torch", "version": "2.4.1+ours", **field}
    (tmp_path / "ours.json").write_text(json.dumps({"format": 1, "builds": [row]}))
    with pytest.raises(InputError, match=next(iter(field))):
        audit("torch==2.4.1+ours", matrix="ours.json")


@pytest.mark.parametrize(
    ("text", "gpu", "errors"),
    [
        ("torch==2.6.0\nflash-attn==2.7.4.post1", "a100", []),
        ("torch==2.6.0\nflash-attn==2.8.2", "a100", ["companion-mismatch"]),
        ("torch==2.7.1\nflash-attn==2.8.2", "a100", []),
        ("torch==2.2.0\nflash-attn==2.5.8\nnumpy<2", "a100", ["companion-mismatch"]),
        ("torch==2.2.2\nflash-attn==2.5.8\nnumpy<2", "a100", []),
        ("torch==2.1.2\nflash-attn==0.2.8\nnumpy<2", "h100", ["arch-too-new"]),
        ("torch==2.1.2\nflash-attn==1.0.9\nnumpy<2", "h100", []),
        ("torch==2.5.1\nflashinfer-python==0.2.0.post1", "v100", ["arch-dropped"]),
        ("mxnet-cu117==1.9.1\nnumpy==1.26.4", "t4", ["abi-mismatch"]),
        ("mxnet-cu117==1.9.1\nnumpy==1.23.5", "t4", []),
        ("spconv-cu120==2.3.6\nnumpy==2.0.1", "a100", ["abi-mismatch"]),
        ("spconv-cu126==2.3.8\nnumpy==2.0.1", "a100", []),
    ],
)
def test_documented_faults_end_where_their_sources_say(codes, text, gpu, errors):
    assert codes(text, gpu, driver="580", python_version="3.10") == errors


@pytest.mark.parametrize(
    ("project", "version", "gpu", "fails"),
    [
        ("mamba-ssm", "1.2.0", "6.2", True),
        ("mamba-ssm", "1.2.1", "6.2", False),
        ("causal-conv1d", "1.2.0", "5.3", True),
        ("causal-conv1d", "1.5.2", "5.3", False),
        ("causal-conv1d", "1.5.3", "5.3", True),
        ("causal-conv1d", "1.5.3", "6.2", False),
        ("xformers", "0.0.32.post2", "12.0", True),
        ("xformers", "0.0.33", "12.0", False),
        ("pennylane-lightning-gpu", "0.40.0", "6.1", True),
        ("pennylane-lightning-gpu", "0.40.0", "7.0", False),
        ("ctranslate2", "4.6.1", "12.0", True),
        ("ctranslate2", "4.6.2", "12.0", False),
    ],
)
def test_the_gpus_that_a_release_leaves_out(project, version, gpu, fails):
    rows = catalogue.load().rows("defects", project, version)
    assert any(gpu in SpecifierSet(row["gpus"]) for row in rows if row["gpus"]) == fails


@pytest.mark.parametrize(("torch", "fails"), [("1.13.1", True), ("2.0.0", False), ("2.2.1", False), ("2.2.2", True)])
def test_dgl_has_libraries_for_a_range_of_torch_releases(audit, torch, fails):
    findings = audit(f"torch=={torch}\ndgl==2.1.0\nnumpy<2", python_version="3.10").findings
    assert any("graphbolt" in finding.symptom for finding in findings) == fails


def test_every_table_is_described():
    page = Path(__file__).parents[2].joinpath("docs", "matrix-data.md").read_text(encoding="utf-8")
    assert [name for name in os.listdir(DATA) if name.endswith(".csv") and f"`{name}`" not in page] == []


@pytest.mark.parametrize(
    ("install", "fails"),
    [("pip install torch==2.7.1 flash-attn==2.8.2", True), ("conda install flash-attn=2.8.2", False)],
)
def test_a_defect_of_the_wheels_spares_condas_builds(audit, install, fails):
    findings = audit(f"FROM nvidia/cuda:12.6.3-devel-ubuntu20.04\nRUN {install}", python_version="3.10").findings
    assert [own.severity for own in findings if "GLIBC_2.32" in own.symptom] == ["error"] * fails
