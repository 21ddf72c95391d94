"""The table of rows per package and basis. `python -m envsolve.harvest.census PAGE` writes it into a page."""

from __future__ import annotations

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator

from envsolve.harvest.store import write_atomically
from envsolve.matrix import rows
from envsolve.matrix.tables import DATA, read_rows, row_files
from envsolve.model.build import Build
from envsolve.model.versions import order

_HEADER = ("Package", "From", "Releases", "Rows", "Measured", "Documented", "Inferred", "With targets", "Not scanned")
_TABLE = re.compile(r"^\| Package \| From \|.*\n(\|.*\n)*", re.MULTILINE)
_SOURCES = {"pypi": "PyPI", "pytorch-index": "PyTorch index"}


def shipped(folder: str) -> Iterator[Build]:
    """Every row in one folder of `data/`."""
    for name in row_files(os.path.join(DATA, folder)):
        yield from rows.loads(name, read_rows(os.path.join(DATA, folder, f"{name}.jsonl")))[0]


def census() -> str:
    builds = {(each.name, rows.identity(each)): each for folder in ("documented", "builds") for each in shipped(folder)}
    groups: dict[tuple[str, str], list[Build]] = defaultdict(list)
    for build in builds.values():
        family = re.sub(r"-(cu|cuda)-?\d+x?$", r"-\1*", build.name)
        groups[family, _SOURCES.get(build.origin, build.origin.removeprefix("conda:"))].append(build)
    lines: list[tuple[str, ...]] = [_HEADER, ("---",) * 3 + ("--:",) * 6]
    for (name, source), members in sorted(groups.items()):
        versions = sorted({build.version for build in members}, key=lambda version: (order(version), version))
        span = versions[0] if len(versions) == 1 else f"{versions[0]} to {versions[-1]}"
        lines.append((f"`{name}`", source, span, *_counts(members)))
    lines.append(("All", "", "", *_counts(list(builds.values()))))
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def with_census(page: str) -> str:
    return _TABLE.sub(lambda _: census(), page, count=1)


def _counts(builds: list[Build]) -> list[str]:
    bases = [sum(build.basis == basis for build in builds) for basis in ("measured", "documented", "inferred")]
    known, unscanned = sum(build.kernels is not None for build in builds), sum(build.unscanned for build in builds)
    return [str(count) for count in (len(builds), *bases, known, unscanned)]


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as old:
        write_atomically(os.path.abspath(sys.argv[1]), with_census(old.read()))
