"""Running a solver's program, and cutting what it says to a few lines."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import textwrap
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from envsolve.indexes.errors import CannotAsk
from envsolve.model.text import redact

_WIDEST = 240
_HEAD, _TAIL = 5, 3


def run(
    command: Sequence[str],
    variables: Mapping[str, str],
    limit: float | None,
    directory: str | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> subprocess.CompletedProcess[str]:
    """The program has ended when this returns or raises, so its files can then be removed.

    `meanwhile` is called once the program has started, and stops it by raising.
    """
    name = os.path.basename(command[0])
    try:
        process = subprocess.Popen(
            command,
            env=variables,
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise CannotAsk(f"{name} could not be run: {error.strerror}") from None
    with process:
        try:
            meanwhile()
            output, errors = process.communicate(timeout=limit)
        except subprocess.TimeoutExpired:
            raise CannotAsk(f"{name} gave no answer within {limit:g} s") from None
        finally:
            _end(process)
            process.wait()
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def _end(process: subprocess.Popen[str]) -> None:
    """With all that it started: a build leaves compilers running."""
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def abridge(text: str) -> str:
    """The start and the end of an explanation, without credentials."""
    lines = [line.rstrip() for line in textwrap.dedent(redact(text)).splitlines() if line.strip()]
    if len(lines) > _HEAD + _TAIL + 1:
        lines[_HEAD:-_TAIL] = ["..."]
    return "\n".join(line if len(line) <= _WIDEST else line[: _WIDEST - 3] + "..." for line in lines)


def one_line(text: str) -> str:
    return textwrap.shorten(redact(text), 2 * _WIDEST, placeholder=" ...")


def last_words(text: str) -> str:
    """The end of a program's complaint, cut only after the credentials are gone."""
    return one_line(" ".join(redact(text).strip().splitlines()[-4:]))
