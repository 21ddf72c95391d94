"""The child's side: call what the parent asks for, and describe what went wrong."""

import ctypes
import importlib
import os
import signal
import sys
import traceback

from . import driver, wire
from .outcomes import Failure, NotForGpus

_PACKAGE = __name__.rpartition(".")[0]
_PR_SET_PDEATHSIG = 1
_LONGEST_ERROR = 300
_LONGEST_TRACEBACK = 16384


def serve():
    # type: () -> None
    _detach()
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    receiver = wire.Receiver()
    for line in iter(requests.readline, b""):
        request = receiver.take(line)
        if request:
            wire.send(replies, _answer(request))
    os._exit(0)


def _detach():
    # type: () -> None
    """Lead a group that the parent can kill whole, die if the parent does, and leave no core file."""
    if sys.platform != "win32":
        import resource

        os.setsid()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform.startswith("linux"):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def _answer(request):
    # type: (wire.Message) -> wire.Message
    try:
        script = importlib.import_module("{}.{}".format(_PACKAGE, request["script"]))
        return {"value": getattr(script, request["function"])(*request["arguments"]) if request["function"] else None}
    except NotForGpus as reason:
        return {"not_for_gpus": str(reason)}
    except Exception as error:
        sys.stdout.flush()
        return {
            "error": _one_line(error),
            "code": error.code if isinstance(error, Failure) else "",
            "traceback": _text(traceback.format_exc())[-_LONGEST_TRACEBACK:],
            "spent": "context" if driver.context_is_ruined() else "",
        }


def _one_line(error):
    # type: (Exception) -> str
    text = _text("".join(traceback.format_exception_only(type(error), error)))
    kind, _, message = text.partition(":")
    first = (message.strip().splitlines() or [""])[0][:_LONGEST_ERROR]
    return first if isinstance(error, Failure) else (kind.strip().rpartition(".")[2] + ": " + first).rstrip(": ")


def _text(value):
    # type: (str | bytes) -> str
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else value
