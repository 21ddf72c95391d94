"""`verify`: launch kernels in an environment, and set the outcome beside what the audit predicts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace

from envsolve import logs
from envsolve.commands.context import RunContext
from envsolve.commands.proving import Solving
from envsolve.environments import interpreter
from envsolve.environments.distributions import DistributionChecker
from envsolve.environments.runner import TIMEOUT, launch
from envsolve.environments.tally import Launch
from envsolve.formats.installed.read import Installation, read_installation
from envsolve.matrix.catalogue import Matrix
from envsolve.model.errors import InputError
from envsolve.model.findings import Finding, verdict
from envsolve.model.machine import Machine
from envsolve.report.results import Verification
from envsolve.resolve.assessment import Assessment, Assessor
from envsolve.rules import audit_disagrees, not_solved, spec_mismatch


@dataclass(frozen=True, slots=True)
class VerifyRequest:
    env: str = ""
    create: bool = False
    full: bool = False
    timeout: float = TIMEOUT
    launcher: tuple[str, ...] = ()


def verify(setting: RunContext, path: str, request: VerifyRequest, solving: Solving) -> Verification:
    if request.create and (request.env or not path):
        raise InputError("--create builds an environment from a SPEC, and takes no --env")
    spec, solving = setting.read(path) if path else None, replace(solving, matrix=setting.matrix)
    assessor = Assessor(_machines(setting), setting.ignore, setting.matrix)
    wanted = assessor.assess(spec) if spec else None
    compiles = bool(wanted and any(trial.stack.extensions for trial in wanted.trials))
    with _environment(request, wanted, solving) as python, ThreadPoolExecutor(1) as pool:
        reading = pool.submit(_read, python, setting.matrix)
        result = launch(
            python, full=request.full, compiles=compiles, timeout=request.timeout, launcher=request.launcher
        )
        if installation := reading.result():
            checker = DistributionChecker(python, setting.matrix, request.timeout, request.launcher)
            result = checker.after(result, installation)
        installed = assessor.assess(installation.spec) if installation else None
    findings = [*_compared(result, installed), *_mismatches(wanted, installed, request)]
    findings = [finding for finding in findings if finding.code not in setting.ignore]
    differs = any(finding.code == spec_mismatch.CODE and finding.severity == "error" for finding in findings)
    return Verification(
        verdict="fail" if differs else result.verdict,
        checks=result.checks,
        findings=tuple(findings),
        machines=assessor.machines,
        python=f"an environment built from {path}" if request.create else python,
        _documents=spec.documents if spec else {},
    )


def _machines(setting: RunContext) -> tuple[Machine, ...]:
    """The checks need only the target's Python on a node; a probe there needs envsolve too, and may do without."""
    try:
        return setting.machines()
    except InputError:
        if not setting.launcher or setting.options.get("gpu") or setting.options.get("machine"):
            raise
        return (Machine(absent="envsolve does not run where the launcher leads"),)


@contextmanager
def _environment(request: VerifyRequest, wanted: Assessment | None, solving: Solving) -> Iterator[str]:
    if not (request.create and wanted):
        yield interpreter.find(request.env or None)
        return
    from envsolve import solvers
    from envsolve.environments import installing

    if not wanted.trials:
        raise InputError("has nothing to install on this platform", wanted.spec.path)
    trial = wanted.trials[0]
    outcome = solvers.solve(trial.stack.variant, trial.machine, trial.stack.python, solving.options())
    if not isinstance(outcome, solvers.Solved):
        why = outcome.reason if isinstance(outcome, solvers.Unreachable) else not_solved.one_line(outcome.explanation)
        raise InputError(f"no environment can be built from it: {why}", wanted.spec.path)
    solving.say("building a throw-away environment")
    try:
        with installing.throw_away(outcome, solving.options()) as python:
            yield python
    except solvers.NotCreated as error:
        raise InputError(f"no environment can be built from it: {error}", wanted.spec.path) from None


def _read(python: str, matrix: Matrix) -> Installation | None:
    """None for an interpreter, such as a wrapper script, whose environment cannot be read from its files."""
    try:
        return read_installation(python, matrix)
    except InputError:
        return None


def _compared(result: Launch, installed: Assessment | None) -> Sequence[Finding]:
    if (
        not installed
        or not any(trial.machine.gpus for trial in installed.trials)
        or not result.gpus
        or result.verdict == "undecided"
    ):
        return result.findings
    errors = [finding for finding in installed.findings if finding.severity == "error"]
    if result.verdict == "pass":
        return [*result.findings, *([audit_disagrees.finding(errors)] if errors else [])]
    predicted = verdict(installed.findings) != "pass" or any(finding.feature_fails for finding in installed.findings)
    confirmed = {finding.code for finding in installed.findings if finding.needs_repair}
    seen = tuple(_foreseen(finding, errors) for finding in result.findings)
    narrowed = logs.narrow(seen, installed.findings) if confirmed else seen
    narrowed += tuple(each for each in result.findings if each.code == "not-launched" and each not in narrowed)
    return [*(narrowed or errors), *([] if predicted else [audit_disagrees.finding(())])]


def _foreseen(finding: Finding, errors: Sequence[Finding]) -> Finding:
    """An error that no log signature knows may still be the very symptom that the audit predicts."""
    known = (error for error in errors if error.symptom and error.symptom in finding.message)
    return (
        next((replace(finding, code=error.code) for error in known), finding)
        if finding.code == "launch-failed"
        else finding
    )


def _mismatches(wanted: Assessment | None, installed: Assessment | None, request: VerifyRequest) -> list[Finding]:
    """Of a spec's variants, the one that the environment comes nearest to."""
    if not (wanted and installed and installed.trials) or request.create:
        return []
    options = [list(spec_mismatch.findings(trial.stack, installed.trials[0].stack)) for trial in wanted.trials]
    return min(options, key=len, default=[])
