"""Proofs by real solvers: rattler or conda for conda steps, uv for pip steps."""

from envsolve.solvers.lock import lock_text
from envsolve.solvers.outcomes import NotCreated, Outcome, Solved, SolveOptions, Unreachable, Unsatisfiable
from envsolve.solvers.sequence import solve

__all__ = [
    "NotCreated",
    "Outcome",
    "SolveOptions",
    "Solved",
    "Unreachable",
    "Unsatisfiable",
    "lock_text",
    "solve",
]
