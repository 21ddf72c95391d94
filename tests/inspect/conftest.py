import json

import pytest

from envsolve.cli import main
from envsolve.machines import nvml


@pytest.fixture(autouse=True)
def laptop(request, monkeypatch, tmp_path):
    """An empty directory, on a machine without a GPU unless the test asks for one."""
    monkeypatch.chdir(tmp_path)
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setattr(nvml, "read", lambda: nvml.NvmlReport(absent="no NVIDIA driver is installed"))


@pytest.fixture
def write(tmp_path):
    def run(path, data=b""):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return run


@pytest.fixture
def inspect(capsys):
    """The command's JSON, with its exit status and the codes of its errors and warnings."""

    def run(subject, flags=""):
        status = main(["inspect", subject, "--format", "json", *flags.split()])
        report = json.loads(capsys.readouterr().out)
        for severity in ("error", "warning", "note"):
            report[f"{severity}s"] = [each["code"] for each in report["findings"] if each["severity"] == severity]
        return {**report, "status": status}

    return run
