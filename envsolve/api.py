"""The public verbs. Each takes the command's flags as keyword arguments, and raises `InputError` on bad input."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, cast

from envsolve.commands.context import STDIN, RunContext
from envsolve.commands.launchers import launched, launcher_words
from envsolve.commands.proving import Solving
from envsolve.commands.target_context import Options, Path, many
from envsolve.machines.request import split
from envsolve.model.errors import InputError
from envsolve.model.findings import Finding
from envsolve.model.machine import Machine
from envsolve.report.creation import Creation
from envsolve.report.results import Audit, Fix, Verification
from envsolve.resolve.assessment import Assessor

__all__ = [
    "Audit",
    "Creation",
    "Finding",
    "Fix",
    "InputError",
    "Machine",
    "Verification",
    "audit",
    "create",
    "explain",
    "fix",
    "probe",
    "verify",
]

if TYPE_CHECKING:
    from envsolve.commands.fix import FixRequest
    from envsolve.commands.proof import Demands

if sys.version_info >= (3, 11):
    from typing import Unpack
elif TYPE_CHECKING:
    from typing_extensions import Unpack


class SolverOptions(Options, total=False):
    """For the verbs that ask a solver."""

    solver: Literal["rattler", "conda"]
    source: str | Sequence[str]
    wheelhouse: Path
    as_of: str


def audit(
    *paths: Path,
    env: Path = "",
    fail_on: Literal["error", "warning"] | None = None,
    solve: bool = False,
    baseline: Path = "",
    **options: Unpack[SolverOptions],
) -> Audit:
    """Judge files, directories (by default the current one) or an installed environment."""
    from envsolve.commands import audit as auditing

    _choice("fail_on", fail_on, "error", "warning")
    files = many(paths) or (() if env else (".",))
    setting, solving = _prepared(files, options)
    assess = solving.assess if solve else Assessor.assess
    return auditing.audit(setting, files, os.fspath(env), fail_on or "", assess, baseline=os.fspath(baseline))


def fix(
    path: Path = ".",
    *,
    write: bool = False,
    output: Path = "",
    offline: bool = False,
    verify: bool = False,
    require_proof: bool = False,
    strategy: Literal["minimal", "latest"] = "minimal",
    keep: str | Sequence[str] = (),
    lock: Path = "",
    **options: Unpack[SolverOptions],
) -> Fix:
    """Find the smallest change that makes a spec work. Nothing is written without `write`, `output` or `lock`."""
    from envsolve.commands import fix_paths
    from envsolve.commands.proof import Demands

    setting, solving = _prepared(many(path), options)
    demands = Demands(offline, verify, bool(require_proof or lock), setting.launcher)
    request = _fix_request(write, output, lock, keep, strategy, demands)
    return fix_paths.fix_one(setting, os.fspath(path), request, solving)


def create(
    path: Path = ".",
    *,
    prefix: Path,
    imports: str | Sequence[str] = (),
    build_all: bool = False,
    write: bool = False,
    output: Path = "",
    offline: bool = False,
    strategy: Literal["minimal", "latest"] = "minimal",
    keep: str | Sequence[str] = (),
    lock: Path = "",
    **options: Unpack[SolverOptions],
) -> Creation:
    """Build an environment in which a project runs, and keep it. This builds sources and imports packages."""
    from envsolve.commands import create as creating
    from envsolve.commands.proof import Demands

    setting, solving = _prepared(many(path), options)
    fixing = _fix_request(write, output, lock, keep, strategy, Demands(offline, launcher=setting.launcher))
    request = creating.CreateRequest(os.fspath(prefix), fixing, split(*many(imports)), build_all)
    return creating.create(setting, os.fspath(path), request, solving)


def verify(
    spec: Path = "",
    *,
    env: Path = "",
    create: bool = False,
    full: bool = False,
    timeout: float | None = None,
    **options: Unpack[SolverOptions],
) -> Verification:
    """Launch kernels in an environment (by default the active one), in child processes."""
    from envsolve.commands import verify as verifying

    setting, solving = _prepared(many(spec), options)
    request = verifying.VerifyRequest(os.fspath(env), create, full, launcher=setting.launcher)
    request = request if timeout is None else replace(request, timeout=timeout)
    return verifying.verify(setting, os.fspath(spec), request, solving)


def probe(*, launcher: str = "") -> Machine:
    """Describe this machine, or the one that a launcher such as `srun -p gpu` leads to."""
    from envsolve.machines import probe as probing
    from envsolve.report.jupyter import Probed

    return Probed.of(launched(launcher_words(launcher))[1] if launcher else probing.probe())


def explain(
    log: Path = "", *, text: str = "", spec: Path | Sequence[Path] = (), env: Path = "", **options: Unpack[Options]
) -> Audit:
    """Name the cause of a log, given as a path or as `text`. With no findings, it was not recognised."""
    from envsolve.commands import explain as explaining

    path, specs = os.fspath(log), many(spec)
    if path and text:
        raise InputError("pass `log` or `text`, not both")
    if "\n" in path:
        raise InputError("`log` is a file's name; pass the log itself as `text`")
    setting = _setting(specs, options)
    if not path or path == "-":
        stream = sys.stdin.buffer if path else io.BytesIO(text.encode("utf-8", "replace"))
        return explaining.explain(setting, stream, STDIN if path else "<text>", specs, os.fspath(env))
    try:
        with open(path, "rb") as file:
            return explaining.explain(setting, file, path, specs, os.fspath(env))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None


def _fix_request(
    write: bool, output: Path, lock: Path, keep: str | Sequence[str], strategy: str, demands: Demands
) -> FixRequest:
    from envsolve.commands.fix import FixRequest

    _choice("strategy", strategy, "minimal", "latest")
    if write and output:
        raise InputError("pass `write` or `output`, not both")
    return FixRequest(write, os.fspath(output), os.fspath(lock), split(*many(keep)), strategy == "latest", demands)


def _prepared(paths: Sequence[str], options: SolverOptions) -> tuple[RunContext, Solving]:
    solver, source = options.pop("solver", ""), many(options.pop("source", ()))
    solving = Solving.of(solver, source, os.fspath(options.pop("wheelhouse", "")), options.pop("as_of", ""))
    setting = _setting(paths, cast(Options, options))
    return setting, solving


def _setting(paths: Sequence[str], options: Options) -> RunContext:
    _choice("installer", options.get("installer"), "pip", "uv")
    if not isinstance(options.get("python_version", ""), str):
        raise InputError('python_version is a string, such as "3.10"')
    return RunContext.near(paths, options)


def _choice(name: str, value: object, *choices: str) -> None:
    if value and value not in choices:
        raise InputError(f"{name} is {' or '.join(choices)}, not {value!r}")
