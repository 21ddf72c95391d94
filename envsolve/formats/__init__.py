"""From a user's file to a Spec. Each format has a module, imported only when a file of its kind is met."""

from __future__ import annotations

from importlib import import_module

from envsolve.formats.context import Context
from envsolve.formats.recognition import recognise
from envsolve.model.errors import InputError
from envsolve.model.spec import Spec


def read(path: str, context: Context | None = None) -> Spec:
    """Read a spec of any format, told by its content. Raises InputError."""
    context = context or Context()
    document = context.load(path)
    module = recognise(document)
    if not module:
        expected = "an environment, requirements, project or lock file, a Dockerfile or a package listing"
        raise InputError(f"not a spec: expected {expected}", document.path)
    spec: Spec = import_module(f"{__name__}.{module}.read").read(document, context)
    return spec
