"""Launching kernels in an environment. `scripts/supervisor.py` is the other end."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence

from envsolve.environments.job import Job
from envsolve.environments.scripts import wire
from envsolve.environments.tally import Launch, Tally
from envsolve.matrix.tables import table
from envsolve.model.checks import Check
from envsolve.model.errors import InputError

__all__ = ["TIMEOUT", "Launch", "launch"]

TIMEOUT = 120.0
"""Seconds for one check, and as many for each import."""

_SCRIPTS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "scripts")
_SILENCE = 60.0
_AFTERMATH = 10.0


def launch(
    python: str,
    *,
    full: bool = False,
    compiles: bool = False,
    timeout: float = TIMEOUT,
    launcher: Sequence[str] = (),
    variables: Mapping[str, str] = {},
    progress: Callable[[Check], None] | None = None,
) -> Launch:
    """Run the checks of `data/checks.csv` that the environment has packages for, on each GPU, as one job.

    `compiles` adds an nvcc build. `progress` is called, in this thread, as each check ends.
    Raises InputError when the interpreter or the launcher does not run the job at all.
    """
    if not timeout > 0:
        raise InputError(f"the time limit must be more than 0 seconds, not {timeout:g}")
    tiers = ["default", "wanted", *(["alone", "full"] if full else []), *(["compiles"] if compiles else [])]
    plan = {"checks": table("checks"), "tiers": tiers, "timeout": timeout, "variables": dict(variables)}
    tally, receiver = Tally(progress, name_hosts=bool(launcher)), wire.Receiver()
    with Job(python, _program(plan), launcher, None if launcher else {**os.environ, **variables}) as job:
        while line := job.line(_patience(tally, queued=bool(launcher))):
            if message := receiver.take(line):
                tally.take(message)
        if not tally.started:
            raise job.never_ran()
        job.status()
    return tally.close()


def _patience(tally: Tally, queued: bool) -> float | None:
    """A job may wait in a scheduler's queue for any time. Once started, it speaks twice a second."""
    if queued and not tally.started:
        return None
    return _AFTERMATH if tally.finished else _SILENCE


def _program(plan: Mapping[str, object]) -> str:
    files = {}
    for name in os.listdir(_SCRIPTS):
        if name.endswith(".py"):
            with open(os.path.join(_SCRIPTS, name), encoding="utf-8") as file:
                files[name] = file.read()
    return f"{files.pop('unpack.py')}\nmain({json.dumps({'files': files, 'plan': plan})!r})\n"
