"""From a path in a command to the user's file or project that lies there."""

from __future__ import annotations

import os
import posixpath
import re
from dataclasses import replace

from envsolve.formats import local_projects
from envsolve.formats.requirements.read import Requirements, logical_lines
from envsolve.formats.shell.files import ROOT, Origin
from envsolve.formats.shell.notes import Included
from envsolve.formats.shell.state import Call
from envsolve.formats.shell.text import Text
from envsolve.formats.shell.words import Word, expand, values_of
from envsolve.formats.syntax.pip_syntax import describe_address
from envsolve.model.spec import Pin, Spec, Variant
from envsolve.model.text import Document

_WHY_NOT = {
    "clone": "is in a cloned repository",
    "download": "is downloaded by an earlier command",
    "made": "is written or changed by an earlier command",
}


def document_at(call: Call, word: Word, path: str = "") -> Document | None:
    """The file that a word names. When it cannot be had, a gap says why."""
    path = path or word.value
    origin = Origin("download") if "://" in path else call.session.find(path)
    if word.unknown:
        call.gap(f"the file's name depends on {word.unknown}, which is known only when the command runs", word)
    elif origin and origin.kind == "inline":
        return _alone(call, *origin.bounds)
    elif origin and origin.kind == "context":
        context = call.reading.context
        document = context.load(context.on_disk(origin.address))
        call.reading.spend(len(document.text) / 1000)
        return document
    elif origin and origin.kind == "missing":
        where = "the build context; --context names another" if call.reading.builds_image else "the project"
        call.not_judged(origin.address, f"{origin.address} is not in {where}", word)
    else:
        why = _WHY_NOT[origin.kind] if origin else f"does not come from {tree_name(call)}"
        call.gap(f"{path} {why}, so its packages are not checked", word)
    return None


def tree_name(call: Call) -> str:
    return "the build context" if call.reading.builds_image else "the project"


def mark_made(call: Call, files: list[Word]) -> None:
    """From here on, these are no longer what the source tree holds."""
    for word in files:
        call.host.files.put(call.session.path(word.value), Origin("made"))


def _alone(call: Call, start: int, end: int) -> Document:
    """The document with nothing in it but a heredoc's body, so that spans hold for both."""
    document, span = call.reading.sources.document_at(start), call.reading.sources.span(start, end)
    start, end = span.start, span.end
    call.reading.spend(end / 200)
    blanked = re.sub(r"[^\r\n]+", lambda line: " " * len(line[0]), document.text[:start])
    return replace(document, text=blanked + document.text[start:end])


def adopt(call: Call, spec: Spec, variant: int = 0) -> Included:
    call.host.gaps += spec.gaps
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
    """A pin with a path on the host, moved to the source tree or the repository that the path came from."""
    origin = project_folder(call, re.sub(r"^file:(?://)?|#.*", "", pin.url))
    if origin and origin.kind == "clone":
        address = f"git+{origin.address}" + (origin.inside and f"#subdirectory={origin.inside}")
        return pin._replace(name=describe_address(address)[0], url=address)
    if not origin or origin.kind != "context":
        return None
    folder = call.reading.context.on_disk(origin.address)
    call.reading.spend(200)
    name = local_projects.project_name(folder) or describe_address(origin.address or ".")[0]
    return pin._replace(name=name, url=folder, compiles=os.path.isdir(folder) and local_projects.compiles(folder))


def relocated(call: Call, pins: tuple[Pin, ...]) -> tuple[Pin, ...]:
    """An included file's paths are relative to where the command runs, and hold only what was copied there."""
    return tuple((placed(call, pin) or pin._replace(compiles=False)) if is_local(pin) else pin for pin in pins)


def as_own_project(call: Call, pin: Pin) -> Pin:
    """Whoever has a clone installs that, where its README names the project's address or its published name."""
    address, _, fragment = pin.url.partition("#")
    name = describe_address(address)[0] if address.startswith("git+") else ""
    published = not pin.url and not call.bears_on_gpu(pin.name)
    inside = re.search(r"subdirectory=([^&]+)", fragment)
    folder = posixpath.join(ROOT, inside[1]) if inside else ROOT
    if (name or pin.name * published) not in call.reading.own_names:
        return pin
    origins = (call.session.find(posixpath.join(folder, file)) for file in ("setup.py", "pyproject.toml"))
    return pin._replace(url=folder, constraint="") if any(own and own.kind == "context" for own in origins) else pin


def requirements_in(call: Call, word: Word, document: Document, kind: str, installer: str) -> Included:
    """A file that is given as a `requirement`, `constraint` or `override` file."""
    variables = values_of(call.variables())
    found = Requirements(call.reading.context, posixpath.dirname(document.path), variables, installer)
    origin = call.session.find(word.value)
    if origin and origin.variables is not None and "$" in document.text:
        _add_filled(call, found, document, origin, kind == "constraint")
    else:
        found.add_document(document, kind == "constraint")
    step = found.step(document.span(0, len(document.text)))
    if kind == "override":
        step = step._replace(pins=tuple(pin._replace(overrides=True) for pin in step.pins))
    documents = {**found.documents, document.path: document}
    return adopt(call, Spec(document.path, "requirements", (Variant((step,)),), documents, tuple(found.gaps)))


def _add_filled(call: Call, found: Requirements, document: Document, heredoc: Origin, constraints: bool) -> None:
    """A heredoc's variables are filled in when it is written. An edit of such a pin goes to the variable."""
    base, lookup = call.reading.sources.add(document), (heredoc.variables or {}).get
    for start, line in logical_lines(document.text):
        call.reading.spend(2)
        filled = re.sub(r"\$\{[^}]*\}|\$\w+", lambda name: expand(Text.join([(0, name[0])]), lookup).value, line)
        word, count = expand(Text.join([(base + start, line)]), lookup), len(found.pins)
        found.add_entry(document, filled, document.span(start, start + len(line)), constraints)
        if filled != line and filled == word.value and len(found.pins) == count + 1:
            call.reading.note(found.pins[-1], word)
