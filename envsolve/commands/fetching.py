"""Reading a release's libraries from an index. Only they travel, and nothing is kept."""

from __future__ import annotations

from collections.abc import Callable
from zipfile import ZipFile

from envsolve.binaries.library import Library
from envsolve.harvest.releases import ListedRelease
from envsolve.indexes import pip_settings
from envsolve.indexes.errors import CannotAsk
from envsolve.matrix import places
from envsolve.matrix.labels import cuda_in
from envsolve.matrix.places import PYTORCH_INDEX
from envsolve.model.build import Build
from envsolve.model.errors import InputError
from envsolve.model.machine import Machine
from envsolve.model.versions import order, pip_allows


def fetch(
    name: str,
    version: str,
    machine: Machine,
    index_url: str,
    read: Callable[[ZipFile, str], tuple[Library, ...]],
    say: Callable[[str], object],
) -> tuple[str, tuple[Library, ...], Build]:
    """The wheel's file name, the libraries that `read` finds in it, and what the index says that it is."""
    try:
        from pypi_simple import PYPI_SIMPLE_ENDPOINT

        from envsolve.harvest import indexes
        from envsolve.indexes import web

        pip = pip_settings.read("pip")
    except ModuleNotFoundError as error:
        raise InputError(f"fetching needs {error.name}: install envsolve with its `harvest` extra") from None
    except CannotAsk as error:
        raise InputError(str(error)) from None
    index = index_url or _variant_index(version) or pip.index or PYPI_SIMPLE_ENDPOINT
    if not index.startswith(("http://", "https://")):
        raise InputError(f"{index} is not an http or https address")
    client = web.Web(pip.network)

    def libraries(release: ListedRelease) -> tuple[Library, ...]:
        with client.zip(release.url) as wheel:
            return read(wheel, release.filename)

    try:
        release = _choose(web.retrying(name, lambda: indexes.releases(client, index, name)), name, version, machine)
        say(f"fetching the libraries of {release.filename}")
        named = release.build._replace(cuda=cuda_in(release.build.local))
        return release.filename, web.retrying(release.filename, lambda: libraries(release)), named
    except web.FetchError as error:
        raise InputError(str(error)) from None


def _variant_index(version: str) -> str:
    """PyPI takes no local versions, so `+cu121` leads to the PyTorch index."""
    address = f"{PYTORCH_INDEX}/{version.partition('+')[2]}"
    return address if places.index(address).variant else ""


def _choose(listed: list[ListedRelease], name: str, version: str, machine: Machine) -> ListedRelease:
    if not listed:
        raise InputError(f"the index has no project named {name}")
    same = [release for release in listed if pip_allows(f"=={version}", release.build.full_version)]
    if not same:
        versions = sorted({release.build.full_version for release in listed}, key=order)
        place = sum(order(other) < order(version) for other in versions)
        nearest = ", ".join(versions[max(place - 2, 0) : place + 2])
        raise InputError(f"the index has no {name} {version}; the nearest releases are {nearest}")
    wheels = [release for release in same if release.build.platform in (machine.platform, "any")]
    if not wheels:
        others = ", ".join(sorted({release.build.platform for release in same}))
        raise InputError(f"{name} {version} has no wheel for {machine.platform}; the index has only: {others}")
    return max(wheels, key=lambda release: (release.build.local, release.build.platform != "any"))
