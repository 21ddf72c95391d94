"""Time `envsolve verify` against a bare torch script, as whole processes, on a machine with a GPU.

python benchmarks/verify.py [--env PREFIX_OR_PYTHON] [--runs N]
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import time

from envsolve.environments.interpreter import find

LIMIT = 1.5
BARE = """
import torch
x = torch.ones(1, 1, 32, 32, device="cuda")
(x @ x).sum().item()
torch.nn.functional.conv2d(x, torch.ones(1, 1, 3, 3, device="cuda")).sum().item()
"""


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    elapsed = time.perf_counter() - start
    if not (launched_both(done.stdout) if "verify" in command else done.returncode == 0):
        sys.exit(f"{done.stdout}{done.stderr}\nonly a run in which torch and CuPy work can be timed")
    return elapsed


def launched_both(report: str) -> bool:
    """Another framework in the environment may fail; its time counts all the same."""
    checks = json.loads(report or "{}").get("checks", [])
    outcomes = {(check["name"].split()[0], check["status"]) for check in checks}
    return {each for each in outcomes if each[0] in ("torch", "cupy")} == {("torch", "pass"), ("cupy", "pass")}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--env", help="an environment with torch and CuPy (default: the active one)")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    python = find(args.env)
    commands = {
        "bare script": [python, "-c", BARE],
        "verify": [sys.executable, "-m", "envsolve", "verify", "--env", python, "--format", "json"],
    }
    # The commands take turns, and the first round only warms the file cache.
    rounds = [{name: seconds(command) for name, command in commands.items()} for _ in range(args.runs + 1)][1:]
    medians = {}
    for name in commands:
        times = [each[name] for each in rounds]
        medians[name] = statistics.median(times)
        print(f"{name:12} median {medians[name]:.2f} s, from {min(times):.2f} to {max(times):.2f}")
    ratio = medians["verify"] / medians["bare script"]
    print(f"ratio {ratio:.2f}, limit {LIMIT}")
    return ratio > LIMIT


if __name__ == "__main__":
    sys.exit(main())
