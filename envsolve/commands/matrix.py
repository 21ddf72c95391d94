"""`matrix`: what the matrix holds, which builds work on a machine, and how each build fares on each GPU."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from envsolve.commands.offers import Offer, distributions, offers, role_of
from envsolve.commands.target_context import Options, TargetContext, many
from envsolve.formats.syntax.pip_syntax import parse_requirement
from envsolve.matrix import catalogue
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.tables import table
from envsolve.model.errors import InputError
from envsolve.model.findings import Finding
from envsolve.model.kernels import Arch
from envsolve.model.machine import Gpu, Machine
from envsolve.model.spec import Pin
from envsolve.needs import kernels
from envsolve.needs.context import RuleContext
from envsolve.report.builds import WORST_FIRST, BuildList, Cell, Holding, Row, Status, Summary
from envsolve.resolve import alone
from envsolve.rules import driver_floor, judge

if TYPE_CHECKING:
    from typing_extensions import Unpack

_OLDEST = Arch(3, 5)


def summary(matrix: Matrix | None = None) -> Summary:
    matrix = matrix or catalogue.load()
    held = []
    for name in sorted(matrix.names):
        rows = matrix.builds(name)
        bases = Counter[str](build.basis for build in rows)
        held.append(
            Holding(name, len(matrix.releases(name)), rows[0].version if rows else "", bases, matrix.updated(name))
        )
    return Summary(packages=tuple(held))


def query(setting: TargetContext, requirement: str, limit: int = 0) -> BuildList:
    """The builds that work on every machine of the target. Without a GPU, all, with the GPUs that each serves."""
    matrix = setting.matrix
    wanted, machines = _wanted(requirement, matrix), setting.machines()
    if not all(machine.gpus for machine in machines):
        found, columns = offers(wanted, machines[0], matrix), _architectures(machines[0])
        rows = tuple(_row(offer, columns, matrix) for offer in found[: limit or None])
        return BuildList(name=requirement, rows=rows, total=len(found), machines=machines[:1], matrix=matrix.updated())
    by_machine = [
        {offer.command: _row(offer, [machine], matrix) for offer in offers(wanted, machine, matrix)}
        for machine in machines
    ]
    judged = [
        replace(row, cells=tuple(own[command].cells[0] for own in by_machine))
        for command, row in by_machine[0].items()
        if all(command in own for own in by_machine)
    ]
    working = [row for row in judged if row.status != "fails"]
    return BuildList(
        name=requirement,
        rows=tuple(working[: limit or None]),
        total=len(judged),
        failing=tuple(row for row in judged if row.status == "fails"),
        findings=tuple(finding for machine in machines for finding in alone.of_host(machine, matrix)),
        machines=machines,
        matrix=matrix.updated(),
    )


def grid(setting: TargetContext, names: Sequence[str] = (), say: Callable[[str], None] | None = None) -> list[Row]:
    """Builds against the GPUs that the options name, or else every architecture; by default all that have kernels."""
    machines, stated = setting.machines(), {key for key, value in setting.options.items() if many(value)}
    first, matrix = machines[0], setting.matrix
    if stated & {"gpu", "machine"} and first.gpus:
        columns = [replace(machine, gpus=(gpu,)) for machine in machines for gpu in dict.fromkeys(machine.gpus)]
    else:
        first = Machine(
            driver=first.driver if "driver" in stated else None, platform=first.platform, python=first.python
        )
        columns = _architectures(first)
    rows = []
    for wanted in [_wanted(name, matrix) for name in names] or [Pin(name, "pip") for name in _with_kernels(matrix)]:
        if say:
            say(f"judging {wanted}")
        rows += [_row(offer, columns, matrix) for offer in offers(wanted, first, matrix)]
    return rows


def cells(*names: str, **options: Unpack[Options]) -> list[dict[str, Any]]:
    """The heat map as one flat record for each build and GPU, ready for a data frame.

    The options are the command's target flags. `status` is `native`, `jit`, `fails` or `unknown`.

    >>> [cell["status"] for cell in cells("torch==1.12.1+cu113", gpu=["a100", "h100"])]
    ['native', 'fails']
    """
    rows = grid(TargetContext(options), names)
    return [{**row.to_json(), **cell.to_json()} for row in rows for cell in row.cells]


def _wanted(requirement: str, matrix: Matrix) -> Pin:
    try:
        wanted = parse_requirement(requirement, None)
    except ValueError as error:
        raise InputError(f"{requirement!r} is not a name or a requirement such as 'torch<2.5': {error}") from None
    names = distributions(wanted.name, matrix)
    if all((kind := role_of(name, matrix)) and not kind.uses_gpu for name in names):
        raise InputError(f"{wanted.name} has no GPU code; the matrix only lists its releases")
    if all(build.platform == "source" for name in names for build in matrix.builds(name)):
        raise InputError(f"{wanted.name} is published only as source; `envsolve audit` judges a spec that compiles it")
    return wanted


def _with_kernels(matrix: Matrix) -> list[str]:
    """The projects that users install by name, frameworks first. A plugin is reached through its front."""
    kinds = {name: role_of(name, matrix) for name in sorted(matrix.names)}
    found = {}
    for name, kind in kinds.items():
        inner = any(build.conda for build in matrix.builds(name)) and (not kind or kind.role == "provider")
        has_kernels = any(build.kernels for build in matrix.builds(name))
        if (kind and kind.role == "front") or (has_kernels and not inner and not (kind and kind.role == "plugin")):
            found[kind.project if kind else name] = kind.role if kind else "private"
    return sorted(
        found, key=lambda name: (name != matrix.extension_base, found[name] not in ("framework", "front"), found[name])
    )


def _architectures(machine: Machine) -> list[Machine]:
    """One machine for each. Jetson's chips exist only beside Arm processors."""
    archs = [Arch.of(int(row["sm"])) for row in table("architectures")]
    archs = [arch for arch in archs if arch >= _OLDEST and (machine.platform == "linux-aarch64" or not arch.tegra)]
    return [replace(machine, gpus=(Gpu(str(arch), arch),), fault="") for arch in archs]


def _row(offer: Offer, machines: Sequence[Machine], matrix: Matrix) -> Row:
    kind = role_of(offer.build.name, matrix)
    return Row(
        project=kind.project if kind else offer.build.name,
        build=offer.build,
        judged=offer.subject.build or offer.build,
        command=offer.command,
        pythons=offer.pythons,
        floor=driver_floor.lowest(RuleContext(offer.stack, Machine(platform=machines[0].platform), matrix))[0],
        cells=tuple(_cell(offer, machine, matrix) for machine in machines),
    )


def _cell(offer: Offer, machine: Machine, matrix: Matrix) -> Cell:
    found = [alone.as_subject(finding, offer.subject) for finding in judge(offer.stack, machine, matrix)]
    found = [finding for finding in found if finding.code != driver_floor.CODE]
    status = min((_status(offer, gpu, machine, found) for gpu in machine.gpus), key=WORST_FIRST.index)
    floor = "" if status == "fails" else driver_floor.lowest(RuleContext(offer.stack, machine, matrix))[0]
    return Cell(machine, status, floor, tuple(found))


def _status(offer: Offer, gpu: Gpu, machine: Machine, found: Sequence[Finding]) -> Status:
    """An inferred list of kernels makes no error in `audit`, but nor is a build that it rules out one to offer."""
    if any(finding.severity == "error" for finding in found):
        return "fails"
    subject = offer.subject
    deciding = [package for package in offer.stack.packages.values() if package is subject or package.kind.computes]
    fits = {
        package.name: kernels.fit(package.build, gpu.arch, machine.driver)
        for package in deciding
        if package.build and (package.cuda or package is subject)
    }
    if "jit" in subject.kind.traits:  # It compiles what it needs, so its few precompiled kernels do not decide.
        own = fits.get(subject.name)
        return "unknown" if own is None else "native" if own == "native" else "jit"
    if {"none", "ptx-too-new"} & set(fits.values()):
        return "fails"
    return "unknown" if fits.get(subject.name) is None else "jit" if "jit" in fits.values() else "native"
