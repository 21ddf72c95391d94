"""The builds that pip or uv could take for one name, best first, and why there are none."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from envsolve.matrix import places
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.cuda import evidence
from envsolve.matrix.labels import lacks_cuda, stated_version
from envsolve.matrix.places import INDEX, PRIVATE, PYPI, UNKNOWN, Place
from envsolve.model.build import Build
from envsolve.model.findings import Evidence
from envsolve.model.spec import Pin, Step
from envsolve.model.stack import SCANNED, PackageRole
from envsolve.model.versions import holds_no_version, is_prerelease, order, pip_allows
from envsolve.needs.markers import Interpreter


def consulted(step: Step, pin: Pin, kind: PackageRole) -> list[Place]:
    """Where the installer looks for a pin. Only PyTorch's own packages are looked for on its index."""
    listed = places.pip_places(step, pin)
    if "index" not in kind.traits:
        return [Place(PYPI), *(place for place in listed if place.origin == UNKNOWN)]
    known = [place for place in listed if place.origin != UNKNOWN and not place.page]
    if places.index_strategy(step) != "first-index" or not known:
        return listed
    return [place for number, place in enumerate(listed) if place.page or number <= listed.index(known[0])]


def offered(
    step: Step, pins: Sequence[Pin], where: Sequence[Place], interpreter: Interpreter, matrix: Matrix
) -> Iterator[Iterator[Build]]:
    """The candidates within the step's cut-off date, newest first: all at once, or an index at a time."""
    apart = places.index_strategy(step) == "unsafe-first-match"
    pages, before = [place for place in where if place.page], step.setting("exclude-newer")
    for group in [[*pages, place] for place in where if not place.page] or [pages] if apart else [list(where)]:
        found = candidates(pins, group, interpreter, matrix, "pre" in step.options)
        yield (build for build in found if not before or uploaded(build, matrix) <= before)


def uploaded(build: Build, matrix: Matrix) -> str:
    """The day of its upload; without one, that of its release's first file, or of the next release that has one."""
    if build.uploaded:
        return build.uploaded
    versions = matrix.releases(build.name)
    for version in versions[versions.index(build.version) :: -1]:
        if days := [other.uploaded for other in matrix.builds(build.name, version) if other.uploaded]:
            return min(days)
    return matrix.updated(build.name)


def candidates(
    pins: Sequence[Pin], where: Sequence[Place], interpreter: Interpreter, matrix: Matrix, pre: bool = False
) -> Iterator[Build]:
    """The builds that satisfy every pin on one name. At an equal version a local part wins."""
    pins = list({pin.constraint: pin for pin in pins}.values())
    exact = next(filter(None, (pin.exact for pin in pins)), "")
    for version in matrix.releases(pins[0].name):
        if exact and order(version) != order(exact):
            continue
        if (is_prerelease(version) and not (pre or exact)) or not all(_admits(pin, version) for pin in pins):
            continue
        found = [
            build
            for build in matrix.builds(pins[0].name, version)
            if any(place.holds(build) for place in where)
            and (exact or not build.yanked)
            and interpreter.installs(build)
            and all(pin.allows(build.full_version) for pin in pins if "+" in pin.constraint)
        ]
        found += _rocm_builds(found, pins, where, matrix)
        ready = [build for build in found if build.platform != "source"]
        yield from sorted(ready or found, key=lambda build: (build.local, build.origin == INDEX), reverse=True)


def _rocm_builds(found: list[Build], pins: Sequence[Pin], where: Sequence[Place], matrix: Matrix) -> list[Build]:
    """A page of every variant also lists the ROCm builds, whose `+rocm` sorts above each `+cu`."""
    like = next((build for build in found if build.origin == INDEX and build.platform == "linux-64"), None)
    if not like or any("+" in pin.constraint for pin in pins):
        return []
    if not any(not place.variant and place.holds(like) for place in where):
        return []
    return [
        Build(like.name, like.version, INDEX, like.platform, "cpu", "rocm", pythons=like.pythons, source=row["source"])
        for row in matrix.rows("rocm_builds", like.name, like.version)
    ]


def _admits(pin: Pin, version: str) -> bool:
    """Whether some build of a release could satisfy the pin."""
    if pin.exact:
        return order(pin.exact) == order(version)
    return pip_allows(pin.constraint, version) or "+" in pin.constraint


def absence(
    pin: Pin, where: Sequence[Place], interpreter: Interpreter, matrix: Matrix
) -> tuple[str, str, Evidence | None]:
    """Why no build satisfies a pin: the cause, a hint, and the evidence when the absence is certain."""
    versions = [version for version in matrix.releases(pin.name) if _admits(pin, version)]
    release = [build for version in versions for build in matrix.builds(pin.name, version) if not build.conda]
    named = [build for build in release if pin.allows(build.full_version)]
    listed = [build for build in named if any(place.holds(build) for place in where)]
    here = [build for build in listed if interpreter.has_platform(build)]
    fitting = [build for build in here if interpreter.has_python(build)]
    if holds_no_version(pin.constraint):
        return no_version(pin)
    sources = " or ".join(map(str, where)) or "the sources given"
    if fitting:
        floor = min((build.glibc for build in fitting), key=order)
        cause, hint = f"{pin} needs glibc {floor}, and the system has {interpreter.glibc}", "use a newer base system"
    elif here:
        pythons = sorted({python for build in here for python in build.pythons}, key=order)
        cause = f"{pin} has no build for Python {interpreter.python}"
        hint = f"it has builds for Python {', '.join(pythons)}" if pythons else ""
    elif listed:
        cause, hint = f"{pin} has no build for {interpreter.platform} on {sources}", _elsewhere(release, interpreter)
    else:
        cause, hint = f"{pin} is not on {sources}", _elsewhere(release, interpreter)
    return cause, hint, _proof(pin, where, interpreter, matrix, bool(release), cause)


def too_recent(pin: Pin, first: Build, before: str, matrix: Matrix) -> tuple[str, str, Evidence]:
    """`absence` for a pin whose every build is past the step's cut-off date."""
    claim = f"{first.name} {first.version} was uploaded on {uploaded(first, matrix)}"
    cause = f"{pin} has no build from before `exclude-newer` ({before})"
    return cause, "move that date", Evidence(claim, "measured" if first.uploaded else "inferred", first.source)


def no_version(pin: Pin) -> tuple[str, str, Evidence]:
    """`absence` for a range that contradicts itself."""
    claim = f"no version is within {pin.constraint}"
    return f"{pin} cannot be installed: {claim}", "", Evidence(claim, "documented", "PEP 440")


def _elsewhere(release: list[Build], interpreter: Interpreter) -> str:
    here = [build for build in release if interpreter.has_platform(build) and build.origin == INDEX and build.local]
    variants = sorted({build.variant for build in here if not build.cpu_only}, key=lambda name: (len(name), name))
    return f"the PyTorch index has it for {', '.join(variants)}" if variants else ""


def _proof(
    pin: Pin, where: Sequence[Place], interpreter: Interpreter, matrix: Matrix, released: bool, claim: str
) -> Evidence | None:
    """An absence is certain when every source is listed whole, and the matrix is new enough to know."""
    version, newest = stated_version(pin), next(iter(matrix.releases(pin.name)), "")
    if not released and (not version or is_prerelease(version) or order(version) > order(newest)):
        return None
    role = matrix.role(pin.name, "pip")
    if role and (role.role == "dependent" or (SCANNED in role.traits and not released)):
        return None  # Their rows leave out pre-releases and some source distributions.
    local = pin.exact.partition("+")[2]
    unlisted = lacks_cuda(local) and (local, interpreter.platform, released) != ("cpu", "linux-64", True)
    if unlisted and any(place.origin == INDEX for place in where):
        return None
    if any(build.origin == PRIVATE for build in matrix.builds(pin.name, newest)) and not matrix.listed_role(
        pin.name, "pip"
    ):
        return None  # A private file need not list every release.
    rows = [matrix.listed_whole(place.origin, interpreter.platform, version or newest) for place in where]
    only_implied = any(place.origin == INDEX for place in where) and not _on_index(pin.name, matrix)
    return evidence(claim, rows[0]) if rows and all(rows) and rows[0] and not only_implied else None


def _on_index(name: str, matrix: Matrix) -> bool:
    """Whether the matrix lists a package's builds on the PyTorch index at all."""
    return any(
        build.origin == INDEX and build.certain
        for version in matrix.releases(name)[:8]
        for build in matrix.builds(name, version)
    )


def as_labelled(build: Build, where: Sequence[Place]) -> Build:
    """The build as an index for another processor publishes it."""
    label = max((place.variant for place in where if lacks_cuda(place.variant)), default="")
    return build._replace(local=label) if lacks_cuda(label) and build.cpu_only and build.origin == INDEX else build
