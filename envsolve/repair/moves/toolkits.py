"""Moving the CUDA toolkit, compiler and cuDNN that a spec pins."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from envsolve.matrix import builds, cuda
from envsolve.matrix.labels import cuda_in
from envsolve.model.changes import Change, PinChange
from envsolve.model.spec import Pin
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import major, minor, numbers, order
from envsolve.repair.goal import Cost, Goal, Move, drift


def moves(stack: Stack, goal: Goal) -> Iterator[Move]:
    named = [package for package in stack.packages.values() if package.named and not goal.kept(package)]
    numbered = [
        package for package in named if "cuda-numbering" in package.kind.traits or package.name == "cuda-version"
    ]
    numbered = [package for package in numbered if package.name != "pytorch-cuda"]
    compilers = [package for package in numbered if "nvcc" in package.kind.supplies]
    for key, group in (("toolkit", numbered), ("nvcc", compilers if compilers != numbered else [])):
        current = next((package.version for package in group if package.version), "")
        aim = next((package.cuda for package in stack.packages.values() if package.cuda and key == "nvcc"), current)
        for kit in filter(goal.suits, cuda.toolkits()) if group else ():
            if kit.version != minor(current):
                cost = Cost(upheaval=min(len(group), 2), floor=goal.floor(kit.version), drift=drift(aim, kit.version))
                yield Move("toolkit", cost, partial(_retarget, group, kit.version, stack))
    yield from _cudnn(stack, goal)


def _retarget(group: Sequence[Package], version: str, stack: Stack) -> list[Change]:
    found: list[Change] = []
    for package in group:
        pin = package.pin
        name = _name(package, version, stack)
        if pin is None or not name:
            return []
        if pin.constraint or name != pin.name or len(group) == 1:
            constraint = f"{version}.*" if pin.ecosystem == "conda" else f"=={version}.*"
            new = replace(
                pin, name=name, constraint=constraint, build="", source="" if "/label/" in pin.source else pin.source
            )
            found.append(
                PinChange(package.step, pin, new, f"CUDA {version} suits the packages, the GPU and the driver")
            )
    return found


def _name(package: Package, version: str, stack: Stack) -> str:
    """The package's name at that CUDA release; empty when it has none there."""
    if package.name == "cudatoolkit" and major(version) >= 12:
        wheels = any(
            other.kind.loads and other.pin and other.pin.ecosystem == "pip" for other in stack.packages.values()
        )
        return "" if "cuda-version" in stack.packages else "cuda-toolkit" if wheels else "cuda-version"
    if package.name == "cudatoolkit":
        return package.name if version in map(minor, builds.releases(package.name)) else ""
    if cuda_in(package.name):
        return package.name if major(cuda_in(package.name)) == major(version) else ""
    # CUDA was first published in separate packages at 11.3.
    return package.name if numbers(version) >= (11, 3) else ""


def _cudnn(stack: Stack, goal: Goal) -> Iterator[Move]:
    """Pin the cuDNN that a package loads from outside: in the spec's own pin, or else as a new one beside it."""
    users = [package for package in stack.packages.values() if "cudnn" in package.kind.loads and package.pin]
    for user in users:
        build = user.build
        if not build or not build.cudnn or build.runtime != "system":
            continue
        holder = next((copy.package for copy in stack.copies("cudnn") if copy.kind in ("conda", "wheel")), None)
        toolkit = next((copy.package for copy in stack.copies("cudart") if copy.kind == "conda"), None)
        beside = holder or toolkit
        if not beside or goal.kept(beside):
            continue
        old = holder.pin if holder and holder.named else None
        name, ecosystem = (holder.name, beside.pin.ecosystem) if holder and beside.pin else ("cudnn", "conda")
        versions = {minor(version) for version in builds.releases(name) if major(version) == major(build.cudnn)}
        fitting = sorted((version for version in versions if order(version) >= order(minor(build.cudnn))), key=order)
        for steps, version in enumerate(fitting):
            new = Pin(name, "conda", f"{version}.*") if ecosystem == "conda" else Pin(name, "pip", f"=={version}.*")
            change = PinChange(beside.step, old, new, f"a cuDNN that suits {user.release} and the GPU")
            yield Move("cudnn", Cost(upheaval=1, drift=steps), partial(list, [change]))
