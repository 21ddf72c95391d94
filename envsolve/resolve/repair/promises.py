"""What no fix may do, whichever way it was found."""

from __future__ import annotations

from collections.abc import Sequence

from envsolve.resolve.assessment import JudgedStack
from envsolve.resolve.repair.faults import is_doubt, project_of


def broken(before: Sequence[JudgedStack], after: Sequence[JudgedStack]) -> tuple[str, str] | None:
    """The project that a change harms, and how; None when it harms none."""
    for project in sorted(_frameworks(before) - _installed(after)):
        return project, f"{project} would be dropped"
    for project in sorted(_on_cpu(after) - _on_cpu(before)):
        return project, f"{project} would be a build without CUDA"
    faulty = {project_of(f, own.stack) for own in before for f in own.findings if f.needs_repair}
    inherited = {doubt for doubt in _doubts(before) if doubt[0] not in faulty}
    for project, _ in sorted(_doubts(after) - inherited):
        return project, f"it is not known whether {project or 'the result'} would work"
    return None


def _frameworks(judged: Sequence[JudgedStack]) -> set[str]:
    """One that only came along for the CPU may go when the package that brought it no longer needs it."""
    return {
        package.project
        for own in judged
        for package in own.stack.packages.values()
        if package.kind.role in ("framework", "front")
        if package.named or package.step < 0 or "builds-extensions" in package.kind.traits
    }


def _installed(judged: Sequence[JudgedStack]) -> set[str]:
    return {project for own in judged for project in own.stack.packages}


def _on_cpu(judged: Sequence[JudgedStack]) -> set[str]:
    return {project_of(f, own.stack) for own in judged for f in own.findings if f.code == "cpu-build"}


def _doubts(judged: Sequence[JudgedStack]) -> set[tuple[str, str]]:
    return {(project_of(f, own.stack), f.code) for own in judged for f in own.findings if is_doubt(f)}
