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
