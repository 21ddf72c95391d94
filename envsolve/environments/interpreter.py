"""Finding the interpreter of the environment under test."""

from __future__ import annotations

import os
import shutil

from envsolve.model.errors import InputError

_PLACES = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")


def find(prefix_or_python: str | None) -> str:
    """The absolute path of an environment's Python; by default the active environment's.

    Links are not followed: a virtual environment's `python` leads out of it.
    """
    if prefix_or_python is None:
        return _active()
    path = os.path.expanduser(prefix_or_python)
    if os.path.isdir(path):
        return _within(path, path)
    if found := shutil.which(path):
        return os.path.abspath(found)
    if os.path.exists(path):
        raise InputError("is neither an environment's directory nor a program", path)
    raise InputError("a link to an interpreter that is gone" if os.path.islink(path) else "no such environment", path)


def _active() -> str:
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if prefix := os.environ.get(variable):
            return _within(prefix, f"{variable}={prefix}")
    if found := shutil.which("python") or shutil.which("python3"):
        return os.path.abspath(found)
    raise InputError("no environment is active and there is no python on PATH; name one with --env")


def _within(prefix: str, place: str) -> str:
    for path in (os.path.abspath(os.path.join(prefix, name)) for name in _PLACES):
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    raise InputError("holds no Python interpreter", place)
