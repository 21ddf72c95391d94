"""Finding the specs and recipes in a directory."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from envsolve.formats.context import decode
from envsolve.formats.recipe.recognise import kind_of
from envsolve.formats.recognition import by_content, is_named_like_requirements, recognise
from envsolve.matrix.catalogue import Matrix
from envsolve.model import walking
from envsolve.model.errors import InputError
from envsolve.model.spec import Spec

_HEAD = 2**15
_CANDIDATE = re.compile(r"\.(?:txt|in|pip|ya?ml|toml|lock)$|(?:docker|container)file|^requirements$")
_NEVER = re.compile(
    r"\.(?:bak|orig|swp|md|rst|py|sh|json|dockerignore)$|~$|^\.|^(?:cmakelists|licen[cs]e|manifest\.in)"
)
_CONVENTIONAL = re.compile(r"environment\.ya?ml|pixi\.toml|(?:docker|container)file|(?:uv|poetry|pixi)\.lock")
_MANIFESTS = frozenset({"setup.py", "setup.cfg", "pipfile"})
_FOR_TOOLING = re.compile(
    r"(?:^|[/._-])(?:docs?|documentation|sphinx|mkdocs|rtd|readthedocs|lint(?:ers?|ing)?|typing)[/._-]"
)
_COMMAND = re.compile(
    rb"(?:pip3?|conda|mamba|uv|poetry|pixi|pipenv|(?:PIP|CONDA|MAMBA|UV)\w{0,20}[)}]?)"
    rb" (?:install|create|env |sync|add )|setup\.py (?:install|develop)|[Bb]ootstrap:"
)
_HIDDEN_BUT_SEARCHED = frozenset({".binder", ".ci", ".devcontainer", ".docker"})
# Other tools' files share these formats' outlines: Helm charts, Cargo's lock, a pyproject.toml of settings alone.
_OWN_MARKS = {
    "environment": r'(?m)channels"?:|^[ \t]{0,16}-[ \t]+\W?(?:python|pip)\b'
    r"|^dependencies:\s*[\[-] ?[\w.-]+(?:[=<>,\]]|::|$)",
    "locks": r"@explicit|requires-python|python-versions|lock-version|content_hash|(?m:^environments:)",
    "pyproject": r"dependenc",
}


@dataclass(frozen=True, slots=True)
class FoundFiles:
    """The shallowest first."""

    specs: list[str]
    """The spec files, which are all judged."""
    recipes: dict[str, int]
    """The other files that say how to install, with the line where they start to. Only the main one is judged."""


def search(directory: str, matrix: Matrix) -> FoundFiles:
    """Raises InputError."""

    def unlisted(error: InputError) -> None:
        if error.file == directory:
            raise error

    specs: dict[str, str] = {}
    recipes: dict[str, int] = {}
    for path in walking.files(directory, _is_candidate, enter=_is_searched, on_error=unlisted):
        name = os.path.basename(path).lower()
        if name in _MANIFESTS:
            recipes[path] = 0
        elif kind_of(name):
            recipes.update({path: line} if (line := _first_command(path)) else {})
        elif _is_spec(path, matrix):
            real = os.path.realpath(path)
            if real not in specs or (os.path.islink(specs[real]) and not os.path.islink(path)):
                specs[real] = path
    return FoundFiles(list(specs.values()), recipes)


def is_for_tooling(path: str, root: str) -> bool:
    """Whether a spec is for the documentation or the linters, which never run on the GPU."""
    return _FOR_TOOLING.search(os.path.relpath(path, root).replace(os.sep, "/").lower()) is not None


def without_included(specs: Sequence[Spec]) -> list[Spec]:
    """Drop each spec that another includes, or that was given twice, so that every file is judged once."""
    reals = [os.path.realpath(spec.path) for spec in specs]
    includes = {
        real: {os.path.realpath(path) for path in spec.documents} - {real}
        for real, spec in zip(reals, specs, strict=True)
        if spec.format != "lock"  # A lock may look at its manifest, but does not stand for it.
    }
    included = {path for real, paths in includes.items() for path in paths if real not in includes.get(path, ())}
    kept: dict[str, Spec] = {}
    for real, spec in zip(reals, specs, strict=True):
        if real not in included:
            kept.setdefault(real, spec)
    return list(kept.values())


def _is_candidate(name: str) -> bool:
    name = name.lower()
    return name in _MANIFESTS or bool(kind_of(name) or (_CANDIDATE.search(name) and not _NEVER.search(name)))


def _is_searched(folder: str) -> bool:
    name = os.path.basename(folder).lower()
    return name in _HIDDEN_BUT_SEARCHED or (name != "dist" and walking.is_project_folder(folder))


def _first_command(path: str) -> int:
    """The line of a file's first install command; 0 without one."""
    try:
        with open(path, "rb") as file:
            head = file.read(8 * _HEAD).replace(b"\0", b"")
    except OSError:
        return 0
    command = _COMMAND.search(head)
    return head.count(b"\n", 0, command.start()) + 1 if command else 0


def _is_spec(path: str, matrix: Matrix) -> bool:
    """A file with a spec's usual name counts even when it is broken, so that reading it says so."""
    name = os.path.basename(path).lower()
    if _CONVENTIONAL.fullmatch(name) or name == "requirements.txt":
        return True
    named = is_named_like_requirements(path) and name.endswith((".txt", ".in", ".pip"))
    try:
        with open(path, "rb") as file:
            document = decode(path, file.read(_HEAD // 32 if named else _HEAD))
    except (OSError, InputError):
        return False
    text = document.text.lower().replace("\r", "\n")
    if name.endswith((".yml", ".yaml", ".toml")) and not re.search("dependenc|packages?\\b|environments:", text):
        return False
    kind = recognise(document, matrix) if named else by_content(document, matrix)
    if kind in ("listing", "requirements") and name.endswith((".yml", ".yaml", ".toml")):
        return False
    return bool(kind) and re.search(_OWN_MARKS.get(kind, ""), text) is not None
