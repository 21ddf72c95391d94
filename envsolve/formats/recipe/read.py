"""From a file that holds install commands to a spec: a variant for each route through one of its recipes."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice

from envsolve.formats import local_projects
from envsolve.formats.context import Context
from envsolve.formats.recipe import alternatives, apptainer, instructions, notebook, sections
from envsolve.formats.recipe.recognise import kind_of
from envsolve.formats.recipe.steps import MAY_INSTALL, PageStep
from envsolve.formats.shell import interpreter, make, programs, scripts, variants
from envsolve.formats.shell.files import ROOT, Files, Origin, SourceTree
from envsolve.formats.shell.notes import ShellSpec
from envsolve.formats.shell.state import Host, ScriptReading, Session
from envsolve.formats.shell.text import Text
from envsolve.formats.shell.words import Word
from envsolve.formats.syntax.pip_syntax import describe_address
from envsolve.model import walking
from envsolve.model.errors import InputError
from envsolve.model.spec import Step, Variant
from envsolve.model.text import Document
from envsolve.model.versions import canonical

MAX_CHARACTERS = 2**20
"""Of any file but a notebook, which may be large with outputs."""
_PROJECT_FILES = ("setup.py", "pyproject.toml", "requirements.txt", "environment.yml", "environment.yaml")
_MAKE_TARGETS = r"install|setup|v?env\w*|\w*deps|dependencies|requirements|init|create[-_]env\w*|install[-_]\w+"


@dataclass(frozen=True, slots=True)
class RecipeChoice:
    """Which of a page's recipes to read, counted from its main one, and which routes; by default all."""

    recipe: int = 0
    routes: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class RecipeSpec(ShellSpec):
    lines: tuple[int, ...] = ()
    """Where each recipe of the file starts, the main one first."""


def read(document: Document, context: Context, root: str, choice: RecipeChoice) -> RecipeSpec | None:
    """None for a file that installs nothing. `root` is the project's top folder, and nothing outside it is read."""
    kind = kind_of(document.path)
    if not (apptainer.HEADER.search(document.text) if kind == "apptainer" else _may_install(document)):
        return None
    reading = _reading(document, context, root)
    try:
        hosts, starts = _page(reading, choice) if kind in ("markdown", "rst") else ({"": _whole(reading)}, [])
    except RecursionError:
        raise reading.error("the commands are nested too deeply") from None
    found = list(_variants(hosts))
    if not found:
        return None
    gaps = dict.fromkeys(gap for host in hosts.values() for gap in host.gaps)
    first = [step.span.line for step in found[0].steps if step.span and step.span.file == document.path]
    context.documents.update(reading.context.documents)
    return RecipeSpec(
        document.path,
        "recipe",
        tuple(found),
        {**reading.context.documents, document.path: document},
        tuple(gaps),
        notes=reading.notes,
        sources=reading.sources,
        matrix=context.matrix,
        lines=tuple(starts or first[:1] or [1]),
    )


def choice_at(document: Document, context: Context, root: str, line: int) -> RecipeChoice:
    """The recipe whose command is nearest to a line. A line that holds one of its alternatives chooses that."""
    if kind_of(document.path) not in ("markdown", "rst"):
        return RecipeChoice()
    reading = _reading(document, context, root)
    recipes = instructions.recipes(reading, document)
    own = [(number, step) for number, recipe in enumerate(recipes) for step in recipe if _line(reading, step)]
    if not own or line > document.text.count("\n") + document.text.count("\r") + 1:
        raise InputError("no install command is on or near this line", document.path, line)
    number, step = min(own, key=lambda pair: abs(_line(reading, pair[1]) - line))
    routes = alternatives.routes(sections.for_target(recipes[number], context.platform))
    through = (at for at, route in enumerate(routes) if step in route.steps and _line(reading, step) == line)
    return RecipeChoice(number, tuple(through))


def _may_install(document: Document) -> bool:
    text = document.text.replace("\\n", "\n")  # A notebook's line ends are escapes.
    return re.search(rf"{MAY_INSTALL}|requirements\.txt|environment\.ya?ml", text) is not None


def _reading(document: Document, context: Context, root: str) -> ScriptReading:
    kind = kind_of(document.path)
    if len(document.text) > MAX_CHARACTERS and kind != "notebook":
        raise InputError(f"larger than the limit of {MAX_CHARACTERS >> 20} MiB for install commands", document.path)
    tree = SourceTree.of(context, root)
    if kind == "apptainer":
        return ScriptReading(document, tree, builds_image=True)
    by_hand = kind in ("markdown", "rst", "notebook")
    return ScriptReading(document, tree, by_hand=by_hand, own_names=set(_own_names(tree)) if by_hand else set())


def _own_names(tree: SourceTree) -> Iterator[str]:
    yield canonical(os.path.basename(os.path.abspath(tree.root)))
    yield from filter(None, [local_projects.project_name(tree.root or ".")])
    yield from map(
        canonical, re.findall(r"""(?im)^_*(?:\w+_)?name_* *= *["']([\w.-]+)["']""", tree.peek("setup.py"))[:1]
    )
    for address in re.findall(r"(?m)^\s*url\s*=\s*(\S+)", tree.peek(".git/config").partition("[submodule")[0]):
        with suppress(ValueError):
            yield describe_address(f"git+{address}")[0]


def _shell(reading: ScriptReading, folder: str) -> Session:
    """A shell on the user's machine, in a folder of the project."""
    processor = "aarch64" if reading.context.platform == "linux-aarch64" else "x86_64"
    preset = {"HOME": "/home", "$(uname -m)": processor, "$(arch)": processor}
    inherited = {name: Word.given(value, name) for name, value in preset.items()}
    host = Host(reading, Files(reading.context), has_python=True, inherited=inherited)
    host.files.put(ROOT, Origin("context", "."))
    relative = os.path.relpath(folder or ".", reading.context.root or ".").replace(os.sep, "/")
    return Session(host, posixpath.normpath(posixpath.join(ROOT, relative)))


def _whole(reading: ScriptReading) -> Host:
    """A file that is one recipe from top to bottom."""
    document, kind = reading.document, kind_of(reading.document.path)
    if kind == "apptainer":
        return apptainer.build(reading)
    session = _shell(reading, reading.context.root if kind == "script" else os.path.dirname(document.path))
    if kind == "make":
        rules = make.read(document, session)
        for target in [name for name in rules if re.fullmatch(_MAKE_TARGETS, name)][:1]:
            make.build("install" if "install" in rules else target, rules, session, programs.execute)
    elif kind == "script":
        session.variables["0"] = Word.given(
            posixpath.join(_shell(reading, os.path.dirname(document.path)).directory, "_")
        )
        _follow([scripts.text_of(session, document)], session)
    else:
        _follow(notebook.commands(document.text), session)
    return session.host


def _follow(texts: Iterable[Text], session: Session) -> None:
    for text in texts:
        session.host.reading.instruction = text.bounds(0, 0)[0]
        interpreter.follow(text, session, programs.execute)


def _page(reading: ScriptReading, choice: RecipeChoice) -> tuple[dict[str, Host], list[int]]:
    """The host after each route, by the route's name; and the line of each recipe."""
    recipes = instructions.recipes(reading, reading.document)
    if choice.recipe >= len(recipes):
        return {}, []
    routes = alternatives.routes(sections.for_target(recipes[choice.recipe], reading.context.platform))
    hosts = {}
    for route in [route for at, route in enumerate(routes) if at in choice.routes] or routes:
        span = reading.sources.span(route.mark.command.start, route.mark.command.start) if route.mark else None
        hosts[f"{span.file}:{span.line}" if span and len(routes) > 1 else ""] = _by_hand(reading, route.steps)
    _claim_files(reading, recipes[choice.recipe])
    kept = (sections.for_target(recipe, reading.context.platform) for recipe in recipes)
    return hosts, [next((line for step in own if step.installs and (line := _line(reading, step))), 1) for own in kept]


def _by_hand(reading: ScriptReading, steps: Iterable[PageStep]) -> Host:
    """After installing something from a subfolder, a person goes back before starting on the next block."""
    folder = os.path.dirname(reading.document.path)
    in_docs = re.search(r"(?i)(?:^|/)docs?(?:/|$)", os.path.relpath(folder or ".", reading.context.root or "."))
    is_project = any(os.path.isfile(os.path.join(folder, name)) for name in _PROJECT_FILES)
    session = _shell(reading, folder if is_project and not in_docs else reading.context.root)
    home, block, finished = session.directory, None, False
    for step in steps:
        own_block = next(label for label in step.command.labels if label.kind == "block")
        if own_block != block and finished:
            session.directory = home
        block, before = own_block, session.directory
        _follow([step.command.text], session)
        finished = step.names_file or (finished and session.directory == before)
    return session.host


def _claim_files(reading: ScriptReading, recipe: list[PageStep]) -> None:
    """A file that only a command for other hardware installs belongs to the recipe too, and is not judged alone."""
    for step in recipe:
        for name in re.findall(r"[\w./-]+\.(?:txt|ya?ml)\b", step.command.text.value) if step.names_file else ():
            path = reading.context.on_disk(name)
            if sections.is_for_other_hardware(step) and walking.holds_file(reading.context.root, path):
                reading.context.load(path)


def _line(reading: ScriptReading, step: PageStep) -> int:
    """0 for a command on a linked page."""
    span = reading.sources.span(step.command.start, step.command.start)
    return span.line if span.file == reading.document.path else 0


def _variants(hosts: dict[str, Host]) -> Iterator[Variant]:
    """A route that does not name a framework, where another does, leaves it to the reader and is no alternative."""
    found = [
        (variant, host)
        for name, host in hosts.items()
        for variant in islice(variants.of(host, name), 1 if host.reading.by_hand else None)
    ]
    found = [(own, host) for own, host in found if own.image or any(step.installer != "apt" for step in own.steps)]
    if len(hosts) > 1:
        found = [
            pair for pair in found if variants.names_framework(pair[0].steps, pair[1].reading.context.matrix)
        ] or found
        distinct: dict[tuple[object, ...], tuple[Variant, Host]] = {}
        found = [pair for pair in found if distinct.setdefault(_contents(pair[0]), pair) is pair]
    found = [
        (own if own.compilations else own._replace(steps=_without_repeats(own.steps)), host) for own, host in found
    ]
    several = len({host for _, host in found}) > 1
    return (own._replace(optional=several) if len(found) > 1 else own._replace(name="") for own, _ in found)


def _without_repeats(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """A page may give several commands for one install, such as by name, by address and from the clone."""
    return tuple(list(same)[-1] for _, same in groupby(steps, lambda step: _contents(Variant((step,)))))


def _contents(variant: Variant) -> tuple[object, ...]:
    """What is installed, wherever it is written."""
    pins = (pin._replace(span=None) for step in variant.steps for pin in step.pins)
    removes = any("uninstall" in step.options for step in variant.steps)
    sources = (source.address for step in variant.steps for source in step.sources)
    return (variant.python and variant.python.value, frozenset(pins), frozenset(sources), removes)
