"""Putting changed documents on disk: all of them or none, and never at the cost of the old content."""

from __future__ import annotations

import os
import stat
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import count

from envsolve.model.errors import InputError
from envsolve.model.text import Document


@dataclass(frozen=True, slots=True)
class _File:
    path: str
    real: str
    """Where symbolic links lead."""
    old: bytes
    new: bytes
    status: os.stat_result


def write(originals: Mapping[str, Document], changed: Mapping[str, Document]) -> list[str]:
    """Replace files with their changed documents, and return the backups made. InputError leaves all as it was.

    A file gets a backup, `NAME.bak` or the first free `NAME.N.bak`, unless git holds its old content.
    """
    files = _distinct([_checked(originals[path], document) for path, document in changed.items()])
    backups: list[str] = []
    path = ""
    try:
        # `undo` runs last to first, so a backup goes only after its file has the old content again.
        with ExitStack() as temporaries, ExitStack() as undo:
            staged = []
            for file in files:
                path = file.path
                new, old = (_stage(file.real, data, file.status, temporaries) for data in (file.new, file.old))
                backup = "" if _in_git(file.real) else _back_up(file)
                if backup:
                    backups.append(backup)
                    undo.callback(_discard_backup, backup, file)
                staged.append((file, new, old))
            for file, new, old in staged:
                path = file.path
                _require_unchanged(file.path, file.real, file.old)
                os.replace(new, file.real)
                undo.callback(os.replace, old, file.real)
            undo.pop_all()
    except OSError as error:
        raise _unwritable(path, error) from None
    return backups


def write_new(path: str, document: Document) -> list[str]:
    """Write a document under another name. A file already there is replaced as `write` would, backup included."""
    real = os.path.realpath(path)
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                present = Document(path, file.read().decode("latin-1"), "latin-1")
            return [] if present.encode() == document.encode() else write({path: present}, {path: document})
        if os.path.exists(path):  # A pipe or a terminal, which takes the text as it comes.
            with open(path, "wb") as stream:
                stream.write(document.encode())
            return []
        with ExitStack() as temporaries:
            os.replace(_stage(real, document.encode(), None, temporaries), real)
    except OSError as error:
        raise _unwritable(path, error) from None
    return []


def _checked(original: Document, document: Document) -> _File:
    path, real = original.path, os.path.realpath(original.path)
    if not os.path.isfile(real):
        raise InputError("not a file that can be rewritten; use --output", path)
    try:
        _require_unchanged(path, real, original.encode())
        status = os.stat(real)
    except OSError as error:
        raise _unwritable(path, error) from None
    if not os.access(real, os.W_OK):
        raise InputError("is read-only; use --output", path)
    return _File(path, real, original.encode(), document.encode(), status)


def _distinct(files: list[_File]) -> list[_File]:
    by_target: dict[str, _File] = {}
    for file in files:
        first = by_target.setdefault(file.real, file)
        if first.new != file.new:
            raise InputError(f"is the same file as {first.path}, and the changes to the two differ", file.path)
    return list(by_target.values())


def _require_unchanged(path: str, real: str, expected: bytes) -> None:
    with open(real, "rb") as file:
        if file.read(len(expected) + 1) != expected:
            raise InputError("has changed since it was read, so nothing was written", path)


def _stage(real: str, data: bytes, status: os.stat_result | None, temporaries: ExitStack) -> str:
    """A finished copy beside the file, ready to be renamed over it."""
    descriptor, temporary = tempfile.mkstemp(prefix=".envsolve-", dir=os.path.dirname(real))
    temporaries.callback(_remove, temporary)
    _fill(descriptor, temporary, data, status)
    return temporary


def _fill(descriptor: int, path: str, data: bytes, status: os.stat_result | None) -> None:
    with open(descriptor, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(descriptor)
    if status and hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(path, status.st_uid, status.st_gid)
    os.chmod(path, stat.S_IMODE(status.st_mode) if status else _default_mode())


def _default_mode() -> int:
    mask = os.umask(0o077)
    os.umask(mask)
    return 0o666 & ~mask


def _back_up(file: _File) -> str:
    names = (f"{file.path}.{number}.bak" if number else f"{file.path}.bak" for number in count())
    name = next(name for name in names if not os.path.lexists(name))
    descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), 0o600)
    try:
        _fill(descriptor, name, file.old, file.status)
    except OSError:
        _remove(name)
        raise
    return name


def _discard_backup(backup: str, file: _File) -> None:
    with suppress(OSError, InputError):
        _require_unchanged(file.path, file.real, file.old)
        os.unlink(backup)


def _in_git(real: str) -> bool:
    """Whether git's index holds this very content. Its filters are not run, since a repository can name any program."""
    folder, name = os.path.split(real)
    command = ["git", "-C", folder, "-c", "core.fsmonitor=false", "cat-file", "blob", f":./{name}"]
    try:
        stored = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return False
    with open(real, "rb") as file:
        return file.read() == stored


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


def _unwritable(path: str, error: OSError) -> InputError:
    return InputError(f"cannot be written: {error.strerror or error}", path)
