"""The files of the releases that one step's indexes offer to a target."""

from __future__ import annotations

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from envsolve.indexes import cache
from envsolve.indexes.addresses import locate, public
from envsolve.indexes.contents import Contents
from envsolve.indexes.listing import IndexFile, at_address, describe
from envsolve.model.spec import Pin
from envsolve.model.versions import is_prerelease, order
from envsolve.solvers.memory import is_distant
from envsolve.solvers.releases import releases
from envsolve.solvers.step_indexes import StepIndexes
from envsolve.solvers.target import SolveTarget

_KIND = "files-1"
_PARALLEL = 16


class ReleaseFiles:
    def __init__(self, indexes: StepIndexes, target: SolveTarget) -> None:
        self._indexes, self._target = indexes, target
        self._opened: dict[str, Contents] = {}

    def dates(self, name: str) -> dict[str, str]:
        """The day of each final release that the target can install, oldest release first."""
        known = releases(self._listed(Pin(name, "pip")), self._target, self._indexes.options)
        usable = [each for each in known if each.form == "wheel"] or [each for each in known if each.form == "source"]
        return {each.version: each.uploaded for each in usable if not each.yanked and not is_prerelease(each.version)}

    def contents(self, name: str, version: str) -> Contents | None:
        return self.of(Pin(name, "pip", f"=={version}"))

    def of(self, pin: Pin) -> Contents | None:
        """The file that an exact pin installs: a wheel, or else the source distribution."""
        if not (file := self.file(pin)):
            return None
        return self._opened.setdefault(file.url, Contents(file, self._indexes.settings.network))

    def of_all(self, pins: Iterable[Pin]) -> list[Contents | None]:
        """With their lists of modules read."""

        def opened(pin: Pin) -> Contents | None:
            contents = self.of(pin)
            return contents if contents and contents.members else None

        with ThreadPoolExecutor(_PARALLEL) as pool:
            return list(pool.map(opened, pins))

    def hashes(self, pin: Pin) -> set[str]:
        """Of every file of an exact pin's release. An empty text stands for a file that the index gives none for."""
        return {file.sha256 for file in self._listed(pin) if pin.allows(file.version)}

    def save(self) -> None:
        for contents in self._opened.values():
            contents.save()

    def file(self, pin: Pin) -> IndexFile | None:
        """A published file never changes, so the answer for a distant index is kept."""
        if pin.url:
            url = locate(pin.url, pin.span)
            return at_address(url) if self._indexes.may_use(url) else None
        places = [*filter(None, (self._indexes.tie(pin), self._indexes.main)), *self._indexes.extras]
        places += self._indexes.links
        key = f"{places} {pin.name} {pin.exact} {self._target.uv_platform} {self._target.python}"
        lasting = all(is_distant(place) and public(place) == place for place in places)
        with suppress(ValueError, TypeError):
            return describe(**json.loads((lasting and cache.load(_KIND, key)) or b""))
        if (file := self._best(pin)) and lasting and file.sha256:
            kept = {name: getattr(file, name) for name in ("filename", "uploaded", "sha256", "size", "link", "page")}
            cache.store(_KIND, key, json.dumps(kept).encode())
        return file

    def _best(self, pin: Pin) -> IndexFile | None:
        same = [file for file in self._listed(pin) if pin.allows(file.version)]
        usable = [file for file in same if not file.tags or not file.tags.isdisjoint(self._target.tags)]
        return max(usable, key=lambda file: (bool(file.tags), _compiled(file), order(file.version)), default=None)

    def _listed(self, pin: Pin) -> list[IndexFile]:
        return self._indexes.files([pin._replace(url="")])[pin.name]


def _compiled(file: IndexFile) -> bool:
    return any(tag.platform != "any" for tag in file.tags)
