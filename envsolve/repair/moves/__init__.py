"""The moves that could answer a finding. None is a recipe: the rules judge whatever a move leads to."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from envsolve.model.findings import Finding
from envsolve.model.stack import Package, Stack
from envsolve.needs.markers import Interpreter
from envsolve.repair.goal import Cost, Goal, Move, Moves
from envsolve.repair.moves import bounds, companions, images, releases, settings, toolkits
from envsolve.resolve.wheels import requirements


def answering(finding: Finding, stack: Stack, goal: Goal) -> Iterator[Move | Moves]:
    if finding.code == "driver-broken":
        return
    yield from bounds.moves(finding, stack, goal)
    yield from settings.moves(finding, stack, goal)
    lacks_nvcc = finding.code == "compiler-mismatch" and not stack.copies("nvcc")
    for position, package in enumerate(() if lacks_nvcc else _concerned(finding, stack)):
        yield from releases.moves(package, stack, goal, at_fault=position == 0)
    yield from toolkits.moves(stack, goal)
    if stack.image:
        yield Moves("image", Cost(upheaval=images.UPHEAVAL), partial(images.moves, stack, goal, lacks_nvcc))


def _concerned(finding: Finding, stack: Stack) -> list[Package]:
    """The package at fault, its framework, and whatever ties it down."""
    if miss := next((miss for miss in stack.misses if miss.pin.name == finding.package), None):
        if root := next((own for own in stack.packages.values() if own.named and own.pin == miss.pin), None):
            return [root]
        base = stack.packages.get(miss.kind.base)
        return [companions.as_asked(miss), *filter(None, [base])]
    present = list(stack.packages.values())
    found = [package for package in present if package.name == finding.package]
    if found and found[0].kind.role in ("selector", "provider"):
        found = [package for package in present if package.kind.computes]
    interpreter = Interpreter(stack.python, stack.platform)
    names = {package.name for package in found}
    bases = [package for package in present if any(package.project == own.kind.base for own in found)]
    ties = [
        package
        for package in present
        if package.named and package.build and not package.build.conda and package.kind.role != "companion"
        if any(need.name in names for need in requirements(package.build, package.extras, interpreter))
    ]
    behind_front = any("plugins" in own.kind.traits or own.kind.role == "plugin" for own in found)
    ties += [package for package in present if package.kind.role == "front" and behind_front]
    return list({package.name: package for package in (*found, *bases, *ties) if package.pin}.values())
