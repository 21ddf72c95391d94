"""The one judge: pure functions from a stack and a machine to findings. Each code's module holds its explanation."""

from __future__ import annotations

from dataclasses import replace

from envsolve.matrix.catalogue import Matrix
from envsolve.model.findings import Finding, worst_first
from envsolve.model.machine import Machine
from envsolve.model.stack import OPTIONAL_GPU, Stack
from envsolve.needs import defects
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
    driver_broken,
    driver_floor,
    driver_too_old,
    duplicate_provider,
    no_such_build,
    no_target,
    not_judged,
    ptx_jit_only,
    ptx_too_new,
    toolkit_mismatch,
    undeclared_import,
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
    not_judged,
    driver_floor,
    no_target,
    undeclared_import,
)
_OF_HARDWARE = {"arch-too-new", "arch-dropped", "compiler-arch", "ptx-jit-only", "ptx-too-new", "unknown-build"}


def judge(stack: Stack, machine: Machine, matrix: Matrix) -> list[Finding]:
    """Likeliest cause first."""
    context = RuleContext(stack, machine, matrix)
    found = worst_first(finding for rule in _RULES for finding in rule.check(context))
    listed = {package.name for package in context.packages if context.only_listed(package)}
    found = [caution(finding) if finding.feature_fails and finding.package in listed else finding for finding in found]
    found = [caution(finding) if _is_optional(stack, finding) else finding for finding in found]
    name = str(machine) if machine.gpus or machine.nodes else None
    kept: list[Finding] = []
    for finding in found:
        if not any(_explains(stack, cause, finding) for cause in kept):
            kept.append(finding)
    return [replace(finding, machine=name, variant=stack.variant.name) for finding in kept]


def _is_optional(stack: Stack, finding: Finding) -> bool:
    """A fault in GPU code that most people never run is a warning. A release that cannot be installed still fails."""
    if not finding.needs_repair or finding.code == no_such_build.CODE:
        return False
    return any(own.name == finding.package and OPTIONAL_GPU in own.kind.traits for own in stack.packages.values())


def _explains(stack: Stack, cause: Finding, other: Finding) -> bool:
    """Whether a finding adds nothing to an earlier one: the same fault again, or a companion's echo of it."""
    failed = cause.severity == "error"
    if other.code == driver_floor.CODE:
        return failed and cause.code.startswith("arch-")
    if cause.package is None or other.package is None or (other.unsure and not failed):
        return False
    if (cause.code, cause.package) == (other.code, other.package):
        return cause.span == other.span and (cause.code != "abi-mismatch" or cause.need == other.need or failed)
    follower = next((package for package in stack.packages.values() if package.name == other.package), None)
    follows = cause.package == other.package or bool(follower and follower.kind.role == "companion")
    same_kind = cause.code == other.code or (cause.code.startswith("arch-") and other.code in _OF_HARDWARE)
    return failed and follows and same_kind and (other.severity != "error" or cause.package == other.package)
