"""A directory as a newcomer meets it: where it says how to install, and which of those places is the main one."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from envsolve import formats
from envsolve.formats.context import Context
from envsolve.formats.recipe import hints
from envsolve.formats.recipe import read as recipe
from envsolve.formats.recipe.edit import CompletedSpec
from envsolve.formats.recipe.instructions import INSTALL_PAGE
from envsolve.formats.recipe.read import RecipeChoice
from envsolve.formats.recipe.recognise import kind_of
from envsolve.formats.recognition import by_content
from envsolve.formats.shell.includes import is_local
from envsolve.formats.shell.variants import names_framework
from envsolve.model import walking
from envsolve.model.errors import InputError
from envsolve.model.recipes import FoundRecipe
from envsolve.model.spec import Mention, Pin, Spec
from envsolve.model.text import Document
from envsolve.project import completion, discovery
from envsolve.project.sources import ProjectSources

_README = r"readme(?:[._-]en)?(?:\.\w+)?"
_MANIFESTS = (
    r"(?:env|conda)[\w.-]*\.ya?ml|pixi\.toml",
    r"requirements?(?:[._-](?:gpu|cu\w+))?\.txt",
    r"pyproject\.toml|pipfile|setup\.(?:py|cfg)",
)
_INSTALL_SCRIPT = r"(?:install|setup|env|create[_-]env|prepare[_-]env)[\w-]*\.sh|makefile"
_SECOND_CHOICE = 4
"""From this rank on, a file is the main recipe only if it states the GPU stack."""
_IN_SUBFOLDER = 5
"""From this rank on, a file is about a part of the project, and counts only if nothing is about the whole."""
_ABOUT_SETUP = r"docker\w*|requirements?|envs?|environments?|conda|setup|install\w*|scripts"
_MAX_TRIED = 12
_MAX_READ = 40
_MAX_UNREAD = 200
_SMALL = 2**16


@dataclass(frozen=True, slots=True)
class RecipePlace:
    """A file, and which of its recipes. With no file, the project's imports are all there is."""

    path: str = ""
    choice: RecipeChoice = RecipeChoice()  # noqa: RUF009


@dataclass(frozen=True, slots=True)
class ChosenRecipe:
    """A recipe that can be read again after an edit."""

    repository: Repository
    place: RecipePlace
    path: str
    """That of its spec."""

    def read(self, overrides: Mapping[str, Document]) -> Spec:
        return self.repository.read(self.place, overrides)


class Repository:
    def __init__(self, root: str, new_context: Callable[[], Context]) -> None:
        self.root = os.path.normpath(root)
        self.sources = ProjectSources(self.root)
        self._new_context = new_context
        self._matrix = new_context().matrix
        self._read: dict[RecipePlace, Spec | None] = {}

    @cached_property
    def files(self) -> discovery.FoundFiles:
        return discovery.search(self.root, self._matrix)

    def choose(self, name: str) -> ChosenRecipe | None:
        """By `main`, `FILE` or `FILE:LINE`; None when there is no main recipe. Raises InputError."""
        place = self.main if name == "main" else self._place(name)
        return ChosenRecipe(self, place, place.path or self.read(place, {}).path) if place else None

    def evident(self) -> ChosenRecipe | None:
        """The main recipe, unless the tree holds several projects side by side and nothing about the whole."""
        chosen = self.choose("main")
        if chosen and chosen.place.path and self._rank(chosen.path)[0] >= _IN_SUBFOLDER:
            depth = chosen.path.count(os.sep)
            if len({os.path.dirname(path) for path in self.files.specs if path.count(os.sep) == depth}) > 2:
                return None
        return chosen

    def read(self, place: RecipePlace, overrides: Mapping[str, Document]) -> Spec:
        """A recipe, completed by the project's own code. Raises InputError."""
        if not place.path:
            spec = completion.from_imports(self.sources, self._imported, self._hints)
        elif spec := self._stated(place, overrides) if overrides else self.as_on_disk(place):
            is_page = kind_of(spec.path) in ("markdown", "rst")
            own = hints.in_prose(spec.documents[spec.path], self._matrix) if is_page else {}
            spec = completion.completed(spec, self.sources, self._imported, {**self._hints, **own}, self._matrix)
        if not spec:
            raise InputError("no install command or spec found", place.path or self.root)
        return completion.with_unread_pins(spec, self._unread) if isinstance(spec, CompletedSpec) else spec

    @cached_property
    def _unread(self) -> list[Document]:
        """The small text files at the top that are no recipe, spec or page, such as `install.bat` or `tox.ini`."""
        documents, context = [], self._new_context()
        for path in islice(
            walking.files(self.root, lambda name: not kind_of(name), enter=lambda _: False), _MAX_UNREAD
        ):
            if path not in self.files.specs and path not in self._others and os.path.getsize(path) < _SMALL:
                with suppress(InputError):
                    documents.append(context.load(path))
        return documents

    def _stated(self, place: RecipePlace, overrides: Mapping[str, Document]) -> Spec | None:
        context = self._new_context()
        context = replace(context, overrides={**context.overrides, **overrides})
        if not kind_of(place.path):
            return formats.read(place.path, context)
        return recipe.read(context.load(place.path), context, self.root, place.choice)

    def as_on_disk(self, place: RecipePlace) -> Spec | None:
        if place not in self._read:
            self._read[place] = self._stated(place, {})
        return self._read[place]

    def _place(self, name: str) -> RecipePlace:
        """Where `FILE` or `FILE:LINE` is, from the project's top or the working directory. Raises InputError."""
        numbered = re.fullmatch(r"(.+):(\d{1,9})", name)
        file = numbered[1] if numbered else name
        inside = os.path.join(self.root, file)
        path = os.path.normpath(inside if os.path.isfile(inside) else file)
        if not os.path.isfile(path):
            raise InputError(f"--recipe takes `main` or FILE[:LINE], and there is no file {file}", self.root)
        if not numbered or not kind_of(path):
            return RecipePlace(path)
        context = self._new_context()
        return RecipePlace(path, recipe.choice_at(context.load(path), context, self.root, int(numbered[2])))

    @cached_property
    def main(self) -> RecipePlace | None:
        """The first place, in the order in which a newcomer looks, that installs the stack. Raises InputError."""
        partial: dict[RecipePlace, int] = {}
        for rank, _, path in sorted((*self._rank(path), path) for path in self._candidates())[:_MAX_TRIED]:
            if rank >= _IN_SUBFOLDER and partial:
                break
            if not (spec := self._try(RecipePlace(path), rank)):
                continue
            if self._states_stack(spec) or (rank < _SECOND_CHOICE and _installs_a_file(spec)):
                return RecipePlace(path)
            if rank < _SECOND_CHOICE:
                partial[RecipePlace(path)] = sum(len(step.pins) for step in spec.variants[0].steps)
        return max(partial, key=partial.__getitem__, default=RecipePlace() if self._imported else None)

    @cached_property
    def _imported(self) -> list[Pin]:
        return completion.imported_frameworks(self.sources, self._matrix)

    def _try(self, place: RecipePlace, rank: int) -> Spec | None:
        """A broken file in a subfolder, or a setup.py that states nothing, is no reason to stop looking."""
        try:
            return self.as_on_disk(place)
        except InputError:
            if rank < _SECOND_CHOICE and (kind_of(place.path) or place.path in self.files.specs):
                raise
            return None

    def _candidates(self) -> Iterator[str]:
        """The README is always read, since its prose or its links may be all that it gives."""
        paths = dict.fromkeys((*self._readmes(0), *self.files.specs, *self._others))
        return (path for path in paths if kind_of(path) or not discovery.is_for_tooling(path, self.root))

    @cached_property
    def _others(self) -> dict[str, int]:
        """The recipes that are judged only when chosen, with their lines. A setup.cfg goes with its setup.py."""
        scripts = {path: 0 for path, document in self.sources.documents.items() if "# /// script" in document.text}
        found = {**self.files.recipes, **scripts}
        return {
            path: line for path, line in found.items() if not path.endswith(".cfg") or f"{path[:-3]}py" not in found
        }

    def _readmes(self, depth: int) -> Iterator[str]:
        def is_near(folder: str) -> bool:
            return walking.is_project_folder(folder) and os.path.relpath(folder, self.root).count(os.sep) < depth

        return walking.files(
            self.root, lambda name: re.fullmatch(_README, name.lower()) and kind_of(name), enter=is_near
        )

    @cached_property
    def _readme_text(self) -> str:
        return "".join(self._new_context().load(path).text.lower() for path in self._readmes(0))

    def _rank(self, path: str) -> tuple[int, int]:
        """The README, install pages, the usual spec files, other specs and scripts at the top, then all the rest."""
        relative = os.path.relpath(path, self.root).lower()
        folder, name = os.path.split(relative)
        depth = relative.count(os.sep)
        if not folder and re.fullmatch(_README, name):
            return 0, 0
        linked = kind_of(name) in ("markdown", "rst") and relative.replace(os.sep, "/") in self._readme_text
        if INSTALL_PAGE.match(name) and (linked or not folder or re.match(r"docs?\b", folder)):
            return 1, 2 * (not name.startswith("install")) + (not linked)
        if not folder and (usual := [at for at, pattern in enumerate(_MANIFESTS) if re.fullmatch(pattern, name)]):
            return 2, usual[0] + 3 * ("cpu" in name)
        if not folder and re.fullmatch(_INSTALL_SCRIPT, name):
            return 3, 0
        if linked and not folder:
            return _SECOND_CHOICE, -1
        is_image = "dockerfile" in name or kind_of(name) == "apptainer"
        usual_kind = not kind_of(name) or is_image or re.fullmatch(f"{_README}|{_INSTALL_SCRIPT}", name)
        of_whole = not folder or re.fullmatch(_ABOUT_SETUP, folder)
        rank = _SECOND_CHOICE if usual_kind and of_whole else _IN_SUBFOLDER + (not usual_kind)
        return rank, 4 * depth + is_image + 2 * ("cpu" in name)

    def _states_stack(self, spec: Spec) -> bool:
        return any(own.image or names_framework(own.steps, self._matrix) for own in spec.variants)

    def found(self, place: RecipePlace, spec: Spec) -> list[FoundRecipe]:
        """A recipe that was read, then every other that is not part of it."""
        stated = self.as_on_disk(place) if place.path else None
        lines = list(stated.lines) if isinstance(stated, recipe.RecipeSpec) else [0]
        first = FoundRecipe(spec.path, lines.pop(place.choice.recipe), main=place == self.main)
        others = [FoundRecipe(path, line) for path, line in self._others.items() if path not in spec.documents]
        specs = [FoundRecipe(path) for path in self.files.specs if path not in spec.documents]
        return [first, *specs, *(FoundRecipe(spec.path, line) for line in lines), *others]

    def every_recipe(self) -> Iterator[Spec]:
        """Those that can be read, in the order in which a newcomer looks."""
        for path in sorted(self._candidates(), key=self._rank)[:_MAX_READ]:
            with suppress(InputError):
                first = self.as_on_disk(RecipePlace(path))
                for number in range(len(first.lines) if isinstance(first, recipe.RecipeSpec) else 1):
                    yield from filter(None, [self.as_on_disk(RecipePlace(path, RecipeChoice(recipe=number)))])

    @cached_property
    def _hints(self) -> dict[str, Mention]:
        """From the README; without one at the top that names a version, from those one folder down."""
        for path in self._readmes(1):
            with suppress(InputError):
                if found := hints.in_prose(self._new_context().load(path), self._matrix):
                    return found
        return {}


def _installs_a_file(spec: Spec) -> bool:
    """Whether a page or script leads to a spec file's packages, or installs a folder of the project."""
    pins = (pin for variant in spec.variants for step in variant.steps for pin in step.pins)
    return spec.format == "recipe" and any(is_local(pin) or (pin.span and not kind_of(pin.span.file)) for pin in pins)


def recipe_in(path: str, new_context: Callable[[], Context]) -> ChosenRecipe | None:
    """The main recipe of a file named by itself; None if it has none, or is a pasted spec. Raises InputError."""
    context, name = new_context(), os.path.basename(path).lower()
    is_manual = re.fullmatch(_README, name) or INSTALL_PAGE.match(name)
    if not os.path.isfile(path):
        return None
    claimed = "" if is_manual else by_content(context.load(path), context.matrix)
    # A listing is pasted into pages. In a script, lines that look like its rows are the arguments of a command.
    if claimed and (claimed != "listing" or kind_of(path) in ("markdown", "rst")):
        return None
    repository, place = Repository(_root_of(path), new_context), RecipePlace(os.path.normpath(path))
    return ChosenRecipe(repository, place, place.path) if repository.as_on_disk(place) else None


def _root_of(path: str) -> str:
    """The top of the project that a file belongs to: its checkout, or else its folder, or the one above `docs`."""
    folder = start = os.path.dirname(path) or "."
    for _ in range(4):
        if os.path.exists(os.path.join(folder, ".git")):
            return folder
        folder = os.path.normpath(os.path.join(folder, ".."))
    is_aside = os.path.basename(os.path.abspath(start)) in ("doc", "docs", "scripts", "notebooks")
    return os.path.normpath(os.path.join(start, "..")) if is_aside else start
