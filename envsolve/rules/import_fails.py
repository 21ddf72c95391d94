"""One package, or the project, imports a name that the installed release of another lacks.

A pinned package often lets its own dependencies float to releases that its authors never saw. `audit --solve` reads
the Python sources of the solved releases, without running them, and follows the project's imports through them. Only
code that runs at import, outside any `try` or test, counts. A name in a compiled module is never called missing.
`envsolve fix` adds the fewest bounds that cure it.
"""

from __future__ import annotations

from envsolve.model.findings import Evidence, Finding
from envsolve.model.text import Span

CODE = "import-fails"


def finding(
    importer: str, package: str, cause: str, symptom: str, span: Span | None, evidence: Evidence, certain: bool = True
) -> Finding:
    """`importer` names a release or the project, and `cause` says what it does. A warning when it may never run."""
    return Finding(
        code=CODE,
        severity="error" if certain else "warning",
        message=f"{importer} {cause}",
        help="`envsolve fix` adds the bounds that cure it",
        package=package,
        span=span,
        symptom=symptom,
        evidence=(evidence,),
    )
