import json

import pytest

from envsolve.cli import main
from envsolve.machines import nvml


@pytest.fixture(autouse=True)
def laptop(monkeypatch, tmp_path):
    """An empty directory on a machine without a GPU, and no private files left behind."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(nvml, "read", lambda: nvml.NvmlReport(absent="no NVIDIA driver is installed"))
    yield


@pytest.fixture
def envsolve(capsys):
    """A command's JSON, with its exit status."""

    def run(line):
        status = main([*line.split(), "--format", "json"])
        return {**json.loads(capsys.readouterr().out), "status": status}

    return run
