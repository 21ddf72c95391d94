"""The one directory walker. It stays inside the tree and gives only regular files, so that reading one cannot hang."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Collection, Iterator
from itertools import islice

from envsolve.model.errors import InputError
from envsolve.model.machine import ENVIRONMENT_MARKS

_TOOL_FOLDERS = frozenset({"__pycache__", "node_modules", "site-packages", "dist-packages", "htmlcov"})
_DATA_FOLDERS = frozenset({"data", "dataset", "datasets", "checkpoints", "logs", "mlruns", "outputs", "runs", "wandb"})


def is_project_folder(path: str) -> bool:
    """Whether a folder may hold the project's own files: it is not hidden, made by a tool, or full of data."""
    name = os.path.basename(path).lower()
    if name in _DATA_FOLDERS:
        return _holds_python(path)
    return not (name in _TOOL_FOLDERS or name.startswith(".") or name.endswith((".egg-info", ".dist-info")))


def _holds_python(folder: str) -> bool:
    """A folder of data can be huge, so only the start of its listing is looked at."""
    try:
        with os.scandir(folder) as listing:
            return any(entry.name.endswith(".py") for entry in islice(listing, 200))
    except OSError:
        return False


def files(
    root: str,
    wanted: Callable[[str], object],
    *,
    enter: Callable[[str], object] = is_project_folder,
    boundaries: Collection[str] = ENVIRONMENT_MARKS,
    on_error: Callable[[InputError], object] | None = None,
) -> Iterator[str]:
    """The paths of the files whose names are `wanted`: the shallowest first, then by name.

    `enter` is asked with each subfolder's path. A subfolder that holds one of the names in `boundaries` is left out;
    by default these mark an installed environment. A link to a folder is never followed, and a link to a file is given
    only if the file lies in the tree. `on_error` hears of each folder that cannot be listed.
    """
    root = root or "."
    folders = deque([root])
    while folders:
        folder = folders.popleft()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            if on_error:
                on_error(InputError(f"cannot be read: {error.strerror}", folder))
            continue
        if folder != root and any(entry.name in boundaries for entry in entries):
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if enter(entry.path):
                    folders.append(entry.path)
            elif wanted(entry.name) and (entry.is_file(follow_symlinks=False) or holds_file(root, entry.path)):
                yield os.path.normpath(entry.path)


def is_within(root: str, path: str) -> bool:
    """Whether a path is the root or lies under it, once links are resolved."""
    return os.path.join(os.path.realpath(path), "").startswith(os.path.join(os.path.realpath(root or "."), ""))


def holds_file(root: str, path: str) -> bool:
    """Whether a path leads to a regular file in the tree."""
    return os.path.isfile(path) and is_within(root, path)
