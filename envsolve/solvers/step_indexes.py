"""The places that one pip step takes its packages from."""

from __future__ import annotations

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import urlsplit

from envsolve.indexes import pip_settings
from envsolve.indexes.addresses import is_remote, local_path, locate, within
from envsolve.indexes.errors import CannotAsk
from envsolve.indexes.listing import IndexFile, knock, listed
from envsolve.model.spec import Pin, Source, Step
from envsolve.solvers import uv
from envsolve.solvers.allowed import Allowed
from envsolve.solvers.outcomes import SolveOptions

_PARALLEL_PAGES = 12


@dataclass(frozen=True, slots=True)
class StepIndexes:
    main: str
    """Empty when there are only pages of links."""
    extras: tuple[str, ...]
    links: tuple[str, ...]
    strategy: str
    settings: pip_settings.PipSettings
    options: SolveOptions
    kept: tuple[Source, ...] = ()
    """The sources that a spec must name to install from the same places."""
    incomplete: bool = False
    """Whether one of the spec's sources was left out."""

    @staticmethod
    def of(step: Step, options: SolveOptions) -> StepIndexes:
        settings = pip_settings.read(step.installer)
        strategy = _strategy(step, settings)
        if options.wheelhouse:
            if not os.path.isdir(options.wheelhouse):
                raise CannotAsk(f"the wheelhouse {options.wheelhouse} is not a directory")
            return StepIndexes("", (), (locate(options.wheelhouse),), strategy, settings, options)
        allowed = Allowed.by(options)
        pypi = locate(settings.index) if settings.index else uv.default_index()
        own = [source for source in step.sources if source.kind != "channel"]
        kept = [source for source in own if source.kind == "no-index" or _may_use(_url(source), allowed, pypi)]
        incomplete = len(kept) < len(own)
        if not allowed.pypi or incomplete:
            kept += [_named(address) for address in allowed.indexes if not _mentioned(address, step)]

        def urls(kind: str, configured: Iterable[str] = ()) -> list[str]:
            given = [_url(source) for source in kept if source.kind == kind]
            return list(dict.fromkeys([*given, *filter(allowed.address, map(locate, configured))]))

        links = urls("find-links", settings.find_links)
        ordered = [*urls("extra-index", settings.extra_indexes), *(urls("index")[-1:] or [pypi] * allowed.pypi)]
        if settings.no_index or (not incomplete and any(source.kind == "no-index" for source in own)):
            ordered = []
        if not ordered and not links:
            raise CannotAsk("no package index is among the allowed sources; add `pypi` to --source")
        main = ordered.pop() if ordered else ""
        return StepIndexes(main, tuple(ordered), tuple(links), strategy, settings, options, tuple(kept), incomplete)

    def may_use(self, url: str) -> bool:
        known = any(within(url, root) for root in (self.main, *self.extras, *self.links) if root)
        return known or Allowed.by(self.options).address(url)

    def tie(self, pin: Pin) -> str:
        """The one index that a pin must come from, unless that index is left out."""
        url = locate(pin.source, pin.span) if "://" in pin.source and not self.options.wheelhouse else ""
        return url if url and self.may_use(url) else ""

    def knock(self) -> None:
        for url in (self.main, *self.extras, *self.links):
            knock(url, self.settings.network, self.options.timeout)

    def files(self, pins: Iterable[Pin]) -> dict[str, list[IndexFile]]:
        """What is on offer under each pin's name."""
        linked = [file for url in self.links for file in self.page(url)]
        by_name = {pin.name: pin for pin in pins}
        with ThreadPoolExecutor(_PARALLEL_PAGES) as pool:
            found = dict(zip(by_name, pool.map(self._indexed, by_name.values()), strict=True))
        for file in linked:
            if file.name in found:
                found[file.name].append(file)
        return found

    def page(self, url: str) -> tuple[IndexFile, ...]:
        return listed(url, self.settings.network, self.options.timeout)

    def project(self, index: str, name: str) -> tuple[IndexFile, ...]:
        return self.page(f"{index.rstrip('/')}/{name}/")

    def _indexed(self, pin: Pin) -> list[IndexFile]:
        files: list[IndexFile] = []
        for index in [tie] if (tie := self.tie(pin)) else filter(None, (*self.extras, self.main)):
            files += self.project(index, pin.name)
            if files and self.strategy == "first-index":
                break
        # An old source distribution such as `name-1.0-2.tar.gz` reads as release 2 of another project.
        return [file for file in files if not file.name.startswith(f"{pin.name}-")]

    def as_written(self, url: str) -> str:
        """The spec's own words for the index at this address; empty for one that the spec does not name."""
        named = (source for source in self.kept if source.kind in ("index", "extra-index"))
        return next((source.address for source in named if within(url, _url(source)) and within(_url(source), url)), "")


def _url(source: Source) -> str:
    return locate(source.address, source.span)


def _may_use(url: str, allowed: Allowed, pypi: str) -> bool:
    return allowed.address(url) or (allowed.pypi and (within(url, pypi) or within(url, uv.default_index())))


def _mentioned(address: str, step: Step) -> bool:
    return any(within(_url(source), locate(address)) for source in step.sources if source.address)


def _named(address: str) -> Source:
    if is_remote(address):
        flat = urlsplit(address).path.endswith((".html", ".htm"))
    else:
        flat = os.path.basename(os.path.normpath(local_path(address))) != "simple"
    return Source("find-links" if flat else "extra-index", address)


def _strategy(step: Step, settings: pip_settings.PipSettings) -> str:
    """pip and Poetry pool their indexes; uv stops at the first that has the name."""
    if step.installer != "uv":
        return "unsafe-best-match"
    flags = [option.partition("=")[2] for option in step.options if option.startswith("index-strategy=")]
    return next(iter(flags), "") or step.variables.get("UV_INDEX_STRATEGY") or settings.strategy or "first-index"
