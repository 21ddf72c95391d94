"""Time `fix --offline` as whole processes: `python benchmarks/fix_speed.py [SPEC ...]`.

With no arguments it takes each case in `tests/cases` for its own target, and each spec in `slow_fixes` for an old, a
recent and a new GPU. It prints the median and the slowest, and fails if one takes more than two seconds.
"""

from __future__ import annotations

import json
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from speed import CASES, measure

LIMIT = 2.0
TARGETS = ("v100@470", "h100@580", "rtx5090@575")


def fixes(specs: list[Path]) -> Iterator[tuple[Path, list[str]]]:
    for spec in specs or sorted(Path(__file__).with_name("slow_fixes").iterdir()):
        yield from ((spec.resolve(), [f"--gpu={target}"]) for target in TARGETS)
    for path in () if specs else sorted(CASES.glob("*/case.json")):
        case = json.loads(path.read_text())
        if case.get("input"):
            target = [f"--{key}={case[key]}" for key in ("gpu", "driver", "platform") if case.get(key)]
            yield path.parent / case["input"], target


def main() -> None:
    envsolve = str(Path(sys.executable).with_name("envsolve"))
    seconds = {
        f"{spec.parent.name}/{spec.name} {' '.join(target)}": measure(
            [envsolve, "fix", spec.name, "--offline", *target], spec.parent
        )[0]
        for spec, target in fixes([Path(own) for own in sys.argv[1:]])
    }
    print(f"{len(seconds)} fixes: median {statistics.median(seconds.values()):.2f} s")
    for name in sorted(seconds, key=seconds.__getitem__, reverse=True)[:5]:
        print(f"{seconds[name]:6.2f} s  {name}")
    sys.exit(max(seconds.values()) > LIMIT)


if __name__ == "__main__":
    main()
