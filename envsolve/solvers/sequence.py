"""Solving a variant: each of its steps in turn, as its installers would run them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from envsolve.indexes.errors import CannotAsk
from envsolve.matrix.catalogue import Matrix
from envsolve.model.machine import Machine
from envsolve.model.spec import Step, Variant
from envsolve.model.text import redact
from envsolve.model.versions import minor
from envsolve.solvers.memory import remembered
from envsolve.solvers.outcomes import Outcome, Solved, SolveOptions, Unreachable, Unsatisfiable
from envsolve.solvers.state import InstallState, pep440, pypi_names
from envsolve.solvers.target import NEWER_GLIBCS, SolveTarget


def solve(variant: Variant, machine: Machine, python: str, options: SolveOptions) -> Outcome:
    """`python` is the `X.Y` to solve for, unless a conda step names Python itself."""
    work = partial(_solve, variant, machine, python, options)
    try:
        return remembered(("solve", machine, python), variant, options, work, lambda found: isinstance(found, Solved))
    except CannotAsk as error:
        return Unreachable(redact(str(error)))


def with_newer_glibc(variant: Variant, machine: Machine, python: str, options: SolveOptions) -> Solved | None:
    """The solution for the oldest glibc that has one, where nothing states the glibc and so one was assumed."""
    target = start(variant, machine, python, options.matrix).target
    if target.windows or target.machine.glibc:
        return None
    *older, newest = (replace(machine, glibc=glibc) for glibc in NEWER_GLIBCS)
    on_newest = solve(variant, newest, python, options)
    if not isinstance(on_newest, Solved):
        return None
    outcomes = (solve(variant, own, python, options) for own in older)
    return next((outcome for outcome in outcomes if isinstance(outcome, Solved)), on_newest)


def _solve(variant: Variant, machine: Machine, python: str, options: SolveOptions) -> Solved | Unsatisfiable:
    state = start(variant, machine, python, options.matrix)
    for step in variant.steps:
        after = advance(state, step, options)
        if isinstance(after, Unsatisfiable):
            return after
        state = after
    return finish(variant, state)


def start(variant: Variant, machine: Machine, python: str, matrix: Matrix) -> InstallState:
    """What the base image holds is installed before the first step, and its glibc counts, not the host's."""
    base = matrix.image(variant.image.value) if variant.image else None
    if not base:
        return InstallState(SolveTarget(machine, python))
    versions = {pypi_names(build.name)[0]: pep440(build.full_version) for build in base.packages}
    installed = {name: version for name, version in versions.items() if version}
    inside = replace(machine, glibc=base.system.glibc or machine.glibc)
    return InstallState(SolveTarget(inside, python), installed=installed, complete=frozenset(installed))


def needs_solving(step: Step, state: InstallState) -> bool:
    installs = step.installer != "apt" and "uninstall" not in step.options
    return installs and any(not pin.only_constrains and state.target.wants(pin) for pin in step.pins)


def advance(state: InstallState, step: Step, options: SolveOptions) -> InstallState | Unsatisfiable:
    if "uninstall" in step.options and step.installer != "apt":
        return state.after_uninstall(step)
    if not needs_solving(step, state):
        passed = step if step.installer == "apt" else step._replace(pins=(), resolved=True)
        return replace(state, steps=(*state.steps, passed))
    from envsolve.solvers.conda_step import CondaStep
    from envsolve.solvers.pip_step import PipStep

    options.say(f"solving the {step.installer} requirements")
    return (CondaStep if step.installer == "conda" else PipStep)(step, state, options).solve(step.pins)


def finish(variant: Variant, state: InstallState) -> Solved:
    resolved = variant._replace(steps=state.steps)
    importable = frozenset(record.name for record in state.records if record.uses_python)
    return Solved(resolved, minor(state.target.python), state.unproved, state.target.machine, importable)
