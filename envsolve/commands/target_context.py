"""The options that every judging verb shares, joined with the project's configuration."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypedDict

from envsolve.commands.launchers import launched, launcher_words
from envsolve.machines import config, target
from envsolve.machines.request import TargetRequest, split
from envsolve.matrix import catalogue
from envsolve.model.machine import Machine

Path = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """Each is the command-line flag of the same name."""

    gpu: str | Sequence[str]
    driver: str | int | Sequence[str]
    platform: str | Sequence[str]
    glibc: str
    python_version: str
    machine: Path | Sequence[Path]
    this_image: bool | None
    build_args: Mapping[str, str]
    stage: str
    context: Path
    installer: str
    recipe: str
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
        platform=",".join(many(options.get("platform"))),
        glibc=str(options.get("glibc") or ""),
        python=options.get("python_version", ""),
        machine_files=many(options.get("machine")),
        this_image=options.get("this_image"),
    )


@dataclass(eq=False, repr=False)
class TargetContext:
    """One run of a verb: its options, its configuration, its matrix and its target."""

    options: Options
    directory: str = "."
    _machines: dict[object, tuple[Machine, ...]] = field(default_factory=dict)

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

    def machines(self, gpus: tuple[str, ...] = (), driver: str = "") -> tuple[Machine, ...]:
        """The target. What a paste reveals counts when nothing declares one."""
        key = gpus, driver, self.config.path if self.config.target != TargetRequest() else ""
        if key not in self._machines:
            request = target_request(self.options)
            if self.launcher and not (request.gpus or request.machine_files):
                found: tuple[Machine, ...] = (replace(launched(self.launcher)[1], python=request.python),)
            else:
                found = target.resolve(request, directory=self.directory, pasted_gpus=gpus, pasted_driver=driver)
            self._machines[key] = found
        return self._machines[key]
