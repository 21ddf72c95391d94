"""Finding and reading the specs of a run, each under its nearest configuration."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from envsolve import formats
from envsolve.commands.target_context import Options, TargetContext
from envsolve.formats.context import MAX_BYTES, Context, decode
from envsolve.formats.recipe.recognise import kind_of
from envsolve.machines import config
from envsolve.model.errors import InputError
from envsolve.model.spec import Spec, Variant
from envsolve.model.text import Document
from envsolve.resolve.assessment import Assessor

if TYPE_CHECKING:
    from envsolve.project.repository import ChosenRecipe, Repository

STDIN = "<stdin>"
ABOUT_THE_GPU = frozenset(
    [
        "arch-dropped",
        "arch-too-new",
        "compiler-arch",
        "cpu-build",
        "cudnn-mismatch",
        "driver-broken",
        "driver-floor",
        "driver-too-old",
        "no-gpu-package",
        "no-target",
        "not-judged",
        "ptx-jit-only",
        "ptx-too-new",
        "python-dependent",
        "toolkit-mismatch",
        "unknown-build",
    ]
)
"""The codes that say nothing against a spec that is meant for the CPU."""


@dataclass(eq=False, repr=False)
class RunContext(TargetContext):
    """One run of a verb that reads specs.

    A file under another configuration is read and judged by `at(path)`, a copy that shares the fields below.
    """

    excluded: set[str] = field(default_factory=set)
    """The files that were skipped because a configuration excludes them."""
    _by_path: dict[str, RunContext] = field(default_factory=dict)
    _by_config: dict[str, RunContext] = field(default_factory=dict)
    _unsaved: dict[str, Document] = field(default_factory=dict)
    """Documents that are in no file: standard input, and a recipe written out as a spec."""
    _recipes: dict[str, ChosenRecipe] = field(default_factory=dict)
    """By the path of each recipe's spec, so that it is read alike the next time."""
    _cpu_only: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._by_path[self.directory] = self._by_config[self.config.path] = self

    @staticmethod
    def near(paths: Sequence[str], options: Options) -> RunContext:
        """Under the configuration that is nearest to the first path."""
        first = paths[0] if paths else "."
        return RunContext(options, first if os.path.isdir(first) else os.path.dirname(first) or ".")

    def at(self, path: str) -> RunContext:
        """The same run under the configuration that is nearest to a file or directory. Raises InputError."""
        if path in self._by_path:
            return self._by_path[path]
        is_file = os.path.isfile(path) or path in ("-", STDIN)
        if not (is_file or os.path.isdir(path)):
            return self
        folder = (os.path.dirname(path) or ".") if is_file else path
        if folder not in self._by_path:
            self._by_path[folder] = self._by_config.get(config.load(folder).path) or replace(self, directory=folder)
        return self._by_path.setdefault(path, self._by_path[folder])

    def of(self, spec: Spec) -> RunContext:
        """The run that judges a spec. An installed environment is no part of the folder that it lies in."""
        return self if spec.format == "installed" else self.at(spec.path)

    def assessor(self, spec: Spec) -> Assessor:
        own = self.of(spec)
        ignore = own.ignore | ABOUT_THE_GPU if self.is_for_cpu(spec) else own.ignore
        return Assessor(own.machines(spec.gpus, spec.driver), ignore, own.matrix)

    def is_for_cpu(self, spec: Spec) -> bool:
        """Whether a spec is judged as meant for the CPU: it is `cpu-only`, or for the docs or the linters."""
        return spec.path in self._cpu_only or self.of(spec).config.is_cpu_only(spec.path)

    def read(self, path: str, overrides: Mapping[str, Document] = {}) -> Spec:
        """A file, or `-` for standard input. `overrides` stand in for files on disk."""
        if (own := self.at(path)) is not self:
            return own.read(path, overrides)
        if path == "-":
            path = STDIN
            self._unsaved.setdefault(path, decode(path, sys.stdin.buffer.read(MAX_BYTES + 1)))
        if path not in self._recipes and kind_of(path) and path not in self._unsaved:
            from envsolve.project.repository import recipe_in

            self._recipes.update({path: found} if (found := recipe_in(path, self._recipe_context)) else {})
        spec = self._recipes[path].read(overrides) if path in self._recipes else self._read_file(path, overrides)
        by_user = self.installer and spec.format != "recipe"
        return replace(spec, variants=tuple(map(self._installed_by, spec.variants))) if by_user else spec

    def _context(self, overrides: Mapping[str, Document], platform: str = "") -> Context:
        return Context(
            {**self._unsaved, **overrides},
            self.options.get("build_args", {}),
            self.options.get("stage", ""),
            os.fspath(self.options.get("context", "")),
            matrix=self.matrix,
            installer=self.installer,
            platform=platform,
        )

    def _recipe_context(self) -> Context:
        return self._context({}, next((machine.platform for machine in self.machines()), ""))

    def _read_file(self, path: str, overrides: Mapping[str, Document]) -> Spec:
        """A Dockerfile can install other packages on Arm, so it is read for each processor in the target."""
        spec = formats.read(path, self._context(overrides))
        platforms = {machine.platform for machine in self.machines()} if spec.format == "dockerfile" else set()
        if "linux-aarch64" not in platforms:
            return spec
        arm = formats.read(path, self._context(overrides, "linux-aarch64"))
        if len(platforms) == 1 or [own.steps for own in arm.variants] == [own.steps for own in spec.variants]:
            return arm if len(platforms) == 1 else spec
        both = (("linux-64", spec), ("linux-aarch64", arm))
        variants = (own._replace(platform=own.platform or name) for name, each in both for own in each.variants)
        return replace(spec, variants=tuple(variants), documents={**arm.documents, **spec.documents})

    def _installed_by(self, variant: Variant) -> Variant:
        """A Dockerfile names its own installers; for other files the user may say whether pip or uv reads them."""
        if self.installer not in ("pip", "uv") or variant.image:
            return variant
        uv = self.installer == "uv"
        steps = (
            s._replace(installer="uv" if uv else "pip") if s.installer in ("pip", "uv") else s for s in variant.steps
        )
        return variant._replace(steps=tuple(steps))

    def main_recipe(self, path: str) -> Spec:
        """The recipe that `--recipe` names in a directory, by default the main one; or a file's. Raises InputError."""
        if not os.path.isdir(path):
            if self.options.get("recipe", "main") not in ("", "main"):
                raise InputError("--recipe chooses among the recipes of a directory, and this is a file", path)
            return self.read(path)
        chosen = self._repository(path).choose(self.options.get("recipe") or "main")
        if not chosen:
            raise InputError("no spec or install command found, and the code imports no GPU framework", path)
        return self._adopt(chosen)

    def recipe_of(self, spec: Spec) -> ChosenRecipe | None:
        """Where a spec was found, if it was read as a project's recipe."""
        return self._recipes.get(spec.path)

    def _repository(self, directory: str) -> Repository:
        from envsolve.project.repository import Repository

        return Repository(directory, self.at(directory)._recipe_context)

    def _adopt(self, chosen: ChosenRecipe) -> Spec:
        self._recipes[chosen.path] = chosen
        return self.read(chosen.path)

    def specs(self, paths: Sequence[str]) -> tuple[list[Spec], list[InputError]]:
        """The specs in files and directories, each once and a main recipe first; and why others cannot be read."""
        specs: list[Spec] = []
        errors: list[InputError] = []
        for path in paths:
            if self.options.get("recipe"):
                specs.append(self.main_recipe(path))
                continue
            for file in self._files_in(path, errors) if os.path.isdir(path) else [path]:
                try:
                    specs += [] if self.excludes(file, path) else [self.read(file)]
                except InputError as error:
                    errors.append(error)
        return self._each_once(specs), list({str(error): error for error in errors}.values())

    def excludes(self, file: str, named: str) -> bool:
        """By the working directory's configuration, that of the path that the user named, or the file's own.

        The outer ones are asked first, so that a vendored project's own configuration is not even read.
        """
        below_here = not os.path.isabs(file) or file.startswith(os.path.join(os.getcwd(), ""))
        places = (".", named, file) if below_here and not file.startswith("..") else (named, file)
        if file != "-" and any(self.at(place).config.excludes(file) for place in places):
            self.excluded.add(os.path.normpath(file))
            return True
        return False

    def _each_once(self, specs: list[Spec]) -> list[Spec]:
        """An included file is judged alone too, if the file that includes it is judged under other settings."""
        if len(specs) < 2:
            return specs
        from envsolve.project.discovery import without_included

        alike: dict[tuple[RunContext, bool], list[Spec]] = {}
        for spec in specs:
            alike.setdefault((self.of(spec), self.is_for_cpu(spec)), []).append(spec)
        kept = {id(spec) for group in alike.values() for spec in without_included(group)}
        return [spec for spec in specs if id(spec) in kept]

    def _files_in(self, directory: str, errors: list[InputError]) -> list[str]:
        from envsolve.project.discovery import is_for_tooling

        repository = self._repository(directory)
        files = repository.files.specs
        self._cpu_only.update(file for file in files if is_for_tooling(file, directory))
        try:
            chosen = repository.evident()
            main = self._adopt(chosen) if chosen else None
        except InputError as error:
            errors += [] if error.file and self.excludes(error.file, directory) else [error]
            return files
        if not main or self.excludes(main.path, directory):
            return files
        alone = (file for file in files if file not in main.documents or self.at(file) is not self.of(main))
        return [main.path, *alone]

    def spec_to_fix(self, path: str, output: str = "") -> Spec:
        """What `fix` takes for a path. With `output`, a recipe is first written as the spec that the name asks for."""
        spec = self._in_need(path) if os.path.isdir(path) and not self.options.get("recipe") else self.main_recipe(path)
        if spec.format != "recipe":
            return spec
        resolved = (step for variant in spec.variants for step in variant.steps if step.resolved)
        if lock := next((pin.span.file for step in resolved for pin in step.pins if pin.span), None):
            return self.read(lock)
        if not output or kind_of(output) or (kind_of(spec.path) is None and not spec.path.endswith(".py")):
            return spec
        from envsolve.formats.recipe.export import to_spec

        path = os.path.normpath(output)
        self._unsaved[path] = to_spec(spec, path)
        self._recipes.pop(path, None)
        return self.read(path)

    def _in_need(self, directory: str) -> Spec:
        """The directory's one spec that needs repair. Of several, or none, the main one."""
        specs, errors = self.specs([directory])
        if errors or not specs:
            raise errors[0] if errors else InputError("no spec found", directory)
        faulty = [spec for spec in specs if any(f.needs_repair for f in self.assessor(spec).assess(spec).findings)]
        paths = {spec.path for spec in faulty}
        faulty = [spec for spec in faulty if os.path.normpath(spec.manifest or ".") not in paths]
        if len(faulty) > 1 and not self.recipe_of(faulty[0]):
            raise InputError(f"several specs have findings; name one of {', '.join(spec.path for spec in faulty)}")
        return (faulty or specs)[0]
