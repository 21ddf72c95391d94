"""Commands that a page offers in place of one another, and the routes that lead through a recipe."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import count, groupby

from envsolve.formats.recipe.sections import names_a_way
from envsolve.formats.recipe.steps import PageStep

MAX_ROUTES = 16
_OFFERS_ANOTHER = re.compile(r"(?i)^\W*or\b|\balternative|\binstead\b(?! of)|\bif you prefer\b|\botherwise\b")


@dataclass(frozen=True, slots=True)
class Route:
    """One way through a recipe."""

    steps: tuple[PageStep, ...]
    mark: PageStep | None
    """The command that sets it apart; None when the recipe offers no choice."""


def routes(steps: list[PageStep]) -> list[Route]:
    """A route for each command that is an alternative: the recommended one first, then in the page's order."""
    _Chooser().arrange(steps, 0)
    offered = [step for step in steps if step.conditions and step.installs]
    offered.sort(
        key=lambda step: (
            not any(re.search(r"(?i)\(recommended\)|recommended\W*$", own.text) for own in step.command.labels)
        )
    )
    found: dict[tuple[PageStep, ...], Route] = {}
    for step in offered[: 4 * MAX_ROUTES]:
        taken = _through(step, offered)
        route = tuple(
            own for own in steps if all(taken.get(key, False) == side for key, side in own.conditions.items())
        )
        found.setdefault(route, Route(route, step))
    complete = [route for route in found.values() if any(step.substantial for step in route.steps)]
    return (complete or list(found.values()))[:MAX_ROUTES] or [Route(tuple(steps), None)]


def _through(step: PageStep, offered: list[PageStep]) -> dict[int, bool]:
    """The choices that lead through a command. Of the others, those for the same CUDA release are taken."""
    taken = dict(step.conditions)
    for other in offered if step.cuda else ():
        if other.cuda == step.cuda and all(taken.get(key, side) == side for key, side in other.conditions.items()):
            taken.update(other.conditions)
    return taken


@dataclass(slots=True)
class _Group:
    label: str
    steps: list[PageStep]


class _Chooser:
    """Works through the page's outline from the inside out, and sets each command's conditions."""

    def __init__(self) -> None:
        self._numbers = count()

    def arrange(self, steps: list[PageStep], depth: int) -> None:
        earlier: list[_Group] = []
        for key, members in groupby(steps, lambda step: step.command.labels[depth : depth + 1] or step):
            group = _Group(_remark(key) if isinstance(key, PageStep) else key[0].text, list(members))
            if len(group.steps) > 1:
                self.arrange(group.steps, depth + 1)
            if any(step.installs for step in group.steps):
                self._add(group, earlier)
            elif earlier and any("uninstall" in step.command.text.value for step in group.steps):
                earlier[-1].steps += group.steps

    def _add(self, group: _Group, earlier: list[_Group]) -> None:
        if rivals := _rivals(group, earlier) if earlier else 0:
            old = [step for own in earlier[-rivals:] for step in own.steps]
            self._offer(old, group.steps)
            earlier[-rivals:] = [_Group(group.label, old + group.steps)]
            return
        before = [step for own in earlier for step in own.steps]
        if before and _OFFERS_ANOTHER.search(group.label):
            self._replace_last(before, group.steps)
        for purpose in dict.fromkeys(step.purpose for step in group.steps if step.purpose and not step.creates):
            self._repeat(before, [step for step in group.steps if step.purpose == purpose])
        earlier.append(group)

    def _replace_last(self, before: list[PageStep], new: list[PageStep]) -> None:
        """Another way replaces the command before it, unless that one installs the framework."""
        last = next(step for step in reversed(before) if step.installs)
        if last.fills and not last.framework and not any(step.framework for step in new):
            self._offer([step for step in before if step is last or step.conditions.keys() & last.conditions], new)

    def _repeat(self, before: list[PageStep], new: list[PageStep]) -> None:
        """A package that is installed a second time is an alternative, unless it was removed in between."""
        old = [step for step in before if step.purpose == new[0].purpose and not step.creates]
        if not old or any("uninstall" in step.command.text.value for step in before[before.index(old[-1]) :]):
            return
        begun = [key for key, side in before[-1].conditions.items() if side]
        if begun and all(step.conditions.get(begun[-1]) is False for step in old):
            for step in new:
                step.conditions[begun[-1]] = True
        else:
            self._offer(old, new)

    def _offer(self, old: list[PageStep], new: list[PageStep]) -> None:
        number = next(self._numbers)
        for steps, side in ((old, False), (new, True)):
            for step in steps:
                step.conditions[number] = side


def _remark(step: PageStep) -> str:
    """The comment after a command. Under "one of the following", each command is offered as another."""
    offered = re.search(r"(?i)\b(?:one|any|either) of (?:the following|these)\b", step.command.labels[-1].text)
    return "or" if offered else step.command.text.value.partition(" #")[2]


def _rivals(group: _Group, earlier: list[_Group]) -> int:
    """How many of the groups before it a group stands in for as a whole."""
    creates, last = any(step.creates for step in group.steps), earlier[-1]
    complete = creates and any(step.fills for step in group.steps)
    made = [at for at, own in enumerate(earlier) if any(step.creates for step in own.steps)]
    if creates and made:
        return len(earlier) - made[-1] if complete or made[-1] == len(earlier) - 1 or _bare(earlier[made[-1]]) else 0
    if names_a_way(group.label) and names_a_way(last.label) and any(step.fills for step in last.steps):
        has_framework = [any(step.framework for step in own.steps) for own in (last, group)]
        return int(has_framework != [True, False] or any(step.names_file for step in group.steps))
    if _OFFERS_ANOTHER.search(group.label) and complete:
        return len(earlier)
    if _OFFERS_ANOTHER.search(group.label) and any(step.substantial for step in group.steps):
        return int(any(step.creates and step.fills for step in last.steps))
    return 0


def _bare(group: _Group) -> bool:
    return not any(step.fills for step in group.steps)
