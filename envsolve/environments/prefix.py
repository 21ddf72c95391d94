"""The folder that `create` fills, and the record by which it knows its own work."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from glob import escape, glob
from importlib import metadata
from pathlib import Path
from typing import Any

from envsolve.model.errors import InputError
from envsolve.model.versions import canonical

_OWN = ".envsolve"
_SCHEMA = 1
_SETTINGS_START = "\n# Set by envsolve\n"
_ACTIVATE = """\
export CONDA_PREFIX={prefix}
export PATH="$CONDA_PREFIX/bin:$PATH"
for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do [ -f "$script" ] && . "$script"; done
unset script
"""


class Prefix:
    def __init__(self, path: str) -> None:
        """Raises InputError for a folder that holds anything but an environment from `create`."""
        self.path = os.path.abspath(os.path.expanduser(path))
        self.record: dict[str, Any] = {}
        if os.path.lexists(self.path) and not os.path.isdir(self.path):
            raise InputError("is not a directory; name a new or empty one", path)
        try:
            with suppress(FileNotFoundError, ValueError), open(self.own("state.json"), encoding="utf-8") as file:
                self.record = stored if isinstance(stored := json.load(file), dict) else {}
            held = set(os.listdir(self.path)) - {_OWN} if os.path.isdir(self.path) else ()
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", path) from None
        if held and self.record.get("schema") != _SCHEMA:
            raise InputError(
                "holds files that `envsolve create` did not put there; name a new or empty directory", path
            )

    def own(self, name: str) -> str:
        return os.path.join(self.path, _OWN, name)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out. If the body raises, a folder that this run began is left as it was found."""
        existed, used = os.path.isdir(self.path), bool(self.record)
        try:
            os.makedirs(self.own(""), exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot be made: {error.strerror}", self.path) from None
        with _locked(self.own("")):
            try:
                yield
            except BaseException:
                if not used:
                    self.clear(everything=True)
                    if not existed:
                        with suppress(OSError):
                            os.rmdir(self.path)
                raise

    def note(self, **values: object) -> None:
        self.record = {**self.record, "schema": _SCHEMA, **json.loads(json.dumps(values))}
        self.write(self.own("state.json"), json.dumps(self.record, indent=1))

    def unfinished(self) -> None:
        """Before anything changes: until it is ready again, the folder has no lock and says that it is unfinished."""
        self.note(status="unfinished")
        for path in glob(os.path.join(escape(self.own("")), "lock*")):
            os.remove(path)

    def clear(self, everything: bool = False) -> None:
        """Empty it for another Python. What the user has added at the top stays."""
        for name in os.listdir(self.path):
            if name == _OWN and not everything:
                continue
            if everything or name in self.record.get("entries", [name]):
                path = os.path.join(self.path, name)
                shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.remove(path)

    def sites(self) -> list[str]:
        """Its `site-packages` folders."""
        patterns = ("lib/python*/site-packages", "Lib/site-packages")
        return [folder for pattern in patterns for folder in glob(os.path.join(escape(self.path), pattern))]

    def installed(self) -> dict[str, metadata.Distribution]:
        found = metadata.distributions(path=self.sites())
        return {canonical(name): each for each in found if (name := each.metadata["Name"])}

    def drop_orphaned_hooks(self) -> None:
        """Replacing a conda package with a wheel can leave a `.pth` file that makes every start print a traceback."""
        for site in self.sites():
            held = {name.partition(".")[0] for name in os.listdir(site)} | sys.stdlib_module_names
            for path in Path(site).glob("*.pth"):
                if set(re.findall(r"__import__\(['\"](\w+)", path.read_text("utf-8", "replace"))) - held:
                    path.unlink()

    def activation(self, variables: Mapping[str, str]) -> str:
        """The command that activates it. A conda environment gets a script, so that it needs no conda."""
        if os.name == "nt":
            script = os.path.join(self.path, "Scripts", "activate")
            return script if os.path.isfile(script) else f"conda activate {self.path}"
        script, start = os.path.join(self.path, "bin", "activate"), _ACTIVATE.format(prefix=shlex.quote(self.path))
        with suppress(FileNotFoundError), open(script, encoding="utf-8") as file:
            start = file.read().partition(_SETTINGS_START)[0]
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        self.write(script, start + (_SETTINGS_START + exports) * bool(exports))
        return f"source {shlex.quote(script)}"

    def write(self, path: str, text: str) -> None:
        """Whole or not at all, and only when the text differs."""
        with suppress(FileNotFoundError), open(path, encoding="utf-8") as old:
            if old.read() == text:
                return
        with open(f"{path}.new", "w", encoding="utf-8") as new:
            new.write(text)
        os.replace(new.name, path)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self.path).free


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    """Windows, and file systems without locks, go unlocked."""
    if os.name == "nt":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                "another `envsolve create` is at work here", os.path.dirname(os.path.dirname(folder))
            ) from None
        except OSError:
            pass
        yield
    finally:
        os.close(descriptor)
