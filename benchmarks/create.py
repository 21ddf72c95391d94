"""Run `envsolve create` for an H100 on the repositories in `repositories.csv`, then import each one's own modules.

python benchmarks/create.py [NAME ...] [--set NAME] [--clones DIR] [--source NAMES] [--ratio]

Each environment takes several gigabytes, and is removed before the next. The lists of modules are model-labelled.
"""

from __future__ import annotations

import argparse
import csv
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from envsolve.imports.project import ProjectCode
from envsolve.solvers import uv

LIMIT = 1.5
OWN_MODULES = """
import importlib, importlib.util, pathlib, sys
list(map(importlib.import_module, sys.argv[1:]))
torch, jax, tensorflow = map(sys.modules.get, ("torch", "jax", "tensorflow"))
if torch:
    assert "sm_90" in (torch._C._cuda_getArchFlags() or ""), "torch has no kernels for sm_90"
elif jax:
    assert importlib.util.find_spec("jax_plugins") or importlib.util.find_spec("jaxlib.cuda"), "JAX has no GPU back end"
elif tensorflow:
    assert tensorflow.test.is_built_with_cuda() and any(pathlib.Path(sys.prefix).rglob("libcudnn.so*")), "no CUDA"
"""
WHAT_IT_IMPORTS = """
import contextlib, importlib, sys
for name in sys.argv[1:]:
    with contextlib.suppress(Exception):
        importlib.import_module(name)
"""


def clone(row: dict[str, str], folder: Path) -> Path:
    """One commit, as a shallow clone has it."""
    path = folder / row["repository"].split("/")[1]
    if not path.exists():
        subprocess.run(["git", "init", "-q", path], check=True)
        address = f"https://github.com/{row['repository']}"
        subprocess.run(["git", "fetch", "-q", "--depth=1", address, row["commit"]], cwd=path, check=True)
        subprocess.run(["git", "checkout", "-q", "FETCH_HEAD"], cwd=path, check=True)
    return path


def create(project: Path, prefix: Path, source: str) -> tuple[dict[str, list[str]], float]:
    start = time.perf_counter()
    command = [sys.executable, "-m", "envsolve", "create", "--prefix", str(prefix), "--gpu", "h100@580"]
    done = subprocess.run([*command, "--source", source, "--format", "json"], cwd=project, capture_output=True)
    return json.loads(done.stdout or "{}"), time.perf_counter() - start


def by_hand(project: Path, prefix: Path, locks: list[str]) -> float:
    """The seconds that uv takes to install the lock on the same Python, and that the project's imports then take."""
    python, modules = (
        prefix.with_name("by-hand") / "bin/python",
        {each.use.module for each in ProjectCode(str(project)).uses},
    )
    start = time.perf_counter()
    subprocess.run([uv.program(), "venv", "-q", "--python", prefix / "bin/python", python.parents[1]], check=True)
    for lock in locks:
        subprocess.run([uv.program(), "pip", "install", "-q", "--no-deps", "-p", python, "-r", lock], check=True)
    subprocess.run([python, "-B", "-I", "-c", WHAT_IT_IMPORTS, *sorted(modules)], capture_output=True)
    return time.perf_counter() - start


def judge(row: dict[str, str], project: Path, args: argparse.Namespace) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch, "env")
        report, seconds = create(project, prefix, args.source)
        if report.get("status") != "ready":
            print(f"not ready    {row['repository']}: {'; '.join(report.get('blockers', []))}")
            return "not ready"
        command = [prefix / "bin/python", "-B", "-c", OWN_MODULES, *row["modules"].split()]
        failed = subprocess.run(command, cwd=project / row["import_root"], capture_output=True).returncode
        outcome, timing = "falsely ready" if failed else "runs", f"{seconds:.0f} s"
        if args.ratio and report["locks"][0].endswith(".txt"):
            shutil.rmtree(prefix)
            warm, plain = create(project, prefix, args.source)[1], by_hand(project, prefix, report["locks"])
            timing += f"; warm {warm:.1f} s, by hand {plain:.1f} s, ratio {warm / plain:.2f}, limit {LIMIT}"
        print(f"{outcome:12} {row['repository']}: {timing}", flush=True)
        return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument("--set", help="a value of the column `set`; default: all")
    parser.add_argument("--clones", type=Path, help="keep the clones here, and use those that are there")
    parser.add_argument("--source", default="pypi,conda-forge")
    parser.add_argument("--ratio", action="store_true", help="also time a warm run against installing its lock")
    args = parser.parse_args()
    with open(Path(__file__).with_name("repositories.csv"), encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if not args.names or row["repository"].split("/")[1] in args.names]
    outcomes = defaultdict[str, Counter[str]](Counter)
    with tempfile.TemporaryDirectory() as scratch:
        for row in (row for row in rows if args.set in (None, row["set"])):
            outcomes[row["set"]][judge(row, clone(row, (args.clones or Path(scratch)).resolve()), args)] += 1
    for name, counts in outcomes.items():
        print(f"{name} set: {dict(counts)}")
    return any(counts["falsely ready"] for counts in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
