"""The project imports a package that its recipe does not install.

A newcomer would install it by name, so it is judged as the release that pip picks today. That is seldom the one that
the authors used. Add the package to the recipe, with the version that the project needs.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.model.findings import Finding
from envsolve.needs.context import RuleContext

CODE = "undeclared-import"


def check(case: RuleContext) -> Iterator[Finding]:
    """None for a framework that another package of the recipe brings in."""
    stack = case.stack
    for package in stack.packages.values():
        if package.pin and package.named and "undeclared" in stack.variant.steps[package.step].options:
            hint = stack.variant.hints.get(package.project)
            named = f"; {hint.span.file}:{hint.span.line} names {hint.value}" if hint and hint.span else ""
            yield Finding(
                code=CODE,
                severity="warning",
                message=f"the code imports {package.project}, which the recipe does not install; "
                f"it is judged as today's pick, {package}",
                help=f"add {package.pin.name} to the recipe, with a version{named}",
                package=package.name,
                span=package.pin.span,
            )
