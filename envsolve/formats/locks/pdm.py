"""`pdm.lock`: the default group, and one variant for each other group on top of it."""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.formats.context import Context
from envsolve.formats.extras import is_alternative
from envsolve.formats.locks.lockfile import beside, lock_spec
from envsolve.formats.locks.toml_lock import Locked, TomlLock, inner, one_of_each, tables, text, texts
from envsolve.model.spec import Pin, Spec, Step, Variant
from envsolve.model.text import Document


def read(document: Document, context: Context) -> Spec:
    lock = TomlLock(document, "package")
    return lock_spec(document, context, _variants(lock), lock.gaps, beside(document, "pyproject.toml"), "pdm lock")


def _variants(lock: TomlLock) -> Iterator[Variant]:
    packages, metadata = list(lock.packages()), inner(lock.root, "metadata")
    targets = [text(target, "requires_python") for target in tables(metadata, "targets")]
    python = lock.python("requires_python", targets[0]) if len(targets) == 1 else None
    for group in dict.fromkeys(["default", *texts(metadata, "groups")]):
        chosen = [each for each in packages if {"default", group} & set(texts(each.table, "groups") or ["default"])]
        step = Step("pip", one_of_each([pin for each in chosen for pin in _pins(lock, each)]), resolved=True)
        yield Variant((step,), "" if group == "default" else group, python=python, optional=is_alternative(group))


def _pins(lock: TomlLock, package: Locked) -> list[Pin]:
    table = package.table
    marker = lock.condition(text(table, "marker"), package.pin.span)
    address = f"git+{text(table, 'git')}" if "git" in table else text(table, "url") or text(table, "path")
    return [] if marker is None else [package.pin._replace(marker=marker, url=address)]
