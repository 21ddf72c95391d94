"""pip, `uv pip` and `setup.py`, and the virtual environments that they fill."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from envsolve import formats
from envsolve.formats.shell import includes, indexes, projects
from envsolve.formats.shell.notes import Included
from envsolve.formats.shell.options import Arguments, Grammar, parse
from envsolve.formats.shell.pythons import interpreter, python_mention, uv_environment
from envsolve.formats.shell.state import BASE, Call
from envsolve.formats.shell.unjudged import unknown_requirement, unmodelled
from envsolve.formats.shell.words import Word
from envsolve.formats.syntax.pip_syntax import UNNAMED, parse_requirement
from envsolve.model.spec import Installer, Mention, Pin, Step

_SHARED = (
    "requirement constraint editable index-url extra-index-url find-links target prefix trusted-host cache-dir python "
    "no-binary only-binary config-settings python-version keyring-provider group cert "
)
_ALIASES = "r=requirement c=constraint e=editable i=index-url f=find-links t=target U=upgrade C=config-settings "
PIP = Grammar.of(
    _SHARED + "root src platform implementation abi upgrade-strategy global-option install-option build-option log "
    "proxy retries timeout exists-action client-cert use-feature use-deprecated progress-bar root-user-action report "
    "resume-retries build build-constraint exclude-newer wheel-dir",
    _ALIASES + "uploaded-prior-to=exclude-newer "
    "I=ignore-installed b=build w=wheel-dir index=index-url extra-index=extra-index-url find-link=find-links "
    "default-timeout=timeout no-dependencies=no-deps force=force-reinstall config-setting=config-settings",
)
UV = Grammar.of(
    _SHARED + "index index-strategy torch-backend override build-constraint extra no-extra only-group no-group package "
    "upgrade-package reinstall-package refresh-package resolution prerelease exclude-newer link-mode python-platform "
    "no-build-isolation-package no-install-package no-build-package no-binary-package python-preference directory "
    "project config-file color allow-insecure-host prompt optional with env-file excludes output-file format "
    "exclude-newer-package fork-strategy",
    _ALIASES + "p=python P=upgrade-package b=build-constraint o=output-file default-index=index-url overrides=override "
    "reinstall=force-reinstall requirements=requirement constraints=constraint config-setting=config-settings",
)
_OPTIONS = frozenset({"upgrade", "pre", "no-deps", "force-reinstall", "ignore-installed", "no-build-isolation"})
_WITH_VALUES = "index-strategy torch-backend no-binary only-binary prerelease upgrade-strategy resolution exclude-newer"
_UNMODELLED = (
    "platform python-platform python-version implementation abi ignore-requires-python use-deprecated excludes "
    "exclude-newer-package upgrade-package reinstall-package config-file"
)
_CUDA_BUILD = r"(?i)--(?:cuda[_-]ext|force[_-]cuda|(?:with|use|enable)[_-]cuda)\b"


def pip(call: Call, program: Word | None = None) -> None:
    """`program` is the interpreter of `python -m pip`, whose words from `pip` on are the call's."""
    arguments = parse(call.words[1:], PIP)
    verb = arguments.take_verb()
    environment, python = interpreter(call, arguments.last("python") or program or call.words[0])
    if verb == "install" and "dry-run" not in arguments.flags:
        install(call, arguments, "pip", environment, python)
    elif verb == "uninstall":
        _uninstall(call, arguments, "pip", environment)
    elif verb == "config" and arguments.take_verb() == "set" and len(arguments.operands) == 2:
        indexes.configure(call, arguments.operands[0].value.rpartition(".")[2], arguments.operands[1])


def uv(call: Call) -> Call | None:
    """Gives the command that `uv run` runs."""
    arguments = parse(call.words[1:], UV, wraps=True)
    verb = arguments.take_verb()
    rest = parse(arguments.operands, UV, wraps=verb == "run")
    arguments = Arguments(rest.operands, arguments.values + rest.values, arguments.flags | rest.flags)
    includes.mark_made(call, arguments.all("output-file"))
    if verb == "venv":
        prefix = arguments.operands[0] if arguments.operands else call.session.setting("UV_PROJECT_ENVIRONMENT")
        python = python_mention(call, arguments.last("python") or call.session.setting("UV_PYTHON"))
        sees = BASE if "system-site-packages" in arguments.flags else None
        call.host.make_environment(call.session.path(prefix.value if prefix else ".venv"), python, sees)
    elif verb == "pip":
        verb = arguments.take_verb()
        if verb == "sync":
            arguments.values += [("requirement", word) for word in arguments.operands]
            arguments.operands = []
            arguments.flags.add("no-deps")
        if verb in ("install", "sync"):
            install(call, arguments, "uv", *uv_environment(call, arguments))
        elif verb == "uninstall":
            _uninstall(call, arguments, "uv", uv_environment(call, arguments)[0])
    elif verb in ("sync", "add"):
        environment = projects.uv_sync(call, arguments, optional=verb == "add")
        if verb == "add":
            install(call, arguments, "uv", environment, "")
    elif verb == "run" and arguments.operands:
        projects.uv_script(call, arguments.operands[0])
        session = call.session.fork()
        session.active = uv_environment(call, arguments)[0]
        return replace(call, session=session, words=arguments.operands)
    return None


def virtual_environment(call: Call, program: Word) -> None:
    arguments = parse(call.words[1:], Grammar.of("python prompt", "p=python"))
    parent, _ = interpreter(call, program)
    made_from = call.host.environments.get(parent)
    python = python_mention(call, arguments.last("python") or program) or (made_from.python if made_from else None)
    python = python or _conda_python(call, parent)
    for word in arguments.operands:
        sees = parent if "system-site-packages" in arguments.flags else None
        call.host.make_environment(call.session.path(word.value), python, sees)


def _conda_python(call: Call, environment: str) -> Mention | None:
    call.reading.spend(len(call.host.steps) / 10)
    steps = (step for key, step in reversed(call.host.steps) if key == environment and step.installer == "conda")
    pin = next((pin for step in steps for pin in step.pins if pin.name == "python"), None)
    version = re.fullmatch(r"(?:==)?(\d\.\d+)[\d.*]*", pin.constraint) if pin else None
    return Mention(f"=={version[1]}.*") if version else None


def setup_script(call: Call, program: Word) -> None:
    """`python setup.py VERB`, whose words from the script on are the call's."""
    verbs = {"install", "develop", "build_ext"}.intersection(word.value for word in call.words)
    if not verbs:
        return
    script = call.session.find(call.words[0].value)
    if script and script.kind == "missing" and call.reading.by_hand:
        call.gap("there is no setup.py where this command runs", call.words[0])
        return
    pin = Pin("", "pip", url=posixpath.dirname(call.words[0].value) or ".", span=call.reading.span(call.words[0]))
    environment, python = interpreter(call, program)
    if found := _project(call, pin, call.words[0]):
        options = {"editable"} if "develop" in verbs else set() if "install" in verbs else {"build-in-place"}
        needed = projects.dependencies(call, found, "pip") if verbs != {"build_ext"} and pin.url == "." else None
        step = Step("pip", (found, *(needed[1].pins if needed else ())), options=frozenset(options), python=python)
        call.add_step(environment, step, [needed[0]] if needed else [])


def install(call: Call, arguments: Arguments, installer: Installer, environment: str, python: str) -> None:
    given = [
        *(_pin(call, word) for word in arguments.operands),
        *(_editable(call, w) for w in arguments.all("editable")),
    ]
    pins = list(filter(None, given))
    sources, options = list(indexes.pip_sources(call, arguments, installer)), set(_options(call, arguments, installer))
    files = list(_files(call, arguments, installer))
    for included in files:
        step = included.spec.variants[included.variant].steps[0]
        pins += includes.relocated(call, step.pins)
        if installer == "pip" and any(source.kind == "index" for source in step.sources):
            # pip starts its list of indexes afresh at an `--index-url` in a file.
            sources = [source for source in sources if source.kind not in ("index", "extra-index")]
        sources += step.sources
        options |= step.options
    for pin in list(pins) if "no-deps" not in options else ():
        if included_project := projects.dependencies(call, pin, installer):
            files.append(included_project[0])
            pins += included_project[1].pins
            sources += included_project[1].sources
    asked = {pin.name for pin in pins if not pin.overrides and not pin.only_constrains}
    pins = [pin._replace(only_constrains=pin.name not in asked) if pin.overrides else pin for pin in pins]
    unmodelled(call, arguments, _UNMODELLED, pins)
    if folder := arguments.last("target", "prefix", "root"):
        call.host.targets[call.session.path(folder.value)] = environment
    if pins:
        step = Step(installer, tuple(pins), tuple(sources), options=frozenset(options), python=python)
        call.add_step(environment, step, files, arguments.last("torch-backend"))


def _uninstall(call: Call, arguments: Arguments, installer: Installer, environment: str) -> None:
    names = [word for word in arguments.operands if re.match(r"\w", word.value) and not word.unknown]
    if pins := tuple(pin for word in names if (pin := _pin(call, word))):
        call.add_step(environment, Step(installer, pins, options=frozenset({"uninstall"})))


def _pin(call: Call, word: Word) -> Pin | None:
    # Credentials in an address are often secrets, and change nothing about the package.
    if word.unknown and not re.match(r"[^$]*://[^/]*@[^$]*$", word.value):
        unknown_requirement(call, word, "pip")
        return None
    if not word.value.strip():
        return None
    if re.fullmatch(r"[^=<>~!]*\*[^=<>~!]*", word.value):
        call.gap("the files that this pattern matches are not checked", word)
        return None
    try:
        pin = parse_requirement(word.value, call.reading.span(word))
    except ValueError as error:
        call.gap(str(error), word, "unreadable")
        return None
    pin = includes.as_own_project(call, pin)
    found = _project(call, pin, word) if includes.is_local(pin) else pin
    return found and call.reading.note(found, word)


def _editable(call: Call, word: Word) -> Pin | None:
    """`-e NAME` means the folder of that name."""
    pin = _pin(call, word)
    if not pin or pin.url:
        return pin
    written = re.split(r"[^\w.-]", word.value)[0]
    origins = ((name, call.session.find(name)) for name in (written, pin.name))
    folder = next((name for name, origin in origins if origin and origin.kind != "missing"), None)
    found = _project(call, pin._replace(url=folder, constraint=""), word) if folder else pin
    return found and call.reading.note(found, word)


def _project(call: Call, pin: Pin, word: Word) -> Pin | None:
    found = includes.placed(call, pin)
    # Whoever runs an unseen setup.py with torch's CUDA settings in force is compiling an extension.
    by_script = bool(call.words) and call.words[0].value.endswith("setup.py")
    set_up = by_script and (call.session.switched_on("FORCE_CUDA") or call.session.setting("TORCH_CUDA_ARCH_LIST"))
    if not found:
        call.gap(f"this project does not come from {includes.tree_name(call)}, so it is not checked", word)
        return pin._replace(name=pin.name or UNNAMED, compiles=True) if set_up else None
    if found.url.startswith("git+"):
        call.gap(f"{found.name} is cloned from another repository, so its own requirements are not checked", word)
    forced = "FORCE_CUDA" in call.session.exported and call.session.switched_on("FORCE_CUDA")
    asked = (
        forced
        or (set_up and found.url.startswith("git+"))
        or any(re.search(_CUDA_BUILD, word.value) for word in call.words[:64])
    )
    return found._replace(compiles=True) if asked else found


def _files(call: Call, arguments: Arguments, installer: Installer) -> Iterator[Included]:
    kinds = ("constraint", "override") if installer == "uv" else ("constraint",)
    named = [pair for pair in arguments.values if pair[0] in ("requirement", *kinds)]
    for kind in kinds:
        if setting := call.session.setting(f"{installer}_{kind}".upper()):
            named += [(kind, word) for word in setting.fields(everywhere=True)]
    for kind, word in named:
        document = includes.document_at(call, word)
        if document and word.value.endswith(".toml"):
            extras = [extra.value for extra in arguments.all("extra")]
            spec = formats.read(document.path, replace(call.reading.context, installer="uv"))
            yield from projects.requirements_of(call, spec, extras)
        elif document:
            yield includes.requirements_in(call, word, document, kind, installer)


def _options(call: Call, arguments: Arguments, installer: Installer) -> Iterator[str]:
    def variable(name: str) -> str:
        return f"{installer}_{name}".upper().replace("-", "_")

    yield from arguments.flags & _OPTIONS
    yield from (name for name in _OPTIONS if installer == "pip" and call.session.switched_on(variable(name)))
    if arguments.all("editable"):
        yield "editable"
    for name in _WITH_VALUES.split():
        word = arguments.last(name) or call.session.setting(variable(name))
        if not word or (name, word.value) == ("upgrade-strategy", "only-if-needed"):
            continue
        if name == "exclude-newer" and not re.match(r"\d{4}-\d\d-\d\d", word.value):
            yield from _cut_off(call, word)
        elif (name, word.value) == ("torch-backend", "auto") and call.reading.builds_image:
            yield "torch-backend=cpu"  # An image build sees no GPU, so uv's detection settles on the CPU.
        elif (name, word.value) == ("prerelease", "allow"):
            yield "pre"
        else:
            yield f"{name}={word.value[:10] if name == 'exclude-newer' else word.value}"


def _cut_off(call: Call, duration: Word) -> Iterator[str]:
    from envsolve.formats.pyproject.uv import days_ago

    if day := days_ago(duration.value):
        yield f"exclude-newer={day}"
    else:
        call.not_judged("--exclude-newer", "this cut-off is neither a date nor a duration", duration)
