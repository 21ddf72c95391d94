"""Running a command so that trouble with the standard streams ends in a message and a status, not in a traceback."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

from envsolve.model.errors import InputError
from envsolve.report.style import plain

_INTERRUPTED, _PIPE_CLOSED = 130, 141
"""As a shell reports SIGINT and SIGPIPE."""
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def guarded(command: Callable[[], int]) -> int:
    """The command's exit status. A report that could not be delivered never ends in 0."""
    _prepare()
    try:
        try:
            return command()
        finally:
            sys.stdout.flush()
    except InputError as error:
        complain(str(error))
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _abandon(sys.stdout)
        return _PIPE_CLOSED
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        complain(f"{error.filename or 'the output'} cannot be written: {error.strerror}")
        _abandon(sys.stdout)
    return 2


def complain(text: str, kind: str = "error") -> None:
    """Say something on standard error. If that fails too, the exit status alone must tell."""
    try:
        print(f"envsolve: {kind}: {plain(text)}", file=sys.stderr, flush=True)
    except OSError:
        _abandon(sys.stderr)


def _prepare() -> None:
    """A stream that the caller closed becomes an empty one, and no character makes printing fail."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", lambda **_: None)(errors="backslashreplace")


def _abandon(stream: TextIO) -> None:
    """Python flushes the streams as it exits, and would fail again on what is still buffered."""
    with suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
