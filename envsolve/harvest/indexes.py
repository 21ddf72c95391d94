"""Listing a distribution on a Python package index."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from urllib.parse import urlsplit

import pypi_simple
from packaging.version import InvalidVersion, Version

from envsolve.harvest.releases import ListedRelease
from envsolve.indexes.addresses import with_login
from envsolve.indexes.listing import describe
from envsolve.indexes.web import FetchError, Web
from envsolve.model.build import Build
from envsolve.model.versions import numbers

_LEGACY_GLIBC = {"1": "2.5", "2010": "2.12", "2014": "2.17"}
_MACHINES = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
_VARIANT = re.compile(r"cu\d+|cpu")


@dataclass(frozen=True, slots=True)
class _File:
    link: pypi_simple.DistributionPackage
    pythons: tuple[str, ...] = ()
    lowest_python: str = ""
    """Set in place of `pythons` for a wheel that serves later Pythons too."""
    glibc: str = ""


def releases(web: Web, index: str, name: str, origin: str = "pypi") -> list[ListedRelease]:
    """One for each version, platform and variant. An index that lacks the name has none."""
    try:
        page = pypi_simple.PyPISimple(index, session=web.session).get_project_page(name, timeout=web.timeout)
    except pypi_simple.NoSuchProjectError:
        return []
    except (ValueError, pypi_simple.UnsupportedRepoVersionError) as error:
        raise FetchError(f"{name}: the index's answer is not a package listing") from error
    found: dict[Build, list[_File]] = defaultdict(list)
    for link in page.packages:
        if (version := _version(link)) is None:
            continue
        variant = _variant(version, link.url) if origin == "pytorch-index" else ""
        if origin == "pytorch-index" and not variant:
            continue
        for platform, file in _platforms(link).items():
            found[Build(name, version.public, origin, platform, variant, version.local or "")].append(file)
    return [_release(build, files, index) for build, files in found.items()]


def _version(link: pypi_simple.DistributionPackage) -> Version | None:
    try:
        return Version(link.version or "")
    except InvalidVersion:
        return None


def _variant(version: Version, url: str) -> str:
    """A wheel without a local version takes the variant of the directory that it lies in."""
    label = version.local or urlsplit(url).path.rpartition("/")[0].rpartition("/")[2]
    return label if _VARIANT.fullmatch(label) else ""


def _platforms(link: pypi_simple.DistributionPackage) -> dict[str, _File]:
    """The platforms that a file serves, for CPython with its usual ABI."""
    if link.package_type == "sdist":
        return {"source": _File(link)}
    wheel = describe(link.filename)
    usual = [tag for tag in wheel.tags if not tag.abi.endswith("t")] if wheel else []
    tags = sorted({found for tag in usual for found in re.findall(r"^(cp|py)(\d)(\d*)", tag.interpreter)})
    if not tags:
        return {}
    versions = tuple(f"{major}.{minor}".rstrip(".") for _, major, minor in tags)
    exact = all(tag.abi != "abi3" for tag in usual) and all(kind == "cp" and minor for kind, _, minor in tags)
    pythons, lowest = (versions, "") if exact else ((), min(versions, key=numbers))
    floors: dict[str, list[str]] = defaultdict(list)
    for tag in {each.platform for each in usual}:
        if match := re.fullmatch(r"(?:linux|manylinux(?:(1|2010|2014)|_(\d+_\d+)))_(x86_64|aarch64)", tag):
            floors[_MACHINES[match[3]]].append(_LEGACY_GLIBC.get(match[1]) or (match[2] or "").replace("_", "."))
        elif tag in ("any", "win_amd64"):
            floors["any" if tag == "any" else "win-64"].append("")
    return {platform: _File(link, pythons, lowest, min(glibcs, key=numbers)) for platform, glibcs in floors.items()}


def _release(build: Build, files: list[_File], index: str) -> ListedRelease:
    live = [file for file in files if not file.link.is_yanked] or files
    # The oldest Python's file, so that the choice stays as later Pythons are added.
    # Of two for one Python, pip takes that for the newer glibc; the other may be a CPU build.
    by_glibc = sorted(
        sorted(live, key=lambda file: file.link.filename), key=lambda file: numbers(file.glibc), reverse=True
    )
    chosen = min(by_glibc, key=lambda file: numbers("".join(file.pythons[:1]))).link
    open_ended = [file.lowest_python for file in live if file.lowest_python]
    pythons = sorted({python for file in live for python in file.pythons}, key=numbers)
    requires_python = (chosen.requires_python or "").replace(" ", "")
    if open_ended:
        requires_python = _at_least(requires_python, min(open_ended + pythons, key=numbers))
    times = [file.link.upload_time for file in files if file.link.upload_time]
    listed = Build(
        build.name,
        build.version,
        build.origin,
        build.platform,
        build.variant,
        build.local,
        pythons=() if open_ended else tuple(pythons),
        requires_python=requires_python,
        glibc=min((file.glibc for file in live), key=numbers),
        uploaded=min(times).date().isoformat() if times else "",
        yanked=chosen.is_yanked,
    )
    url, sha256 = with_login(chosen.url, index), chosen.digests.get("sha256", "")
    return ListedRelease(listed, chosen.filename, url, bool(chosen.has_metadata), sha256, chosen.size or 0)


def _at_least(specifiers: str, python: str) -> str:
    """Add the floor that a wheel's tag sets, where the specifiers do not already."""
    floors = re.findall(r">=?([\d.]+)", specifiers)
    if python == "2" or any(numbers(floor) >= numbers(python) for floor in floors):
        return specifiers
    return ",".join(filter(None, (specifiers, f">={python}")))
