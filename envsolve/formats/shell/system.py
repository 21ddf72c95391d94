"""Commands that prepare an install: the system's packages, clones, downloads, copies and edits."""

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
from envsolve.model.versions import canonical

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
_STREAM_EDITOR = Grammar.of("e f", "expression=e file=f in-place=i")
_PATCH = Grammar.of("d i p", "directory=d input=i strip=p")
_LONGEST = 500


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
    if verb in ("apply", "am", "cherry-pick"):
        edited(call, (arguments.last("C") or Word.given(".")).value)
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
    if re.search(r"-packages/\w+/", target.value):
        edited(call, target.value)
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
    in_place(call)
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


def in_place(call: Call) -> None:
    """`sed -i` and `perl -i`. The script names what it replaces, so only the files count."""
    arguments = parse(call.words[1:], _STREAM_EDITOR)
    for word in arguments.operands[not arguments.values :] if "i" in arguments.flags else ():
        _file(call, word)


def patch(call: Call) -> None:
    arguments = parse(call.words[1:], _PATCH)
    _file(call, next(iter(arguments.operands), None) or arguments.last("d") or Word.given("."))


def _file(call: Call, word: Word) -> None:
    """Where a command gives the path, the text of that command may name the package."""
    if not word.unknown:
        return edited(call, word.value)
    text = _as_written(call, word)
    variables = filter(None, map(call.session.lookup, re.findall(r"\$\{?(\w+)", text)))
    return edited(call, " ".join([word.value, text, *(_as_written(call, own) for own in variables)]), known=False)


def _as_written(call: Call, word: Word) -> str:
    return call.reading.sources.text[word.start : min(word.end, word.start + _LONGEST)] if word.start >= 0 else ""


def found_and_edited(call: Call) -> None:
    """`find … -exec sed -i` and `find … | xargs sed -i`, whose search names the package."""
    search, *editor = re.split(r"\b(?:sed|perl) -\w*i", " ".join(word.value for word in call.words[:64]), maxsplit=1)
    if editor:
        edited(call, f"{call.piped} {search}", known=False)


def edited(call: Call, path: str, *, known: bool = True) -> None:
    """Mark the last step with `edited=NAME`, and keep the name of a checkout for the step that installs it."""
    full = call.session.path(path[:_LONGEST])
    installed = re.findall(r"-packages/(\w+)", full)
    computed = not known or "$" in full
    modules = installed or (re.findall(r"[A-Za-z]\w*", full) if computed else [])
    names = {_distribution(call, module) for module in modules}
    host, origin = call.host, call.session.find(full)
    if origin and origin.kind == "clone":
        names.add(name := describe_address(f"git+{origin.address}")[0])
        host.files.patched |= {name}
    if host.steps and (marks := {f"edited={name}" for name in names if call.bears_on_gpu(name)}):
        environment, step = host.steps[-1]
        host.steps[-1] = environment, step._replace(options=step.options | marks)


def _distribution(call: Call, module: str) -> str:
    rows = call.reading.context.matrix.table("modules")
    call.reading.spend(1)
    return next((row["distribution"] for row in rows if row["module"] == module), canonical(module))
