"""A virtual environment that the real pip and uv install into."""

import json
import os
import shutil
import subprocess
import venv
from pathlib import Path

import pip
import uv


class RealEnvironment:
    def __init__(self, root):
        self.prefix = root / "venv"
        venv.create(self.prefix)
        (root / "tools").mkdir()
        (root / "tools/pip").symlink_to(Path(pip.__file__).parent)
        self.site = next(self.prefix.glob("lib/*/site-packages"))
        self.clear()
        self.variables = {
            "HOME": str(root),
            "VIRTUAL_ENV": str(self.prefix),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_NO_CACHE_DIR": "1",
            "PIP_NO_COMPILE": "0",
            "UV_NO_CONFIG": "1",
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_CACHE_DIR": str(root / "cache"),
        }
        self._pip = subprocess.Popen(
            [self.prefix / "bin/python", Path(__file__).with_name("pip_server.py")],
            env={**self.variables, "PYTHONPATH": str(root / "tools")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def close(self):
        self._pip.communicate()

    def clear(self):
        shutil.rmtree(self.site)
        self.site.mkdir()
        (self.site / "keep").touch()  # pip removes the folder when it uninstalls the last thing in it.

    def run(self, command, folder, index):
        """Whether the command succeeded, and what it printed. `index` stands in for PyPI."""
        # uv lets this variable outrank a file's `--index-url`, which PyPI as its default would not.
        in_file = any("--index-url" in text for text in command.files.values())
        variables = {"PIP_INDEX_URL": index, **({} if in_file else {"UV_INDEX_URL": index}), **command.variables}
        if command.installer == "pip":
            print(json.dumps([str(folder), variables, command.words]), file=self._pip.stdin, flush=True)
            return self._pip.stdout.readline().strip() == "0", (folder / "output").read_text()
        words = [uv.find_uv_bin(), "pip", *command.words]
        done = subprocess.run(words, cwd=folder, env={**self.variables, **variables}, capture_output=True, text=True)
        return done.returncode == 0, done.stderr

    def installed(self):
        names = (path.name.removesuffix(".dist-info").split("-") for path in self.site.glob("*.dist-info"))
        return {name.replace("_", "-"): version for name, version in names}
