"""One job on the GPU's machine: choose the checks, run their children side by side, and report each result."""

import os
import signal
import socket
import sys
import threading
import traceback

from . import wire
from .children import Child, clock

MYPY = False
if MYPY:
    from collections.abc import Callable  # noqa: F401

    Row = dict[str, str]

_HEARTBEAT = 0.5
_DRIVER = "driver"


def main(plan, directory):
    # type: (wire.Message, str) -> None
    """`plan` has the table of `checks`, the `tiers` wanted, a `timeout` and `variables`."""
    job = _Job(plan, directory)
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: job.cancel.set())
    job.report("started", {"host": socket.gethostname()})
    thread = job.spawn(job.run)
    while thread.is_alive():
        thread.join(_HEARTBEAT)
        job.report("alive")
    if not job.cancel.is_set():
        job.report("finished")


class _Job(object):
    def __init__(self, plan, directory):
        # type: (wire.Message, str) -> None
        self.cancel = threading.Event()
        self._plan = plan
        self._directory = directory
        self._variables = _variables(plan["variables"], directory)
        self._output = os.fdopen(os.dup(1), "wb", 0)
        self._writing = threading.Lock()
        self._gpus = []  # type: list[wire.Message]
        self._counted = threading.Event()
        self._no_gpu = threading.Event()
        self._turn = threading.Lock()

    def report(self, event, *parts):
        # type: (str, *wire.Message) -> None
        """A write that fails means that nobody is listening any more."""
        message = {key: value for part in parts for key, value in part.items()}
        try:
            with self._writing:
                if not self.cancel.is_set():
                    wire.send(self._output, dict(message, event=event))
        except EnvironmentError:
            self.cancel.set()

    def spawn(self, work, *arguments):
        # type: (Callable[..., None], *object) -> threading.Thread
        def guarded():
            # type: () -> None
            try:
                work(*arguments)
            except Exception:
                traceback.print_exc()
                self.cancel.set()

        thread = threading.Thread(target=guarded)
        thread.start()
        return thread

    def run(self):
        # type: () -> None
        first = self._child(self._variables, self._halted)
        threads = []  # type: list[threading.Thread]
        try:
            checks = self._choose(first)
            for name in sorted({check["child"] for check in checks} - {_DRIVER}):
                lane = [check for check in checks if check["child"] == name]
                threads.append(self.spawn(self._run_lane, self._child(self._variables, self._halted), lane))
            self._count_gpus(first)
            self._run_lane(first, [check for check in checks if check["child"] == _DRIVER])
        except Exception:
            self.cancel.set()
            raise
        finally:
            self._counted.set()
            first.close()
            for thread in threads:
                thread.join()

    def _halted(self):
        # type: () -> bool
        return self.cancel.is_set() or self._no_gpu.is_set()

    def _child(self, variables, halted):
        # type: (dict[str, str], Callable[[], bool]) -> Child
        return Child(self._directory, variables, self._plan["timeout"], halted)

    def _choose(self, child):
        # type: (Child) -> list[Row]
        reply = child.call("survey", "applicable", self._plan["checks"])
        if "error" in reply:
            self.report("unfit", reply)
            self.cancel.set()
            return []
        found, tiers = reply["value"], self._plan["tiers"]
        if not any(check["tier"] == "default" and check["child"] != _DRIVER for check in found):
            tiers = tiers + ["alone"]
        chosen = [check for check in found if check["tier"] in tiers]
        self.report("chosen", {"checks": chosen, "left": [check for check in found if check not in chosen]})
        return chosen

    def _count_gpus(self, child):
        # type: (Child) -> None
        reply = child.call(_DRIVER, "census")
        census = reply.get("value") or dict(reply, gpus=[])
        if not census["gpus"]:
            self._no_gpu.set()
            if "error" not in census and "CUDA_VISIBLE_DEVICES" in self._variables:
                census.update(visible=self._variables["CUDA_VISIBLE_DEVICES"], hidden=self._hidden_gpus())
        self.report("census", census)
        self._gpus = census["gpus"]
        self._counted.set()

    def _hidden_gpus(self):
        # type: () -> list[wire.Message]
        """They are only counted: nothing runs on a GPU that the user has hidden."""
        variables = {name: value for name, value in self._variables.items() if name != "CUDA_VISIBLE_DEVICES"}
        child = self._child(variables, self.cancel.is_set)
        try:
            return list(child.call(_DRIVER, "census").get("value", {}).get("gpus", []))
        finally:
            child.close()

    def _run_lane(self, child, checks):
        # type: (Child, list[Row]) -> None
        """The first import overlaps the census. A GPU in exclusive mode takes one process at a time."""
        try:
            imports = {check["script"]: child.call(check["script"]) for check in checks[:1]}
            self._counted.wait()
            with self._turn if any(gpu["exclusive"] for gpu in self._gpus) else threading.Lock():
                for check in checks:
                    self._run_check(child, check, imports)
                child.close()
        finally:
            child.close()

    def _run_check(self, child, check, imports):
        # type: (Child, Row, dict[str, wire.Message]) -> None
        script = check["script"]
        for gpu in self._gpus:
            start = clock()
            if script not in imports:
                imports[script] = child.call(script)
            if "error" in imports[script]:
                reply, imports[script] = imports[script], {"skipped": check["package"] + " could not be imported"}
            elif "skipped" in imports[script]:
                reply = imports[script]
            else:
                reply = child.call(script, check["function"], gpu["index"])
            self.report("result", reply, {"check": check, "gpu": gpu, "seconds": clock() - start})


def _variables(wanted, directory):
    # type: (dict[str, str], str) -> dict[str, str]
    """The environment as if activated, with empty kernel caches, so that each compiler has to work."""
    variables = dict(os.environ)
    for name, value in wanted.items():
        variables[_native(name)] = _native(value)
    programs = [os.path.dirname(sys.executable), os.path.join(sys.prefix, "Library", "bin")]
    variables["PATH"] = os.pathsep.join(list(filter(os.path.isdir, programs)) + [variables.get("PATH", os.defpath)])
    if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        variables["CONDA_PREFIX"] = sys.prefix
    for name in ("CUPY_CACHE_DIR", "TRITON_CACHE_DIR", "PYTORCH_KERNEL_CACHE_PATH", "TMPDIR"):
        variables[name] = directory
    variables.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", TF_FORCE_GPU_ALLOW_GROWTH="true")
    variables.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    return variables


def _native(text):
    # type: (str) -> str
    if sys.version_info[0] >= 3:
        return text
    return text.encode("utf-8")
