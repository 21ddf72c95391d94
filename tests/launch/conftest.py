import os
import shutil
import subprocess
import sys
import time
import venv
from pathlib import Path

import pytest

from envsolve.environments.runner import launch

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def stub_driver(tmp_path_factory):
    """A directory that holds the stand-in libcuda."""
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("the stand-in driver needs Linux and a C compiler")
    directory = tmp_path_factory.mktemp("driver")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", directory / "libcuda.so.1", HERE / "libcuda.c"], check=True)
    return str(directory)


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bare")
    venv.create(directory, symlinks=True)
    return str(directory / "bin" / "python")


class Environment:
    """An interpreter with the stand-in driver, and whichever stand-in packages a test installs."""

    def __init__(self, python, driver, root):
        self.python, self.site, self.scratch = python, root / "site", root / "scratch"
        self.site.mkdir()
        self.scratch.mkdir()
        self.variables = {"LD_LIBRARY_PATH": driver, "PYTHONPATH": str(self.site), "TMPDIR": str(self.scratch)}
        self.install("tensors")

    def install(self, *names):
        for name in names:
            shutil.copy(HERE / "standins" / f"{name}.py", self.site)
        return self

    def launch(self, **options):
        """Options in upper case, or that start so, are environment variables."""
        variables = {name: options.pop(name) for name in list(options) if name[0].isupper()}
        return launch(self.python, variables={**self.variables, **variables}, **options)

    def leftovers(self, patience=5):
        """Live processes that inherited this environment's variables, once the dying have had their moment."""
        deadline = time.monotonic() + patience
        while (found := list(self._processes())) and time.monotonic() < deadline:
            time.sleep(0.05)
        return found

    def _processes(self):
        for pid in filter(str.isdigit, os.listdir("/proc")):
            try:
                if f"PYTHONPATH={self.site}\0".encode() in Path("/proc", pid, "environ").read_bytes():
                    yield int(pid)
            except OSError:
                continue


@pytest.fixture
def environment(bare_python, stub_driver, tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return Environment(bare_python, stub_driver, tmp_path)
