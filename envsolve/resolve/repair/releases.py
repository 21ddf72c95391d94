"""The builds that a package could move to, nearest first."""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from envsolve.matrix import cuda, places
from envsolve.matrix.labels import cuda_in, stated_version, torch_in
from envsolve.model.build import Build
from envsolve.model.spec import Pin
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import is_prerelease, major, minor, order
from envsolve.needs.unknowns import lacks_gpu_code
from envsolve.resolve import wheels
from envsolve.resolve.changes import toolkit
from envsolve.resolve.goal import Cost, Goal, drift
from envsolve.resolve.option import Option

Costed = tuple[Cost, Option]
_MINOR_RELEASE = 1000
"""The distance of one minor release. It outweighs any number of patches, which count 2 each."""
_BACKWARDS = 3
"""A release back counts as this many forward, since code may use what its own release added."""


@dataclass(eq=False)
class Releases:
    twins: Sequence[Package]
    """The distributions of one project that the spec gives now; mostly one."""
    stack: Stack
    faulty: bool
    goal: Goal

    def __post_init__(self) -> None:
        self.old, self.matrix = self.twins[0], self.goal.matrix
        self.leads = self.old.kind.computes or self.old.kind.role == "front"

    def options(self, base_release: str = "") -> Iterator[Costed]:
        """A follower's options cost nothing: it is the framework's move that counts."""
        old = self.old
        staying = [Option(old.project, own, own, stays=True) for own in self.twins if not own.missing]
        if self._only_comes_along:
            yield Cost(), Option(old.project, None, old, stays=old.missing)
        if not (self.leads and self.faulty):
            yield from ((Cost(), option) for option in staying)
        if old.step < 0 or (old.pin and old.pin.url and not old.pin.build and old.named):  # An image's, or a checkout.
            yield from ((Cost(), option) for option in staying if self.leads and self.faulty)
        elif self.leads:
            yield from self._by_cost(staying if self.faulty else [])
        else:
            yield from ((Cost(), option) for option in self._following(base_release))

    @property
    def _only_comes_along(self) -> bool:
        """Such a package may go when the framework that brought it no longer asks for it."""
        old = self.old
        if old.named or old.step < 0 or "builds-extensions" in old.kind.traits:
            return False
        brought_by = (own.kind for own in self.stack.packages.values() if own.name == old.via)
        return "brought-by-extra" in old.kind.traits or any(role.computes for role in brought_by)

    def _by_cost(self, staying: Sequence[Option]) -> Iterator[Costed]:
        """A release's builds are read only when nothing can be cheaper than its distance."""
        turn = count()
        queue: list[tuple[Cost, int, str | Option]] = [(self._cost_to_stay(own), next(turn), own) for own in staying]
        queue += [(Cost(releases=self._distances[version]), next(turn), version) for version in self._versions]
        heapq.heapify(queue)
        while queue:
            cost, _, item = heapq.heappop(queue)
            if isinstance(item, Option):
                yield cost, item
                continue
            broken = self.goal.breaks({self.old.project: self._start}, {self.old.project: item}) if self._start else 0
            for extra, option in self._of_release(item):
                heapq.heappush(queue, (cost.plus(extra).plus(Cost(broken_apis=min(broken, 1))), next(turn), option))

    def _following(self, base_release: str) -> Iterator[Option]:
        old, partners = self.old, self.matrix.partners(self.old.name)
        if self._can_unpin_build:
            yield Option(old.project, old._replace(build=None, missing=False), old, unpinned_build=True)
        if old.from_conda and not partners:
            return
        versions = sorted(self._versions, key=self._distances.__getitem__)
        if (
            old.kind.role == "dependent" and not old.floats
        ):  # An earlier major is another API; the framework moves first.
            versions = [own for own in versions if major(own) >= major(old.version)]
        if partners and base_release:
            paired = [own for own in versions if base_release.partition(".post")[0] in partners.get(own, ())]
            versions = sorted(paired, key=lambda own: (own == old.version, order(own)), reverse=True)
        for version in versions:
            yield from (option for _, option in sorted(self._of_release(version), key=lambda costed: costed[0]))
            if partners and old.pin:  # conda's builds of a companion are not listed; each release is taken to have one.
                pin = old.pin._replace(ecosystem="conda", constraint="")
                yield Option(old.project, old._replace(version=version, build=None, pin=pin, missing=False), old)

    @property
    def _can_unpin_build(self) -> bool:
        """conda's solver, or a page of prebuilt wheels, has builds of one release for several framework releases."""
        old = self.old
        if not old.kind.base or not old.pin or old.pin.url or self.matrix.partners(old.name) or cuda_in(old.name):
            return False
        on_a_page = old.build and old.build.origin == places.UNKNOWN and old.build.requires
        # From one page for all releases of the framework, a pin without its local version takes the highest again.
        pages = [own.address for own in self.stack.variant.steps[old.step].sources if own.kind == "find-links"]
        pages = [page for page in pages if places.index(page).origin != places.INDEX]
        chosen_by_page = not pages or any(map(torch_in, pages))
        return old.from_conda or bool(on_a_page and chosen_by_page and "from-repository" not in old.kind.traits)

    @cached_property
    def _names(self) -> list[str]:
        """The distributions that supply the project for GPUs. pip's pins stay with pip."""
        ecosystems = ("conda", "pip") if self.old.from_conda else ("pip",)
        return [
            name
            for name in self.matrix.distributions(self.old.project)
            if any((role := self.matrix.role(name, own)) and role.role == self.old.kind.role for own in ecosystems)
        ]

    @cached_property
    def _versions(self) -> list[str]:
        """Oldest first."""
        versions = sorted({version for name in self._names for version in self.matrix.releases(name)}, key=order)
        kept, current = self.goal.kept(self.old), order(self.old.version)
        return [version for version in versions if order(version) == current or not (kept or is_prerelease(version))]

    @cached_property
    def _start(self) -> str:
        """The release that distances count from. For a package that floats, the project's prose may name one."""
        hint = self.stack.variant.hints.get(self.old.project) if self.old.floats else None
        return hint.value if hint else self.old.version

    @cached_property
    def _distances(self) -> dict[str, int]:
        versions, start = self._versions, self._start
        if (self.goal.latest and self.leads) or not start:
            return {version: position for position, version in enumerate(reversed(versions))}
        minors = {own: at for at, own in enumerate(sorted({minor(own) for own in (*versions, start)}, key=order))}
        ranks = {own: at for at, own in enumerate(sorted({order(own) for own in (*versions, start)}))}
        here, rank = minors[minor(start)], ranks[order(start)]
        return {
            version: _MINOR_RELEASE * max(minors[minor(version)] - here, _BACKWARDS * (here - minors[minor(version)]))
            + 2 * abs(ranks[order(version)] - rank)
            + (order(version) < order(start))
            for version in versions
        }

    def _cost_to_stay(self, option: Option) -> Cost:
        package = option.package or self.old
        build = package.build if "jit" not in package.kind.traits else None
        cost = Cost(jit=int(bool(build and "jit" in self.goal.fits(build))))
        cost = cost._replace(releases=self._distances.get(package.version, 0) * self.goal.latest)
        return cost._replace(lowest_driver=self.goal.cost_of_cuda(package.cuda).lowest_driver)

    def _of_release(self, version: str) -> Iterator[Costed]:
        old = self.old
        for build in (build for name in self._names for build in self.matrix.builds(name, version)):
            role = self.matrix.role(build.name, "conda" if build.conda else "pip")
            if not (role and old.pin and self._usable(build)):
                continue
            cost = self._cost(build, old.pin)
            pin = old.pin._replace(ecosystem="conda" if build.conda else "pip", constraint="", url="", build="")
            for rank, extras in enumerate(extra_choices(build, role.trait("cuda-extras"), old.extras)):
                if self.leads and build.runtime == "system" and old.from_conda and not extras and old.named:
                    continue  # conda supplied its CUDA libraries, so the wheel must bring its own.
                if role.role == "front" and not self._keeps_back_end(build, extras):
                    continue
                package = Package(build.name, role, version, build, pin, old.step, old.via, extras, span=old.span)
                # An extra is the smaller change when the pinned toolkit would have to change its major.
                bare = build.runtime == "system" and not extras and self._pinned_major not in (0, major(build.cuda))
                yield cost.plus(Cost(sources=rank + 2 * bare)), Option(old.project, package, old)

    def _keeps_back_end(self, build: Build, extras: tuple[str, ...]) -> bool:
        """A front reaches the GPU by an extra, or through a back end that the spec names and it is tied to."""
        behind = self.old.kind.trait("front-of")
        named = (own for own in self.stack.packages.values() if own.named and behind in (own.project, own.kind.base))
        tied = any(text.startswith(behind) for text in build.requires)
        return any("cuda" in extra for extra in extras) or (tied and any(own.cuda for own in named))

    def _usable(self, build: Build) -> bool:
        """Whether a build may be offered at all. Whether it goes with the rest of the stack is asked later."""
        old, kind = self.old, self.old.kind
        compiled = bool(old.build and old.build.platform == "source" and "stub-source" not in kind.traits)
        from_source = build.platform == "source" and (compiled or kind.role in ("extension", "dependent"))
        if not (from_source or build.platform in (self.stack.platform, "any")) or build.yanked:
            return False
        was_for_cpu = not kind.computes and old.build is not None and old.build.cpu_only
        if build.cpu_only and not ("plugins" in kind.traits or was_for_cpu or self.matrix.partners(old.name)):
            return False
        if lacks_gpu_code(build, kind, self.matrix) or (build.conda and not (old.from_conda and self.leads)):
            return False
        cut_off = self.stack.variant.steps[old.step].setting("exclude-newer")
        if cut_off and wheels.uploaded(build, self.matrix) > cut_off:
            return False
        # Without a local version, nothing can make pip take an index's build rather than PyPI's.
        if not self.goal.may_use(build) or (build.origin == places.INDEX and not build.local):
            return False
        # Nobody is sent to Anaconda's own channel, nor to another channel for a build only known from its recipe.
        elsewhere = build.conda and build.origin not in (places.CHANNEL, old.build.origin if old.build else "")
        if elsewhere and (build.origin == places.DEFAULTS or not build.certain):
            return False
        kit = cuda.toolkit(build.cuda) if build.cuda and kind.computes else None
        precompiled = kind.computes and "jit" not in kind.traits
        return not (kit and not self.goal.starts(kit)) and not (precompiled and "none" in self.goal.fits(build))

    def _cost(self, build: Build, pin: Pin) -> Cost:
        old, step = self.old, self.stack.variant.steps[self.old.step]
        if build.conda:
            in_use = old.build and old.build.origin == build.origin
            moves = 0 if in_use else 1 if build.origin.removeprefix("conda:") in places.channels(step) else 2
        else:
            on_index = any(slot.origin == places.INDEX for slot in places.pip_places(step, pin))
            on_index = (on_index or "+cu" in pin.constraint) and "index" in old.kind.traits
            moves = 3 * old.from_conda + (on_index != (build.origin == places.INDEX))
        ranged = old.named and not stated_version(pin)
        outside = ranged and (not pin.allows(build.version) or (old.from_conda and not build.conda))
        unconfirmed = not build.certain or build.basis == "inferred"
        other_name, other_cuda = build.name != old.name, minor(build.cuda) != self._stated_cuda
        return self.goal.cost_of_cuda(build.cuda).plus(
            Cost(
                jit=int("jit" not in old.kind.traits and "jit" in self.goal.fits(build)),
                outside_range=int(outside or (not build.conda and self._is_needed_to_build)),
                sources=2 * moves + other_name + other_cuda + 8 * unconfirmed,
                drift=drift(self._stated_cuda, build.cuda),
            )
        )

    @cached_property
    def _is_needed_to_build(self) -> bool:
        """A repository in the pip section may import the framework in its set-up, and a wheel would come too late."""
        old = self.old
        after = self.stack.variant.steps[old.step + 1].pins if old.from_conda else ()
        return "builds-extensions" in old.kind.traits and any("://" in pin.url and not pin.build for pin in after)

    @cached_property
    def _pinned_major(self) -> int:
        return next((major(copy.version) for copy in self.stack.copies("cudart") if copy.kind == "conda"), 0)

    @cached_property
    def _stated_cuda(self) -> str:
        """The CUDA that the spec has, or asks for in vain; keeping it is the smaller change."""
        old = self.old
        pinned = toolkit.release([own for own in toolkit.pinned(self.stack) if own.from_conda])
        return minor(old.cuda or cuda_in(old.pin.constraint if old.pin else "") or pinned)


def extra_choices(build: Build, cuda_extras: str, extras: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """The extras as they are, then with each choice of the `cuda-extras` trait that the build offers."""
    if build.conda or not cuda_extras:
        yield () if build.conda else extras
        return
    offered = {name for text in build.requires for name in re.findall(r'extra == "([^"]+)"', text.replace("_", "-"))}
    present = {name.replace("_", "-") for name in extras}
    if {name for name in present if "cuda" in name} <= offered:
        yield extras
    others = tuple(name for name in extras if "cuda" not in name)
    for choice in (tuple(choice.split("&")) for choice in cuda_extras.split("+")):
        if set(choice) <= offered and not set(choice) <= present:
            yield (*others, *choice)
