"""Which release of one package pip or uv tries first: the installed one, the newest, or the oldest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

from packaging.version import InvalidVersion, Version

from envsolve.model.spec import Step
from envsolve.model.stack import Package
from envsolve.model.versions import order


def in_order(step: Step, groups: Iterable[Iterable[Package]], kept: Package | None, named: bool) -> Iterator[Package]:
    """Each of `groups` is newest first. An upgrade replaces `kept` only with a better version, local part included."""
    lowest = step.setting("resolution") == "lowest" or (named and step.setting("resolution") == "lowest-direct")
    fresh = chain.from_iterable(reversed(list(group)) if lowest else group for group in groups)
    waiting = kept
    if kept and not _upgrades(step, named):
        waiting = None
        yield kept
    for package in fresh:
        if waiting and not _is_better(package, waiting, lowest):
            yield waiting
            waiting = None
        if not kept or package.full_version != kept.full_version:
            yield package
    if waiting:
        yield waiting


def _upgrades(step: Step, named: bool) -> bool:
    """uv's `--upgrade` is for every package, and pip's for those named unless its strategy is eager."""
    return "upgrade" in step.options and (
        named or step.installer == "uv" or step.setting("upgrade-strategy") == "eager"
    )


def _is_better(package: Package, kept: Package, lowest: bool) -> bool:
    if not package.version or not kept.version:
        return True
    try:
        new, old = Version(package.full_version), Version(kept.full_version)
    except InvalidVersion:
        new, old = order(package.version), order(kept.version)
    return new < old if lowest else new > old
