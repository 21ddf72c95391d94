"""Putting changed documents on disk: all of them or none, and never at the cost of the old content."""

from __future__ import annotations

import os
import signal
import stat
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from envsolve.model.errors import InputError
from envsolve.model.text import Document


@dataclass(frozen=True, slots=True)
class _FileToWrite:
    path: str
    real: str
    """Where symbolic links lead."""
    old: bytes | None
    """None for a file that does not exist yet."""
    new: bytes
    status: os.stat_result | None


def write(
    originals: Mapping[str, Document], changed: Mapping[str, Document], new: Sequence[Document] = ()
) -> list[str]:
    """Replace files with their changed documents, write the `new` ones, and return the backups made.

    InputError leaves all as it was. A file that is replaced gets a backup, `NAME.bak` or the first free `NAME.N.bak`,
    unless git holds its old content.
    """
    streams = [document for document in new if os.path.exists(document.path) and not os.path.isfile(document.path)]
    planned = [_checked(originals[path].path, originals[path].encode(), document) for path, document in changed.items()]
    planned += (_planned(document) for document in new if document not in streams)
    files = [file for file in _distinct(planned) if file.new != file.old]
    for document in streams:  # A pipe or a terminal takes the text as it comes.
        with _naming(document.path), open(document.path, "wb") as stream:
            stream.write(document.encode())
    unsaved = [file for file in files if file.old is not None and not _in_git(file.real, file.old)]
    backups: list[str] = []
    # `undo` runs last to first, so a backup goes only after its file has the old content again.
    with _signals_deferred(), ExitStack() as temporaries, ExitStack() as undo:
        staged = []
        for file in files:
            with _naming(file.path):
                fresh = _stage(file.real, file.new, file.status, temporaries)
                old = "" if file.old is None else _stage(file.real, file.old, file.status, temporaries)
                if file in unsaved:
                    backups.append(_back_up(file))
                    undo.callback(_discard_backup, backups[-1], file)
            staged.append((file, fresh, old))
        for file, fresh, old in staged:
            with _naming(file.path):
                _require_unchanged(file.path, file.real, file.old)
                os.replace(fresh, file.real)
            undo.callback(partial(os.replace, old) if old else _remove, file.real)
        undo.pop_all()
    return backups


def write_new(path: str, document: Document) -> list[str]:
    """Write one document under another name."""
    return write({}, {}, [replace(document, path=path)])


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """A request to stop takes effect once every file is whole and no temporary one is left."""
    received: list[int] = []
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    before = {number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        for number in dict.fromkeys(received):
            signal.raise_signal(number)


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}", path) from None


def _planned(document: Document) -> _FileToWrite:
    path = document.path
    if not os.path.isfile(path):
        return _FileToWrite(path, os.path.realpath(path), None, document.encode(), None)
    with _naming(path), open(path, "rb") as file:
        return _checked(path, file.read(), document)


def _checked(path: str, old: bytes, document: Document) -> _FileToWrite:
    real = os.path.realpath(path)
    if not os.path.isfile(real):
        raise InputError("not a file that can be rewritten; use --output", path)
    with _naming(path):
        _require_unchanged(path, real, old)
        status = os.stat(real)
    if not os.access(real, os.W_OK):
        raise InputError("is read-only; use --output", path)
    return _FileToWrite(path, real, old, document.encode(), status)


def _distinct(files: list[_FileToWrite]) -> list[_FileToWrite]:
    by_target: dict[str, _FileToWrite] = {}
    for file in files:
        first = by_target.setdefault(file.real, file)
        if first.new != file.new:
            raise InputError(f"is the same file as {first.path}, and the changes to the two differ", file.path)
    return list(by_target.values())


def _require_unchanged(path: str, real: str, expected: bytes | None) -> None:
    if expected is None:
        return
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


def _back_up(file: _FileToWrite) -> str:
    names = (f"{file.path}.{number}.bak" if number else f"{file.path}.bak" for number in count())
    name = next(name for name in names if not os.path.lexists(name))
    descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), 0o600)
    try:
        _fill(descriptor, name, file.old or b"", file.status)
    except OSError:
        _remove(name)
        raise
    return name


def _discard_backup(backup: str, file: _FileToWrite) -> None:
    with suppress(OSError, InputError):
        _require_unchanged(file.path, file.real, file.old)
        os.unlink(backup)


def _in_git(real: str, content: bytes) -> bool:
    """Whether git's index holds this very content. Its filters are not run, since a repository can name any program."""
    folder, name = os.path.split(real)
    command = ["git", "-C", folder, "-c", "core.fsmonitor=false", "cat-file", "blob", f":./{name}"]
    try:
        stored = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return False
    return content == stored


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
