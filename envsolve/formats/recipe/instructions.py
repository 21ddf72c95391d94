"""A page's recipes as routes of commands, with what its prose adds: linked install pages and named files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from envsolve.formats.recipe import markup, page, sections, steps
from envsolve.formats.recipe.page import Label, Page, PageCommand
from envsolve.formats.recipe.recognise import kind_of
from envsolve.formats.recipe.steps import PageStep
from envsolve.formats.shell.files import SourceTree
from envsolve.formats.shell.state import ScriptReading
from envsolve.formats.shell.text import Text
from envsolve.formats.syntax.pip_syntax import describe_address
from envsolve.model import walking
from envsolve.model.errors import InputError
from envsolve.model.text import Document

MAX_COMMANDS = 4000
MAX_INSTALLS = 400
INSTALL_PAGE = re.compile(r"(?i)(?:install|set-?up|get(?:ting)?[_-]?started|quick[_-]?start|env)[\w-]*\.(?:md|rst)$")
_PATH = re.compile(r"(?<![\w./-])(?:\S{0,200}/blob/[\w.-]+/)?([\w./-]{1,200}\.(?:md|rst|txt|ya?ml))\b")
_SPEC_NAME = re.compile(r"[\w-]*requirements[\w.-]*\.txt|(?:env|conda)[\w.-]*\.ya?ml")


def recipes(reading: ScriptReading, document: Document, *, follow_links: bool = True) -> list[list[PageStep]]:
    """The main one first."""
    to_elements = markup.restructured if kind_of(document.path) == "rst" else markup.markdown
    parsed = page.read(to_elements(document.text, reading.sources.add(document)))
    commands = sorted([*parsed.commands, *_named_files(parsed, document, reading.context)], key=lambda own: own.start)
    classified = [steps.classify(command, reading.context.matrix) for command in commands[: MAX_COMMANDS + 1]]
    if len(commands) > MAX_COMMANDS or sum(step.installs for step in classified) > MAX_INSTALLS:
        raise InputError(f"more than the limit of {MAX_COMMANDS:,} commands or {MAX_INSTALLS} installs", document.path)
    found = sections.recipes(classified)
    if found and follow_links and not any(step.framework or step.creates for step in found[0]):
        for path in _linked_pages(parsed, document, reading.context):
            linked = recipes(reading, reading.context.load(path), follow_links=False)
            adds_files = not any(step.names_file for step in found[0])
            if linked and any(step.framework or (adds_files and step.names_file) for step in linked[0]):
                found[0][:0] = linked[0]
                break
    if found:
        reading.own_names.update(_cloned_name(found[0], reading))
    return found


def _in_prose(parsed: Page, document: Document, tree: SourceTree) -> Iterator[tuple[str, int, tuple[Label, ...]]]:
    """The project's files that the prose about installing names, each with its place and headings."""
    for prose, headings in parsed.prose:
        if "install" in prose.line.lower() or any(sections.ABOUT_INSTALLING.search(own.text) for own in headings):
            for match in _PATH.finditer(prose.line[:2000]):
                paths = (os.path.join(top, match[1].lstrip("/")) for top in (os.path.dirname(document.path), tree.root))
                if path := next((path for path in paths if walking.holds_file(tree.root, path)), None):
                    yield os.path.normpath(path), prose.start + match.start(1), headings


def _linked_pages(parsed: Page, document: Document, tree: SourceTree) -> Iterator[str]:
    paths = dict.fromkeys(path for path, _, _ in _in_prose(parsed, document, tree))
    return (path for path in paths if INSTALL_PAGE.match(os.path.basename(path)) and path != document.path)


def _named_files(parsed: Page, document: Document, tree: SourceTree) -> Iterator[PageCommand]:
    """ "Install the packages in requirements.txt" stands for the command, where no command names a spec file."""
    if any(
        re.search(r"\s-r\b|\benv (?:create|update)|\.ya?ml\b.*conda|conda.*\.ya?ml\b", own.text.value)
        for own in parsed.commands
    ):
        return
    for path, start, headings in _in_prose(parsed, document, tree):
        if _SPEC_NAME.fullmatch(name := os.path.basename(path)):
            relative = os.path.relpath(path, tree.root or ".").replace(os.sep, "/")
            command = f"pip install -r {relative}" if name.endswith(".txt") else f"conda env create -f {relative}"
            text = Text(command, (0,), (start,), stands_for=(start, start + len(name)))
            yield PageCommand(text, (*headings, Label("block", start, "")))
            return


def _cloned_name(recipe: list[PageStep], reading: ScriptReading) -> Iterator[str]:
    """The first repository that a recipe clones is the project itself, if the page calls it so or it starts there."""
    for step in recipe:
        if clone := re.search(r"git clone\s.*?((?:\w+://|git@)[^\s;&]+)", step.command.text.value):
            name = describe_address(f"git+{clone[1]}")[0]
            said = " ".join(label.text for label in step.command.labels)
            title = re.sub(r"[^a-z\d]", "", reading.context.peek("README.md")[:500].lower())
            first = not any(other.fills for other in recipe[: recipe.index(step)])
            called = re.search(r"(?i)\b(?:this|our) (?:repo|project|code)", said) or name.replace("-", "") in title
            if (called or first) and not reading.context.matrix.role(name, "pip"):
                yield name
            return
