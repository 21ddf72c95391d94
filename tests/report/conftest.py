import json
from pathlib import Path
from typing import NamedTuple

import pytest

from envsolve.cli import main
from envsolve.environments.tally import Launch
from envsolve.model.checks import Check


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes files into the current directory, which starts with a spec that stops at Turing."""
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
        return name

    write("requirements.txt", "torch==1.12.1\nnumpy<2\n")
    write("train.log", "step 1\nRuntimeError: CUDA error: no kernel image is available for execution on the device\n")
    return write


@pytest.fixture
def run(project, capsys):
    def run(command, *more):
        status = main([*command.split(), *more])
        return Ran(status, *capsys.readouterr())

    return run


@pytest.fixture
def launches(monkeypatch):
    """Makes `verify` see one kernel pass and one fail with the given error."""

    def fail_with(detail="CUDA error: an illegal instruction was encountered"):
        device = "cuda:0 NVIDIA H100"
        checks = (
            Check("torch matmul", device, "pass", 0.25, "torch 2.4.1"),
            Check("torch conv", device, "fail", 1.5, detail),
        )
        monkeypatch.setattr("envsolve.commands.verify.launch", lambda *_, **__: Launch(checks, (), "fail"))
        monkeypatch.setattr("envsolve.environments.interpreter.find", lambda _: "/envs/lab/bin/python")

    return fail_with


@pytest.fixture(
    params=[
        "audit requirements.txt --gpu a100 --driver 535",
        "audit requirements.txt --gpu t4 --driver 535",
        "audit requirements.txt missing.txt --gpu t4 --gpu a100@535 --verbose",
        "explain train.log",
        "explain requirements.txt",
        "fix requirements.txt --gpu a100 --offline",
        "fix requirements.txt --gpu h100 --offline --keep torch",
        "verify --gpu h100",
        "inspect . --gpu h100",
    ]
)
def command(request, launches):
    """Each command that reports, in each of its moods."""
    launches()
    return request.param
