"""Apptainer and Singularity definition files: a base image, copied files, and the commands under `%post`."""

from __future__ import annotations

import posixpath
import re

from envsolve.formats.shell import interpreter, programs
from envsolve.formats.shell.files import Files, Origin
from envsolve.formats.shell.state import Host, ScriptReading, Session
from envsolve.formats.shell.text import Stretch, Text, lines
from envsolve.formats.shell.words import Word, expand
from envsolve.model.spec import Gap

HEADER = re.compile(r"(?i)(?<![^\r\n])[ \t]*bootstrap[ \t]*:[ \t]*([\w-]+)")
_FROM = re.compile(r"(?i)(?<![^\r\n])[ \t]*from[ \t]*:[ \t]*(?:docker://)?([^\s#]+)")


def build(reading: ScriptReading) -> Host:
    """Of several stages, the last is the image."""
    text = reading.document.text
    *earlier, header = HEADER.finditer(text)
    host = Host(reading, Files(reading.context), has_python=True)
    if base := _FROM.search(text, header.start()):
        host.image = reading.mention(expand(Text.join([(base.start(1), base[1])]), host.lookup))
        reading.notes.images.add(host.image)
        host.has_python = not host.known_image or bool(host.known_image.python)
    for stage in earlier:
        span = reading.sources.span(*stage.span())
        host.gaps.append(Gap("not-judged", "only the last stage of a definition is read", span, "an earlier stage"))
    host.inherited["HOME"] = Word.given("/root", "HOME")
    sections = _sections(text, header.start())
    for _, line in sections.get("files", ()):
        if (paths := line.partition("#")[0].split()) and (session := Session(host, "/")):
            for path in reading.context.matches(paths[0]):
                host.files.put_copy(posixpath.basename(path), session.path(paths[-1]), Origin("context", path))
    reading.instruction = header.start()
    interpreter.follow(Text.of_lines(sections.get("post", [])), Session(host, "/"), programs.execute)
    at_run_time = Session(host, "/")
    interpreter.follow(Text.of_lines(sections.get("environment", [])), at_run_time, lambda call: None)
    host.variables.update(at_run_time.own_variables())
    return host


def _sections(text: str, start: int) -> dict[str, list[Stretch]]:
    found: dict[str, list[Stretch]] = {}
    name = ""
    for at, line in lines(text[start:], start):
        if section := re.match(r"\s*%(\w+)", line):
            name = section[1].lower()
        else:
            found.setdefault(name, []).append((at, line))
    return found
