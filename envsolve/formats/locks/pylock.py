"""`pylock.toml` (PEP 751): the default set, and one variant for each extra and group that it offers."""

from __future__ import annotations

import os
from collections.abc import Iterator
from shlex import quote

from envsolve.formats.context import Context
from envsolve.formats.extras import is_alternative
from envsolve.formats.locks.lockfile import beside, lock_spec, pip_file
from envsolve.formats.locks.toml_lock import Locked, TomlLock, inner, one_of_each, tables, text, texts
from envsolve.formats.pyproject.reading import DependencySet
from envsolve.model.spec import Pin, Spec, Step, Variant
from envsolve.model.text import Document
from envsolve.model.versions import canonical


def read(document: Document, context: Context) -> Spec:
    lock = TomlLock(document, "packages")
    manifest = beside(document, "pyproject.toml", "requirements.in", "requirements.txt")
    relock = _relock(text(lock.root, "created-by"), os.path.basename(manifest) or "pyproject.toml")
    return lock_spec(
        document, context, _variants(lock), lock.gaps, manifest, f"{relock} -o {quote(os.path.basename(document.path))}"
    )


def _relock(tool: str, manifest: str) -> str:
    project = manifest == "pyproject.toml"
    if tool == "pdm":
        return "pdm export -f pylock"
    if tool == "uv":
        return "uv export --format pylock.toml" if project else f"uv pip compile {manifest}"
    return "pip lock ." if project else f"pip lock -r {manifest}"


def _variants(lock: TomlLock) -> Iterator[Variant]:
    packages = [(_pin(package), text(package.table, "marker")) for package in lock.packages()]
    python = lock.python("requires-python", text(lock.root, "requires-python"))
    defaults = [canonical(name) for name in texts(lock.root, "default-groups")]
    extras = [DependencySet("extra", canonical(name)) for name in texts(lock.root, "extras")]
    groups = [DependencySet("group", canonical(name)) for name in texts(lock.root, "dependency-groups")]
    for choice in [DependencySet(), *extras, *(group for group in groups if group.name not in defaults)]:
        chosen = ([choice.name], defaults) if choice.kind == "extra" else ([], [*defaults, choice.name])
        conditions = [(pin, lock.condition(marker, pin.span, *chosen)) for pin, marker in packages]
        pins = one_of_each([pin._replace(marker=marker) for pin, marker in conditions if marker is not None])
        step = Step("pip", pins, resolved=True)
        yield Variant((step,), choice.label, python=python, optional=is_alternative(choice.name))


def _pin(package: Locked) -> Pin:
    table = package.table
    if repository := inner(table, "vcs"):
        address = f"{text(repository, 'type')}+{text(repository, 'url')}@{text(repository, 'commit-id')}"
        return package.pin._replace(url=address)
    direct = inner(table, "archive") or inner(table, "directory")
    if not direct and not text(table, "index") and len(wheels := tables(table, "wheels")) == 1:
        direct = wheels[0]
    if not (address := text(direct, "url") or text(direct, "path")):
        return package.pin._replace(source=text(table, "index"))
    try:
        return pip_file(address, package.pin.name, package.pin.exact)._replace(span=package.pin.span)
    except ValueError:
        return package.pin._replace(url=address)
