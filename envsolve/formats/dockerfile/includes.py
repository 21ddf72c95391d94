"""From a path inside the image to the user's file or project that lies there."""

from __future__ import annotations

import os
import posixpath
import re
from dataclasses import replace

from envsolve.formats import local_projects
from envsolve.formats.dockerfile.files import Origin
from envsolve.formats.dockerfile.notes import Included
from envsolve.formats.dockerfile.stage import Call
from envsolve.formats.dockerfile.words import Word
from envsolve.formats.syntax.pip_syntax import describe_address
from envsolve.model.spec import Pin, Spec
from envsolve.model.text import Document

_WHY_NOT = {
    "clone": "is in a cloned repository",
    "download": "is downloaded during the build",
    "made": "is written or changed during the build",
}


def document_at(call: Call, word: Word, path: str = "") -> Document | None:
    """The file that a word names. When it cannot be had, a gap says why."""
    path = path or word.value
    origin = Origin("download") if "://" in path else call.session.find(path)
    if word.unknown:
        call.gap(f"the file's name depends on {word.unknown}, which only a build would show", word)
    elif origin and origin.kind == "inline":
        return _alone(call, *origin.bounds)
    elif origin and origin.kind == "context":
        context = call.reading.context
        document = context.load(context.on_disk(origin.address))
        call.reading.spend(len(document.text) / 1000)
        return document
    elif origin and origin.kind == "missing":
        call.gap(f"{origin.address} is not in the build context; --context names another", word, "unreadable")
    else:
        why = _WHY_NOT[origin.kind] if origin else "does not come from the build context"
        call.gap(f"{path} {why}, so its packages are not checked", word)
    return None


def mark_made(call: Call, files: list[Word]) -> None:
    """From here on, these are no longer what the build context holds."""
    for word in files:
        call.stage.files.put(call.session.path(word.value), Origin("made"))


def _alone(call: Call, start: int, end: int) -> Document:
    """The Dockerfile with nothing in it but a heredoc's body, so that spans hold for both."""
    document = call.reading.document
    call.reading.spend(end / 200)
    blanked = re.sub(r"[^\r\n]+", lambda line: " " * len(line[0]), document.text[:start])
    return replace(document, text=blanked + document.text[start:end])


def adopt(call: Call, spec: Spec, variant: int = 0) -> Included:
    call.stage.gaps += spec.gaps
    return Included(spec, variant)


def project_folder(call: Call, path: str) -> Origin | None:
    """A project is often copied file by file, so its build file shows where it came from."""
    for name in ("setup.py", "pyproject.toml", "setup.cfg"):
        origin = call.session.find(posixpath.join(path, name))
        if origin and origin.kind == "context":
            return replace(origin, address=posixpath.dirname(origin.address))
    return call.session.find(path)


def is_local(pin: Pin) -> bool:
    """Whether a pin names a folder or a source archive by its path."""
    return bool(pin.url) and not pin.constraint and not re.match(r"(?!file:)[a-z][a-z0-9+.-]*:|git\+", pin.url)


def placed(call: Call, pin: Pin) -> Pin | None:
    """A pin with a path in the image, moved to the build context or the repository that the path came from."""
    origin = project_folder(call, re.sub(r"^file:(?://)?|#.*", "", pin.url))
    if origin and origin.kind == "clone":
        address = f"git+{origin.address}" + (origin.inside and f"#subdirectory={origin.inside}")
        return replace(pin, name=describe_address(address)[0], url=address)
    if not origin or origin.kind != "context":
        return None
    folder = call.reading.context.on_disk(origin.address)
    call.reading.spend(200)
    name = local_projects.project_name(folder) or describe_address(origin.address or ".")[0]
    return replace(pin, name=name, url=folder, compiles=os.path.isdir(folder) and local_projects.compiles(folder))


def relocated(call: Call, pins: tuple[Pin, ...]) -> tuple[Pin, ...]:
    """An included file's paths are relative to where the command runs, and hold only what was copied there."""
    return tuple((placed(call, pin) or replace(pin, compiles=False)) if is_local(pin) else pin for pin in pins)
