"""Compiled extensions that lie in a project: finding them, and saying what to delete and how to build again."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from envsolve.model import walking
from envsolve.model.errors import InputError
from envsolve.model.findings import Evidence, Finding, worst_first
from envsolve.model.machine import Machine
from envsolve.model.stack import Stack
from envsolve.model.text import Span
from envsolve.needs import arch_list, compiled
from envsolve.resolve.assessment import Assessment
from envsolve.rules import no_target
from envsolve.rules.prebuilt_extension import CODE, Obstacle, obstacles

if TYPE_CHECKING:
    from envsolve.binaries.library import Library

_COMPILED = re.compile(r"\.(so(\.\d+)*|pyd)$")
_SETUPTOOLS_OUTPUT = re.compile(r"(lib|temp)\.(linux|win)-.*")
_PIP_PROJECT = ("setup.py", "pyproject.toml")


def findings(directory: str, assessments: Sequence[Assessment], machines: Sequence[Machine]) -> list[Finding]:
    """Nothing is deleted, loaded or run."""
    paths = sorted(walking.files(directory, _COMPILED.search))
    if not paths:
        return []
    libraries, found = _read(paths)
    project = _ProjectLibraries(os.path.normpath(directory), libraries, assessments, machines)
    copies: dict[tuple[str, str], list[Library]] = {}
    for library in libraries:
        if not project.has_stand_in(library):
            copies.setdefault((project.root(library), library.name), []).append(library)
    found += [finding for same in copies.values() for finding in project.judge(same)]
    return worst_first(found)


def _read(paths: Sequence[str]) -> tuple[list[Library], list[Finding]]:
    """The files that use CUDA or are tied to a Python, less their links to what the project carries; and notes."""
    from envsolve.binaries.library import read_library

    carried = set(map(os.path.basename, paths))
    libraries, notes = [], []
    for path in (path for path in paths if not compiled.is_nvidias(os.path.basename(path))):
        try:
            with open(path, "rb") as file:
                library = read_library(file, path)
        except (InputError, OSError) as error:
            cause = error.cause if isinstance(error, InputError) else error.strerror
            notes.append(_note(path, f"{path} was not checked: {cause}"))
            continue
        if library.groups or library.links or compiled.python_tag(library.name):
            libraries.append(replace(library, links=tuple(link for link in library.links if link not in carried)))
    return libraries, notes


def _note(path: str, message: str) -> Finding:
    return Finding(code=CODE, severity="note", message=message, span=Span(path, 0, 0, 0, 0))


@dataclass(frozen=True)
class _ProjectLibraries:
    directory: str
    libraries: Sequence[Library]
    assessments: Sequence[Assessment]
    machines: Sequence[Machine]

    def has_stand_in(self, library: Library) -> bool:
        """Whether a file is never loaded, as another build of the same module is there for each machine."""
        others = [other for other in self.libraries if _module(other) == _module(library)]
        return all(
            not self._is_meant_for(library, machine) and any(self._is_meant_for(other, machine) for other in others)
            for machine in self.machines
        )

    def _is_meant_for(self, library: Library, machine: Machine) -> bool:
        stacks = self._stacks(library, machine)
        pythons = {stack.python for stack in stacks} or {machine.python or machine.active_python}
        tag = compiled.python_tag(library.name)
        return library.platform in ("", machine.platform) and (not tag or tag in pythons or pythons == {""})

    def judge(self, copies: Sequence[Library]) -> Iterator[Finding]:
        """One finding for a file and its copies under `build/`."""
        stale = {
            (library, machine): found
            for library in sorted(copies, key=lambda library: bool(_output_folder(library.path)))
            for machine in self.machines
            if (found := self._obstacles(library, machine))
        }
        if stale:
            (library, _), found = max(stale.items(), key=lambda item: any(obstacle.sure for obstacle in item[1]))
            names = dict.fromkeys(str(machine) for _, machine in stale if machine.gpus)
            help = self._help(library, [library.path for library, _ in stale])
            yield replace(_finding(library, found), help=help, machine="; ".join(names) or None)
        elif (library := copies[0]).groups and not any(machine.gpus for machine in self.machines):
            note = _note(library.path, f"there is no GPU to judge against; {library.path} holds {library.groups[0]}")
            yield replace(note, code=no_target.CODE, undecided=True, help="name a target, as in `--gpu a100`")
        elif library.groups and not self.assessments:
            yield _note(library.path, f"{library.path} suits the target: it holds {library.groups[0]}")

    def _obstacles(self, library: Library, machine: Machine) -> list[Obstacle]:
        found = obstacles(library, machine, self._stacks(library, machine))
        # setuptools keeps a folder for each platform and Python, and does not look into the others.
        idle = _output_folder(library.path) and any(obstacle.foreign for obstacle in found)
        if idle or not (library.groups or library.links):
            return [replace(obstacle, sure=False) for obstacle in found]
        return found

    def _stacks(self, library: Library, machine: Machine) -> list[Stack]:
        """Those of the specs nearest above the file that name a GPU package; failing that, of all."""
        trials = [
            (os.path.abspath(os.path.dirname(assessment.spec.path)), trial.stack)
            for assessment in self.assessments
            for trial in assessment.trials
            if trial.machine == machine
        ]
        trials = [(folder, stack) for folder, stack in trials if stack.packages or stack.image] or trials
        above = [folder for folder, _ in trials if os.path.abspath(library.path).startswith(os.path.join(folder, ""))]
        return [stack for folder, stack in trials if not above or folder == max(above, key=len)]

    def root(self, library: Library) -> str:
        """The nearest folder above a file that pip can build; empty without one."""
        for folder in _parents(library.path):
            if any(os.path.isfile(os.path.join(folder, name)) for name in _PIP_PROJECT):
                return folder
            if folder == self.directory:
                break
        return ""

    def _help(self, library: Library, paths: Sequence[str]) -> str:
        import shlex

        root = self.root(library)
        doomed = sorted({*map(self._product, paths), *_outputs(root)})
        remove = shlex.join(["rm", "-r", *map(_as_argument, doomed)])
        value = self._arch_list(library)
        setting = f"{arch_list.VARIABLE}={shlex.quote(value)} " if value else ""
        if not root:
            return f"`{remove}`, then build it again from its source" + (f" with `{setting.strip()}`" if value else "")
        return f"`{remove}`, then `{setting}pip install --no-build-isolation -e {shlex.quote(_as_argument(root))}`"

    def _product(self, path: str) -> str:
        """A file, or the folder that was made with it; never the audited directory or one above."""
        folder = _output_folder(path)
        return path if not folder or os.path.join(self.directory, "").startswith(os.path.join(folder, "")) else folder

    def _arch_list(self, library: Library) -> str:
        """For every GPU of the target, in values that the environment's torch and nvcc accept."""
        stacks = [stack for machine in self.machines for stack in self._stacks(library, machine)]
        packages = (package for stack in stacks for package in stack.packages.values())
        torch = next((package for package in packages if "builds-extensions" in package.kind.traits), None)
        nvcc = next((copy.version for stack in stacks for copy in stack.copies("nvcc")), torch.cuda if torch else "")
        gpus = sorted({gpu.arch for machine in self.machines for gpu in machine.gpus})
        own_torch = torch and not (torch.build and torch.build.origin == "image")
        wanted = library.groups or library.links
        version = torch.version if torch and own_torch else ""
        return arch_list.serving(gpus, nvcc if "." in nvcc else "", version) if wanted else ""


def _finding(library: Library, found: Sequence[Obstacle]) -> Finding:
    ranked = [obstacle for obstacle in found if obstacle.sure] or found
    return Finding(
        code=CODE,
        severity="error" if ranked[0].sure else "warning",
        message=f"{library.path} " + "; it also ".join(obstacle.cause for obstacle in ranked),
        package=library.name.partition(".")[0],
        span=Span(library.path, 0, 0, 0, 0),
        symptom=ranked[0].symptom,
        evidence=tuple(Evidence(f"it {each.claim}", "measured", f"headers of {library.path}") for each in ranked),
    )


def _module(library: Library) -> str:
    """The path without its tags, and without the folder that setuptools names after them."""
    output = _output_folder(library.path)
    path = library.path.replace(output, os.path.dirname(output), 1) if output else library.path
    return os.path.join(os.path.dirname(path), library.name.partition(".")[0])


def _parents(path: str) -> Iterator[str]:
    while (parent := os.path.dirname(path)) != path:
        yield parent or "."
        path = parent


def _output_folder(path: str) -> str:
    """The egg or the `build/lib.*` that holds a file: a folder that a build made whole."""
    names = ((folder, os.path.basename(folder)) for folder in _parents(path))
    return next((folder for folder, name in names if name.endswith(".egg") or _SETUPTOOLS_OUTPUT.fullmatch(name)), "")


def _outputs(root: str) -> list[str]:
    """What setuptools would use again. The rest of `build/` may be the user's own."""
    build = os.path.normpath(os.path.join(root, "build"))
    try:
        names = os.listdir(build) if root else []
    except OSError:
        return []
    return [os.path.join(build, name) for name in names if _SETUPTOOLS_OUTPUT.fullmatch(name)]


def _as_argument(path: str) -> str:
    """Spelt so that no command takes it for an option, nor pip for a name."""
    return path if os.path.isabs(path) or path.partition(os.sep)[0] in (".", "..") else os.path.join(".", path)
