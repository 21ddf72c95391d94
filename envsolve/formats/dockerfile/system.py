"""Commands that prepare an install: the system's packages, clones, downloads, copies and scripts."""

from __future__ import annotations

import posixpath
import re

from envsolve.formats.dockerfile import conda, includes, pythons
from envsolve.formats.dockerfile.files import Origin
from envsolve.formats.dockerfile.options import Grammar, parse
from envsolve.formats.dockerfile.shell import INSTALLS
from envsolve.formats.dockerfile.stage import Call
from envsolve.formats.dockerfile.words import Word
from envsolve.model.spec import Pin, Step

_APT = Grammar.of("o t c option target-release enablerepo disablerepo setopt exclude x")
_GIT = Grammar.of("branch depth origin config C jobs filter reference", "b=branch o=origin c=config j=jobs")
_DOWNLOAD = {
    "wget": Grammar.of(
        "output folder o t T tries timeout header", "O=output output-document=output P=folder directory-prefix=folder"
    ),
    "curl": Grammar.of("output folder H X u retry header", "o=output output-dir=folder"),
}
_RPM_NAMES = {"gcc-c++": "g++"}
_CONCERNS_US = r"(?i)cuda|cudnn|python|gcc|g\+\+"
_MAY_INSTALL = r"(?i)install|setup|bootstrap|deps|depend|requirement|env|cuda|torch|python|conda"
_TOOL_INSTALLER = r"(?i)\buv\b|poetry|pdm|pixi|micro\.?mamba|rustup|nvm|node|ollama|zsh|code-server"


def apt(call: Call) -> None:
    """Red Hat's package managers name CUDA's packages as apt does, so they are read as it."""
    arguments = parse(call.words[1:], _APT)
    if arguments.take_verb() != "install":
        return
    pins = []
    for word in arguments.operands:
        if word.unknown or "/" in word.value:
            _loose_package(call, word)
        elif word.value:
            name, _, version = word.value.lower().partition("=")
            pin = Pin(_RPM_NAMES.get(name, name), "apt", version and f"=={version}", span=call.reading.span(word))
            pins.append(call.reading.note(pin, word))
    if pins:
        call.stage.has_python |= any(re.match(r"python[\d.]*-pip$|pip$", pin.name) for pin in pins)
        call.stage.second_python |= any(re.fullmatch(r"python3\.\d+(-dev|-venv)?", pin.name) for pin in pins)
        call.add_step(None, Step("apt", tuple(pins)))


def dpkg(call: Call) -> None:
    for word in call.words[1:]:
        if word.value.endswith((".deb", ".rpm")):
            _loose_package(call, word)


def _loose_package(call: Call, word: Word) -> None:
    name = posixpath.basename(word.value)
    if re.search(_CONCERNS_US, name) and not re.search("keyring|repo", name):
        call.gap("which package this is, only a build would show", word)


def git(call: Call) -> None:
    arguments = parse(call.words[1:], _GIT)
    if arguments.take_verb() != "clone" or not arguments.operands:
        return
    address, *folder = (word.value for word in arguments.operands)
    name = folder[0] if folder else address.rstrip("/").rpartition("/")[2].removesuffix(".git")
    branch = arguments.last("branch")
    call.stage.files.put(call.session.path(name), Origin("clone", address + (f"@{branch.value}" if branch else "")))


def download(call: Call) -> None:
    arguments = parse(call.words[1:], _DOWNLOAD[call.program])
    output, folder = arguments.last("output"), arguments.last("folder")
    for address in (word.value for word in arguments.operands if "://" in word.value):
        name = output.value if output and output.value != "-" else call.output or posixpath.basename(address)
        path = call.session.path(posixpath.join(folder.value if folder else "", name))
        call.stage.files.put(path, Origin("download", address))


def copy(call: Call) -> None:
    """`cp`, `mv` and `ln`."""
    *sources, target = parse(call.words[1:], Grammar.of("")).operands or [call.words[0]]
    files = call.stage.files
    for source in sources:
        path = call.session.path(source.value)
        files.put_copy(posixpath.basename(path), call.session.path(target.value), files.at(path))
        pythons.link(call, target.value, source)


def alternatives(call: Call) -> None:
    match call.words[1:]:
        case [verb, _, name, target, *_] if verb.value == "--install":
            pythons.link(call, name.value, target)
        case [verb, name, target] if verb.value == "--set":
            pythons.link(call, name.value, target)


def sed(call: Call) -> None:
    arguments = parse(call.words[1:], Grammar.of("e expression"))
    if arguments.flags & {"i", "in-place"}:
        includes.mark_made(call, arguments.operands)


def written(call: Call) -> None:
    """Whatever a command's output replaces or is added to."""
    body = call.heredoc if call.program == "cat" and len(call.words) == 1 and not call.appends else None
    if body and not body.stands_for:
        origin = Origin("inline", bounds=body.bounds(0, len(body.value)))
    elif call.program in _DOWNLOAD:
        return
    else:
        origin = Origin("made")
    call.stage.files.put(call.session.path(call.output), origin)
    said = body.value if body else " ".join(word.value for word in call.words[1:])
    if re.search(r"rc$|profile|bash_env", call.output) and (
        active := re.search(r"(?:conda|mamba|source) activate +([\w./-]+)|(?<!\S)(/\S{1,200})/bin/activate\b", said)
    ):
        call.stage.login = conda.environment_named(call.session, active[1] or active[2])
    elif re.search(r"pip\.conf$|condarc$|uv\.toml$", call.output) and re.search("index|channels|find-links", said):
        call.gap(f"the sources written to {call.output} are not read")


def script(call: Call) -> None:
    """A script is never followed, but only one that may well install packages is worth a note."""
    word = call.words[0]
    origin = call.session.find(word.value)
    address = origin.address if origin and origin.kind == "download" else word.value
    name = posixpath.basename(address)
    if re.search(conda.INSTALLER, name):
        conda.run_installer(call, address)
    elif toolkit := re.match(r"cuda_(\d+)\.(\d)\..*(?:linux|\.run)$", name):
        pin = Pin(f"cuda-toolkit-{toolkit[1]}-{toolkit[2]}", "apt", span=call.reading.span(word))
        call.add_step(None, Step("apt", (pin,)))
    elif _may_install(call, origin, address):
        call.gap(f"{name} may install packages, and scripts are not followed", word)


def piped_script(call: Call) -> None:
    address = re.search(r"\w+://\S+", call.piped)
    if address and _may_install(call, Origin("download"), address[0]):
        call.gap("a downloaded script may install packages, and is not followed")


def _may_install(call: Call, origin: Origin | None, address: str) -> bool:
    if origin and origin.kind == "inline":
        text = call.reading.document.text[slice(*origin.bounds)]
    elif origin and origin.kind == "context":
        text = call.reading.context.peek(origin.address)
    else:
        return bool(re.search(_MAY_INSTALL, posixpath.basename(address))) and not re.search(_TOOL_INSTALLER, address)
    call.reading.spend(len(text) / 200)
    return re.search(rf"{INSTALLS}|\b(?:apt|apt-get|yum|dnf)\b.{{0,400}}(?:cuda|cudnn)", text) is not None
