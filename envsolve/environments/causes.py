"""Findings for checks that failed, or did not run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from envsolve.model.findings import Evidence, Finding

_HELP = {
    "cpu-build": "install a build with CUDA support; `envsolve audit --env` names what is missing",
    "cudnn-mismatch": "install the cuDNN that this build was made for; `envsolve audit --env` names it",
    "compiler-arch": "add the GPU's compute capability to TORCH_CUDA_ARCH_LIST, or unset it",
    "compiler-mismatch": "install the CUDA toolkit of the framework's own CUDA version, and point CUDA_HOME at it",
    "driver-broken": "run `envsolve probe` on that machine: the fault is the host's, and no package will mend it",
}
_UNKNOWN = "`envsolve audit --env` may find the cause among the installed packages"
_HUNG = "a build that compiles its PTX on first use can need many minutes: raise --timeout to wait for it"

CUT_SHORT = Finding(
    code="not-launched",
    severity="warning",
    message="the job ended before its last check",
    help="see whether a time or memory limit stopped it",
    undecided=True,
)
NO_FRAMEWORK = Finding(
    code="not-launched",
    severity="note",
    message="this environment has no GPU framework that there is a check for, so only the driver was tried",
    help="name another environment with --env",
)


@dataclass(frozen=True, slots=True)
class Failed:
    """A failed check, with all that its process printed."""

    name: str
    package: str
    detail: str
    log: str
    code: str
    """The cause, where the check itself could tell."""
    hung: bool


def explain(failures: Sequence[Failed]) -> list[Finding]:
    """One finding for each cause, however many checks and GPUs it brought down."""
    groups: dict[tuple[str, str], tuple[list[Finding], list[Failed]]] = {}
    keys: dict[str, tuple[str, str]] = {}
    for failed in failures:
        found = _causes(failed)
        code = found[0].code
        key = (code, failed.detail if code == "launch-failed" else failed.package)
        groups.setdefault(keys.setdefault(failed.detail, key), (found, []))[1].append(failed)
    return [finding for found, group in groups.values() for finding in (_with_checks(found[0], group), *found[1:])]


def _causes(failed: Failed) -> list[Finding]:
    """The likeliest cause, then the other candidates. The log may say why a package fell back to the CPU."""
    from envsolve.logs import diagnose

    certain = failed.hung or failed.code not in ("", "cpu-build", "driver-broken")
    read = () if certain else diagnose(failed.log)
    package = None if failed.package in ("driver", "nvcc") else failed.package
    if read and read[0].code != "not-environment":
        # No check imports the project, so its extensions are no candidate.
        others = [each for each in read[1:] if each.severity == "note" and each.code != "prebuilt-extension"]
        return [replace(finding, span=None, label="", package=package) for finding in (read[0], *others)]
    advice = _HUNG if failed.hung else _HELP.get(failed.code) or (read[0].help if read else _UNKNOWN)
    code = failed.code or "launch-failed"
    message = failed.detail if failed.code else f"{failed.name} failed: {failed.detail}"
    return [Finding(code=code, severity="error", message=message, help=advice, package=package)]


def _with_checks(finding: Finding, failures: Sequence[Failed]) -> Finding:
    seen = (Evidence(f"{failed.name} failed: {failed.detail}", "measured", "envsolve verify") for failed in failures)
    return replace(finding, evidence=(*dict.fromkeys(seen), *finding.evidence))


def hidden(setting: str, gpus: Sequence[str]) -> Finding:
    names = ", ".join(dict.fromkeys(gpus))
    return Finding(
        code="driver-broken",
        severity="error",
        message=f"CUDA_VISIBLE_DEVICES={setting!r} hides every GPU of this machine ({names})",
        help="unset it, or set it to a GPU's index; under a scheduler, ask for a GPU with the job",
        evidence=(Evidence(f"the driver lists {len(gpus)} without the variable", "measured", "envsolve verify"),),
    )


def no_gpu(reason: str) -> Finding:
    return Finding(
        code="not-launched",
        severity="warning",
        message=f"no kernel was launched: {reason}",
        help='run this on the GPU\'s machine, or reach it with --launcher "srun -p gpu"; `envsolve audit` needs no GPU',
        undecided=True,
    )


def left_to_full(packages: Sequence[str]) -> Finding:
    message = f"installed but not checked: {', '.join(packages)}"
    return Finding(code="not-launched", severity="note", message=message, help="add --full to check them too")


def not_for_gpus(package: str, reason: str) -> Finding:
    return Finding(code="not-launched", severity="note", message=f"not checked: {reason}", package=package)
