"""`inspect`: the GPU targets inside a package or library, and whether they serve a machine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from envsolve.commands.scanning import Scanner
from envsolve.commands.target_context import TargetContext, many
from envsolve.matrix import cuda
from envsolve.matrix.catalogue import Matrix
from envsolve.model.errors import InputError
from envsolve.model.findings import Finding, verdict, worst_first
from envsolve.model.machine import Machine
from envsolve.model.versions import numbers
from envsolve.report.inspection import Inspection
from envsolve.resolve import alone, scanned
from envsolve.resolve.scanned import ScannedPackage
from envsolve.rules import no_target

if TYPE_CHECKING:
    from envsolve.commands.sampling import Loads


def inspect(
    setting: TargetContext,
    target: str,
    *,
    load: bool = False,
    index_url: str = "",
    say: Callable[[str], None] | None = None,
) -> Inspection:
    """`target` is a path or `NAME==VERSION`. With `load`, the machine is this one, and its driver is asked too."""
    reading = Scanner(setting.matrix, say=say) if say else Scanner(setting.matrix)
    if load:
        return _with_driver(setting, target, index_url, reading)
    machines = setting.machines()
    return _result(setting, target, machines, reading.read(target, machines[0], index_url), reading.errors)


def _with_driver(setting: TargetContext, target: str, index_url: str, reading: Scanner) -> Inspection:
    import tempfile

    from envsolve.commands import sampling
    from envsolve.environments.loading import NoGpu
    from envsolve.machines.probe import probe

    if any(many(setting.options.get(flag)) for flag in ("gpu", "driver", "machine", "platform")):
        raise InputError("--load asks this machine's own driver; leave out --gpu, --driver, --platform and --machine")
    machine = replace(probe(), python=setting.options.get("python_version", ""))
    with tempfile.TemporaryFile() as spool:
        samples = sampling.Samples(spool)
        reading.visit = samples.keep
        shipments = reading.read(target, machine, index_url)
        loads: Loads = {}
        extra: list[Finding] = []
        try:
            if machine.gpus and samples:
                reading.say("asking the driver")
                loads = samples.load(machine)
                extra += sampling.findings(shipments, loads)
        except NoGpu as error:
            message = f"the driver could not be asked: {error}"
            extra.append(Finding(code=no_target.CODE, severity="warning", message=message, undecided=True))
    return replace(_result(setting, target, (machine,), shipments, reading.errors, extra), loads=loads)


def _result(
    setting: TargetContext,
    target: str,
    machines: tuple[Machine, ...],
    shipments: Sequence[ScannedPackage],
    errors: Sequence[InputError],
    extra: Iterable[Finding] = (),
) -> Inspection:
    libraries = sorted((each for shipment in shipments for each in shipment.libraries), key=lambda each: each.path)
    if errors and not libraries:
        raise errors[0]
    found = _merged(finding for machine in machines for finding in _judged(shipments, machine, setting.matrix))
    if not any(library.groups for library in libraries) and not found:
        found.append(scanned.no_kernels(target))
    kept = [finding for finding in dict.fromkeys([*found, *extra]) if finding.code not in setting.ignore]
    outcome = verdict(kept)
    archs = {gpu.arch for machine in machines for gpu in machine.gpus}
    return Inspection(
        verdict="undecided" if errors and outcome == "pass" else outcome,
        subject=shipments[0].label if "==" in target else target,
        libraries=tuple(libraries),
        deciding=frozenset(
            (library.path, shipment.deciding(library, arch))
            for shipment in shipments
            for library in shipment.deciding_libraries
            for arch in archs or cuda.toolkits()[-1].archs[:1]
        ),
        findings=tuple(worst_first(kept)),
        machines=machines,
        unreadable=tuple(errors),
    )


def _merged(findings: Iterable[Finding]) -> list[Finding]:
    """Each once, with the machines that it holds for."""
    machines: dict[Finding, dict[str, None]] = {}
    for finding in findings:
        machines.setdefault(replace(finding, machine=None), {})[finding.machine or ""] = None
    return [replace(finding, machine="; ".join(names) or None) for finding, names in machines.items()]


def _judged(shipments: Sequence[ScannedPackage], machine: Machine, matrix: Matrix) -> list[Finding]:
    if machine.gpus:
        found = [finding for shipment in shipments for finding in scanned.findings(shipment, machine)]
        floors = [finding for finding in found if finding.code == "driver-floor"]
        highest = sorted(floors, key=lambda finding: numbers(finding.message.partition(" is ")[2]))[-1:]
        fails = any(finding.code.startswith("arch-") and finding.severity == "error" for finding in found)
        kept = [finding for finding in found if finding not in floors or (finding in highest and not fails)]
        return [*(replace(finding, machine=str(machine)) for finding in alone.of_host(machine, matrix)), *kept]
    if not any(library.groups for shipment in shipments for library in shipment.libraries):
        return []
    message = "there is no GPU to judge against" + (f": {machine.fault}" if machine.fault else "")
    help = "name a target, as in `--gpu a100 --driver 535`"
    return [Finding(code=no_target.CODE, severity="note", message=message, help=help, undecided=True)]
