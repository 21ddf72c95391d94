"""Commands that install a whole project from its manifest or lock: uv, Poetry, PDM, Pipenv and pixi."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace

from envsolve import formats
from envsolve.formats.projects import project_spec
from envsolve.formats.shell import includes, indexes, unjudged
from envsolve.formats.shell.notes import Included
from envsolve.formats.shell.options import Arguments, Grammar, parse
from envsolve.formats.shell.pythons import python_mention
from envsolve.formats.shell.state import BASE, Call
from envsolve.formats.shell.words import Word
from envsolve.model.spec import Installer, Pin, Spec, Step
from envsolve.model.versions import canonical

_POETRY = Grammar.of(
    "extra with without only directory project group output", "o=output E=extra extras=extra C=directory G=group"
)
_PIXI = Grammar.of("environment manifest-path", "e=environment")


def uv_sync(call: Call, arguments: Arguments, *, optional: bool = False) -> str:
    """Gives the project's environment. `uv add` can start from no project at all."""
    folder = _folder(arguments.last("project", "directory"))
    named = call.session.setting("UV_PROJECT_ENVIRONMENT")
    prefix = call.session.path(posixpath.join(folder, named.value if named else ".venv"))
    system = prefix in ("/usr", "/usr/local", "/opt/conda") and not call.host.environment_at(prefix)
    environment = BASE if system else call.host.environment_at(prefix)
    if "active" in arguments.flags:
        environment = call.session.environment()
    if environment is None:
        python = python_mention(call, arguments.last("python") or call.session.setting("UV_PYTHON"))
        environment = call.host.make_environment(prefix, python)
    if not optional or _held(call, posixpath.join(folder, "pyproject.toml")):
        labels = _labels(arguments.all("extra"), arguments.all("group", "only-group"))
        _install(call, environment, folder, "uv.lock", labels, arguments.flags)
    return environment


def poetry(call: Call) -> Call | None:
    """PDM's commands are read alike. Gives the command that `poetry run` runs."""
    if len(call.words) > 2 and call.words[1].value == "run":
        session = call.session.fork()
        session.active = call.host.environment_at(session.path(".venv")) or session.active
        return replace(call, session=session, words=call.words[2:])
    arguments = parse(call.words[1:], _POETRY)
    verb, folder = arguments.take_verb(), _folder(arguments.last("directory", "project"))
    includes.mark_made(call, arguments.all("output"))
    if verb == "config" and [word.value for word in arguments.operands] == ["virtualenvs.create", "false"]:
        call.host.settings["poetry in place"] = []
    elif verb in ("install", "sync") and "only-root" not in arguments.flags:
        groups = arguments.all("with", "only", "group")
        labels = _labels(arguments.all("extra") + (groups if call.program == "pdm" else []), groups)
        _install(call, _poetry_environment(call, folder), folder, f"{call.program}.lock", labels, arguments.flags)
    elif verb == "add":
        unjudged.unfollowed(call, f"`{call.program} add` is not followed", arguments.operands)
    return None


def _poetry_environment(call: Call, folder: str) -> str:
    session, creates = call.session, call.session.setting("POETRY_VIRTUALENVS_CREATE")
    if "poetry in place" in call.host.settings or (creates and creates.value.lower() in ("0", "false")):
        return session.environment()
    named = session.setting("VIRTUAL_ENV")
    prefix = session.path(named.value if named else posixpath.join(folder, ".venv"))
    return session.active or call.host.environment_at(prefix) or call.host.make_environment(prefix)


def uv_script(call: Call, script: Word) -> None:
    """`uv run SCRIPT` makes an environment from the script's inline metadata."""
    origin = call.session.find(script.value)
    head = call.reading.context.peek(origin.address) if origin and origin.kind == "context" else ""
    if "# /// script" in head and (spec := _read(call, script.value)):
        _add(call, call.host.make_environment(call.session.path(script.value)), spec, [0])


def pipenv(call: Call) -> None:
    arguments = parse(call.words[1:], Grammar.of("python categories requirements", "r=requirements"))
    verb = arguments.take_verb()
    if verb == "install" and (arguments.operands or arguments.all("requirements")):
        unjudged.unfollowed(call, "packages that are added through `pipenv` are not followed", arguments.operands)
    elif verb in ("install", "sync") and (spec := _read(call, "Pipfile")):
        own = "system" not in arguments.flags
        _add(call, call.host.make_environment(call.session.path(".venv")) if own else BASE, spec, [0])


def pixi(call: Call) -> None:
    arguments = parse(call.words[1:], _PIXI)
    if arguments.take_verb() not in ("install", "i"):
        return
    folder = _folder(arguments.last("manifest-path")).removesuffix("pixi.toml").removesuffix("pyproject.toml")
    paths = [posixpath.join(folder, name) for name in ("pixi.lock", "pixi.toml", "pyproject.toml")]
    spec = _read(call, next((path for path in paths if _held(call, path)), paths[1]))
    for name in [word.value for word in arguments.all("environment")] or ["default"]:
        platforms = ("", call.host.platform or "linux-64")
        fits = [each.name == name and each.platform in platforms for each in spec.variants] if spec else []
        if spec and any(fits):
            prefix = call.session.path(posixpath.join(folder, ".pixi/envs", name))
            _add(call, call.host.make_environment(prefix), spec, [fits.index(True)])
        elif spec:
            call.gap(f"{spec.path} has no environment `{name}` for {platforms[1]}", kind="unreadable")


def dependencies(call: Call, pin: Pin, installer: Installer) -> tuple[Included, Step] | None:
    """What `pip install .` takes from a project in the source tree."""
    context = call.reading.context
    if not includes.is_local(pin) or not os.path.isdir(pin.url) or not context.holds(pin.url):
        return None
    files = (os.path.join(pin.url, name) for name in ("pyproject.toml", "setup.py", "setup.cfg"))
    if link := next((os.path.normpath(path) for path in files if not context.holds(path)), None):
        call.not_judged(link, f"{link} leads out of {includes.tree_name(call)}, so it is not read")
        return None
    spec = project_spec(pin.url, context, installer)
    included = next(requirements_of(call, spec, pin.extras), None) if spec else None
    if spec and not included:
        call.host.gaps += spec.gaps
    return (included, included.spec.variants[included.variant].steps[0]) if included else None


def requirements_of(call: Call, spec: Spec, extras: Iterable[str]) -> Iterator[Included]:
    """A project's own requirements with some of its extras, as the one step of a spec."""
    chosen = _chosen(spec, [canonical(extra) for extra in extras])
    steps = _merged(spec, chosen)
    if len(steps) == 1 and steps[0].pins:
        call.reading.spend(len(steps[0].pins) / 4)
        yield includes.adopt(call, replace(spec, variants=(spec.variants[chosen[-1]]._replace(steps=steps),)))


def _folder(word: Word | None) -> str:
    return word.value if word else "."


def _held(call: Call, path: str) -> bool:
    origin = call.session.find(path)
    return origin is not None and origin.kind == "context"


def _labels(extras: list[Word], groups: list[Word]) -> list[str]:
    def names(words: list[Word]) -> list[str]:
        return [canonical(name) for word in words for name in word.value.replace(",", " ").split()]

    return [*(f"group:{name}" for name in names(groups)), *names(extras)]


def _read(call: Call, path: str) -> Spec | None:
    document = includes.document_at(call, call.words[0], posixpath.normpath(path))
    if document and document.path == call.reading.document.path:
        call.gap(f"{path} is written by an earlier command, so its packages are not checked")
        return None
    context = replace(call.reading.context, installer="uv" if call.program == "uv" else "")
    return formats.read(document.path, context) if document else None


def _install(call: Call, environment: str, folder: str, lock: str, labels: list[str], flags: set[str]) -> None:
    path = posixpath.join(folder, lock)
    spec = _read(call, path) if _held(call, path) else None
    # Poetry can lock one package from rival sources, and only the manifest says which extra takes which.
    if not spec or any(each.optional and "/" in each.name for each in spec.variants) or spec.variants[0].name:
        spec = _read(call, posixpath.join(folder, "pyproject.toml"))
    if not spec:
        return
    for flag, of_groups in (("all-extras", False), ("all-groups", True)):
        if flag in flags:
            labels += [each.name for each in spec.variants if each.name.startswith("group:") == of_groups]
    _add(call, environment, spec, _chosen(spec, labels))


def _chosen(spec: Spec, labels: list[str]) -> list[int]:
    """The variants of those extras and groups, each of which holds the base set too; else the base alone."""
    names = [variant.name for variant in spec.variants]
    return [names.index(label) for label in dict.fromkeys(labels) if label and label in names] or [0]


def _merged(spec: Spec, chosen: list[int]) -> tuple[Step, ...]:
    """Where variants differ over a package, one that departs from the base set wins."""
    base, steps = spec.variants[0].steps[0], spec.variants[chosen[-1]].steps
    if len(chosen) == 1:
        return steps
    usual, firsts = set(base.pins), [spec.variants[index].steps[0] for index in chosen]
    pins = dict.fromkeys(pin for step in firsts for pin in step.pins)
    departing = {pin.name for pin in pins if pin not in usual}
    kept = (pin for pin in pins if pin not in usual or pin.name not in departing or all(pin in s.pins for s in firsts))
    sources = dict.fromkeys(source for step in firsts for source in step.sources)
    return (steps[0]._replace(pins=tuple(kept), sources=tuple(sources)), *steps[1:])


def _add(call: Call, environment: str, spec: Spec, chosen: list[int]) -> None:
    included, python = includes.adopt(call, spec, chosen[-1]), spec.variants[chosen[-1]].python
    made = call.host.environments.get(environment)
    if made and python and not made.python:
        call.host.environments[environment] = replace(made, python=python)
    for number, step in enumerate(_merged(spec, chosen)):
        if step.installer == "pip" and call.program == "uv":
            step = step._replace(installer="uv")
        step = indexes.with_ambient_sources(call, step)
        call.add_step(environment, step, [replace(included, step=number, alone=True)])
