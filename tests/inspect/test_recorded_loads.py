"""The rules against what driver 580 on an H100 did with 129 fat binaries."""

import csv
from pathlib import Path

import pytest

from envsolve.matrix import catalogue, cuda, gpus
from envsolve.model.build import Build
from envsolve.model.kernels import Group
from envsolve.model.machine import Machine
from envsolve.resolve import alone

with Path(__file__).with_name("h100_loads.csv").open() as file:
    LOADABLE = [row for row in csv.DictReader(file) if row["loadable"] == "yes"]
H100 = Machine((gpus.find("h100"),), cuda.driver("580"))
ANSWERS = {
    "arch-too-new": "CUDA_ERROR_NO_BINARY_FOR_GPU",
    "arch-dropped": "CUDA_ERROR_NO_BINARY_FOR_GPU",
    "ptx-too-new": "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
}


def test_every_kind_of_answer_is_among_the_rows():
    assert len(LOADABLE) == 121
    assert {row["answer"] for row in LOADABLE} == {"CUDA_SUCCESS", *ANSWERS.values()}


@pytest.mark.parametrize("row", LOADABLE, ids=lambda row: f"{row['origin']}-{row['library']}")
def test_the_rules_give_the_drivers_answer(row):
    build = Build("sample", "1", "unknown", "linux-64", kernels=Group.parse(row["sass"], row["ptx"]))
    found = alone.findings(alone.stack(build, "linux-64", catalogue.load()), H100, catalogue.load())
    assert ([ANSWERS[finding.code] for finding in found] or ["CUDA_SUCCESS"]) == [row["answer"]]
