"""Which interpreter, and so which environment, a command runs with."""

from __future__ import annotations

import re

from envsolve.formats.shell.options import Arguments
from envsolve.formats.shell.state import BASE, Call
from envsolve.formats.shell.words import Word
from envsolve.model.spec import Mention

_VERSION = r"(?:^|python[@-]?|pip|==)([23](?:\.\d+){0,2})$"


def version_in(word: Word) -> Word | None:
    """The part of `python3.9`, `/usr/bin/pip3` or `3.11.9` that is a version."""
    match = re.search(_VERSION, word.value[-200:])
    return word.part(len(word.value) - len(match[1])) if match else None


def _version(call: Call, program: Word) -> Word | None:
    """By the program's name, or by what that name was linked to."""
    version = version_in(program)
    if (version and "." in version.value) or call.session.environment(program.value) != BASE:
        return version
    name, linked = program.value.rpartition("/")[2], call.host.pythons
    # Debian's pip is a script for whatever `python3` is.
    target = linked.get(name) or (linked.get("python3") if name in ("pip", "pip3") else None)
    return target or (_passed_over(call) if name in ("pip", "pip3", "python3") else None) or version


def _passed_over(call: Call) -> Word | None:
    """A second Python from apt changes nothing until it is linked: `pip3` still runs the distribution's own."""
    host = call.host
    known = host.known_image if host.second_python else None
    if not known or known.python or not known.distro_python or host.pythons or "PATH" in host.variables:
        return None
    return Word.given(known.distro_python)


def interpreter(call: Call, program: Word) -> tuple[str, str]:
    """The environment's key, and the Python version as far as the command shows it."""
    version = _version(call, program)
    return call.session.environment(program.value), ".".join(version.value.split(".")[:2]) if version else ""


def python_mention(call: Call, program: Word | None) -> Mention | None:
    version = program and _version(call, program)
    if not version or "." not in version.value:
        return None
    constraint = f"=={version.value}" + ".*" * (version.value.count(".") == 1)
    mention = Mention(constraint, call.reading.span(version))
    # In an image, another version can simply be written only for uv, which fetches it.
    return call.reading.note(mention, version) if call.program == "uv" or not call.reading.builds_image else mention


def uv_environment(call: Call, arguments: Arguments) -> tuple[str, str]:
    """uv prefers an active virtual environment, then the nearest `.venv`, unless it is told otherwise."""
    session, host = call.session, call.host
    python = arguments.last("python") or session.setting("UV_PYTHON")
    if python and "/" in python.value:
        key = host.environment_at(session.path(python.value))
        return (key, "") if key else interpreter(call, python)
    if "system" in arguments.flags or session.switched_on("UV_SYSTEM_PYTHON"):
        return interpreter(call, python) if python else (session.environment(), "")
    named = (session.setting(name) for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"))
    prefixes = [*(word.value for word in named if word), ".venv", "../.venv", "../../.venv"]
    known = filter(None, (host.environment_at(session.path(prefix)) for prefix in prefixes))
    return session.active or next(known, session.environment()), ""


def link(call: Call, name: str, target: Word) -> None:
    """Make a name such as `python3` stand for another interpreter."""
    name = name.rpartition("/")[2]
    version = _version(call, target) if re.fullmatch(r"(python|pip)3?", name) else None
    if version and "." in version.value:
        call.host.pythons[name] = version
    elif "python" in name and (target.unknown or not target.value.startswith(("/usr/bin/", "python"))):
        call.host.second_python = False
