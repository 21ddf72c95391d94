"""Recent solutions, so that `audit --solve`, `fix` and `create` in a row ask distant indexes once."""

from __future__ import annotations

import dataclasses
import io
import os
import pickle
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

from envsolve import __version__
from envsolve.indexes import cache, conda_settings, pip_settings
from envsolve.indexes.addresses import is_path, is_remote
from envsolve.model.spec import Variant
from envsolve.model.text import redact
from envsolve.solvers.outcomes import SolveOptions

T = TypeVar("T")
_KIND, _OF_FILES = "solutions-3", "conclusions-2"
_DATED_SECONDS = 24 * 3600
"""The releases of a past day change only when one is withdrawn."""
_VALUES = re.compile(r"envsolve\.(?:model\.\w+|solvers\.(?:outcomes|relaxing))")


def remembered(
    question: object,
    variant: Variant,
    options: SolveOptions,
    work: Callable[[], T],
    keep: Callable[[T], bool],
    *,
    from_files: bool = False,
) -> T:
    """The result of `work`, kept when `keep` says so and it rests on no source on this machine and on no login.

    `from_files` marks a result that depends on a solved set's files, and not on what an index offers today.
    """
    kind = _OF_FILES if from_files else _KIND
    settings = (pip_settings.read("pip"), pip_settings.read("uv"), conda_settings.read())
    key = _spelt(
        (
            __version__,
            question,
            variant,
            options,
            settings,
            options.matrix.image(variant.image.value) if variant.image else None,
        )
    )
    if options.wheelhouse or redact(key) != key or not _only_distant(key):
        return work()
    with suppress(OSError, pickle.UnpicklingError, EOFError, AttributeError, TypeError, ValueError):
        age = time.time() - os.path.getmtime(cache.path(kind, key))
        if age < (_DATED_SECONDS if options.prefer or from_files else cache.FRESH_SECONDS):
            return cast(T, _ValueReader(io.BytesIO(cache.load(kind, key) or b"")).load())
    result = work()
    if keep(result):
        cache.store(kind, key, pickle.dumps(result))
    return result


def is_distant(address: str) -> bool:
    return is_remote(address) and urlsplit(address).hostname not in ("localhost", "127.0.0.1", "::1")


def _only_distant(key: str) -> bool:
    addresses = re.findall(r"\b[\w+]+://[^'\"\s]*", key)
    places = re.findall(r"\b(?:address|index|source)='([^']*)'|(?:sources|find_links)=\['([^']*)'", key)
    return all(map(is_distant, addresses)) and not any(is_path(place) for pair in places for place in pair)


def _spelt(value: object) -> str:
    """Equal values give equal text, whatever the order of their sets."""
    compared = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    if fields := [field.name for field in compared if field.compare] or list(getattr(value, "_fields", ())):
        return "(" + ",".join(f"{name}={_spelt(getattr(value, name))}" for name in fields) + ")"
    if isinstance(value, Mapping | frozenset | set):
        return "{" + ",".join(sorted(map(_spelt, value.items() if isinstance(value, Mapping) else value))) + "}"
    return "[" + ",".join(map(_spelt, value)) + "]" if isinstance(value, tuple | list) else repr(value)


class _ValueReader(pickle.Unpickler):
    """Builds envsolve's own value types and nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name) if _VALUES.fullmatch(module) and "." not in name else None
        if not isinstance(found, type) or not (dataclasses.is_dataclass(found) or issubclass(found, tuple)):
            raise pickle.UnpicklingError(name)
        return found
