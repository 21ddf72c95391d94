"""The one judge: pure functions from a stack and a machine to findings. Each code's module holds its explanation."""

from __future__ import annotations

from dataclasses import replace

from envsolve.model.findings import Finding, worst_first
from envsolve.model.machine import Machine
from envsolve.model.stack import Stack
from envsolve.needs.context import RuleContext, caution
from envsolve.rules import (
    abi_mismatch,
    arch_dropped,
    arch_too_new,
    companion_mismatch,
    compiler_arch,
    compiler_mismatch,
    cpu_build,
    cudnn_mismatch,
    defects,
    driver_broken,
    driver_floor,
    driver_too_old,
    duplicate_provider,
    no_such_build,
    no_target,
    ptx_jit_only,
    ptx_too_new,
    toolkit_mismatch,
    unknown_build,
)

# Causes come before their consequences.
_RULES = (
    driver_broken,
    no_such_build,
    duplicate_provider,
    cpu_build,
    arch_too_new,
    arch_dropped,
    defects,
    driver_too_old,
    ptx_too_new,
    toolkit_mismatch,
    cudnn_mismatch,
    companion_mismatch,
    compiler_mismatch,
    compiler_arch,
    abi_mismatch,
    ptx_jit_only,
    unknown_build,
    driver_floor,
    no_target,
)
_OF_HARDWARE = {"arch-too-new", "arch-dropped", "compiler-arch", "ptx-jit-only", "ptx-too-new", "unknown-build"}


def judge(stack: Stack, machine: Machine) -> list[Finding]:
    """Likeliest cause first."""
    case = RuleContext(stack, machine)
    found = worst_first(finding for rule in _RULES for finding in rule.check(case))
    found = [caution(finding) if _only_listed(stack, finding) else finding for finding in found]
    name = str(machine) if machine.gpus or machine.nodes else None
    kept: list[Finding] = []
    for finding in found:
        if not any(_explains(stack, cause, finding) for cause in kept):
            kept.append(finding)
    gpus = list(map(str, case.gpus))
    return [
        replace(f, machine=name, variant=stack.variant.name, gpu=next((g for g in gpus if g in f.message), ""))
        for f in kept
    ]


def _only_listed(stack: Stack, finding: Finding) -> bool:
    """A freeze names torch's own Triton along with its libraries, which does not show that anything uses it."""
    package = stack.packages.get(finding.package or "") if finding.feature_fails else None
    if not package or package.kind.role != "companion" or package.kind.base:
        return False
    return any(copy.kind == "wheel" and copy.package and copy.package.named for copy in stack.supplies)


def _explains(stack: Stack, cause: Finding, other: Finding) -> bool:
    """Whether a finding adds nothing to an earlier one: the same fault again, or a companion's echo of it."""
    failed = cause.severity == "error"
    if other.code == driver_floor.CODE:
        return failed and cause.code.startswith("arch-")
    if cause.package is None or other.package is None or (other.unsure and not failed):
        return False
    if (cause.code, cause.package) == (other.code, other.package):
        return cause.span == other.span and (cause.code != "abi-mismatch" or cause.help == other.help or failed)
    follower = next((package for package in stack.packages.values() if package.name == other.package), None)
    follows = cause.package == other.package or bool(follower and follower.kind.role == "companion")
    same_kind = cause.code == other.code or (cause.code.startswith("arch-") and other.code in _OF_HARDWARE)
    return failed and follows and same_kind and (other.severity != "error" or cause.package == other.package)
