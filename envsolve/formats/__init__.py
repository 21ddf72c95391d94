"""From a user's file to a Spec. Each format has a module, imported only when a file of its kind is met."""

from __future__ import annotations

from importlib import import_module

from envsolve.formats.context import Context
from envsolve.formats.recipe.recognise import kind_of
from envsolve.formats.recognition import recognise
from envsolve.model.errors import InputError
from envsolve.model.spec import Spec


def read(path: str, context: Context | None = None) -> Spec:
    """Read a spec of any format, told by its content. Raises InputError."""
    context = context or Context()
    document = context.load(path)
    module = recognise(document, context.matrix)
    if document.text.lstrip()[:16].lower().startswith(("<!doctype html", "<html")) and module != "listing":
        raise InputError("not a spec: it is a web page, as a download behind a login can be", document.path)
    if not module and not document.text.strip():
        raise InputError("not a spec: the file is empty", document.path)
    if not module:
        expected = "an environment, requirements, project or lock file, a Dockerfile or a package listing"
        cause = "no install command was found in it" if kind_of(path) else f"expected {expected}"
        raise InputError(f"not a spec: {cause}", document.path)
    spec: Spec = import_module(f"{__name__}.{module}.read").read(document, context)
    _require_understood(spec, context)
    return spec


def _require_understood(spec: Spec, context: Context) -> None:
    """Any word is a package's name, so a few bare words among unreadable lines are no sign of a spec."""
    unreadable = [gap for gap in spec.gaps if gap.kind == "unreadable"]
    if not unreadable or len(unreadable) < len(spec.gaps) or any(variant.image for variant in spec.variants):
        return
    steps = [step for variant in spec.variants for step in variant.steps]
    pins = {pin for step in steps for pin in step.pins}
    if len(pins) > len(unreadable) or any(step.sources for step in steps):
        return
    if not any(pin.constraint or pin.url or context.matrix.role(pin.name, pin.ecosystem) for pin in pins):
        first = unreadable[0]
        raise InputError(f"nothing in the file was understood: {first.reason}", first.span.file, first.span.line)
