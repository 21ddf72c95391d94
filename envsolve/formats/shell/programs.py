"""What each program does to the host."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from envsolve.formats.shell import (
    compilers,
    conda,
    interpreter,
    make,
    pip,
    projects,
    pythons,
    scripts,
    system,
    unjudged,
)
from envsolve.formats.shell.files import ROOT
from envsolve.formats.shell.options import Grammar, parse
from envsolve.formats.shell.state import Call, Session
from envsolve.formats.shell.text import Text
from envsolve.formats.shell.words import Piece, Word

_WRAPPER = Grammar.of("u g user n adjustment")
_SHELL = Grammar.of("o O")
_EDITORS = {"perl": system.in_place, "patch": system.patch, "find": system.found_and_edited}
"""Not among `KNOWN`, since a line of prose may start with one of these words."""


def execute(call: Call) -> None:
    """A program such as `sudo` hands on the command that it runs."""
    if call.output and call.output != "/dev/null":
        system.written(call)
    current: Call | None = call
    while current and current.words:
        call.reading.spend(len(current.words) / 10)
        name = re.sub(r"^(python|pip)[\d.]{0,8}$", r"\1", current.program)
        current = _PROGRAMS.get(name, _other)(current)


def _other(call: Call) -> None:
    if editor := _EDITORS.get(call.program):
        editor(call)
    elif call.words[0].unknown and any(word.value in ("install", "create", "sync") for word in call.words[1:4]):
        call.gap(f"the program depends on {call.words[0].unknown}, which is known only when the command runs")
    elif call.program.endswith((".sh", ".run")) or call.words[0].value.startswith("./"):
        scripts.run(call, execute)


def _unfollowed(call: Call) -> None:
    system.found_and_edited(call)
    text = " ".join(word.value for word in call.words[:8])
    if re.search(interpreter.INSTALLS, text) or re.match(r"\S*(?:conda-lock|mim|easy_install) (?!-)", text):
        unjudged.unfollowed(call, f"installs through `{call.program}` are not followed", call.words[1:])


def _cd(call: Call) -> None:
    session, operands = call.session, parse(call.words[1:], Grammar.of("")).operands
    target = operands[0].value if operands else "~"
    back = call.program == "popd" or target == "-"
    found = session.find(target) if call.reading.by_hand else None
    # A README's `cd` into the folder of the clone, under whatever name, leaves a person at the project's top.
    if call.reading.by_hand and not back and (not found or found.kind == "missing"):
        target = ROOT
    elif found and found.kind == "clone" and found.inside and target[0] != ".":
        own = session.find(f"{ROOT}/{target}")
        target = f"{ROOT}/{target}" if own and own.kind == "context" and "/" in target.strip("/") else target
    session.previous, session.directory = session.directory, session.previous if back else session.locate(target)


def _activate(call: Call) -> None:
    """conda's `activate NAME` on Windows."""
    call.session.active = conda.environment_named(call.session, call.words[-1].value)


def _wrapped(call: Call) -> Call:
    words = parse(call.words[1:], _WRAPPER, wraps=True).operands[call.program in ("timeout", "gosu") :]
    session = call.session.fork()
    while words and (assignment := re.match(r"(\w+)=", words[0].value)):
        session.variables[assignment[1]] = words.pop(0).part(assignment.end())
        session.exported.add(assignment[1])
    return replace(call, session=session, words=words)


def _source(call: Call) -> None:
    if len(call.words) < 2:
        return
    session, path = call.session, call.words[1].value
    if path.rpartition("/")[2] == "activate":
        named = call.words[2].value if len(call.words) > 2 else ""
        session.active = conda.environment_named(session, named) if named else session.environment(path)
    elif re.search(r"rc$|profile$", path):
        session.active = call.host.login or session.active
    elif "profile.d" not in path:
        scripts.run(replace(call, words=call.words[1:]), execute, sourced=True)


def start_shell(session: Session, words: list[Word]) -> Session:
    """A new shell with these options; only a login or interactive one reads the start-up files."""
    child = session.fork()
    child.exec_form = False
    flags = parse(words, _SHELL, wraps=True).flags
    if flags & {"l", "login", "i"} or session.setting("BASH_ENV"):
        child.active = session.host.login or session.active
    return child


def _shell(call: Call) -> None:
    arguments = parse(call.words[1:], _SHELL, wraps=True)
    if "c" in arguments.flags and arguments.operands:
        interpreter.follow(_script_text(arguments.operands[0]), start_shell(call.session, call.words[1:]), execute)
    elif arguments.operands and arguments.operands[0].value != "-" and "s" not in arguments.flags:
        scripts.run(replace(call, words=arguments.operands), execute)
    elif call.heredoc:
        interpreter.follow(call.heredoc, start_shell(call.session, call.words[1:]), execute)
    else:
        scripts.piped(call)


def _script_text(word: Word) -> Text:
    """A script in plain quotes is read where it stands, so that it can be edited there."""
    written = word.written
    if written and re.fullmatch(r"""'[^']*'|"[^"\\]*\"""", written.value):
        return replace(written.slice(1, len(written.value) - 1), within=written.value[0])
    return Text(word.value, (0,), (word.start,), stands_for=(word.start, word.end))


def _launcher(call: Call) -> Call:
    """Windows's `py -3.8` is `python3.8`."""
    program, *words = call.words
    if words and (version := re.match(r"-(\d[\d.]*)", words[0].value)):
        program = replace(program, pieces=(Piece("python"), *words.pop(0).part(*version.span(1)).pieces))
        return replace(call, words=[program, *words])
    return replace(call, words=[replace(program, pieces=(Piece("python"),)), *words])


def _python(call: Call) -> Call | None:
    program, *words = call.words
    while words and re.fullmatch(r"-[uIsSEBOq]+", words[0].value):
        words = words[1:]
    if words and words[0].value.startswith("-m"):
        words = words[1:] if words[0].value == "-m" else [words[0].part(2), *words[1:]]
        module = replace(call, words=words, head=program)
        if words and module.program == "pip":
            pip.pip(module, program)
        elif words and module.program in ("venv", "virtualenv"):
            pip.virtual_environment(module, program)
        elif words and module.program in ("uv", "poetry", "pdm", "pipenv", "conda", "mim"):
            return module
    elif words and words[0].value.endswith("setup.py"):
        pip.setup_script(replace(call, words=words, head=program), program)
    elif "get-pip" in (words[0].value if words and words[0].value != "-" else call.piped):
        call.host.has_python = True
        for name in ("pip", "pip3"):
            pythons.link(call, name, program)
    elif words and re.search(r"(?:install|setup|bootstrap)[\w-]*\.py$", words[0].value[-100:]):
        scripts.run(replace(call, words=words), execute)
    return None


_HANDLERS: dict[str, Callable[[Call], Call | None]] = {
    "pip": pip.pip,
    "uv": pip.uv,
    "python": _python,
    "py": _launcher,
    "virtualenv": lambda call: pip.virtual_environment(call, call.words[0]),
    "conda mamba micromamba": conda.conda,
    "poetry pdm": projects.poetry,
    "pixi": projects.pixi,
    "apt apt-get apt-fast aptitude yum dnf microdnf": system.apt,
    "dpkg rpm": system.dpkg,
    "git": system.git,
    "wget curl": system.download,
    "cp mv ln": system.copy,
    "update-alternatives alternatives": system.alternatives,
    "sed": system.sed,
    "make": lambda call: make.make(call, execute),
    "nvcc": compilers.nvcc,
    "cmake": compilers.cmake,
    "activate": _activate,
    "cd pushd popd": _cd,
    "source .": _source,
    "sh bash dash ash zsh": _shell,
    "sudo env time nice exec command timeout gosu eatmydata _entrypoint.sh": _wrapped,
    "pipenv": projects.pipenv,
    "xargs eval su conda-lock mim easy_install": _unfollowed,
}
_PROGRAMS = {name: handler for names, handler in _HANDLERS.items() for name in names.split()}
KNOWN = frozenset(_PROGRAMS)
"""The programs whose commands are read."""
