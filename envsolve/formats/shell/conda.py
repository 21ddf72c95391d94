"""conda, mamba and micromamba, and the installers that bring them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module

from envsolve.formats.requirements.read import logical_lines
from envsolve.formats.shell import includes, indexes
from envsolve.formats.shell.notes import Included
from envsolve.formats.shell.options import Arguments, Grammar, parse
from envsolve.formats.shell.state import BASE, Call, Host, Session
from envsolve.formats.shell.unjudged import unknown_requirement, unmodelled
from envsolve.formats.shell.words import Word
from envsolve.formats.syntax.conda_syntax import channel_name, parse_matchspec
from envsolve.model.spec import Mention, Pin, Source, Spec, Step, Variant
from envsolve.model.text import Document

INSTALLER = r"(?i)(?:miniconda|anaconda|miniforge|mambaforge)[^/]*\.sh$"
FORGE = [Source("channel", "conda-forge"), Source("channel", "nodefaults")]
"""The configuration that Miniforge and micromamba come with."""

_GRAMMAR = Grammar.of(
    "name prefix channel file root-prefix solver experimental-solver repodata-fn clone revision platform subdir cwd "
    "rc-file channel-priority ssl-verify log-level category",
    "n=name p=prefix c=channel f=file r=root-prefix",
)
_UNMODELLED = "revision platform subdir only-deps update-all update-deps no-channel-priority rc-file"


def conda(call: Call) -> Call | None:
    """Gives the command that `conda run` runs."""
    runs = "run" in [word.value for word in call.words[1:4]]
    arguments = parse([word for word in call.words[1:] if not runs or word.value != "run"], _GRAMMAR, wraps=runs)
    if runs:
        session = call.session.fork()
        session.active = _target(call, arguments)
        return replace(call, session=session, words=arguments.operands)
    verb = arguments.take_verb()
    if from_file := verb == "env":
        verb = arguments.take_verb()
    if verb == "activate":
        named = arguments.last("name", "prefix") or next(iter(arguments.operands), None)
        call.session.active = environment_named(call.session, named.value if named else "base")
    elif verb == "deactivate":
        call.session.active = None
    elif verb == "config":
        _configure(call, arguments)
    elif verb in ("install", "create") or (verb == "update" and from_file):
        if from_file and not arguments.all("file"):
            arguments.values.append(("file", replace(call.words[0], pieces=Word.given("environment.yml").pieces)))
        _install(call, arguments, creates=verb == "create", by_own_name=from_file or verb == "create")
    elif verb in ("remove", "uninstall") and not from_file and (pins := _pins(call, arguments.operands)):
        call.add_step(_target(call, arguments), Step("conda", pins, options=frozenset({"uninstall"})))
    return None


def environment_named(session: Session, name: str) -> str:
    """One that no command made is taken for the newest, or else for the base."""
    host = session.host
    key = host.environment_at(session.path(name) if "/" in name else f"envs/{name}")
    return (host.newest or host.conda_base) if key is None else key


def _target(call: Call, arguments: Arguments, *, creates: bool = False, default: str = "") -> str:
    word = arguments.last("name", "prefix")
    name = word.value if word else default
    if not name:
        named = call.session.setting("CONDA_DEFAULT_ENV") or call.session.setting("ENV_NAME")
        return call.session.active or environment_named(call.session, named.value if named else "base")
    prefix = call.session.path(name) if arguments.all("prefix") else f"envs/{name}"
    if name not in ("base", "root") and creates and (prefix != "/opt/conda" or not call.host.has_python):
        source = arguments.last("clone")
        sees = environment_named(call.session, source.value) if source else None
        return call.host.environment_at(prefix) or call.host.make_environment(prefix, sees=sees)
    return environment_named(call.session, prefix if arguments.all("prefix") else name)


def _install(call: Call, arguments: Arguments, *, creates: bool, by_own_name: bool) -> None:
    documents = [document for word in arguments.all("file") if (document := includes.document_at(call, word))]
    files = [includes.adopt(call, _read(call, document)) for document in documents]
    own_name = re.search(r"""(?:^|[\r\n])name:\s*["']?([\w.-]+)""", documents[0].text) if documents else None
    default = own_name[1] if own_name and by_own_name else ""
    environment = _target(call, arguments, creates=creates or by_own_name, default=default)
    pins = _pins(call, arguments.operands)
    channels = [_channel(call, word) for word in arguments.all("channel")]
    later: list[tuple[Step, Included]] = []
    resolved = bool(files) and not pins
    for included in files:
        first, *rest = included.spec.variants[included.variant].steps
        pins, resolved = pins + first.pins, resolved and first.resolved
        channels += first.sources
        later += [(step, replace(included, step=number, alone=True)) for number, step in enumerate(rest, 1)]
    options = arguments.flags & {"override-channels", "no-deps", "strict-channel-priority"}
    if call.reading.builds_image and not call.session.setting("CONDA_OVERRIDE_CUDA"):
        options.add("no-driver")
    unmodelled(call, arguments, _UNMODELLED, pins)
    if "override-channels" not in options:
        channels += _configured(call)
    if pins:
        step = Step("conda", pins, tuple(channels), resolved=resolved, options=frozenset(options))
        call.add_step(environment, step, [replace(included, alone=not arguments.operands) for included in files])
    if creates and call.host.newest:
        call.session.active = None
    for step, included in later:
        # conda runs pip in the environment file's own directory.
        beside = call.session.fork()
        beside.directory = call.session.path(posixpath.dirname(arguments.all("file")[0].value))
        pins = includes.relocated(replace(call, session=beside), step.pins)
        # mamba gives pip `-U` only when it updates an environment; conda always does.
        if call.program != "conda" and "update" not in (word.value for word in call.words):
            step = step._replace(options=step.options - {"upgrade"})
        call.add_step(environment, indexes.with_ambient_sources(call, step._replace(pins=pins)), [included])


def _read(call: Call, document: Document) -> Spec:
    """An environment file, a lock, or a plain list of specs."""
    if re.search(r"(?:^|[\r\n])[ \t]*(?:(dependencies)[ \t]*:|@(?i:explicit)|content_hash:)", document.text):
        name = "locks" if re.search(r"@(?i:explicit)|content_hash:", document.text) else "environment"
        spec: Spec = import_module(f"envsolve.formats.{name}.read").read(document, call.reading.context)
        wanted = ("", call.host.platform or "linux-64")
        variants = tuple(variant for variant in spec.variants if variant.platform in wanted) or spec.variants
        return replace(spec, variants=variants, documents={**spec.documents, document.path: document})
    pins = []
    for start, text in logical_lines(document.text):
        call.reading.spend(1)
        span = document.span(start, start + len(text))
        try:
            pins.append(parse_matchspec(text, span))
        except ValueError as error:
            call.gap_at(span, str(error), "unreadable")
    return Spec(document.path, "requirements", (Variant((Step("conda", tuple(pins)),)),), {document.path: document})


def _pins(call: Call, words: list[Word]) -> tuple[Pin, ...]:
    pins = []
    for word in words:
        if word.unknown:
            unknown_requirement(call, word, "conda")
            continue
        try:
            pins.append(call.reading.note(parse_matchspec(word.value, call.reading.span(word)), word))
        except ValueError as error:
            call.gap(str(error), word, "unreadable")
    return tuple(pins)


def _channel(call: Call, word: Word) -> Source:
    return call.reading.note(Source("channel", channel_name(word.value), call.reading.span(word)), word)


def _configured(call: Call) -> Iterator[Source]:
    if listed := call.session.setting("CONDA_CHANNELS"):
        for name in re.finditer(r"[^,\s]+", listed.value):
            yield _channel(call, listed.part(*name.span()))
    yield from call.host.settings.get("conda", FORGE if call.program == "micromamba" else ())


def _configure(call: Call, arguments: Arguments) -> None:
    """`conda config --add channels X`, and micromamba's `config append channels X`."""
    verbs = arguments.flags | {word.value for word in arguments.operands[:1]}
    operands = arguments.operands
    for word in (operands[at + 1] for at in range(len(operands) - 1) if operands[at].value == "channels"):
        new = _channel(call, word)
        kept = [source for source in call.host.settings.get("conda", []) if source.address != new.address]
        if verbs & {"add", "prepend", "append", "remove"}:
            call.host.settings["conda"] = (
                kept if "remove" in verbs else [*kept, new] if "append" in verbs else [new, *kept]
            )


def run_installer(call: Call, address: str) -> None:
    """Miniconda and its kin make a base environment, whose Python their file's name often gives."""
    file = address.rpartition("/")[2].lower()
    forge = "forge" in file
    family = re.search(r"(?:miniconda|anaconda|miniforge)[23]?|mambaforge|$", file)
    prefix = parse(call.words[1:], Grammar.of("p")).last("p")
    release = re.search(r"[-/](\d+\.\d+\.\d+|latest)[-/]", address)
    family_image = "condaforge/miniforge3" if forge else "continuumio/miniconda3"
    known = call.reading.context.matrix.image(f"{family_image}:{release[1]}") if release else None
    python = known.python if known and "anaconda" not in file else ""
    if stated := re.search(r"-py([23])(\d+)_", file):
        python = f"{stated[1]}.{stated[2]}"
    elif "conda2" in file:
        python = "2.7"
    folder = prefix.value if prefix else f"~/{family[0] if family else ''}"
    add_base(call.host, call.session.path(folder), python, forge=forge)


def add_base(host: Host, prefix: str, python: str, *, forge: bool) -> None:
    if host.conda_base == BASE:
        host.conda_base = host.make_environment(prefix, Mention(f"=={python}.*") if python else None)
    if forge:
        host.settings["conda"] = FORGE
