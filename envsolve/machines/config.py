"""A project's settings: the nearest `envsolve.toml`, or `[tool.envsolve]` in a `pyproject.toml`."""

import os
import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, NoReturn

from envsolve.machines.request import TargetRequest
from envsolve.machines.text import read_text
from envsolve.model.errors import InputError

VERSION = 1
_MAX_BYTES = 4 * 2**20
_KEYS = (
    "version",
    "gpu",
    "driver",
    "platform",
    "python-version",
    "machine",
    "this-image",
    "ignore",
    "fail-on",
    "allow-undecided",
    "installer",
    "matrix",
    "glibc",
    "exclude",
    "cpu-only",
)
_LONGEST_VALUE = 4096
_LARGEST_NUMBER = 10**9
_MOST_VALUES = 10_000


class Config(NamedTuple):
    """Empty values were not set. Paths count from the file's directory there, and from the current one here."""

    path: str = ""
    target: TargetRequest = TargetRequest()
    ignore: tuple[str, ...] = ()
    fail_on: str = ""
    allow_undecided: bool = False
    installer: str = ""
    matrix: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    cpu_only: tuple[str, ...] = ()

    def excludes(self, path: str) -> bool:
        return self._matches(path, self.exclude)

    def is_cpu_only(self, path: str) -> bool:
        return self._matches(path, self.cpu_only)

    def _matches(self, path: str, globs: tuple[str, ...]) -> bool:
        """Whether a glob fits the path or a folder above it. A glob with no `/` fits a name at any depth."""
        if not globs:
            return False
        folder = os.path.join(os.path.abspath(os.path.dirname(self.path)), "")
        if not os.path.abspath(path).startswith(folder):
            return False
        names = os.path.abspath(path).removeprefix(folder).split(os.sep)
        paths = ["/".join(names[: end + 1]) for end in range(len(names))]
        for glob in (glob.rstrip("/") for glob in globs):
            anchored = glob.removeprefix("./").removeprefix("/")
            patterns = {anchored, anchored.replace("**/", "")}
            subjects = paths if "/" in glob else names
            if any(fnmatchcase(subject, pattern) for subject in subjects for pattern in patterns):
                return True
        return False


def load(directory: str = ".") -> Config:
    """The settings that hold in a directory: its own, or those of the nearest parent that has any."""
    for folder in _upwards(directory):
        path = os.path.join(folder, "envsolve.toml")
        if os.path.isfile(path):
            path = _shortest(path)
            text = read_text(path, _MAX_BYTES)
            return _SettingsTable(path, text, _parse(path, text)).config()
        path = os.path.join(folder, "pyproject.toml")
        if os.path.isfile(path) and (config := _from_pyproject(_shortest(path))):
            return config
    return Config()


def _upwards(directory: str) -> Iterator[str]:
    folder, child = os.path.abspath(directory), ""
    while folder != child:
        yield folder
        folder, child = os.path.dirname(folder), folder


def _shortest(path: str) -> str:
    try:
        return min(os.path.relpath(path), path, key=len)
    except ValueError:  # On another Windows drive.
        return path


def _from_pyproject(path: str) -> Config | None:
    try:
        text = read_text(path, _MAX_BYTES)
    except InputError:  # Nothing says that it is meant for us.
        return None
    if "envsolve" not in text or not re.search(r"""(?m)(tool["' ]*\.|^)["' \t]*envsolve["' ]*[.=\]]""", text):
        return None
    tools = _parse(path, text).get("tool")
    if not isinstance(tools, dict) or "envsolve" not in tools:
        return None
    if not isinstance(tools["envsolve"], dict):
        raise InputError("tool.envsolve must be a table", path)
    return _SettingsTable(path, text, tools["envsolve"], max(text.find("[tool.envsolve"), 0)).config()


def _parse(path: str, text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return dict(tomllib.loads(text))
    except RecursionError:
        raise InputError("nested too deeply", path) from None
    except ValueError as error:
        place = re.search(r" \(at line (\d+), column \d+\)", str(error))
        cause = str(error).replace(place[0], "") if place else error
        raise InputError(f"not valid TOML: {cause}", path, int(place[1]) if place else None) from None


class _SettingsTable(NamedTuple):
    """The settings as parsed, with the text that gives an error its line."""

    path: str
    text: str
    values: dict[str, Any]
    start: int = 0

    def config(self) -> Config:
        self._check_version()
        self._check_keys()
        target = TargetRequest(
            gpus=self._strings("gpu"),
            drivers=self._strings("driver"),
            platform=",".join(self._strings("platform")),
            python=self._string("python-version"),
            machine_files=self._paths("machine"),
            this_image=self._boolean("this-image"),
            glibc=self._string("glibc"),
        )
        return Config(
            self.path,
            target,
            ignore=self._strings("ignore"),
            fail_on=self._string("fail-on", ("error", "warning")),
            allow_undecided=bool(self._boolean("allow-undecided")),
            installer=self._string("installer", ("pip", "uv", "poetry", "conda")),
            matrix=self._paths("matrix"),
            exclude=self._strings("exclude"),
            cpu_only=self._strings("cpu-only"),
        )

    def _check_version(self) -> None:
        version = self.values.get("version", VERSION)
        if type(version) is not int or not 1 <= version < _LARGEST_NUMBER:
            self._refuse("version", f"version must be a whole number, such as {VERSION}")
        if version > VERSION:
            self._refuse("version", f"format version {version} is newer than this envsolve reads; upgrade envsolve")

    def _check_keys(self) -> None:
        for key in self.values:
            if key not in _KEYS:
                from difflib import get_close_matches

                close = get_close_matches(key[:40].lower(), _KEYS, n=1)
                hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(_KEYS)}"
                self._refuse(key, f"unknown key {key[:40]!r}; {hint}")

    def _string(self, key: str, choices: tuple[str, ...] = ()) -> str:
        value = self._as_text(key, self.values.get(key, ""), "a string")
        if value and choices and value not in choices:
            self._refuse(key, f"{key} must be one of {', '.join(choices)}, not {value[:40]!r}")
        return value

    def _strings(self, key: str) -> tuple[str, ...]:
        value = self.values.get(key, [])
        items = value if isinstance(value, list) else [value]
        if len(items) > _MOST_VALUES:
            self._refuse(key, f"{key} has more than the limit of {_MOST_VALUES:,} values")
        return tuple(filter(None, (self._as_text(key, item, "a string or a list of strings") for item in items)))

    def _as_text(self, key: str, value: object, wanted: str) -> str:
        if not isinstance(value, str) and not (type(value) is int and key in ("gpu", "driver")):
            why = "; put it in quotes, as TOML reads 3.10 as 3.1" if isinstance(value, float) else ""
            self._refuse(key, f"{key} must be {wanted}{why}")
        if abs(value) > _LARGEST_NUMBER if isinstance(value, int) else len(value) > _LONGEST_VALUE:
            self._refuse(key, f"{key} has a value that is far too long")
        if "\0" in str(value):
            self._refuse(key, f"{key} has a NUL character")
        return str(value).strip()

    def _paths(self, key: str) -> tuple[str, ...]:
        folder = os.path.dirname(self.path)
        return tuple(os.path.join(folder, os.path.expanduser(path)) for path in self._strings(key))

    def _boolean(self, key: str) -> bool | None:
        value = self.values.get(key)
        if value is not None and not isinstance(value, bool):
            self._refuse(key, f"{key} must be true or false")
        return value

    def _refuse(self, key: str, cause: str) -> NoReturn:
        name = re.escape(key[:_LONGEST_VALUE])
        found = re.compile(rf"""(?m)^[ \t\["']*{name}["' \t]*[=.\]]""").search(self.text, self.start)
        raise InputError(cause, self.path, self.text.count("\n", 0, found.start()) + 1 if found else None)
