"""Which machines to judge: each field from the highest-ranking place that states it, and last from a probe."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

from envsolve.machines import config, drivers, host
from envsolve.machines.layers import PASTE, Layer, blamed_on, layers
from envsolve.machines.request import WSL, TargetRequest, platform_name, python_version, split
from envsolve.matrix import gpus
from envsolve.model.errors import InputError
from envsolve.model.machine import Driver, Machine
from envsolve.model.versions import minor

__all__ = ["TargetRequest", "resolve"]

_UNRANKED = 99


class _PartialMachine(NamedTuple):
    """A machine as its own source gives it, before other places have had their say."""

    machine: Machine
    rank: int = _UNRANKED
    platform: str = ""
    """Empty while only the default holds."""
    driver: str = ""
    """The text after `@`."""
    probed: bool = False

    @property
    def pasted(self) -> bool:
        return self.machine.origin.startswith(PASTE)

    def but(self, place: str = "", **changes: Any) -> "_PartialMachine":
        """With changes to the machine, whose origin then names the place that made them."""
        origin = self.machine.origin
        if place and place not in origin.split(", "):
            origin += f", {place}"
        return self._replace(machine=replace(self.machine, origin=origin, **changes))


def resolve(
    request: TargetRequest,
    *,
    directory: str = ".",
    pasted_gpus: Sequence[str] = (),
    pasted_driver: str = "",
    environ: Mapping[str, str] = os.environ,
) -> tuple[Machine, ...]:
    """At least one machine. When there is no target it has no GPUs, and its `absent` or `fault` says why."""
    pasted = TargetRequest(tuple(pasted_gpus), (pasted_driver,) if pasted_driver else ())
    places = layers(request, config.load(directory), pasted, environ)
    stated = _drafts(places, environ)
    layer = next((layer for layer in places if split(layer.request.platform)), None)
    drafts: list[_PartialMachine] = []
    for platform in split(layer.request.platform) if layer else ("",):
        placed = [_with_platform(draft, layer, platform) for draft in stated]
        drafts += (_with_driver(draft, places, index, placed) for index, draft in enumerate(placed))
    drafts = _with_image(drafts, places, environ)
    return _distinct([_finished(_with_glibc(_with_python(draft, places), places)) for draft in drafts])


def _drafts(places: list[Layer], environ: Mapping[str, str]) -> list[_PartialMachine]:
    layer = next((layer for layer in places if layer.request.gpus or layer.request.machine_files), None)
    if not layer:
        return [_probed(environ)]
    if layer.names["gpus"] == PASTE:
        return _pasted(layer)
    return [*(_declared(text, layer) for text in layer.request.gpus), *_from_files(layer)]


def _declared(text: str, layer: Layer) -> _PartialMachine:
    name, _, driver = text.partition("@")
    with blamed_on(layer.names["gpus"]):
        found = gpus.match(name)
    return _PartialMachine(
        Machine((found.gpu,), origin=layer.names["gpus"]), layer.rank, found.platform, driver.strip()
    )


def _from_files(layer: Layer) -> list[_PartialMachine]:
    if not layer.request.machine_files:
        return []
    from envsolve.machines import files

    return [
        _PartialMachine(kind.machine, layer.rank, kind.machine.platform if kind.platform_stated else "")
        for kind in files.kinds(layer.request.machine_files)
    ]


def _pasted(layer: Layer) -> list[_PartialMachine]:
    """A paste describes one machine. A name that cannot be placed leaves the verdict open; the spec is still read."""
    found, unplaced = [], []
    for name in dict.fromkeys(layer.request.gpus):
        try:
            found.append(gpus.match(name))
        except InputError as error:
            unplaced.append(_PartialMachine(Machine(origin=PASTE, absent=error.cause), layer.rank))
    if not found:
        return unplaced[:1]
    machine = Machine(tuple(dict.fromkeys(each.gpu for each in found)), origin=PASTE)
    return [_PartialMachine(machine, layer.rank, found[0].platform), *unplaced[:1]]


def _probed(environ: Mapping[str, str]) -> _PartialMachine:
    from envsolve.machines.probe import probe

    machine = probe(environ)
    if machine.gpus or machine.fault:
        return _PartialMachine(machine, platform=machine.platform, probed=True)
    # A host without a GPU is not where the code will run, so nothing about it counts.
    return _PartialMachine(Machine(origin=machine.origin, absent=machine.absent))


def _with_platform(draft: _PartialMachine, layer: Layer | None, text: str) -> _PartialMachine:
    if not layer or (draft.platform and layer.rank > draft.rank):
        return draft.but(platform=draft.platform or draft.machine.platform)
    with blamed_on(layer.names["platform"]):
        stated = platform_name(text)
    platform = "linux-64" if stated == WSL else stated
    if platform != draft.machine.platform:
        draft = draft.but(platform=platform, glibc="", system=None)
    return draft.but(layer.names["platform"])._replace(platform=stated)


def _with_driver(
    draft: _PartialMachine, places: list[Layer], index: int, drafts: list[_PartialMachine]
) -> _PartialMachine:
    """A place outranks a machine's own driver from above; beside it, it outranks a file's but not one after `@`."""
    for layer in places:
        if draft.driver and layer.rank >= draft.rank:
            with blamed_on(layer.names["gpus"]):
                return draft.but(driver=_driver(draft.driver, draft))
        if draft.machine.driver and layer.rank > draft.rank:
            break
        with blamed_on(layer.names["drivers"]):
            driver = _driver_from(layer, draft, index, drafts)
        if driver:
            return draft.but(layer.names["drivers"], driver=driver)
    return draft


def _driver_from(layer: Layer, draft: _PartialMachine, index: int, drafts: list[_PartialMachine]) -> Driver | None:
    stated = layer.request.drivers
    if layer.cuda:
        ceiling = minor(layer.cuda + ".0")
        return replace(_driver(drivers.branch_for(layer.cuda), draft), cuda=ceiling)
    if not stated:
        return None
    if layer.names["drivers"] == PASTE:
        return _pasted_driver(layer, draft)
    if len(stated) == 1:
        return _driver(stated[0], draft)
    if layer.request.gpus and layer.rank != draft.rank:
        return None  # They pair with GPUs that were outranked.
    if len(stated) != len(drafts):
        machines = f"{len(drafts)} machine{'s' * (len(drafts) > 1)}"
        raise InputError(f"{len(stated)} drivers for {machines}; give one for all, one for each, or write a100@535")
    return _driver(stated[index], draft)


def _pasted_driver(layer: Layer, draft: _PartialMachine) -> Driver | None:
    """A paste's driver says nothing about a machine with another kind of GPU."""
    pasted = {gpu.arch for each in _pasted(layer) for gpu in each.machine.gpus}
    if pasted and not any(gpu.arch in pasted for gpu in draft.machine.gpus):
        return None
    try:
        return _driver(layer.request.drivers[0], draft)
    except InputError:
        return None


def _driver(text: str, draft: _PartialMachine) -> Driver:
    own = draft.machine.driver
    windows = draft.platform in (WSL, "win-64") or bool(own and own.windows)
    return drivers.driver(text, draft.machine.gpus, windows=windows)


def _with_image(
    drafts: list[_PartialMachine], places: list[Layer], environ: Mapping[str, str]
) -> list[_PartialMachine]:
    """The image that envsolve runs in counts when the user says so, or unasked when it holds CUDA."""
    layer = next((layer for layer in places if layer.request.this_image is not None), None)
    if layer and not layer.request.this_image:
        return list(map(_outside_image, drafts))
    if not layer and not (host.in_container(environ) and host.holds_cuda(environ)):
        return drafts
    if not layer and all(draft.probed or draft.pasted for draft in drafts):
        return drafts
    image = _image(environ, with_python=bool(layer))
    if not layer:
        return [draft if draft.probed or draft.pasted else _inside(image, draft) for draft in drafts]
    if all(draft.platform and draft.machine.platform != image.platform for draft in drafts):
        cause = f"this image is {image.platform}, but the target is {drafts[0].machine.platform}"
        raise InputError(cause, layer.names["this_image"])
    return [_inside(image, draft if draft.platform else draft.but(platform=image.platform)) for draft in drafts]


def _image(environ: Mapping[str, str], with_python: bool) -> Machine:
    from envsolve.machines.system import system

    found = replace(system(environ), complete=True)
    versions = (("CUDA", found.cuda), ("glibc", found.glibc))
    holds = ", ".join(f"{name} {version}" for name, version in versions if version)
    return Machine(
        platform=host.platform(),
        glibc=found.glibc,
        active_python=host.active_python(environ) if with_python else "",
        system=found,
        origin=f"this image ({holds})" if holds else "this image",
    )


def _inside(image: Machine, draft: _PartialMachine) -> _PartialMachine:
    if draft.machine.platform != image.platform:
        return draft
    return draft.but(image.origin, system=image.system, glibc=image.glibc, active_python=image.active_python)


def _outside_image(draft: _PartialMachine) -> _PartialMachine:
    found = draft.machine.system
    return draft.but(system=replace(found, complete=False)) if draft.probed and found else draft


def _with_python(draft: _PartialMachine, places: list[Layer]) -> _PartialMachine:
    layer = next((layer for layer in places if layer.request.python), None)
    if not layer:
        return draft
    with blamed_on(layer.names["python"]):
        return draft.but(layer.names["python"], python=python_version(layer.request.python))


def _with_glibc(draft: _PartialMachine, places: list[Layer]) -> _PartialMachine:
    layer = next((layer for layer in places if layer.request.glibc), None)
    if not layer or (draft.machine.glibc and layer.rank > draft.rank):
        return draft
    name, glibc = layer.names["glibc"], layer.request.glibc.strip()
    if not re.fullmatch(r"2\.\d{1,3}(\.\d{1,9})?", glibc):
        raise InputError(f"{glibc[:40]!r} is not a glibc version such as 2.28", name)
    return draft.but(name, glibc=minor(glibc)) if draft.machine.platform.startswith("linux") else draft


def _finished(draft: _PartialMachine) -> Machine:
    machine, assumed = draft.machine, ""
    if machine.driver and machine.driver.windows and not (draft.platform or draft.pasted):
        assumed = (
            f"driver {machine.driver} exists only for Windows, so the target is taken to be WSL2; "
            "say `--platform win-64` or `--platform wsl2`"
        )
    return replace(machine, assumed=assumed, compat_driver=drivers.through_compat(machine))


def _distinct(machines: list[Machine]) -> tuple[Machine, ...]:
    """Machines that have become alike, as when one driver is set for all, are judged once."""
    alike: dict[Machine, list[Machine]] = {}
    for machine in dict.fromkeys(machines):
        alike.setdefault(replace(machine, nodes=(), origin=""), []).append(machine)
    return _told_apart(
        [replace(group[0], nodes=tuple(node for own in group for node in own.nodes)) for group in alike.values()]
    )


def _told_apart(machines: Sequence[Machine]) -> tuple[Machine, ...]:
    """Kinds that would print alike are given the details in which they differ."""

    def details(machine: Machine) -> tuple[str, ...]:
        compat = f"cuda-compat {machine.compat_driver.cuda}" if machine.compat_driver else ""
        return machine.platform, machine.glibc and f"glibc {machine.glibc}", compat

    namesakes: dict[str, list[tuple[str, ...]]] = {}
    for machine in machines:
        namesakes.setdefault(str(machine), []).append(details(machine))
    differs = {name: [len(set(column)) > 1 for column in zip(*rows, strict=True)] for name, rows in namesakes.items()}
    return tuple(
        replace(machine, detail=", ".join(filter(None, compress(details(machine), differs[str(machine)]))))
        for machine in machines
    )
