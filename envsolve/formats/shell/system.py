"""Commands that prepare an install: the system's packages, clones, downloads and copies."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping

from envsolve.formats.shell import conda, includes, pythons
from envsolve.formats.shell.files import Origin
from envsolve.formats.shell.options import Grammar, parse
from envsolve.formats.shell.state import Call, Host
from envsolve.formats.shell.text import Text
from envsolve.formats.shell.words import Word
from envsolve.formats.syntax.pip_syntax import describe_address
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
        call.host.has_python |= any(re.match(r"python[\d.]*-pip$|pip$", pin.name) for pin in pins)
        call.host.second_python |= any(re.fullmatch(r"python3\.\d+(-dev|-venv)?", pin.name) for pin in pins)
        call.add_step(None, Step("apt", tuple(pins)))


def dpkg(call: Call) -> None:
    for word in call.words[1:]:
        if word.value.endswith((".deb", ".rpm")):
            _loose_package(call, word)


def _loose_package(call: Call, word: Word) -> None:
    name = posixpath.basename(word.value)
    if re.search(_CONCERNS_US, name) and not re.search("keyring|repo", name):
        call.gap("which package this is shows only when the command runs", word)


def git(call: Call) -> None:
    arguments = parse(call.words[1:], _GIT)
    verb = arguments.take_verb()
    if verb in ("checkout", "reset") and len(arguments.operands) == 1:
        _check_out(call, arguments.operands[0])
    if verb != "clone" or not arguments.operands:
        return
    address, *folder = (word.value for word in arguments.operands)
    name = folder[0] if folder else address.rstrip("/").rpartition("/")[2].removesuffix(".git")
    branch = arguments.last("branch")
    own = describe_address(f"git+{address}")[0] in call.reading.own_names
    clone = Origin("clone", address + (f"@{branch.value}" if branch else ""))
    call.host.files.put(call.session.path(name), Origin("context", ".") if own else clone)


def _check_out(call: Call, revision: Word) -> None:
    origin = call.session.find(".")
    if origin and origin.kind == "clone" and not origin.inside and not revision.unknown:
        address = re.sub(r"(?<=\w)@[^/:]+$", "", origin.address)
        call.host.files.put(call.session.directory, Origin("clone", f"{address}@{revision.value}"))


def download(call: Call) -> None:
    arguments = parse(call.words[1:], _DOWNLOAD[call.program])
    output, folder = arguments.last("output"), arguments.last("folder")
    for address in (word.value for word in arguments.operands if "://" in word.value):
        name = output.value if output and output.value != "-" else call.output or posixpath.basename(address)
        path = call.session.path(posixpath.join(folder.value if folder else "", name))
        call.host.files.put(path, Origin("download", address))


def copy(call: Call) -> None:
    """`cp`, `mv` and `ln`."""
    *sources, target = parse(call.words[1:], Grammar.of("")).operands or [call.words[0]]
    files = call.host.files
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


def heredoc(host: Host, body: Text, variables: Mapping[str, Word]) -> Origin:
    """A file that a heredoc writes. Unless its name is quoted, it takes the variables as they are now."""
    start, end = body.bounds(0, len(body.value))
    opening = host.reading.sources.text[max(start - 1000, 0) : start].rpartition("<<")[2]
    fills = "$" in body.value and not re.match(r"""-?\s*["'\\]""", opening)
    known = {**host.inherited, **host.arguments, **host.variables, **variables} if fills else None
    return Origin("inline", bounds=(start, end), variables=known)


def written(call: Call) -> None:
    """Whatever a command's output replaces or is added to."""
    body = call.heredoc if call.program == "cat" and len(call.words) == 1 and not call.appends else None
    if body and not body.stands_for:
        origin = heredoc(call.host, body, call.session.variables)
    elif call.program in _DOWNLOAD:
        return
    else:
        origin = Origin("made")
    call.host.files.put(call.session.path(call.output), origin)
    said = body.value if body else " ".join(word.value for word in call.words[1:])
    if re.search(r"rc$|profile|bash_env", call.output) and (
        active := re.search(r"(?:conda|mamba|source) activate +([\w./-]+)|(?<!\S)(/\S{1,200})/bin/activate\b", said)
    ):
        call.host.login = conda.environment_named(call.session, active[1] or active[2])
    elif re.search(r"pip\.conf$|condarc$|uv\.toml$", call.output) and re.search("index|channels|find-links", said):
        call.gap(f"the sources written to {call.output} are not read")
