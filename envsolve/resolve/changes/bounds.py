"""Pins on the packages that the GPU packages depend on, such as NumPy: the bounds that the new stack needs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from envsolve.matrix.catalogue import Matrix
from envsolve.model.changes import PinChange
from envsolve.model.findings import Need
from envsolve.model.needs import ReleaseNeed
from envsolve.model.spec import Pin
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import holds_no_version, is_prerelease, minor, order, pip_allows
from envsolve.needs import between
from envsolve.resolve.goal import Goal

_Needs = Sequence[tuple[Package, ReleaseNeed]]


def changes(
    users: Sequence[Package], stack: Stack, goal: Goal, tolerated: frozenset[Need], new_python: bool = False
) -> Iterator[PinChange]:
    """For the needs of `users`, apart from those tolerated. `stack` holds the pins as they are."""
    needs: dict[str, list[tuple[Package, ReleaseNeed]]] = {}
    for user in users:
        for need in between.needs_of(user, stack, goal.matrix):
            if isinstance(need, ReleaseNeed) and between.matters(need, stack) and need not in tolerated:
                needs.setdefault(need.project, []).append((user, need))
    for package in (own for own in stack.packages.values() if own.kind.role in ("dependency", "provider")):
        if not package.named or not package.pin or goal.kept(package):
            continue
        own = [(user, need) for user, need in needs.get(package.project, ()) if need.concerns(package)]
        if package.floats or not package.version:
            moved = list(_range(package, package.pin, own))
        else:
            moved = list(_version(package, package.pin, own, stack.python * new_python, goal.matrix))
        yield from (*moved, *_parts(package, stack)) if moved else ()
    for project, own in needs.items():
        present = stack.packages.get(project)
        if project not in goal.keep and not (present and (present.named or present.step < 0)):
            yield from _added(own, stack)


def _version(package: Package, pin: Pin, needs: _Needs, new_python: str, matrix: Matrix) -> Iterator[PinChange]:
    """A pin of one version stays one, where the matrix lists the package's releases."""
    unmet = [(user, need) for user, need in needs if not need.met_by(package)]
    builds = (build for own in matrix.allowed(pin) for build in matrix.builds(pin.name, own))
    pythons = {python for build in builds for python in build.pythons} if new_python else set()
    if not unmet and (not pythons or new_python in pythons):
        return
    constraint = _joined(unmet)
    if package.kind.role == "dependency" and (version := _nearest(package, _joined(needs), new_python, matrix)):
        constraint = f"{minor(version)}.*" if package.from_conda else f"=={version}"
    if constraint:
        reason = _reason(*unmet[0]) if unmet else f"the nearest release for Python {new_python}"
        yield PinChange(package.step, pin, pin._replace(constraint=constraint, build=""), reason)


def _range(package: Package, pin: Pin, needs: _Needs) -> Iterator[PinChange]:
    """A range loses the clauses that contradict a need, and gains a cap that it does not keep."""
    for user, need in (own for own in needs if own[1].constraint):
        clauses = [clause for clause in pin.constraint.split(",") if clause]
        stale = [clause for clause in clauses if holds_no_version(f"{_as_pep440(clause)},{need.constraint}")]
        uncapped = need.stated_by == "cap" and not _keeps(",".join(map(_as_pep440, clauses)), need)
        if stale or uncapped:
            kept = [clause for clause in clauses if clause not in stale and not (uncapped and clause.startswith("<"))]
            new = pin._replace(constraint=",".join(dict.fromkeys([*kept, *need.constraint.split(",")])), build="")
            yield PinChange(package.step, pin, new, _reason(user, need))
            pin = new


def _keeps(constraint: str, cap: ReleaseNeed) -> bool:
    """Whether a range lies wholly below a cap."""
    return holds_no_version(f"{constraint},{cap.constraint.replace('<', '>=')}")


def _parts(package: Package, stack: Stack) -> Iterator[PinChange]:
    """An export also pins the part that a conda package is a shell around, such as `numpy-base`."""
    for pin in stack.variant.steps[package.step].pins if package.from_conda else ():
        if pin.name in (f"{package.name}-base", f"{package.name}-core"):
            yield PinChange(package.step, pin, None, f"{package.name} brings its own {pin.name}")


def _added(needs: _Needs, stack: Stack) -> Iterator[PinChange]:
    """The installer sees to what is declared; only a cap needs a pin. The tightest one is enough."""
    caps = [(user, need) for user, need in needs if need.stated_by == "cap" and user.step >= 0]
    if not caps or stack.variant.steps[caps[0][0].step].resolved:
        return
    user, cap = min(caps, key=lambda item: order(item[1].constraint.lstrip("<") or "9999"))
    declared = _joined([(own, need) for own, need in needs if need.stated_by == "metadata"])
    if not (cap.constraint and _keeps(declared, cap)):
        pin = Pin(cap.project, "conda" if user.from_conda else "pip", cap.constraint)
        yield PinChange(user.step, None, pin, _reason(user, cap))


def _nearest(package: Package, constraint: str, python: str, matrix: Matrix) -> str:
    """The listed release within a range that is nearest to the present one, and has a wheel for a new Python."""
    fitting = [
        version
        for version in matrix.releases(package.name)
        if not is_prerelease(version) and pip_allows(constraint, version)
        if any(
            build.pythons and python in ("", *build.pythons) and not build.yanked
            for build in matrix.builds(package.name, version)
        )
    ]
    later = [version for version in fitting if order(version) >= order(package.version)]
    return later[-1] if later else fitting[0] if fitting else ""


def _joined(needs: _Needs) -> str:
    return ",".join(dict.fromkeys(clause for _, need in needs for clause in need.constraint.split(",") if clause))


def _as_pep440(clause: str) -> str:
    return f"=={clause}" if re.match(r"\d", clause) else clause


def _reason(user: Package, need: ReleaseNeed) -> str:
    if need.stated_by != "cap":
        return f"{user.release} requires {need}"
    if not need.constraint:
        return f"{user.release} imports {need.project} without asking for it"
    return f"{user.release} does not work with {need.project} {need.constraint.lstrip('<')} or newer"
