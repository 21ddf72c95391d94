"""What installing a project's folder asks for."""

from __future__ import annotations

import os
from dataclasses import replace

from envsolve.formats.context import Context
from envsolve.model.errors import InputError
from envsolve.model.spec import Gap, Spec, Step, Variant


def project_spec(directory: str, context: Context, installer: str = "pip") -> Spec | None:
    """What `pip install DIRECTORY` or `uv pip install DIRECTORY` takes from a project; None for any other folder.

    The first variant is the base set, and the others are named for their extras. Each has one step.
    """
    from envsolve.formats.pyproject import read as pyproject
    from envsolve.formats.pyproject.reading import Manifest
    from envsolve.formats.setup_files import read as setuptools
    from envsolve.formats.setup_files.declared import setup_file

    manifest = os.path.join(directory, "pyproject.toml")
    if os.path.isfile(manifest):
        reading = Manifest.of(context.load(manifest), context)
        if reading.project or reading.root["tool"]["poetry"] or not setup_file(directory):
            return pyproject.as_package(reading, installer)
    if not (path := setup_file(directory)):
        return None
    document = context.load(path)
    try:
        spec = setuptools.read(document, context)
    except InputError as error:
        start = document.line_bounds(error.line)[0] if error.line and error.file == document.path else 0
        gap = Gap("not-judged", error.cause, document.span(start, start), os.path.basename(error.file or path))
        return Spec(document.path, "setup_files", (Variant((Step("pip", ()),)),), {document.path: document}, (gap,))
    if installer != "uv":
        return spec
    variants = (each._replace(steps=(each.steps[0]._replace(installer="uv"),)) for each in spec.variants)
    return replace(spec, variants=tuple(variants))
