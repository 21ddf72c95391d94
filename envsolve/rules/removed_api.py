"""The project's own code uses something that the corrected stack no longer has.

`envsolve fix` reads the Python, notebook and C++ sources beside the spec, without running them, and prefers a stack
under which they still work. When there is none, it lists each use with its replacement. `audit` reports
the headers that a project's own extension includes and its torch lacks.
"""

from __future__ import annotations

from envsolve.model.findings import Evidence, Finding
from envsolve.model.text import Span

CODE = "removed-api"


def finding(package: str, removed_in: str, api: str, replacement: str, span: Span, evidence: Evidence) -> Finding:
    message = f"{api} stops working in {package} {removed_in}"
    return Finding(
        code=CODE,
        severity="warning",
        message=message,
        help=replacement,
        package=package,
        span=span,
        evidence=(evidence,),
    )
