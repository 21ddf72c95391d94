"""Whole-spec repair: after the GPU stack has moved, loosen the pins that no longer fit, each as little as possible."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from envsolve.indexes.errors import CannotAsk
from envsolve.model.changes import PinChange
from envsolve.model.machine import Machine
from envsolve.model.spec import Pin, Step, Variant
from envsolve.model.text import redact
from envsolve.model.versions import canonical
from envsolve.solvers import sequence
from envsolve.solvers.memory import remembered
from envsolve.solvers.outcomes import Outcome, Solved, SolveOptions, Unreachable, Unsatisfiable
from envsolve.solvers.relaxing.conda import CondaRelaxer
from envsolve.solvers.relaxing.pip import PipRelaxer
from envsolve.solvers.relaxing.search import Revision, search
from envsolve.solvers.state import InstallState, pypi_names


@dataclass(frozen=True, slots=True)
class Loosened:
    changes: tuple[PinChange, ...]
    """Empty unless the outcome is `Solved`."""
    outcome: Outcome
    """Of the variant with those changes made."""


def loosen(variant: Variant, machine: Machine, python: str, options: SolveOptions, *, keep: frozenset[str]) -> Loosened:
    """`keep` names the pins that must stay as they are. Python never leaves the `X.Y` that its pin names."""
    kept = frozenset(name for each in keep for name in (canonical(each), *pypi_names(each)))
    try:
        work = partial(_Loosening(variant, options, kept).run, sequence.start(variant, machine, python, options.matrix))
        question = ("loosen", machine, python, kept)
        return remembered(question, variant, options, work, lambda found: isinstance(found.outcome, Solved))
    except CannotAsk as error:
        return Loosened((), Unreachable(redact(str(error))))


class _Loosening:
    def __init__(self, variant: Variant, options: SolveOptions, keep: frozenset[str]) -> None:
        self._variant, self._options, self._keep = variant, options, keep
        self._deadline = time.monotonic() + options.limit
        self._changes: list[PinChange] = []
        self._arrivals: dict[Pin, PinChange] = {}
        """The pins on their way from a conda step to its pip section, each with the change that adds it there."""

    def run(self, state: InstallState) -> Loosened:
        waiting = list(enumerate(self._variant.steps))
        while waiting:
            number, step = waiting.pop(0)
            after = self._repair(number, step, state)
            if isinstance(after, Unsatisfiable):
                return Loosened((), after)
            state = after
            if self._arrivals and step.installer == "conda":
                if not waiting or waiting[0][1].installer != "pip":
                    waiting.insert(0, (number, Step("pip", ())))
                waiting[0] = waiting[0][0], self._with_arrivals(waiting[0][1])
        return Loosened(tuple(self._changes), sequence.finish(self._variant, state))

    def _with_arrivals(self, step: Step) -> Step:
        named = {pin.name for pin in step.pins if not pin.only_constrains}
        self._arrivals = {pin: change for pin, change in self._arrivals.items() if pin.name not in named}
        return step._replace(pins=(*step.pins, *self._arrivals))

    def _repair(self, number: int, step: Step, before: InstallState) -> InstallState | Unsatisfiable:
        if not sequence.needs_solving(step, before):
            return sequence.advance(before, step, self._options)
        self._options.say(f"solving the {step.installer} requirements")
        relaxer = (CondaRelaxer if step.installer == "conda" else PipRelaxer)(step, before, self._options, self._keep)
        found = search(relaxer, self._deadline)
        if isinstance(found, Unsatisfiable):
            return found
        revisions, after = found
        self._record(number, revisions, step.installer == "conda")
        return after

    def _record(self, number: int, revisions: Sequence[Revision], conda: bool) -> None:
        for old, new, reason in revisions:
            if old in self._arrivals:
                arrival = self._arrivals.pop(old)
                self._changes += [replace(arrival, new=new, reason=f"{arrival.reason}; {reason}")] if new else []
            elif conda and new and new.ecosystem == "pip":
                self._changes.append(PinChange(number, old, None, reason))
                self._arrivals = {pin: change for pin, change in self._arrivals.items() if pin.name != new.name}
                self._arrivals[new] = PinChange(number, None, new, reason)
            else:
                self._changes.append(PinChange(number, old, new, reason))
        if not conda:
            self._changes += self._arrivals.values()
            self._arrivals = {}
