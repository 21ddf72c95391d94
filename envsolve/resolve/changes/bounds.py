"""Pins on the packages that the GPU packages depend on, such as NumPy: the bounds that the new stack needs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from envsolve.matrix.catalogue import Matrix
from envsolve.model.changes import PinChange
from envsolve.model.findings import Need
from envsolve.model.needs import ReleaseNeed
from envsolve.model.spec import Pin
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import holds_no_version, is_prerelease, minor, order, pip_allows
from envsolve.needs import between


def changes(
    users: Sequence[Package],
    stack: Stack,
    new_python: bool,
    matrix: Matrix,
    keep: frozenset[str],
    borne: frozenset[Need] = frozenset(),
) -> Iterator[PinChange]:
    """The needs of `users` count, apart from those `borne`. `stack` holds the pins as they are."""
    needs: dict[str, list[tuple[Package, ReleaseNeed]]] = {}
    for user in users:
        for need in between.needs_of(user, stack, matrix):
            if isinstance(need, ReleaseNeed) and between.matters(need, stack) and need not in borne:
                needs.setdefault(need.project, []).append((user, need))
    for package in stack.packages.values():
        if (
            package.named
            and package.pin
            and package.kind.role in ("dependency", "provider")
            and package.name not in keep
        ):
            own = [(user, need) for user, need in needs.get(package.project, ()) if need.concerns(package)]
            if moved := list(_moved(package, package.pin, own, stack.python if new_python else "", matrix)):
                yield from (*moved, *_parts(package, stack))
    for project, own in needs.items():
        present = stack.packages.get(project)
        if project not in keep and not (present and (present.named or present.step < 0)):
            yield from _added(own, stack)


def _moved(
    package: Package, pin: Pin, needs: Sequence[tuple[Package, ReleaseNeed]], python: str, matrix: Matrix
) -> Iterator[PinChange]:
    """One version stays one version, and a range keeps what it can."""
    if not package.floats and package.version:
        unmet = [(user, need) for user, need in needs if not need.met_by(package)]
        wheels = [
            build.pythons
            for version in filter(pin.allows, matrix.releases(pin.name))
            for build in matrix.builds(pin.name, version)
        ]
        too_old = bool(python) and any(wheels) and not any(python in own for own in wheels)
        if not unmet and not too_old:
            return
        wanted = _joined(need for _, need in needs)
        version = _nearest(package, wanted, python, matrix) if package.kind.role == "dependency" else ""
        constraint = (
            (f"{minor(version)}.*" if package.from_conda else f"=={version}")
            if version
            else _joined(need for _, need in unmet)
        )
        if constraint:
            reason = _reason(*unmet[0]) if unmet else f"the nearest release for Python {python}"
            yield PinChange(package.step, pin, replace(pin, constraint=constraint, build=""), reason)
        return
    clauses = [clause for clause in pin.constraint.split(",") if clause]
    for user, need in needs:
        contradicting = [clause for clause in clauses if holds_no_version(f"{_as_pep440(clause)},{need.constraint}")]
        unkept = need.stated_by == "cap" and not holds_no_version(
            ",".join([*map(_as_pep440, clauses), need.constraint.replace("<", ">=")])
        )
        if need.constraint and (contradicting or unkept):
            stale = contradicting + [clause for clause in clauses if unkept and clause.startswith("<")]
            clauses = [clause for clause in clauses if clause not in stale] + need.constraint.split(",")
            new = replace(pin, constraint=",".join(dict.fromkeys(clauses)), build="")
            yield PinChange(package.step, pin, new, _reason(user, need))
            pin = new


def _parts(package: Package, stack: Stack) -> Iterator[PinChange]:
    """An export also pins the part that a conda package is a shell around, such as `numpy-base`."""
    for pin in stack.variant.steps[package.step].pins if package.from_conda else ():
        if pin.name in (f"{package.name}-base", f"{package.name}-core"):
            yield PinChange(package.step, pin, None, f"{package.name} brings its own {pin.name}")


def _added(needs: Sequence[tuple[Package, ReleaseNeed]], stack: Stack) -> Iterator[PinChange]:
    """The installer sees to what is declared; only a cap needs a pin. The tightest one is enough."""
    caps = [(user, need) for user, need in needs if need.stated_by == "cap" and user.step >= 0]
    if not caps or stack.variant.steps[caps[0][0].step].resolved:
        return
    user, cap = min(caps, key=lambda item: order(item[1].constraint.lstrip("<") or "9999"))
    declared = _joined(need for _, need in needs if need.stated_by == "metadata")
    if cap.constraint and holds_no_version(f"{declared},{cap.constraint.replace('<', '>=')}"):
        return
    yield PinChange(
        user.step, None, Pin(cap.project, "conda" if user.from_conda else "pip", cap.constraint), _reason(user, cap)
    )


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


def _joined(needs: Iterator[ReleaseNeed]) -> str:
    return ",".join(dict.fromkeys(clause for need in needs for clause in need.constraint.split(",") if clause))


def _as_pep440(clause: str) -> str:
    return f"=={clause}" if re.match(r"\d", clause) else clause


def _reason(user: Package, need: ReleaseNeed) -> str:
    if need.stated_by != "cap":
        return f"{user.release} requires {need}"
    if not need.constraint:
        return f"{user.release} imports {need.project} without asking for it"
    return f"{user.release} does not work with {need.project} {need.constraint.lstrip('<')} or newer"
