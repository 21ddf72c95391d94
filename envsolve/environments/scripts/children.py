"""A child process that runs one function at a time for its parent, and may crash or hang doing so."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time

from . import wire

if sys.version_info[0] >= 3:
    import queue
else:
    import Queue as queue

MYPY = False
if MYPY:
    from collections.abc import Callable  # noqa: F401
    from typing import Any  # noqa: F401

clock = getattr(time, "monotonic", time.time)

_PACKAGE = __name__.rpartition(".")[0]
_ROOT = os.path.abspath(os.path.join(os.path.dirname(__file__), *[os.pardir] * len(_PACKAGE.split("."))))
_START = "import sys; sys.path.append(sys.argv[1]); from {} import worker; worker.serve()".format(_PACKAGE)
_LOG_TAIL = 16384
_POLL = 0.05
_DEATH_WAIT = 10
_SPAWNING = threading.Lock()  # Python 2's Popen is not safe in threads.


class Child(object):
    """Starts when first asked, and again when asked after it has died. It gives up once `halted()` is true."""

    def __init__(self, directory, variables, timeout, halted):
        # type: (str, dict[str, str], float, Callable[[], bool]) -> None
        self._directory = directory
        self._variables = variables
        self._timeout = timeout
        self._halted = halted
        self._process = None  # type: _Process | None

    def call(self, script, function="", *arguments):
        # type: (str, str, *Any) -> wire.Message
        """Import a script and call its function. The reply has `value`; or `error`, `code` and `log`."""
        if self._halted():
            return {"error": "cancelled", "code": "", "log": ""}
        process = self._process = self._process or _Process(self._directory, self._variables)
        process.send({"script": script, "function": function, "arguments": arguments})
        reply = self._wait(process)
        if "error" in reply:
            reply["log"] = process.log() + reply.get("traceback", "")
        if reply.get("spent"):
            self.close()
        return reply

    def close(self):
        # type: () -> None
        if self._process:
            self._process.end()
            self._process = None

    def _wait(self, process):
        # type: (_Process) -> wire.Message
        deadline = clock() + self._timeout
        while clock() < deadline and not self._halted():
            status = process.status()
            try:
                return process.replies.get(timeout=_POLL)
            except queue.Empty:
                if status is not None:
                    return {"error": _death(status), "code": "", "spent": "crash"}
        return {"error": "no answer in {:g} s".format(self._timeout), "code": "", "spent": "timeout"}


class _Process(object):
    def __init__(self, directory, variables):
        # type: (str, dict[str, str]) -> None
        self.replies = queue.Queue()  # type: queue.Queue[wire.Message]
        log, self._log_path = tempfile.mkstemp(".log", dir=directory)
        with _SPAWNING:
            self._popen = subprocess.Popen(
                [sys.executable, "-c", _START, _ROOT],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=directory,
                env=variables,
                bufsize=0,
                close_fds=os.name == "posix",
            )
        os.close(log)
        reader = threading.Thread(target=self._read)
        reader.daemon = True
        reader.start()

    def _read(self):
        # type: () -> None
        assert self._popen.stdout
        receiver = wire.Receiver()
        with self._popen.stdout as lines:
            for line in iter(lines.readline, b""):
                reply = receiver.take(line)
                if reply is not None:
                    self.replies.put(reply)

    def send(self, request):
        # type: (wire.Message) -> None
        assert self._popen.stdin
        try:
            wire.send(self._popen.stdin, request)
        except EnvironmentError:
            pass  # It has died, and its status will say how.

    def status(self):
        # type: () -> int | None
        return self._popen.poll()

    def log(self):
        # type: () -> str
        with open(self._log_path, "rb") as file:
            file.seek(max(0, os.path.getsize(self._log_path) - _LOG_TAIL))
            return file.read().decode("utf-8", "replace")

    def end(self):
        # type: () -> None
        """Kill it and all that it started. A process stuck in the driver cannot die, so the wait has a limit."""
        _kill_tree(self._popen.pid)
        if self.status() is None:
            self._popen.kill()
        deadline = clock() + _DEATH_WAIT
        while self.status() is None and clock() < deadline:
            time.sleep(0.005)
        assert self._popen.stdin
        self._popen.stdin.close()


def _kill_tree(pid):
    # type: (int) -> None
    try:
        if sys.platform == "win32":
            subprocess.check_output(["taskkill", "/F", "/T", "/PID", str(pid)], stderr=subprocess.STDOUT)
        else:
            os.killpg(pid, signal.SIGKILL)
    except (OSError, subprocess.CalledProcessError):
        pass  # Nothing is left of it, or it is too young to have a group.


def _death(status):
    # type: (int) -> str
    names = sorted(name for name in dir(signal) if name.isalnum() and getattr(signal, name) == -status)
    if status < 0 and names:
        return "the process was killed by " + names[0]
    return "the process exited with status {}".format(status)
