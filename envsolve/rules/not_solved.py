"""A real solver found no solution, or could not be asked.

"No solution" is an error: the sources answered, and no set of their packages meets the spec. "Could not ask" (an
unreachable source, a solver that is not installed) says nothing about the spec, and leaves the verdict to the matrix.

A spec that solves only with a glibc newer than 2.28 gets a warning when nothing states the target's.
"""

from __future__ import annotations

from envsolve.model.findings import Finding
from envsolve.model.text import Span

CODE = "not-solved"


def one_line(explanation: str) -> str:
    return "; ".join(filter(None, (" ".join(line.split()) for line in explanation.splitlines())))


def no_solution(explanation: str, span: Span | None) -> Finding:
    message = f"the solver finds no solution: {one_line(explanation)}"
    help = "`envsolve fix` loosens the pins that conflict"
    return Finding(code=CODE, severity="error", message=message, span=span, help=help)


def blames_glibc(explanation: str) -> bool:
    return "manylinux" in explanation or "__glibc" in explanation


def needs_glibc(version: str, span: Span | None) -> Finding:
    message = f"this solves only with glibc {version} or newer, and the target's glibc is not stated"
    return Finding(code=CODE, severity="warning", message=message, span=span, help="state it with --glibc")


def could_not_ask(reason: str) -> Finding:
    return Finding(code=CODE, severity="warning", message=f"the solver could not be asked: {reason}")


def set_aside(names: tuple[str, ...]) -> Finding:
    return Finding(code=CODE, severity="note", message=f"left out of the solve, having no wheel: {', '.join(names)}")
