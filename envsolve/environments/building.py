"""Building what has no wheel: source distributions, repositories and the project itself, once the wheels are in."""

from __future__ import annotations

import filecmp
import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from envsolve.environments.installing import Installer, pip_variables, requirement
from envsolve.indexes import source_metadata
from envsolve.indexes.addresses import is_remote, local_path, locate, public
from envsolve.indexes.errors import CannotAsk
from envsolve.indexes.source_metadata import SourceMetadata
from envsolve.model import walking
from envsolve.model.spec import Pin, Step
from envsolve.model.versions import canonical
from envsolve.project.period import is_tracked
from envsolve.solvers.step_indexes import StepIndexes

_STALE = re.compile(r"\.(?:so|pyd|o|a|egg-info|egg)$|^(?:build|dist|__pycache__|\.eggs)$")
_BUILD_SCRIPTS = ("setup.py", "setup.cfg", "pyproject.toml", "CMakeLists.txt")
_SOURCES = (".py", ".pyx", ".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp")
_BUILD_SITE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "scripts", "build_site.py")
_BACKEND = ("setuptools", "wheel")
"""Taken from the build's own time even when the environment has them: a new Python comes with today's."""
_LEGACY_PIP = "pip<25.3"
"""The releases that can run `setup.py` without a build backend."""
_LEGACY_BACKEND = ('setuptools<58; python_version < "3.12"', 'wheel<0.38; python_version < "3.12"')
"""setuptools 58 dropped `use_2to3`, and 61 refuses a project that lists no packages and has several folders."""
_LARGEST_COPIED = 2**26
_FIRST_EDITABLE_BUILDS = date(2022, 9, 1)
"""setuptools can make an editable wheel from release 64 on."""


@dataclass(frozen=True, slots=True)
class SourceBuild:
    pin: Pin
    step: Step
    source: SourceMetadata | None
    """None for a repository, which is not read before it is built."""
    editable: bool = False

    @property
    def folder(self) -> str:
        """Of a project on this machine."""
        path = local_path(locate(self.pin.url, self.pin.span)) if self.pin.url and not is_remote(self.pin.url) else ""
        return path if os.path.isdir(path) else ""

    @property
    def cuda(self) -> bool:
        return self.pin.compiles or bool(self.source and self.source.cuda)

    @property
    def line(self) -> str:
        """As a requirements file says it."""
        if self.folder:
            return "-e " * self.editable + Path(self.folder).as_uri()
        return requirement(self.pin)

    def __str__(self) -> str:
        if self.folder:
            return self.pin.name or os.path.basename(self.folder)
        return f"{self.pin.name} {self.pin.exact}".strip() or public(self.pin.url)


def local_source(folder: str) -> SourceMetadata:
    names = [os.path.relpath(path, folder) for path in walking.files(folder, lambda name: name.endswith(".cu"))]
    scripts = (Path(folder, name) for name in ("setup.py", "pyproject.toml", "CMakeLists.txt"))
    texts = {path.name: path.read_bytes() for path in scripts if path.is_file()}
    return source_metadata.read({**dict.fromkeys(names, b""), **texts})


class Builder:
    def __init__(self, installer: Installer, installed: Mapping[str, str], framework_day: str = "") -> None:
        """`installed` has the packages' versions. A CUDA build gets the tools of its framework's day."""
        self._framework_day = date.fromisoformat(framework_day) if framework_day else None
        self._installer, self._installed = installer, installed

    def build(self, build: SourceBuild, variables: Mapping[str, str] = {}, limit: float | None = None) -> str:
        """Build and install. Gives a log when every attempt fails, and else nothing."""
        installer = self._installer
        indexes = StepIndexes.of(build.step, installer.options)
        line = self._clean_copy(build) if build.folder and not build.editable else build.line
        flags = ["--no-deps"] if build.folder or (build.source and build.source.requires) else self._holding()
        # uv keeps a built wheel whatever torch and GPU it was built for.
        flags += ["--no-cache" if installer.by_uv else "--no-cache-dir"] * bool(variables)
        path = [os.path.dirname(installer.python), os.environ.get("PATH", "")]
        path[:0] = [os.path.join(variables["CUDA_HOME"], "bin")] if "CUDA_HOME" in variables else []
        # setuptools runs pip for `setup_requires`, and some build scripts fetch a wheel unless they are told not to.
        settings = {**pip_variables(indexes), **build.step.variables, **variables, "PATH": os.pathsep.join(path)}
        if build.source and (installer.options.sources or installer.options.wheelhouse):
            settings |= dict.fromkeys(build.source.force_build, "TRUE")
        settings = {name: value for name, value in settings.items() if not name.startswith("UV_")}
        logs = []
        for own_flags, own_settings in self._attempts(build, indexes, settings):
            try:
                logs.append(installer.install([line], [*flags, *own_flags], indexes, own_settings, limit))
            except CannotAsk as error:
                return str(error)
            if not logs[-1] or variables:
                return logs[-1]
        from_setup = [log for log in logs if "setuptools.build_meta" in log]
        if from_setup and self._built_as_script(build, line, flags, indexes, settings, limit):
            return ""
        return (from_setup or logs)[0]

    def _built_as_script(
        self,
        build: SourceBuild,
        line: str,
        flags: list[str],
        indexes: StepIndexes,
        settings: dict[str, str],
        limit: float | None,
    ) -> bool:
        """Old pip ran `setup.py` as the main program, with a setuptools that accepted more than today's does."""
        installer, tools = self._installer, self._tools(build)
        settings = _with_tools(settings, tools)
        flags = [*flags, "--no-build-isolation", "--no-use-pep517", "--no-cache-dir"]
        with suppress(CannotAsk):
            for wanted in ([_LEGACY_PIP, *_LEGACY_BACKEND], [_LEGACY_PIP]):
                if not installer.install(wanted, ["--target", tools, "--only-binary", ":all:"], indexes):
                    return not installer.install([line], flags, indexes, settings, limit, by_pip=True)
        return False

    def _tools(self, build: SourceBuild) -> str:
        """The folder for what a build needs and the environment should not keep."""
        return os.path.join(self._installer.scratch, re.sub(r"\W", "-", f"tools-{build}"))

    def needs_environment(self, build: SourceBuild) -> bool:
        """Whether the build script uses a package that it does not ask for, or a framework, whose release matters."""
        asked = set(map(_name, build.source.build_requires)) if build.source else set()
        used = set(map(canonical, build.source.setup_imports)) if build.source else set()
        roles = (self._installer.options.matrix.role(name, "pip") for name in asked & self._installed.keys())
        return build.cuda or bool((used - asked) & self._installed.keys()) or any(own and own.computes for own in roles)

    def _attempts(
        self, build: SourceBuild, indexes: StepIndexes, settings: dict[str, str]
    ) -> Iterator[tuple[list[str], dict[str, str]]]:
        """Isolated with the build tools of the project's time, then in the environment, then with today's tools."""
        isolated = not self.needs_environment(build)
        if isolated:
            yield self._cutoff(build), settings
        tools = self._tools(build)
        wanted = [*(build.source.build_requires if build.source else _BACKEND), *["ninja"] * build.cuda]
        lines = [text for text in wanted if _name(text) in _BACKEND or _name(text) not in self._installed]
        flags = ["--target", tools, "--only-binary", ":all:"]
        for own in (lines, [text for text in lines if text != "ninja"]):
            if any(not self._installer.install(own, flags + each, indexes) for each in (self._cutoff(build), [])):
                break
        os.makedirs(tools, exist_ok=True)
        if "TORCH_CUDA_ARCH_LIST" in settings and "CUDA_HOME" in settings:
            shutil.copy(_BUILD_SITE, os.path.join(tools, "sitecustomize.py"))
        yield ["--no-build-isolation"], _with_tools(settings, tools)
        if isolated and self._cutoff(build):
            yield [], settings

    def _cutoff(self, build: SourceBuild) -> list[str]:
        """A day by which this release and this Python's build tools were out."""
        options = self._installer.options
        day = (self._framework_day if build.cuda else None) or options.prefer or options.as_of
        if not day or not self._installer.by_uv or options.wheelhouse:
            return []
        own = [f"--exclude-newer-package={build.pin.name}=false"] if build.pin.name and not build.pin.url else []
        return [f"--exclude-newer={max(day, _FIRST_EDITABLE_BUILDS)}T23:59:59Z", *own]

    def _holding(self) -> list[str]:
        """Flags that let a build bring the requirements that it declares only now, and move nothing else."""
        path = os.path.join(self._installer.scratch, "constraints.txt")
        Path(path).write_text("".join(f"{name}=={version}\n" for name, version in self._installed.items()), "utf-8")
        return ["--constraint", path]

    def _clean_copy(self, build: SourceBuild) -> str:
        """The build runs in a copy without earlier output, which may have been compiled for another GPU."""
        copy = os.path.join(self._installer.scratch, "sources", os.path.basename(build.folder))
        shutil.rmtree(copy, ignore_errors=True)

        def ignored(folder: str, names: list[str]) -> list[str]:
            return [name for name in names if self._is_left_out(os.path.join(folder, name), build)]

        shutil.copytree(build.folder, copy, symlinks=True, ignore=ignored)
        return Path(copy).as_uri()

    def _is_left_out(self, path: str, build: SourceBuild) -> bool:
        name = os.path.basename(path)
        if os.path.islink(path):
            return False
        if os.path.isdir(path):
            environment = path == self._installer.prefix or os.path.exists(os.path.join(path, "pyvenv.cfg"))
            is_package = os.path.exists(os.path.join(path, "__init__.py"))
            at_top = os.path.dirname(path) == build.folder and name != ".git"
            return (
                environment
                or (at_top and not walking.is_project_folder(path))
                or (bool(_STALE.search(name)) and not is_package)
            )
        vendored = name.startswith("lib") and ".cpython-" not in name
        stale = build.cuda and _STALE.search(name) and not vendored
        return bool(stale) or not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_COPIED


def _with_tools(settings: dict[str, str], tools: str) -> dict[str, str]:
    """The variables with which a build finds the modules and programs in a folder of tools."""
    return {**settings, "PYTHONPATH": tools, "PATH": os.pathsep.join([settings["PATH"], os.path.join(tools, "bin")])}


def cause(log: str) -> str:
    """The line of a failed build's log that tells most."""
    errors = re.findall(r"(?im)^.*\b(?:fatal error|error|ld|\w+Error)\b ?:.*", log)
    telling = [
        own for own in errors if not re.search(r"(?i)failed to (?:build|download)|exit status|build backend", own)
    ]
    return " ".join((telling or errors or log.strip().splitlines()[-1:])[0].split())[-300:]


def fingerprint(build: SourceBuild) -> str:
    """Changes when a project on this machine must be built again. An editable one follows its sources by itself."""
    wanted = _BUILD_SCRIPTS if build.editable else (*_BUILD_SCRIPTS, *_SOURCES)
    paths = (
        walking.files(build.folder, lambda name: name.endswith(wanted), enter=_is_source_folder) if build.folder else ()
    )
    return hashlib.sha256(ascii([(path, os.stat(path).st_mtime_ns) for path in paths]).encode()).hexdigest()


def words(folder: str) -> set[str]:
    """The names that a project's modules may have: those of its files, and any word in its build scripts."""
    paths = list(walking.files(folder, lambda name: name.endswith((".py", *_BUILD_SCRIPTS)), enter=_is_source_folder))
    scripts = (Path(path).read_text("utf-8", "replace") for path in paths if path.endswith(_BUILD_SCRIPTS))
    return set(re.findall(r"\w+", " ".join([*(os.path.relpath(path, folder) for path in paths), *scripts])))


def has_tracked_metadata(folder: str) -> bool:
    """An editable install would rewrite it."""
    return any(
        is_tracked(str(path)) for pattern in ("*.egg-info", "*/*.egg-info") for path in Path(folder).glob(pattern)
    )


def _is_source_folder(path: str) -> bool:
    return walking.is_project_folder(path) and not os.path.exists(os.path.join(path, ".envsolve"))


def libraries(distribution: metadata.Distribution) -> dict[str, str]:
    """An installed distribution's compiled modules: the full path of each, by its path in site-packages."""
    compiled = (file for file in distribution.files or () if file.suffix in (".so", ".pyd"))
    return {file.as_posix(): str(distribution.locate_file(file)) for file in compiled}


def place_beside_sources(folder: str, built: Mapping[str, str]) -> list[str]:
    """Put a project's fresh modules where Python finds them when it is run from the project's folder.

    Gives the stale ones that git tracks. Those are not touched, and go on hiding the fresh ones.
    """
    kept = []
    for name, library in built.items():
        for root in (folder, os.path.join(folder, "src")):
            beside = Path(root, name)
            hiding = beside.exists() or beside.with_name(beside.name.partition(".")[0] + beside.suffix).exists()
            if not walking.is_within(folder, str(beside.parent)) or not (
                hiding or ("/" in name and beside.parent.is_dir())
            ):
                continue
            if beside.is_file() and filecmp.cmp(library, beside, shallow=False):
                continue
            if beside.exists() and is_tracked(str(beside)):
                kept.append(str(beside))
            else:
                beside.unlink(missing_ok=True)
                shutil.copy(library, beside)
    return kept


def _name(text: str) -> str:
    return canonical(Requirement(text).name)
