"""Set up `.venv` if need be, then run one job: `python dev.py demo`, `test [PYTEST_ARGUMENTS]` or `lint`."""

from __future__ import annotations

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / ("Scripts" if os.name == "nt" else "bin") / "python")
EXAMPLE = ["examples/environment.yml", "--gpu", "rtx3080", "--driver", "535"]


def run(*words: str) -> int:
    path = os.pathsep.join([str(Path(PYTHON).parent), os.environ.get("PATH", "")])
    # Many tests start envsolve anew, and each would compile it again.
    variables = {**os.environ, "PATH": path, "PYTHONDONTWRITEBYTECODE": ""}
    return subprocess.call([PYTHON, "-m", *words], cwd=ROOT, env=variables)


def install(requirement: str) -> None:
    """Install the checkout, unless that was done since pyproject.toml last changed."""
    stamp, wanted = VENV / f"installed {requirement}", (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    if stamp.exists() and stamp.read_text(encoding="utf-8") == wanted:
        return
    print(f"Installing into {VENV.name} ...", flush=True)
    if not os.path.exists(PYTHON):
        venv.create(VENV, with_pip=True)
    if status := run("pip", "install", "--quiet", "--disable-pip-version-check", "--editable", requirement):
        sys.exit(status)
    stamp.write_text(wanted, encoding="utf-8")


def demo() -> int:
    install(".")
    for command in (["audit", *EXAMPLE], ["fix", *EXAMPLE, "--offline"]):
        print(f"\n$ envsolve {' '.join(command)}", flush=True)
        status = run("envsolve", *command)
    return status


def test() -> int:
    install(".[dev]")
    return run("pytest", "--quiet", "--numprocesses=auto", "--maxprocesses=8", *sys.argv[2:])


def lint() -> int:
    install(".[dev]")
    return run("ruff", "check", ".") or run("ruff", "format", "--check", ".") or run("mypy", "--strict", "envsolve")


if __name__ == "__main__":
    jobs = {"demo": demo, "test": test, "lint": lint}
    sys.exit(jobs[sys.argv[1]]() if sys.argv[1:2] and sys.argv[1] in jobs else __doc__)
