"""Time `audit --solve`, with its scans cached, against a bare `uv pip compile`: `python benchmarks/solve_speed.py`.

This asks PyPI. Both commands are timed in two states: when they must ask the index, with uv's cache and envsolve's
solutions gone, and when they are repeated at once, so that uv asks nothing.
"""

from __future__ import annotations

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SPECS = {
    "speech": "torch==2.5.1\nfaster-whisper==1.1.0\ntransformers\n",
    "vision": "torch==2.4.1\ntorchvision==0.19.1\ntimm\nopencv-python-headless\n",
    "simulation": "warp-lang\nmujoco\njax[cuda12]\n",
}
TOOLS = Path(sys.executable).parent
PYTHON = ["--python-version", "3.11"]
AUDIT = [TOOLS / "envsolve", "audit", "--solve", "--source", "pypi,conda-forge", "--gpu", "h100", "--driver", "580"]
COMPILE = [TOOLS / "uv", "pip", "compile", "--python", sys.executable]


def seconds(command: list[str | Path], folder: Path, forget: bool) -> float:
    """With `forget`, nothing that an index said before is left."""
    for path in [folder / "uv", *folder.glob("envsolve/solutions-*")] if forget else []:
        shutil.rmtree(path, ignore_errors=True)
    variables = {**os.environ, "UV_CACHE_DIR": str(folder / "uv"), "ENVSOLVE_CACHE": str(folder / "envsolve")}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    start = time.perf_counter()
    done = subprocess.run([*command, "requirements.txt", *PYTHON], cwd=folder, env=variables, capture_output=True)
    if done.returncode:
        sys.exit((done.stdout + done.stderr).decode())
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, text in SPECS.items():
            (folder / "requirements.txt").write_text(text)
            seconds(AUDIT, folder, forget=False)
            for state, forget in (("asking the index", True), ("repeated at once", False)):
                pairs = [[seconds(command, folder, forget) for command in (COMPILE, AUDIT)] for _ in range(runs)]
                bare, own = map(statistics.median, zip(*pairs, strict=True))
                print(f"{name}, {state}: {own:.2f} s against {bare:.2f} s, {own / bare:.1f} times (at most 2)")


if __name__ == "__main__":
    main()
