"""One package, or the project, imports a name that the installed release of another lacks.

A pinned package often sets no upper bounds, and so gets dependencies that its authors never saw.
`audit --solve` reads the Python sources of the solved releases, without running them, and follows the project's imports
through them. Only code that runs at import, outside any `try` or `if`, counts. A name in a compiled module is never
called missing. `envsolve fix` adds the fewest bounds that cure it.
"""

from __future__ import annotations

from envsolve.model.findings import Evidence, Finding
from envsolve.model.text import Span
from envsolve.rules import undeclared_import

CODE = "import-fails"


def finding(
    cause: str, package: str, symptom: str, span: Span | None, evidence: Evidence, certain: bool = True
) -> Finding:
    """Only a warning when none of the project's entry points leads there."""
    return Finding(
        code=CODE,
        severity="error" if certain else "warning",
        message=cause,
        help="`envsolve fix` adds the bounds that cure it",
        package=package,
        span=span,
        symptom=symptom,
        evidence=(evidence,),
    )


def seen(
    name: str, package: str, error: str, span: Span | None, evidence: Evidence, certain: bool, in_package: bool
) -> Finding:
    """An import that was run and failed. `in_package` is False when the project's own line raised the error."""
    cure = "the releases that were tried fail too" if in_package else "the code must change here"
    return Finding(
        code=CODE,
        severity="error" if certain else "warning",
        message=f"{name} fails in the new environment: {error}",
        help=cure,
        package=package,
        span=span,
        evidence=(evidence,),
    )


def not_installed(module: str, distribution: str, span: Span | None, certain: bool) -> Finding:
    """The case in which the whole package is absent has a code of its own."""
    return Finding(
        code=undeclared_import.CODE,
        severity="error" if certain else "warning",
        message=f"{module} is imported, and nothing in the recipe installs it",
        help=f"add {distribution or 'the package that supplies it'} to the recipe",
        package=distribution or module,
        span=span,
        symptom=f"ModuleNotFoundError: No module named '{module}'",
    )


def unchecked(reason: str) -> Finding:
    return Finding(code=CODE, severity="note", message=f"the imports were not checked: {reason}")
