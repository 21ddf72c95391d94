"""Scripts that a command runs: the project's own are followed, and of others a few well-known ones are understood."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable

from envsolve.formats.shell import conda, interpreter
from envsolve.formats.shell.files import Origin
from envsolve.formats.shell.state import Call, Session
from envsolve.formats.shell.text import Text, lines
from envsolve.formats.shell.words import Word
from envsolve.model.spec import Pin, Step
from envsolve.model.text import Document

MATTERS = rf"{interpreter.INSTALLS}|\b(?:apt|apt-get|yum|dnf)\b.{{0,400}}(?:cuda|cudnn)|\bnvcc\b"
"""What shows that a script is worth following."""
_MAY_INSTALL = r"(?i)install|setup|bootstrap|deps|depend|requirement|env|cuda|torch|python|conda"
_TOOL_INSTALLER = r"(?i)\buv\b|poetry|pdm|pixi|micro\.?mamba|rustup|nvm|node|ollama|zsh|code-server"

Execute = Callable[[Call], None]


def run(call: Call, execute: Execute, *, sourced: bool = False) -> None:
    """The call's first word is the script."""
    word = call.words[0]
    origin = call.session.find(word.value)
    address = origin.address if origin and origin.kind == "download" else word.value
    name = posixpath.basename(address)
    if re.search(conda.INSTALLER, name):
        conda.run_installer(call, address)
    elif toolkit := re.match(r"cuda_(\d+)\.(\d)\..*(?:linux|\.run)$", name):
        pin = Pin(f"cuda-toolkit-{toolkit[1]}-{toolkit[2]}", "apt", span=call.reading.span(word))
        call.add_step(None, Step("apt", (pin,)))
    elif origin and origin.kind in ("inline", "context"):
        _run_own(call, origin, call.session if sourced else call.session.fork(), execute)
    elif _may_install(address):
        call.gap(f"{name} may install packages, and is not among the files read", word)


def _run_own(call: Call, origin: Origin, session: Session, execute: Execute) -> None:
    reading, context, word = call.reading, call.reading.context, call.words[0]
    inline, path = origin.kind == "inline", session.locate(word.value)
    head = reading.sources.text[slice(*origin.bounds)] if inline else context.peek(origin.address)
    reading.spend(len(head) / 200)
    if path in reading.running or not re.search(rf"{MATTERS}|(?i:install|setup)[\w-]{{0,40}}\.sh\b", head):
        return
    if word.value.endswith(".py") or re.match(r"#!(?!.*sh\b)", head):
        call.gap(f"{posixpath.basename(word.value)} may install packages, and only shell scripts are followed", word)
        return
    document = None if inline else context.load(context.on_disk(origin.address))
    text = text_of(session, document) if document else Text.of_lines(list(lines(head, origin.bounds[0])))
    session.exec_form = False
    session.variables["0"] = Word.given(path)
    interpreter.give_arguments(session, call.words[1:])
    reading.running.append(path)
    interpreter.follow(text, session, execute)
    reading.running.pop()


def text_of(session: Session, document: Document) -> Text:
    return Text.of_lines(list(lines(document.text, session.host.reading.sources.add(document))))


def piped(call: Call) -> None:
    address = re.search(r"\w+://\S+", call.piped)
    if address and _may_install(address[0]):
        call.gap("a downloaded script may install packages, and is not followed")


def _may_install(address: str) -> bool:
    """For a script that cannot be read, its name has to tell."""
    return bool(re.search(_MAY_INSTALL, posixpath.basename(address))) and not re.search(_TOOL_INSTALLER, address)
