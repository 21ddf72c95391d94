"""Changes to a spec that cure broken imports: bounds on releases, and requirements that were never declared."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from envsolve.commands.import_check import ImportCheck
from envsolve.imports.cures import Bound
from envsolve.imports.walk import BrokenImport
from envsolve.indexes.contents import Contents
from envsolve.model.changes import PinChange
from envsolve.model.spec import Pin, Variant
from envsolve.model.versions import order, pip_allows
from envsolve.project.removed_apis import Use
from envsolve.solvers.relaxing.rungs import pinned_again

Firmness = Callable[[str], tuple[bool, bool]]


class Cure(NamedTuple):
    bounds: tuple[Bound, ...]
    reason: str


def additions(reasons: Mapping[str, str]) -> Iterator[Cure]:
    """New requirements, by name: all at once, then one by one."""
    if len(reasons) > 1:
        yield Cure(tuple(Bound(name, "", "") for name in reasons), "imported, and installed by nothing")
    yield from (Cure((Bound(name, "", ""),), reason) for name, reason in reasons.items())


def for_breaks(
    breaks: Sequence[BrokenImport], check: ImportCheck, firmness: Firmness, offered: set[object]
) -> Iterator[Cure]:
    """For breaks with the same two sides, a move of either side. `offered` collects what has been tried."""
    sides = breaks[0].sides if breaks else ()
    for name in sorted(filter(None, reversed(sides)), key=firmness):
        if (offer := (name, sides, breaks[0].missing)) not in offered:
            offered.add(offer)
            if bound := check.bound(name, breaks):
                yield Cure((bound,), check.cause(breaks[0]))


def for_overlap(writers: Sequence[Contents], firmness: Firmness, offered: set[object]) -> Iterator[Cure]:
    """All at the release of the firmest, or else of the newest."""
    versions = {each.file.name: each.file.version for each in writers}
    reason = f"{' and '.join(versions)} write the same files, so they must be of one release"
    for version in dict.fromkeys((versions[max(versions, key=firmness)], writers[-1].file.version)):
        if (version, *sorted(versions)) not in offered:
            offered.add((version, *sorted(versions)))
            yield Cure(
                tuple(Bound(name, f"=={version}", version) for name in versions if versions[name] != version), reason
            )


def for_removals(uses: Sequence[Use], check: ImportCheck, offered: set[object]) -> Iterator[Cure]:
    """For each package, the last release with a wheel that has all that the project's functions use of it."""
    for name in dict.fromkeys(use.package for use in uses):
        first = min((use for use in uses if use.package == name), key=lambda use: order(use.removed_in))
        files = check.packages[name].files
        earlier = [each for each in (files.dates(name) if files else ()) if order(each) < order(first.removed_in)]
        if earlier and (offer := (name, first.removed_in)) not in offered:
            offered.add(offer)
            place = f"{first.span.file}:{first.span.line}"
            reason = f"the project uses {first.api} ({place}), which stops working in {name} {first.removed_in}"
            yield Cure((Bound(name, f"<{first.removed_in}", earlier[-1]),), reason)


def changes(cure: Cure, check: ImportCheck, variant: Variant) -> list[PinChange]:
    return [change for bound in cure.bounds for change in _changes(bound, cure.reason, check, variant)]


def _changes(bound: Bound, reason: str, check: ImportCheck, variant: Variant) -> Iterator[PinChange]:
    solved = check.packages.get(bound.name)
    new = Pin(solved.pin.name, solved.pin.ecosystem) if solved else Pin(bound.name, "pip")
    steps = [(number, step) for number, step in enumerate(variant.steps) if "uninstall" not in step.options]
    own = [
        (number, pin)
        for number, step in steps
        for pin in step.pins
        if (pin.name, pin.ecosystem) == (new.name, new.ecosystem) and not pin.url
    ]
    if any(not pin.only_constrains for _, pin in own):
        yield from (PinChange(number, pin, _bounded(pin, bound), reason) for number, pin in own)
        return
    kinds = ("conda",) if new.ecosystem == "conda" else ("pip", "uv", "poetry")
    usable = [number for number, step in steps if step.installer in kinds and "no-deps" not in step.options]
    usable = usable or [number for number, step in steps if step.installer != "apt"]
    # A step that holds only a late build is no place for it.
    fullest = max(usable, key=lambda number: (len(variant.steps[number].pins), number), default=0)
    yield PinChange(fullest, None, new._replace(constraint=bound.constraint), reason)


def _bounded(pin: Pin, bound: Bound) -> Pin:
    """A pin stays a pin. A range keeps the clauses that the bound neither repeats nor contradicts."""
    if pin.exact or pin.constraint.endswith("*"):
        return pin._replace(constraint=pinned_again(pin, bound.nearest), build=pin.build if "*" in pin.build else "")
    clauses: Sequence[str] = [each for each in pin.constraint.replace(" ", "").split(",") if each]
    kept = [each for each in clauses if pip_allows(each, bound.nearest) and each[0] != bound.constraint[:1]]
    return pin._replace(constraint=",".join(sorted([*kept, bound.constraint], key=lambda each: each[:1] == "<")))
