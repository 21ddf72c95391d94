"""Finding the specs in a directory."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from envsolve.formats.context import decode
from envsolve.formats.recognition import by_content, is_named_like_requirements, recognise
from envsolve.model.errors import InputError
from envsolve.model.machine import ENVIRONMENT_MARKS
from envsolve.model.spec import Spec

_HEAD = 2**15
_CANDIDATE = re.compile(r"\.(?:txt|in|pip|ya?ml|toml|lock)$|(?:docker|container)file|^requirements$")
_NEVER = re.compile(
    r"\.(?:bak|orig|swp|md|rst|py|sh|json|dockerignore)$|~$|^\.|^(?:cmakelists|licen[cs]e|manifest\.in)"
)
_CONVENTIONAL = re.compile(r"environment\.ya?ml|pixi\.toml|(?:docker|container)file|(?:uv|poetry|pixi)\.lock")
_TOOL_FOLDERS = frozenset({"__pycache__", "node_modules", "site-packages", "dist-packages", "dist", "htmlcov"})
_DATA_FOLDERS = frozenset({"data", "dataset", "datasets", "checkpoints", "logs", "mlruns", "outputs", "runs", "wandb"})
_HIDDEN_BUT_SEARCHED = frozenset({".binder", ".ci", ".devcontainer", ".docker"})
# Other tools' files share these formats' outlines: Helm charts, Cargo's lock, a pyproject.toml of settings alone.
_OWN_MARKS = {
    "environment": r'(?m)channels"?:|^[ \t]{0,16}-[ \t]+\W?(?:python|pip)\b'
    r"|^dependencies:\s*[\[-] ?[\w.-]+(?:[=<>,\]]|::|$)",
    "locks": r"@explicit|requires-python|python-versions|lock-version|content_hash|(?m:^environments:)",
    "pyproject": r"dependenc",
}


def discover(directory: str) -> list[str]:
    """The paths of the specs under a directory, each folder's own files before its subfolders. Raises InputError."""
    found: dict[str, str] = {}
    for path in _candidates(directory):
        if _is_spec(path):
            real = os.path.realpath(path)
            if real not in found or (os.path.islink(found[real]) and not os.path.islink(path)):
                found[real] = os.path.normpath(path)
    return list(found.values())


def without_included(specs: Sequence[Spec]) -> list[Spec]:
    """Drop each spec that another includes, or that was given twice, so that every file is judged once."""
    reals = [os.path.realpath(spec.path) for spec in specs]
    includes = {
        real: {os.path.realpath(path) for path in spec.documents} - {real}
        for real, spec in zip(reals, specs, strict=True)
        if spec.format != "lock"  # A lock may look at its manifest, but does not stand for it.
    }
    included = {path for real, paths in includes.items() for path in paths if real not in includes.get(path, ())}
    kept: dict[str, Spec] = {}
    for real, spec in zip(reals, specs, strict=True):
        if real not in included:
            kept.setdefault(real, spec)
    return list(kept.values())


def _candidates(directory: str) -> Iterator[str]:
    pending = [directory]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            if folder == directory:
                raise InputError(f"cannot be read: {error.strerror}", directory) from None
            continue
        if folder != directory and any(entry.name in ENVIRONMENT_MARKS for entry in entries):
            continue
        for entry in entries:
            name = entry.name.lower()
            if _CANDIDATE.search(name) and not _NEVER.search(name) and os.path.isfile(entry.path):
                yield entry.path
        pending += [entry.path for entry in reversed(entries) if _is_searched(entry)]


def _is_searched(entry: os.DirEntry[str]) -> bool:
    name = entry.name.lower()
    if not entry.is_dir(follow_symlinks=False) or name in _TOOL_FOLDERS or name in _DATA_FOLDERS:
        return False
    return name in _HIDDEN_BUT_SEARCHED or not (name.startswith(".") or name.endswith((".egg-info", ".dist-info")))


def _is_spec(path: str) -> bool:
    """A file with a spec's usual name counts even when it is broken, so that reading it says so."""
    name = os.path.basename(path).lower()
    if _CONVENTIONAL.fullmatch(name) or name == "requirements.txt":
        return True
    try:
        with open(path, "rb") as file:
            document = decode(path, file.read(_HEAD))
    except (OSError, InputError):
        return False
    text = document.text.lower().replace("\r", "\n")
    if name.endswith((".yml", ".yaml", ".toml")) and not re.search("dependenc|packages?\\b|environments:", text):
        return False
    named = is_named_like_requirements(path) and name.endswith((".txt", ".in", ".pip"))
    kind = recognise(document) if named else by_content(document)
    if kind in ("listing", "requirements") and name.endswith((".yml", ".yaml", ".toml")):
        return False
    return bool(kind) and re.search(_OWN_MARKS.get(kind, ""), text) is not None
