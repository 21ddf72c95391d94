"""When a recipe was current, from whatever a clone or an unpacked archive shows."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Mapping
from datetime import date, datetime, timedelta, timezone
from typing import NamedTuple

from envsolve.model.spec import Spec

_PINS_STAY_CURRENT = timedelta(days=180)
# A repository's own configuration can name programs to run.
_GIT = ("git", "-c", "core.fsmonitor=false", "-c", "log.showSignature=false", "--no-pager")


class Period(NamedTuple):
    day: date
    why: str


def of(spec: Spec, directory: str, released: Mapping[str, date]) -> Period:
    """`released` has the upload day of each pinned release, by its name and version."""
    newest = max(released, key=released.__getitem__, default="")
    if _git(directory, "rev-parse", "--is-shallow-repository") == "false" and _has_history(directory):
        edited, code = _last_edit(spec), _day(_git(directory, "log", "-1", "--format=%ct", "--", "*.py"))
        if edited and newest and released[newest] > edited:
            return Period(released[newest], f"{newest}, the newest pin, came out then")
        if edited and code and code > edited and not released:
            return Period(code, "nothing is pinned, and the code last changed then")
        if edited:
            return Period(edited, "the recipe's requirements last changed then")
    last = _last_change(spec, directory)
    if newest and released[newest] + _PINS_STAY_CURRENT < last.day:
        why = f"half a year after {newest}, the newest pin, as no history shows when the recipe changed"
        return Period(released[newest] + _PINS_STAY_CURRENT, why)
    if newest and released[newest] > last.day:
        return Period(released[newest], f"{newest}, the newest pin, came out then")
    return last


def _has_history(directory: str) -> bool:
    return _git(directory, "rev-list", "--count", "--max-count=2", "HEAD") == "2"


def _last_edit(spec: Spec) -> date | None:
    """Of the lines that hold requirements: the rest of a README may have changed years later."""
    lines: dict[str, set[int]] = {}
    for pin in (pin for step in spec.variants[0].steps for pin in step.pins):
        if pin.span:
            lines.setdefault(pin.span.file, set()).add(pin.span.line)
    times: list[str] = []
    for path, numbers in lines.items():
        blame = _git(
            os.path.dirname(path), "blame", "-w", "--no-textconv", "--line-porcelain", "--", os.path.basename(path)
        )
        blamed = re.findall(r"(?m)^([0-9a-f]{40,}) \d+ (\d+).*\n(?:.*\n)*?committer-time (\d+)", blame)
        times += [time for commit, line, time in blamed if int(line) in numbers and commit.strip("0")]
    return _day(max(times, key=int, default=""))


def _last_change(spec: Spec, directory: str) -> Period:
    tracked = _git(directory, "ls-files", "--", ".")
    if tracked and (day := _day(_git(directory, "log", "-1", "--format=%ct"))):
        return Period(day, "the date of the commit")
    times = [os.path.getmtime(path) for path in spec.documents if os.path.isfile(path)]
    # Archives that are made to be reproducible give every file a date before any GPU package.
    day = _day(str(int(max(times, default=0))))
    if day and date(2010, 1, 1) < day <= date.today():
        return Period(day, "the date of the recipe's files")
    return Period(date.today(), "nothing shows an earlier date")


def _day(seconds: str) -> date | None:
    return datetime.fromtimestamp(int(seconds), timezone.utc).date() if re.fullmatch(r"\d{1,10}", seconds) else None


def _git(directory: str, *arguments: str) -> str:
    """Empty when there is no git, no repository or no answer."""
    try:
        done = subprocess.run(
            [*_GIT, *arguments], cwd=directory or ".", stdin=subprocess.DEVNULL, capture_output=True, timeout=20
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout.decode("utf-8", "replace").strip()


def is_tracked(path: str) -> bool:
    return bool(_git(os.path.dirname(path), "ls-files", "--", os.path.basename(path)))
