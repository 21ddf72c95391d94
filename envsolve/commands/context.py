"""The options that every judging verb shares, joined with the project's configuration."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypedDict

from envsolve import formats
from envsolve.commands.launchers import launched, launcher_words
from envsolve.formats.context import MAX_BYTES, Context, decode
from envsolve.machines import config, target
from envsolve.machines.request import TargetRequest, split
from envsolve.matrix import catalogue, private
from envsolve.model.errors import InputError
from envsolve.model.machine import Machine
from envsolve.model.spec import Spec, Variant
from envsolve.model.text import Document
from envsolve.resolve.assessment import Assessor

Path = str | os.PathLike[str]
STDIN = "<stdin>"


class Options(TypedDict, total=False):
    """Each is the command-line flag of the same name."""

    gpu: str | Sequence[str]
    driver: str | int | Sequence[str]
    platform: str
    python_version: str
    machine: Path | Sequence[Path]
    this_image: bool | None
    build_args: Mapping[str, str]
    stage: str
    context: Path
    installer: str
    ignore: str | Sequence[str]
    matrix: Path | Sequence[Path]
    launcher: str


def many(value: object) -> tuple[str, ...]:
    """One value or several, as text."""
    items = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    return tuple(os.fspath(item) if isinstance(item, os.PathLike) else str(item) for item in items if item)


def target_request(options: Options) -> TargetRequest:
    """An empty value, as `--gpu "$GPU"` gives when the variable is unset, counts as not given."""
    return TargetRequest(
        gpus=split(*many(options.get("gpu"))),
        drivers=split(*many(options.get("driver"))),
        platform=options.get("platform", ""),
        python=options.get("python_version", ""),
        machine_files=many(options.get("machine")),
        this_image=options.get("this_image"),
    )


@dataclass(eq=False, repr=False)
class RunContext:
    """One run of a verb: its options, its configuration and its target."""

    options: Options
    directory: str = "."
    _machines: dict[tuple[tuple[str, ...], str], tuple[Machine, ...]] = field(default_factory=dict)
    _piped: dict[str, Document] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if unknown := set(self.options) - set(Options.__annotations__):
            raise TypeError(f"unexpected option {min(unknown)!r}")
        self.config = config.load(self.directory)
        self.ignore = frozenset(split(*many(self.options.get("ignore")), *self.config.ignore))
        if self.ignore:
            from envsolve.report.code_pages import known

            self.ignore = frozenset(map(known, self.ignore))
        self.launcher = launcher_words(self.options.get("launcher", ""))
        self.installer = self.options.get("installer") or self.config.installer
        files = many(self.options.get("matrix")) or many(os.environ.get("ENVSOLVE_MATRIX")) or self.config.matrix
        self.matrix = catalogue.load(files)
        private.load(files)

    @staticmethod
    def near(paths: Sequence[str], options: Options) -> RunContext:
        """The configuration that counts is the one nearest to the first path."""
        first = paths[0] if paths else "."
        return RunContext(options, first if os.path.isdir(first) else os.path.dirname(first) or ".")

    def machines(self, gpus: tuple[str, ...] = (), driver: str = "") -> tuple[Machine, ...]:
        """The target. What a paste reveals counts when nothing declares one."""
        if (gpus, driver) not in self._machines:
            request = target_request(self.options)
            if self.launcher and not (request.gpus or request.machine_files):
                found: tuple[Machine, ...] = (replace(launched(self.launcher)[1], python=request.python),)
            else:
                found = target.resolve(request, directory=self.directory, pasted_gpus=gpus, pasted_driver=driver)
            self._machines[gpus, driver] = found
        return self._machines[gpus, driver]

    def assessor(self, spec: Spec) -> Assessor:
        return Assessor(self.machines(spec.gpus, spec.driver), self.ignore, self.matrix)

    def read(self, path: str, overrides: Mapping[str, Document] = {}) -> Spec:
        """A file, or `-` for standard input. `overrides` stand in for files on disk."""
        if path == "-":
            path = STDIN
            self._piped.setdefault(path, decode(path, sys.stdin.buffer.read(MAX_BYTES + 1)))
        context = Context(
            {**self._piped, **overrides},
            self.options.get("build_args", {}),
            self.options.get("stage", ""),
            os.fspath(self.options.get("context", "")),
            matrix=self.matrix,
            installer=self.installer,
        )
        spec = formats.read(path, context)
        return replace(spec, variants=tuple(map(self._installed_by, spec.variants))) if self.installer else spec

    def _installed_by(self, variant: Variant) -> Variant:
        """A Dockerfile names its own installers; for other files the user may say whether pip or uv reads them."""
        if self.installer not in ("pip", "uv") or variant.image:
            return variant
        uv = self.installer == "uv"
        steps = (
            replace(s, installer="uv" if uv else "pip") if s.installer in ("pip", "uv") else s for s in variant.steps
        )
        return replace(variant, steps=tuple(steps))

    def specs(self, paths: Sequence[str]) -> tuple[list[Spec], list[InputError]]:
        """The specs in files and directories, each once, and why any others cannot be read."""
        files, specs, errors = [], [], []
        for path in paths:
            if not os.path.isdir(path):
                files.append(path)
                continue
            from envsolve.project.discovery import discover

            files += discover(path)
        for file in files:
            try:
                specs.append(self.read(file))
            except InputError as error:
                errors.append(error)
        if len(specs) > 1:
            from envsolve.project.discovery import without_included

            specs = without_included(specs)
        return specs, errors
