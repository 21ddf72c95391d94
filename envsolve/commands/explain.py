"""`explain`: name the cause of a log, and let the rules choose among its candidates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import BinaryIO

from envsolve import logs
from envsolve.commands.context import RunContext
from envsolve.model.errors import InputError
from envsolve.model.machine import Machine
from envsolve.model.spec import Spec
from envsolve.report.audits import Audit
from envsolve.resolve.assessment import Assessor

_PROBED = "this machine"


def explain(setting: RunContext, stream: BinaryIO, name: str, paths: Sequence[str], env: str) -> Audit:
    declared = [gpu for machine in setting.machines() if _PROBED not in machine.origin for gpu in machine.gpus]
    reading = logs.read_log(stream, name, setting.matrix, declared)
    specs = [setting.read(path) for path in paths]
    if env:
        from envsolve.formats.installed.read import read_environment

        specs.append(read_environment(env))
    machines = _machines(setting, reading, local=bool(specs))
    assessor = Assessor(machines, setting.ignore, setting.matrix)
    revealed: list[Spec] = [reading.spec] if reading.spec and not specs else []
    audited = [finding for spec in (*specs, *revealed) for finding in assessor.assess(spec).findings]
    found = tuple(finding for finding in logs.narrow(reading.findings, audited) if finding.code not in setting.ignore)
    return Audit(
        verdict="fail" if found else "undecided",
        findings=found,
        machines=tuple(machine for machine in machines if machine.gpus),
        files=(name,),
        _documents={path: document for spec in specs for path, document in spec.documents.items()},
        _log_lines=reading.lines,
    )


def _machines(setting: RunContext, reading: logs.ParsedLog, local: bool) -> tuple[Machine, ...]:
    """A log may come from anywhere, so this machine counts only beside a spec or an environment that lies on it."""
    declared = setting.machines()
    try:
        machines = setting.machines(reading.gpus, reading.driver)
    except InputError:  # The log names a GPU or a driver that is not known.
        machines = declared
    return tuple(machine if local or _PROBED not in machine.origin else Machine() for machine in machines)
