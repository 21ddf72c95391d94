"""Bringing one distribution's rows up to date, fetching only what no earlier run has."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Any

from envsolve.binaries.deciding import same_targets
from envsolve.harvest import channels, indexes, measure, survey, symbols
from envsolve.harvest.describe import describe
from envsolve.harvest.notes import read_notes
from envsolve.harvest.progress import Progress
from envsolve.harvest.recipes import Recipe, recipes
from envsolve.harvest.releases import ListedRelease
from envsolve.harvest.scans import from_entry, scan_release
from envsolve.harvest.shelf import Shelf
from envsolve.harvest.store import Journal
from envsolve.indexes.web import FetchError, Web, retrying
from envsolve.matrix.rows import identity
from envsolve.model.build import Build
from envsolve.model.machine import PLATFORMS
from envsolve.model.network import Network
from envsolve.model.text import redact
from envsolve.model.versions import is_prerelease, numbers

_NOTE_READERS, _SCANNERS = 6, 2


@dataclass(frozen=True, slots=True)
class Plan:
    """Where to look, how deep, and where to write."""

    index: str = ""
    torch_indexes: Sequence[str] = ()
    channels: Sequence[str] = ()
    index_network: Network | None = None
    channel_network: Network | None = None
    scan: bool = True
    """Whether binaries may be fetched."""
    budget: int | None = None
    """How many bytes of each surveyed project's wheels may be downloaded."""
    rebuild: bool = False
    """Derive the known rows of wheels afresh too, as after a change of recipe."""
    into: str = ""


class Harvester:
    def __init__(self, plan: Plan, progress: Progress) -> None:
        self._plan, self._progress = plan, progress
        self._index_web, self._channel_web = Web(plan.index_network), Web(plan.channel_network)
        self._repodata: dict[tuple[str, str], list[channels.RepodataRecord]] | None = None

    def update(self, recipe: Recipe) -> bool:
        """Whether any source lists it. Faults are reported, and leave the rows that they touch as they were."""
        try:
            listed = list(self._list(recipe))
        except FetchError as error:
            self._progress.fail(str(error))
            return False
        if not listed:
            return False
        listed = _worth_keeping(listed, recipe)
        shelf = Shelf(recipe.name, self._plan.into, self._progress.warn)
        before = dict(shelf.rows)
        described = self._describe(listed, recipe, shelf)
        if recipe.surveyed:
            builds, scanned = self._survey(described, recipe), list[str]()
        else:
            builds, scanned = self._measure(described, recipe, shelf)
        if self._plan.scan and self._plan.into and not recipe.conda:
            symbols.update(self._index_web, listed, self._plan.into, self._progress)
        places = set(map(_place, builds))
        shelf.rows = {key: build for key, build in before.items() if _place(build) not in places}
        shelf.rows.update({identity(build): _backed(build, shelf) for build in builds})
        shelf.save(scanned)
        added = len(shelf.rows) - len(before)
        changed = sum(before.get(key) != build for key, build in shelf.rows.items()) - added
        label = recipe.name + (" (conda)" if recipe.conda else "")
        self._progress.say(f"{label}: {len(builds)} builds, {added} new, {changed} changed")
        return True

    def _list(self, recipe: Recipe) -> Iterator[ListedRelease]:
        if recipe.conda:
            for (channel, platform), records in self._channel_records().items():
                yield from channels.releases(channel, platform, records, recipe)
            return
        sources = [(self._plan.index, "pypi")] if self._plan.index else []
        sources += [(index, "pytorch-index") for index in self._plan.torch_indexes if recipe.torch_index]
        for index, origin in sources:
            listing = partial(indexes.releases, self._index_web, index, recipe.name, origin)
            yield from retrying(f"{recipe.name} on {index}", listing)

    def _channel_records(self) -> dict[tuple[str, str], list[channels.RepodataRecord]]:
        if self._repodata is None:
            self._repodata = {}
            for channel in self._plan.channels:
                try:
                    self._repodata.update(self._read_channel(channel))
                except FetchError as error:
                    self._progress.fail(str(error))
        return self._repodata

    def _read_channel(self, channel: str) -> dict[tuple[str, str], list[channels.RepodataRecord]]:
        names = [recipe.name for recipe in recipes() if recipe.conda]
        found = {}
        for done, platform in enumerate(PLATFORMS):
            self._progress.bar(channels.origin_of(channel), done, len(PLATFORMS))
            records = retrying(channel, partial(channels.records, self._channel_web, channel, platform, names))
            if records is not None:
                found[channel, platform] = records
        if not found:
            raise FetchError(redact(f"{channel}: not a conda channel, as it has no repodata"))
        return found

    def _describe(self, listed: list[ListedRelease], recipe: Recipe, shelf: Shelf) -> list[ListedRelease]:
        """Each release with its row so far. One whose notes cannot be had is left out."""
        if recipe.listing_only:
            return [replace(each, build=each.build._replace(source="index listing")) for each in listed]
        afresh = self._plan.rebuild and not recipe.conda
        known = {} if afresh else {_place(build): build for build in shelf.rows.values()}
        unknown = [release for release in listed if _place(release.build) not in known and not recipe.conda]
        # A source distribution must be downloaded to be read, and a surveyed project's can be large.
        wheels = {each.build.version: each for each in listed if recipe.surveyed and each.build.platform == "linux-64"}
        readable = {
            each.key: wheels.get(each.build.version, each) if each.build.platform == "source" else each
            for each in unknown
        }
        self._fetch(read_notes, list(dict.fromkeys(readable.values())), recipe, shelf.notes, _NOTE_READERS)
        described = []
        for release in listed:
            if old := known.get(_place(release.build)):
                described.append(replace(release, build=_relisted(old, release.build)))
            elif recipe.conda:
                described.append(release)
            elif notes := shelf.notes.entries.get(readable[release.key].key):
                read = replace(release, filename=readable[release.key].filename)
                described.append(replace(release, build=describe(read, notes, recipe)))
        return described

    def _survey(self, releases: list[ListedRelease], recipe: Recipe) -> list[Build]:
        budget = self._plan.budget if self._plan.scan else 0
        return survey.Survey(self._index_web, recipe, self._progress, budget).builds(releases)

    def _measure(self, releases: list[ListedRelease], recipe: Recipe, shelf: Shelf) -> tuple[list[Build], list[str]]:
        """The rows with what scans add to them, and the keys of those scans."""
        scans = shelf.scans.entries
        picks = [(measure.representative(members, scans), members) for members in measure.series(releases, recipe)]
        wanted = [pick for pick, members in picks if pick and not any(_is_measured(each.build) for each in members)]
        if self._plan.scan:
            # A conda package's zstd window can take 128 MB, so those go one at a time.
            self._fetch(scan_release, wanted, recipe, shelf.scans, 1 if recipe.conda else _SCANNERS)
        builds = {release.key: release.build for release in releases}
        for pick, members in picks:
            if pick and pick.key in scans:
                for each in members:
                    builds[each.key] = self._with_scan(each, each if each.key in scans else pick, recipe, scans)
        parts = Shelf(recipe.part, self._plan.into, self._progress.warn).rows.values() if recipe.part else ()
        whole = [measure.from_part(each, parts) if measure.is_shell(each, recipe) else each for each in builds.values()]
        return whole, [key for key in builds if key in scans]

    def _with_scan(
        self, release: ListedRelease, scanned: ListedRelease, recipe: Recipe, scans: dict[str, Any]
    ) -> Build:
        libraries, recorded = from_entry(scans[scanned.key]), release.build.kernels
        if release is not scanned:
            own = _is_measured(release.build)
            return release.build if own else measure.sibling(release.build, libraries, recipe, scanned.filename)
        build = measure.measured(release.build, libraries, recipe, scanned.filename)
        if recorded and not (build.kernels and same_targets(build.kernels, recorded)):
            self._progress.warn(f"{release.filename} records {recorded}, but holds {build.kernels or 'no such list'}")
        return build

    def _fetch(
        self,
        read: Callable[[Web, ListedRelease, Recipe], object],
        releases: list[ListedRelease],
        recipe: Recipe,
        journal: Journal,
        threads: int,
    ) -> None:
        """Read into the journal what it lacks."""
        missing = [release for release in releases if release.key not in journal.entries]
        label = f"{recipe.name}: {'binaries' if read is scan_release else 'metadata'}"
        web = self._channel_web if recipe.conda else self._index_web

        def attempt(release: ListedRelease) -> tuple[str, object]:
            try:
                return release.key, retrying(release.filename, partial(read, web, release, recipe))
            except FetchError as error:
                return release.key, error

        if not missing:
            return
        self._progress.bar(label, 0, len(missing))
        # This pool's threads are daemons, so an interrupt does not wait for a download to end.
        with ThreadPool(threads) as pool:
            for done, (key, result) in enumerate(pool.imap_unordered(attempt, missing), 1):
                if isinstance(result, FetchError):
                    self._progress.fail(str(result))
                else:
                    journal.add(key, result)
                self._progress.bar(label, done, len(missing))


def _worth_keeping(listed: list[ListedRelease], recipe: Recipe) -> list[ListedRelease]:
    """Some projects publish every night. Pure Python's source distribution says no more than its wheel."""
    if not (recipe.dependent or recipe.surveyed):
        return listed
    final = [each for each in listed if not is_prerelease(each.build.version)] or listed
    pure = {each.build.version for each in final if each.build.platform == "any"}
    return [each for each in final if each.build.platform != "source" or each.build.version not in pure]


def _is_measured(build: Build) -> bool:
    """It may have been through another of its files, which this source does not list."""
    return build.basis == "measured"


def _place(build: Build) -> tuple[str, ...]:
    """A build's identity as far as a listing shows it: on PyPI only the file itself tells its variant."""
    return identity(build._replace(variant="") if build.origin == "pypi" else build)


def _relisted(old: Build, listed: Build) -> Build:
    """Files are added and yanked and repodata is patched, but binaries stay. A mirror may not know their dates."""
    return old._replace(
        pythons=tuple(sorted({*listed.pythons, *(old.pythons if old.conda else ())}, key=numbers)),
        requires_python=listed.requires_python or old.requires_python,
        requires=listed.requires or old.requires,
        glibc=max(old.glibc, listed.glibc, key=numbers),
        uploaded=old.uploaded or listed.uploaded,
        yanked=listed.yanked,
        certain=True,
    )


def _backed(build: Build, shelf: Shelf) -> Build:
    """A row takes the place of the documented one for its build, so it must not know less."""
    documented = shelf.documented.get(identity(build))
    if build.kernels or not (documented and documented.kernels):
        return build
    return build._replace(kernels=documented.kernels, basis=documented.basis, source=documented.source)
