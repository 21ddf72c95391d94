"""A project's files as its indexes list them, and what they show about each release on a target."""

from __future__ import annotations

import html
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal
from urllib.parse import unquote

from packaging.tags import Tag, parse_tag
from packaging.version import InvalidVersion, Version

from envsolve.model.network import Network
from envsolve.model.versions import canonical, numbers, pip_allows
from envsolve.solvers import web
from envsolve.solvers.addresses import is_remote, local_path, public
from envsolve.solvers.outcomes import CannotAsk, Options
from envsolve.solvers.target import Target

_WHEEL = re.compile(r"([^-]+)-([^-]+)(?:-\d[^-]*)?-([^-]+-[^-]+-[^-]+)\.whl")
_SDIST = re.compile(r"(.+?)-(v?\d[^-]*(?:-(?:\d+|(?:a|b|rc|dev|post|alpha|beta)\d*))?)\.(?:tar\.gz|tar\.bz2|tgz|zip)")
_ANCHOR = re.compile(r"""<a\s((?:[^<>"']|"[^"]*"|'[^']*')*)>""", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""([\w-]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+)))?""")

Form = Literal["wheel", "source", "outgrown", "unusable"]
"""`source` would be compiled by the installer; `outgrown` could be, but was made for older Pythons."""


@dataclass(frozen=True, slots=True)
class IndexFile:
    name: str
    version: str
    tags: str
    """Empty for a source distribution."""
    requires_python: str = ""
    yanked: bool = False
    uploaded: str = ""


@dataclass(frozen=True, slots=True)
class Release:
    version: str
    form: Form
    yanked: bool


def describe(filename: str, requires_python: str = "", yanked: bool = False, uploaded: str = "") -> IndexFile | None:
    """What a file's name says; None when it is no distribution."""
    if wheel := _WHEEL.fullmatch(filename):
        return IndexFile(_canonical(wheel[1]), wheel[2], wheel[3], requires_python, yanked, uploaded)
    if sdist := _SDIST.fullmatch(filename):
        return IndexFile(_canonical(sdist[1]), sdist[2], "", requires_python, yanked, uploaded)
    return None


def listed(url: str, network: Network, timeout: float) -> tuple[IndexFile, ...]:
    """The files on a project's page, on a page of links or in a directory."""
    if is_remote(url):
        return _fetched(url, network, timeout)
    path = local_path(url)
    index = os.path.join(path, "index.html") if url.endswith("/") else path
    try:
        if os.path.isfile(index):
            with open(index, encoding="utf-8", errors="replace") as file:
                return _parse(file.read())
        return tuple(filter(None, map(describe, os.listdir(path))))
    except OSError:
        return ()


def releases(files: Iterable[IndexFile], target: Target, options: Options) -> list[Release]:
    """Oldest first."""
    cutoff = options.as_of.isoformat() if options.as_of else "9"
    grouped: dict[Version, list[IndexFile]] = defaultdict(list)
    for file in files:
        if file.uploaded[:10] <= cutoff and (version := _version(file.version)):
            grouped[version].append(file)
    found: list[Release] = []
    superseded = left_behind = False
    for version in sorted(grouped, reverse=True):
        group = grouped[version]
        form = _form(group, target)
        superseded |= form == "wheel" and not version.is_prerelease
        if form == "source" and superseded and options.python_moved:
            left_behind |= _only_older_wheels(group, target)
            form = "outgrown" if left_behind else form
        found.append(Release(str(version), form, all(file.yanked for file in group)))
    return found[::-1]


def _form(files: list[IndexFile], target: Target) -> Form:
    python, tags = target.full_python, target.tags
    usable = [file for file in files if _admits(file.requires_python, python)]
    if any(file.tags and not tags.isdisjoint(_tags(file.tags)) for file in usable):
        return "wheel"
    # uv knows only Python 2's narrow-Unicode ABI, while Linux builds use the wide one.
    wide = (file.tags.replace("-cp27mu-", "-cp27m-") for file in usable)
    return "source" if any(not each or not tags.isdisjoint(_tags(each)) for each in wide) else "unusable"


def _only_older_wheels(files: list[IndexFile], target: Target) -> bool:
    """Whether the project compiled this release for the target's platform, and for no Python as new as the target's."""
    tags = [tag for file in files if file.tags for tag in _tags(file.tags)]
    pythons = [(int(tag.interpreter[2]), int(tag.interpreter[3:])) for tag in tags if _names_cpython(tag)]
    system = "win" if target.windows else "linux"
    compiled = any(system in tag.platform.replace("darwin", "") for tag in tags)
    return compiled and bool(pythons) and max(pythons) < numbers(target.python)[:2]


def _names_cpython(tag: Tag) -> bool:
    return tag.abi != "abi3" and bool(re.fullmatch(r"cp\d{2,3}", tag.interpreter))


@cache
def _admits(requires_python: str, python: str) -> bool:
    # Old releases often say `>=3.6.*`, which installers forgive.
    return pip_allows(re.sub(r"([<>]=?\s*[\d.]+)\.\*", r"\1", requires_python), python)


_canonical = cache(canonical)


@cache
def _tags(text: str) -> frozenset[Tag]:
    try:
        return parse_tag(text)
    except ValueError:
        return frozenset()


@cache
def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


@lru_cache(maxsize=2048)
def _fetched(url: str, network: Network, timeout: float) -> tuple[IndexFile, ...]:
    try:
        return _parse(web.page(url, network, timeout))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise CannotAsk(f"{public(url)} is not a list of a project's files") from None


def _parse(text: str) -> tuple[IndexFile, ...]:
    if text.lstrip().startswith("{"):
        rows = [(row["filename"], row) for row in json.loads(text)["files"]]
    else:
        anchors = (_attributes(match[1]) for match in _ANCHOR.finditer(text))
        rows = [
            (unquote(re.split(r"[#?]", row["href"])[0].rpartition("/")[2]), row) for row in anchors if "href" in row
        ]
    files = (
        describe(name, row.get("requires-python") or "", bool(row.get("yanked")), row.get("upload-time") or "")
        for name, row in rows
    )
    return tuple(filter(None, files))


def _attributes(text: str) -> dict[str, str]:
    pairs = ((name.lower().removeprefix("data-"), "".join(values)) for name, *values in _ATTRIBUTE.findall(text))
    return {name: "true" if name == "yanked" else html.unescape(value) for name, value in pairs}
