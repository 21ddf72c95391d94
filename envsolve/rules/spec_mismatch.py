"""The environment is not the one that the spec describes.

`envsolve verify SPEC` compares each pin with what is installed, so that kernels launched in some other environment
prove nothing by accident. A GPU package that differs is an error, and any other package a warning.

Install the spec, name the right environment with `--env`, or let `--create` build one.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.model.findings import Finding
from envsolve.model.spec import Pin
from envsolve.model.stack import Stack
from envsolve.model.versions import canonical
from envsolve.needs.markers import Interpreter

CODE = "spec-mismatch"


def findings(wanted: Stack, installed: Stack) -> Iterator[Finding]:
    have = {canonical(pin.name): pin for step in installed.variant.steps for pin in step.pins}
    has_conda = any(pin.ecosystem == "conda" for pin in have.values())
    interpreter = Interpreter(installed.python, installed.platform)
    pins = {pin.name: pin for step in wanted.variant.steps if "uninstall" not in step.options for pin in step.pins}
    asked = (*wanted.packages.values(), *wanted.shadowed)
    roles = {own.name: own.kind for own in asked} | {miss.pin.name: miss.kind for miss in wanted.misses}
    for pin in pins.values():
        kind = roles.get(pin.name)
        matters = bool(kind and kind.role in ("framework", "front", "plugin", "companion"))
        unnamed = bool(pin.url) and not pin.exact
        if pin.ecosystem == "apt" or pin.only_constrains or unnamed or not interpreter.meets(pin.marker):
            continue
        if pin.ecosystem == "conda" and not (has_conda or matters or pin.name == "python"):
            continue
        package = installed.packages.get(kind.project) if kind and "exclusive" not in kind.traits else None
        found = have.get(canonical(package.name if package else pin.name))
        version = installed.python if pin.name == "python" and not found else found.exact if found else None
        if version is None or not _allows(pin, version):
            state = "is not installed" if version is None else f"is installed at {version}"
            message = f"the spec asks for {pin}, and {pin.name} {state}"
            yield Finding(
                code=CODE, severity="error" if matters else "warning", message=message, package=pin.name, span=pin.span
            )


def _allows(pin: Pin, version: str) -> bool:
    """conda knows no local versions, and of Python only the minor may be known."""
    bare = version.partition("+")[0] if pin.ecosystem == "conda" else version
    return (
        not version or pin.allows(bare) or (pin.name == "python" and pin.constraint.lstrip("=").startswith(f"{bare}."))
    )
