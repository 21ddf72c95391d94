"""Time whole processes against each other, in one run: `python benchmarks/speed.py [--env-doctor COMMAND] [--solve]`.

Each figure is the best of several interleaved runs, with compiled bytecode. "imports" is Python importing the libraries
that an audit needs. env-doctor runs in a namespace without network. `--solve` also times a solved `fix` of each failing
case, the second time that it runs; that asks PyPI and conda-forge. On a busy machine use `--cpu`.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
CASES = EXAMPLES.parent / "tests" / "cases"
LIBRARIES = "argparse, json, dataclasses, yaml, packaging.requirements, resolvelib"
TARGET = ["--gpu", "a100", "--driver", "535"]
DOCKERFILE = """\
FROM nvidia/cuda:12.1.1-cudnn8-runtime-ubuntu22.04
RUN apt-get update && apt-get install -y python3 python3-pip
RUN pip3 install torch==2.1.2 torchvision==0.16.2 "numpy<2" --index-url https://download.pytorch.org/whl/cu121
COPY . /app
"""
RELEASES = ["1.4.0", "1.7.1", "1.8.1", "1.9.0", "1.10.2", "1.11.0", "1.12.1", "1.13.1", "2.0.1", "2.1.2"]
LIMITS = [
    ("audit", "imports", 1.35),
    ("audit", "env-doctor check", 1 / 4),
    ("audit Dockerfile", "env-doctor dockerfile", 1 / 2),
    ("fix --offline", "audit", 2),
    ("audit 1,000", "audit", 10),
]


def prepare(folder: Path) -> list[str]:
    """Write the inputs, and give the paths of 1,000 specs that all differ."""
    text = (EXAMPLES / "environment.yml").read_text()
    (folder / "environment.yml").write_text(text)
    (folder / "Dockerfile").write_text(DOCKERFILE)
    choices = itertools.product(range(10), RELEASES, ["3.7", "3.8"], ["10.1", "10.2", "11.0", "11.1", "11.3"])
    paths = []
    for number, (patch, torch, python, cuda) in enumerate(choices):
        spec = text.replace("1.4.0", torch).replace("3.7", python).replace("=10.1", f"={cuda}")
        paths.append(f"spec{number}.yml")
        (folder / paths[-1]).write_text(spec.replace("=0.5.0", "").replace("1.18", f"1.{16 + patch}"))
    return paths


def measure(command: list[str], folder: Path, cpu: bool = False) -> tuple[float, int]:
    """Seconds, of the clock or of the processor, and peak megabytes."""
    start = time.perf_counter()
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1, 3):
        sys.exit(f"{' '.join(command[:3])} did not run")
    return usage.ru_utime + usage.ru_stime if cpu else time.perf_counter() - start, usage.ru_maxrss >> 10


def solved_fixes(envsolve: str, every: int) -> None:
    seconds, proved = {}, 0
    cases = [(path.parent, json.loads(path.read_text())) for path in sorted(CASES.glob("*/case.json"))]
    editable = ("requirements.txt", "environment.yml")
    failing = [(folder, case) for folder, case in cases if case.get("expect") == "fail"]
    for folder, case in [(folder, case) for folder, case in failing if case.get("input") in editable][::every]:
        target = [f"--{key}={case[key]}" for key in ("gpu", "driver", "platform") if case.get(key)]
        command = [envsolve, "fix", case["input"], "--source", "pypi,conda-forge", *target]
        report = subprocess.run([*command, "--format", "json"], cwd=folder, capture_output=True).stdout
        proved += json.loads(report)["proof"] == "solved"
        seconds[folder.name] = measure(command, folder)[0]
    slowest = max(seconds, key=seconds.__getitem__)
    print(f"solved fix, {len(seconds)} cases: median {statistics.median(seconds.values()):.1f} s (at most 5)")
    print(f"solved fix, proved by a solver: {proved}")  # An unreachable source would only look fast.
    print(f"solved fix, slowest: {seconds[slowest]:.1f} s (at most 30), {slowest}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env-doctor", default=shutil.which("env-doctor"))
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--cpu", action="store_true", help="count processor time")
    parser.add_argument(
        "--solve", type=int, nargs="?", const=1, metavar="N", help="solve every Nth case (default: all)"
    )
    parser.add_argument("--inspect", metavar="LIBRARY", help="also time `inspect` on it against cuobjdump")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    envsolve = str(Path(sys.executable).with_name("envsolve"))
    with tempfile.TemporaryDirectory() as scratch:
        many = prepare(Path(scratch))
        commands = {
            "imports": [sys.executable, "-c", f"import {LIBRARIES}"],
            "audit": [envsolve, "audit", "environment.yml", *TARGET],
            "audit Dockerfile": [envsolve, "audit", "Dockerfile", *TARGET],
            "fix --offline": [envsolve, "fix", "environment.yml", "--offline", *TARGET],
            "audit 1,000": [envsolve, "audit", *many, *TARGET],
        }
        for word in ("check", "dockerfile") if options.env_doctor else ():
            commands[f"env-doctor {word}"] = ["unshare", "--map-root-user", "--net", options.env_doctor, word]
        rounds = [
            {name: measure(own, Path(scratch), options.cpu) for name, own in commands.items()}
            for _ in range(options.runs)
        ]
    best = {name: min(results[name] for results in rounds) for name in commands}
    for name, (seconds, megabytes) in best.items():
        print(f"{name:24}{seconds * 1000:8.0f} ms{megabytes:6} MB")
    for name, other, limit in LIMITS:
        if other in best:
            print(f"{name} / {other}: {best[name][0] / best[other][0]:.2f} (at most {limit:.3g})")
    if options.inspect:
        script = Path(__file__).with_name("inspect_speed.py")
        sys.stdout.flush()
        subprocess.run([sys.executable, script, options.inspect, "--", "--gpu", "h100"], check=False)
    if options.solve:
        solved_fixes(envsolve, options.solve)


if __name__ == "__main__":
    main()
