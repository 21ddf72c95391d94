"""Time `envsolve inspect` against `cuobjdump -lelf -lptx`, as whole processes, and compare the targets they find.

python benchmarks/inspect_speed.py [LIBRARY] [--runs N] [-- INSPECT_FLAGS]

The default library is `libtorch_cuda.so` of this interpreter's torch.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter

LEAST_RATIO = 40


def timed(command: list[str], statuses: tuple[int, ...]) -> tuple[float, str]:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    elapsed = time.perf_counter() - start
    if done.returncode not in statuses:
        sys.exit(f"{command[0]} failed: {done.stderr.strip()}")
    return elapsed, done.stdout


def our_targets(report: str) -> Counter[str]:
    """How many fat binaries hold each target. cuobjdump's list leaves the `f` off a cubin for a family."""
    found: Counter[str] = Counter()
    for group in (group for library in json.loads(report)["libraries"] for group in library["groups"]):
        cubins = [target.removesuffix("f") for target in group["sass"]]
        found.update(dict.fromkeys([*cubins, *(ptx["arch"] for ptx in group["ptx"])], group["count"]))
    return found


def their_targets(listing: str) -> Counter[str]:
    images = re.findall(r"\.sm_(\d+[af]?)\.(cubin|ptx)$", listing, re.MULTILINE)
    return Counter(f"{'sm' if kind == 'cubin' else 'compute'}_{target}" for target, kind in images)


def torch_library() -> str:
    spec = importlib.util.find_spec("torch")
    if not spec or not spec.origin:
        sys.exit("torch is not installed here; name a library")
    return os.path.join(os.path.dirname(spec.origin), "lib", "libtorch_cuda.so")


def main() -> int:
    words = sys.argv[1:]
    cut = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library", nargs="?")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args(words[:cut])
    if not shutil.which("cuobjdump"):
        sys.exit("cuobjdump is not on the path")
    library = args.library or torch_library()
    ours = [sys.executable, "-m", "envsolve", "inspect", library, "--format", "json", *words[cut + 1 :]]
    theirs = ["cuobjdump", "-lelf", "-lptx", library]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    timed(ours, (0, 1, 3))  # Leaves the modules compiled, as an installer does.
    rounds = [(timed(theirs, (0,)), timed(ours, (0, 1, 3))) for _ in range(args.runs)]
    medians = []
    for name, runs in zip(("cuobjdump", "inspect"), zip(*rounds, strict=True), strict=True):
        times = [seconds for seconds, _ in runs]
        medians.append(statistics.median(times))
        print(f"{name:9} median {medians[-1]:.3f} s, from {min(times):.3f} to {max(times):.3f}")
    expected, found = their_targets(rounds[0][0][1]), our_targets(rounds[0][1][1])
    print(f"ratio {medians[0] / medians[1]:.1f}, at least {LEAST_RATIO} wanted")
    print(f"same targets and counts: {dict(found)}" if expected == found else f"differ: {expected} and {found}")
    return medians[0] < LEAST_RATIO * medians[1] or expected != found


if __name__ == "__main__":
    sys.exit(main())
