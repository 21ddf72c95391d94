"""Describing the machine that a launcher such as `srun -p gpu` leads to."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress

import envsolve
from envsolve.environments.job import Job

_PROGRAM = """\
import sys
sys.path[:] = [*filter(None, sys.path), {home!a}]
from envsolve.cli import main
sys.exit(main(["probe", "--format", "json"]))
"""


def probe(launcher: Sequence[str]) -> str:
    """The output of `envsolve probe --format json` there. That machine must see envsolve at the same path."""
    home = os.path.dirname(os.path.dirname(os.path.abspath(envsolve.__file__)))
    with Job(sys.executable, _PROGRAM.format(home=home), launcher) as job:
        output = b"".join(iter(job.line, b"")).decode(errors="replace")
        if report := _first_report(output):
            job.status()
            return report
        raise job.never_ran()


def _first_report(output: str) -> str | None:
    """Schedulers print banners around a job's output, and `srun --label` puts a task number before each line."""
    output = re.sub(r"(?m)^ *\d+: ", "", output)
    for start in re.finditer(r"(?m)^\{", output):
        with suppress(ValueError):
            report, end = json.JSONDecoder().raw_decode(output, start.start())
            if "schema" in report:
                return output[start.start() : end] + "\n"
    return None
