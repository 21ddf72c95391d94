"""The supervisor's messages, gathered into checks, findings and a verdict."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from envsolve.environments import causes
from envsolve.model.checks import Check, Status
from envsolve.model.errors import InputError
from envsolve.model.findings import Finding, Verdict
from envsolve.model.kernels import Arch
from envsolve.model.machine import Gpu
from envsolve.model.text import redact

_Row = Mapping[str, str]
_Message = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Launch:
    """What came of launching kernels in an environment."""

    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]
    verdict: Verdict
    gpus: tuple[Gpu, ...] = ()
    """The GPUs that were tried. With none, the checks say nothing about the environment."""


class Tally:
    """A launcher that starts several tasks runs the job in each; the senders tell them apart."""

    def __init__(self, progress: Callable[[Check], None] | None, *, name_hosts: bool) -> None:
        self._progress = progress
        self._name_hosts = name_hosts
        self._tasks: dict[str, _Task] = {}

    @property
    def started(self) -> bool:
        return bool(self._tasks)

    def take(self, message: _Message) -> None:
        if message["sender"] not in self._tasks:
            self._tasks[message["sender"]] = _Task(self._progress, message.get("host", "") if self._name_hosts else "")
        self._tasks[message["sender"]].take(message)

    @property
    def finished(self) -> bool:
        return self.started and all(task.finished for task in self._tasks.values())

    def close(self) -> Launch:
        tasks = self._tasks.values()
        checks = tuple(check for task in tasks for check in task.checks())
        findings = tuple(dict.fromkeys(finding for task in tasks for finding in task.findings()))
        statuses = {check.status for check in checks}
        verdict: Verdict = "fail" if "fail" in statuses else "pass" if statuses == {"pass"} else "undecided"
        if verdict == "pass" and not self.finished:
            verdict = "undecided"
        gpus = tuple(Gpu(gpu["name"], Arch.of(gpu["sm"])) for task in tasks for gpu in task.gpus)
        return Launch(checks, findings, verdict, gpus)


class _Task:
    def __init__(self, progress: Callable[[Check], None] | None, host: str) -> None:
        self.finished = False
        self.gpus: list[_Message] = []
        self._progress = progress
        self._host = host
        self._chosen: list[_Row] = []
        self._left: list[_Row] = []
        self._results: dict[tuple[str, str], Check | None] = {}
        self._failures: list[causes.Failed] = []
        self._notes: list[Finding] = []
        self._unrun = "the job ended before this check"

    def take(self, message: _Message) -> None:
        match message["event"]:
            case "unfit":
                cause = [message["error"], *message["log"].strip().splitlines()][-1]
                raise InputError(f"the environment's interpreter cannot run the checks: {cause}")
            case "chosen":
                self._chosen, self._left = message["checks"], message["left"]
            case "census":
                self._take_census(message)
            case "result":
                self._take_result(message["check"], self._device(message["gpu"]), message)
            case "finished":
                self.finished = True

    def checks(self) -> list[Check]:
        """In the table's order. A check that never reported is skipped."""
        devices = list(map(self._device, self.gpus)) or [""]
        places = [(_name(row), device) for row in self._chosen for device in devices]
        checks = (self._results.get(place, Check(*place, "skipped", detail=self._unrun)) for place in places)
        return [replace(check, node=self._host) for check in checks if check]

    def findings(self) -> list[Finding]:
        order = [_name(row) for row in self._chosen]
        found = [*causes.explain(sorted(self._failures, key=lambda failed: order.index(failed.name))), *self._notes]
        if not self.finished:
            return [*found, causes.CUT_SHORT]
        checked = {row["package"] for row in self._chosen}
        left = [row["package"] for row in self._left if row["package"] not in checked and row["modules"]]
        if self.gpus and left:
            found.append(causes.left_to_full(list(dict.fromkeys(left))))
        if self.gpus and not left and not any(row["modules"] for row in self._chosen):
            found.append(causes.NO_FRAMEWORK)
        return found

    def _take_census(self, census: _Message) -> None:
        self.gpus = census["gpus"]
        if "error" in census:
            self._unrun = "the driver does not start"
            self._take_result(self._chosen[0], "", {**census, "code": "driver-broken"})
        elif census.get("hidden"):
            finding = causes.hidden(census["visible"], [gpu["name"] for gpu in census["hidden"]])
            self._unrun = "no GPU is visible"
            self._notes.append(finding)
            self._record(Check(_name(self._chosen[0]), "", "fail", detail=finding.message))
        elif not self.gpus:
            self._unrun = "no GPU"
            self._notes.append(causes.no_gpu(census["absent"]))

    def _take_result(self, row: _Row, device: str, reply: _Message) -> None:
        if reason := reply.get("not_for_gpus"):
            self._results[_name(row), device] = None
            self._notes.append(causes.not_for_gpus(row["package"], reason))
            return
        status: Status = "fail" if "error" in reply else "skipped" if "skipped" in reply else "pass"
        detail = redact(reply.get("error") or reply.get("skipped") or reply.get("value") or "")
        if status == "fail":
            hung = reply.get("spent") == "timeout"
            self._failures.append(causes.Failed(_name(row), row["package"], detail, reply["log"], reply["code"], hung))
        self._record(Check(_name(row), device, status, round(reply.get("seconds", 0.0), 3), detail))

    def _device(self, gpu: _Message) -> str:
        return f"cuda:{gpu['index']} {gpu['name']}" + (f" on {self._host}" if self._host else "")

    def _record(self, check: Check) -> None:
        self._results[check.name, check.device] = check
        if self._progress:
            self._progress(check)


def _name(row: _Row) -> str:
    return f"{row['package']} {row['title']}"
