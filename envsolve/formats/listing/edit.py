"""A listing records what was installed and is never edited. It is turned into a spec, which can be."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from envsolve.formats.present import origin, project
from envsolve.formats.syntax.entries import pin_text
from envsolve.formats.syntax.yaml_lists import scalar_text
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.places import PYTORCH_INDEX
from envsolve.model.changes import Change, NotEditable
from envsolve.model.spec import Pin, Spec, Variant
from envsolve.model.text import Document, Edit, redact
from envsolve.model.versions import minor

_BREADTH = {"conda:conda-forge": 1, "conda:anaconda": 2, "conda:defaults": 3}


def edits(spec: Spec, variant: Variant, changes: Sequence[Change]) -> list[Edit]:
    raise NotEditable("a listing only records what was installed; `--output FILE` writes it as a corrected spec")


def to_spec(spec: Spec, matrix: Matrix) -> Document:
    """The listing as an `environment.yml` when it has conda packages, and else as a `requirements.txt`.

    The document lies beside the listing under that name; read it through `Context.overrides`.
    """
    variant = spec.variants[0]
    pins = [pin for step in variant.steps for pin in step.pins]
    pip = [_installable(pin, variant) for pin in pins if pin.ecosystem == "pip"]
    replaced = {project(pin, matrix) for pin in pip}
    conda = [pin for pin in pins if pin.ecosystem == "conda" and project(pin, matrix) not in replaced]
    python = minor(variant.python.value.lstrip("=")) if variant.python else ""
    if conda:
        name, lines = "environment.yml", _environment(conda, _pip_lines(pip), python, matrix)
    else:
        name, lines = "requirements.txt", [f"# For Python {python}"] * bool(python) + _pip_lines(pip)
    path = os.path.normpath(os.path.join(os.path.dirname(spec.path), name))
    return Document(path, "".join(f"{line}\n" for line in lines))


def _installable(pin: Pin, variant: Variant) -> Pin:
    """A wheel from the default index carries its CUDA tag only inside, and a build machine's path leads nowhere."""
    if any(build.name == pin.name and build.origin == "pypi" for build in variant.installed):
        return pin._replace(constraint=pin.constraint.partition("+")[0])
    return pin._replace(url="", build="") if pin.url.startswith("file:") else pin


def _pip_lines(pins: list[Pin]) -> list[str]:
    tags = dict.fromkeys(pin.exact.partition("+")[2] for pin in pins if not pin.url and origin(pin) == "pytorch-index")
    return [*(f"--extra-index-url {PYTORCH_INDEX}/{tag}" for tag in tags), *(redact(pin_text(pin)) for pin in pins)]


def _environment(conda: list[Pin], pip: list[str], python: str, matrix: Matrix) -> list[str]:
    names = {pin.name for pin in conda}
    texts = [str(_portable(pin, matrix)) for pin in conda if pin.name != "python_abi"]
    texts += [f"python={python}"] * bool(python and "python" not in names) + ["pip"] * bool(pip and "pip" not in names)
    lines = ["channels:", *(f"  - {scalar_text(channel)}" for channel in _channels(conda, matrix)), "dependencies:"]
    lines += [f"  - {scalar_text(text)}" for text in texts]
    return lines + ["  - pip:"] * bool(pip) + [f"    - {scalar_text(text)}" for text in pip]


def _portable(pin: Pin, matrix: Matrix) -> Pin:
    """Only a GPU package keeps its build. On the others it would bind the file to one Python and one channel."""
    known = matrix.role(pin.name, "conda")
    return pin._replace(source="", build=pin.build if known and known.role not in ("dependency", "provider") else "")


def _channels(pins: list[Pin], matrix: Matrix) -> list[str]:
    """The narrow channels first, as their users list them. A row that names none came from `defaults`."""
    named = [redact(re.sub(r"^pkgs/\w+$", "", pin.source)) or "defaults" for pin in pins]
    if not any(pin.source for pin in pins):  # An export names no channels at all.
        named += [channel for pin in pins for channel in _likely_channels(pin, matrix)]
    return sorted(dict.fromkeys(named), key=lambda channel: _BREADTH.get(origin(Pin("", "conda", source=channel)), 0))


def _likely_channels(pin: Pin, matrix: Matrix) -> list[str]:
    known = matrix.builds(pin.name, pin.exact) if matrix.role(pin.name, "conda") else ()
    globs = ((build.origin, re.sub(r"\{.*?\}", "*", build.build)) for build in known if build.conda)
    matching = [name.removeprefix("conda:") for name, glob in globs if fnmatchcase(pin.build, glob)]
    marks = (row["channels"].split() for row in matrix.table("channel_marks") if row["name"] == pin.name)
    return matching[:1] or next(marks, [])
