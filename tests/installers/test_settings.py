"""What the model assumes of the real installers where random sequences do not lead."""

import json
import os
import subprocess
import sys

import pytest
import uv

from envsolve.solvers import conda_solver
from tests.solvers.registries import Registry, write_wheel


def test_on_a_page_of_every_variant_pip_takes_rocm(tmp_path):
    for local in ("cpu", "cu117", "cu118", "rocm5.4.2"):
        write_wheel(tmp_path, "blaze", f"2.0.1+{local}")
    install = ["install", "--isolated", "--no-index", "-f", tmp_path, "--dry-run", "-q", "--report=-", "blaze==2.0.1"]
    report = subprocess.run([sys.executable, "-m", "pip", *install], capture_output=True, check=True).stdout
    assert [each["metadata"]["version"] for each in json.loads(report)["install"]] == ["2.0.1+rocm5.4.2"]


def test_a_uv_project_is_locked_without_its_torch_backend(tmp_path):
    """Offline, uv could not have asked the index of that backend."""
    (tmp_path / "wheels").mkdir()
    write_wheel(tmp_path / "wheels", "torch", "2.11.0")
    (tmp_path / "pyproject.toml").write_text(
        '[project]\nname = "demo"\nversion = "1"\ndependencies = ["torch==2.11.0"]\n'
        '[tool.uv]\ntorch-backend = "cu126"\n'
        '[[tool.uv.index]]\nurl = "wheels"\nformat = "flat"\ndefault = true\n'
    )
    command = [uv.find_uv_bin(), "sync", "--offline", "--no-cache", "--python", sys.executable]
    subprocess.run(command, cwd=tmp_path, env={"PATH": os.defpath, "HOME": str(tmp_path)}, check=True)
    assert [path.name for path in tmp_path.glob(".venv/**/*.dist-info")] == ["torch-2.11.0.dist-info"]


@pytest.mark.skipif(not conda_solver.find(), reason="needs conda, or CONDA_EXE")
@pytest.mark.parametrize(("cuda", "solves"), [("", False), ("12.6", True)])
def test_without_a_driver_conda_refuses_a_build_that_needs_one(tmp_path, cuda, solves):
    """An empty override is what conda detects where there is no driver."""
    registry = Registry(tmp_path / "served")
    registry.conda("blaze", "2.5.1", "__cuda", build="cuda126_0")
    create = ["create", "--dry-run", "-p", tmp_path / "env", "--override-channels", "-c", f"{registry.url}/forge"]
    variables = {"PATH": os.defpath, "HOME": str(tmp_path), "CONDA_OVERRIDE_CUDA": cuda}
    variables |= {"CONDA_NOTIFY_OUTDATED_CONDA": "false", "CONDA_NUMBER_CHANNEL_NOTICES": "0"}
    done = subprocess.run([conda_solver.find(), *create, "blaze"], env=variables, capture_output=True, text=True)
    registry.close()
    assert (done.returncode == 0, "__cuda" in done.stderr) == (solves, not solves)
