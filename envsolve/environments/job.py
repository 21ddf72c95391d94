"""A program run by an interpreter here or behind a launcher, and the lines that it prints."""

from __future__ import annotations

import queue
import shlex
import subprocess
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress

from envsolve.model.errors import InputError

_GRACE = 15.0


class Job:
    """The program goes in on standard input, so that no launcher has to quote it.

    A launcher keeps our standard error and terminal: it may say that the job is queued, or ask for a password.
    """

    def __init__(
        self, python: str, program: str, launcher: Sequence[str] = (), variables: Mapping[str, str] | None = None
    ) -> None:
        self._command = [*launcher, python, "-"]
        self._launched = bool(launcher)
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._last: deque[bytes] = deque(maxlen=1)
        try:
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=None if launcher else subprocess.STDOUT,
                env=variables,
            )
        except OSError as error:
            raise InputError(f"cannot be run: {error.strerror}", self._command[0]) from error
        threading.Thread(target=self._feed, args=[program.encode()], daemon=True).start()
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self) -> Job:
        return self

    def __exit__(self, *_: object) -> None:
        """Ask first, so that the program can end its children and remove its files."""
        self._process.terminate()
        try:
            self._process.wait(_GRACE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def line(self, patience: float | None = None) -> bytes:
        """The next line; empty at the end of the output, and after `patience` seconds of silence."""
        try:
            return self._lines.get(timeout=patience)
        except queue.Empty:
            return b""

    def status(self) -> int | None:
        """Give it a moment to exit by itself; None if it does not."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        return self._process.returncode

    def never_ran(self) -> InputError:
        """The error for a job whose program did not start."""
        status = self.status()
        cause = "did not answer" if status is None else f"exited with status {status}"
        if self._last:
            cause += f" ({self._last[0].decode(errors='replace').strip()[:200]})"
        if status == 0:
            cause += "; does it pass standard input on?" if self._launched else "; is it a Python interpreter?"
        return InputError(f"`{shlex.join(self._command)}` {cause}")

    def _feed(self, program: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            pipe.write(program)

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            for line in pipe:
                self._lines.put(line)
                if line.strip():
                    self._last.append(line)
        self._lines.put(b"")
