"""Scanning a project's wheels whole: the last patch of each minor release, then others until neighbours agree."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from multiprocessing.pool import ThreadPool
from typing import Any

from envsolve.binaries import facts
from envsolve.binaries.contents import ScanResult, is_gpu_code
from envsolve.harvest import wheels
from envsolve.harvest.progress import Progress
from envsolve.harvest.recipes import Recipe
from envsolve.harvest.releases import ListedRelease, named_cuda
from envsolve.indexes.web import FetchError, Web
from envsolve.matrix.tables import table
from envsolve.model.build import Build
from envsolve.model.versions import minor, numbers, order

_DOWNLOADS = 4
_SHARED = (*facts.MEASURED, "variant")


@dataclass
class Survey:
    web: Web
    recipe: Recipe
    progress: Progress
    budget: int | None
    """The bytes that may still be downloaded. Wheels left over stay `unscanned`, for a later run."""

    def builds(self, releases: list[ListedRelease]) -> list[Build]:
        rows = {release.key: release.build for release in releases}
        for platform in (*self.recipe.surveyed, "any"):
            line = [each for each in releases if each.build.platform == platform and _has_code(each.build)]
            line.sort(key=lambda each: order(each.build.version))
            rows.update(zip((release.key for release in line), self._line(line), strict=True))
        return list(rows.values())

    def _line(self, line: list[ListedRelease]) -> list[Build]:
        """One platform's wheels, oldest first."""
        rows = [self._known(release) for release in line]
        last_patches = {minor(each.build.version): place for place, each in enumerate(line) if not each.build.yanked}
        anchors = sorted({0, len(line) - 1, *last_patches.values()}) if line else []
        self._scan(line, rows, anchors)
        spans = list(pairwise(sorted({*anchors, *(place for place, row in enumerate(rows) if row)})))
        while spans:
            differing = []
            for low, high in spans:
                before, after = rows[low], rows[high]
                if high - low < 2 or not (before and after):
                    continue
                if _shared(before, after) == _shared(after, before):
                    rows[low + 1 : high] = [_between(each.build, before, after) for each in line[low + 1 : high]]
                else:
                    differing.append((low, (low + high) // 2, high))
            self._scan(line, rows, [middle for _, middle, _ in differing])
            spans = [span for points in differing for span in pairwise(points)]
        return [row or release.build for row, release in zip(rows, line, strict=True)]

    def _scan(self, line: list[ListedRelease], rows: list[Build | None], places: list[int]) -> None:
        """Fill in the rows at these places, the newest first, as far as the budget goes."""
        wanted = [place for place in reversed(places) if not rows[place] and self._afford(line[place])]
        # This pool's threads are daemons, so an interrupt does not wait for a download to end.
        with ThreadPool(_DOWNLOADS) as pool:
            found = pool.imap(self._download, [line[place] for place in wanted])
            for done, (place, row) in enumerate(zip(wanted, found, strict=True), 1):
                rows[place] = row
                self.progress.bar(f"{self.recipe.name}: wheels", done, len(wanted))

    def _afford(self, release: ListedRelease) -> bool:
        if self.budget is None:
            return True
        left, self.budget = self.budget, self.budget - release.size
        return left > 0

    def _known(self, release: ListedRelease) -> Build | None:
        if release.build.basis == "measured":
            return release.build
        found = wheels.cached(release.sha256)
        return self._measured(release, found) if found else None

    def _download(self, release: ListedRelease) -> Build | None:
        try:
            return self._measured(release, wheels.download(self.web, release.url, release.filename, release.sha256))
        except FetchError as error:
            self.progress.fail(str(error))
            return None

    def _measured(self, release: ListedRelease, found: ScanResult) -> Build | None:
        if found.unreadable and not facts.holds_gpu_code(found):
            self.progress.warn(found.unreadable[0])
            return None
        build = facts.measured(release.build, found, self.recipe.deciding)
        doubtful = _of_one_python(build)
        abi, optional = (tuple(text for text in each if text not in doubtful) for each in (build.abi, build.optional))
        build = build._replace(abi=abi, optional=optional, source=f"scan of {release.filename}")
        elsewhere = any(named_cuda(text.partition(";")[0]) for text in build.requires if "extra ==" not in text)
        if self.recipe.gpu_builds and found.libraries and not (elsewhere or any(map(is_gpu_code, found.libraries))):
            return build._replace(variant="cpu", cuda="")
        return build


def _of_one_python(build: Build) -> list[str]:
    """The oldest Python's wheel is the one scanned. It may hold an old ABI only because the new one left it behind."""
    if len(build.pythons) < 2:
        return []
    rows = (row for row in table("abis") if row["since"] and build.uploaded >= row["since"])
    return [row["requirement"] for row in rows if numbers(build.pythons[0]) < numbers(row["from_python"])]


def _has_code(build: Build) -> bool:
    return build.unscanned or not build.source.startswith("metadata")


def _shared(build: Build, other: Build) -> dict[str, Any]:
    """The facts that a scan can lend to its neighbours. An optional ABI bound that the other lacks is left out."""
    own = set(build.abi).intersection(build.optional).difference(other.abi)
    abi, optional = (tuple(text for text in each if text not in own) for each in (build.abi, build.optional))
    return {**{field: getattr(build, field) for field in _SHARED}, "abi": abi, "optional": optional}


def _between(build: Build, before: Build, after: Build) -> Build:
    source = f"between {before.version} and {after.version}, whose scans agree"
    return build._replace(**_shared(after, before), unscanned=False, source=source)
