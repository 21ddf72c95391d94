"""Changes made to a variant itself, so that a candidate can be judged without writing and reading text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from envsolve.model.changes import Change, PinChange, SettingChange, SourceChange
from envsolve.model.spec import Mention, Pin, Source, Step, Variant

_Item = TypeVar("_Item")


def apply(variant: Variant, changes: Iterable[Change]) -> Variant:
    for change in changes:
        variant = _set(variant, change) if isinstance(change, SettingChange) else _change_step(variant, change)
    return variant


def with_pip_steps(variant: Variant) -> tuple[Variant, list[int]]:
    """The variant with a pip step after each conda step, so that no change renumbers steps; and the old numbers."""
    steps, numbers = [], []
    for number, step in enumerate(variant.steps):
        steps.append(step)
        numbers.append(number)
        following = variant.steps[number + 1 : number + 2]
        if step.installer == "conda" and not any(own.installer not in ("conda", "apt") for own in following):
            steps.append(Step("pip", (), variables=step.variables))
            numbers.append(number)
    return (variant if len(steps) == len(variant.steps) else variant._replace(steps=tuple(steps))), numbers


def renumbered(changes: Iterable[Change], numbers: Sequence[int]) -> list[Change]:
    """Changes to the result of `with_pip_steps`, as changes to the variant itself."""
    return [own if isinstance(own, SettingChange) else replace(own, step=numbers[own.step]) for own in changes]


def _change_step(variant: Variant, change: PinChange | SourceChange) -> Variant:
    steps, number = list(variant.steps), change.step
    step = steps[number]
    if isinstance(change, PinChange):
        new = change.new and change.new._replace(span=change.old.span if change.old else None)
        steps[number] = step._replace(pins=_swap(step.pins, change.old, new))
    elif change.new and change.new.kind == "channel" and not change.old:
        steps[number] = step._replace(sources=(change.new, *step.sources))
    else:
        steps[number] = step._replace(sources=_swap(step.sources, change.old, change.new))
    return variant._replace(steps=tuple(steps))


def _swap(items: tuple[_Item, ...], old: _Item | None, new: _Item | None) -> tuple[_Item, ...]:
    swapped = [*items, new] if old is None else [new if item == old else item for item in items]
    return tuple(item for item in swapped if item is not None)


def _set(variant: Variant, change: SettingChange) -> Variant:
    if change.kind == "image":
        return variant._replace(image=Mention(change.value, variant.image.span if variant.image else None))
    if change.kind == "python":
        python = Mention(f"=={change.value}.*", variant.python.span if variant.python else None)
        named = tuple(step._replace(python=change.value) if step.python else step for step in variant.steps)
        return variant._replace(python=python, steps=named)
    old = variant.variables.get(change.name)
    steps = tuple(step._replace(variables={**step.variables, change.name: change.value}) for step in variant.steps)
    if change.name == "CONDA_OVERRIDE_CUDA":
        steps = tuple(step._replace(options=step.options - {"no-driver"}) for step in steps)
    mention = Mention(change.value, old.span if old else None)
    return variant._replace(steps=steps, variables={**variant.variables, change.name: mention})


def combined(changes: Iterable[Change]) -> list[Change]:
    """The same outcome, with each pin, source and setting changed once from what the spec says."""
    result: list[Change] = []
    for change in changes:
        position = next((at for at, earlier in enumerate(result) if _continues(earlier, change)), None)
        if position is None:
            result.append(change)
        else:
            result[position] = _joined(result[position], change)
    return [change for change in result if _changes_something(change)]


def _changes_something(change: Change) -> bool:
    moves = isinstance(change, PinChange) and change.later
    return isinstance(change, SettingChange) or moves or _bare(change.old) != _bare(change.new)


def _joined(earlier: Change, later: Change) -> Change:
    if isinstance(earlier, PinChange) and isinstance(later, PinChange):
        return replace(earlier, new=later.new, reason=later.reason)
    if isinstance(earlier, SourceChange) and isinstance(later, SourceChange):
        return replace(earlier, new=later.new, reason=later.reason, serves=later.serves)
    return later


def _continues(earlier: Change, later: Change) -> bool:
    if isinstance(earlier, SettingChange) and isinstance(later, SettingChange):
        return (earlier.kind, earlier.name) == (later.kind, later.name)
    if isinstance(earlier, SettingChange) or isinstance(later, SettingChange):
        return False
    if later.old is None or earlier.new is None or _bare(earlier.new) != _bare(later.old):
        return False
    return later.old.span == (earlier.old.span if earlier.old else None)


def _bare(item: Pin | Source | None) -> Pin | Source | None:
    return item and item._replace(span=None)
