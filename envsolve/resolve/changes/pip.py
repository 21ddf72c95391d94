"""The changes that make pip or uv install one particular wheel."""

from __future__ import annotations

import re
from collections.abc import Iterator

from envsolve.matrix import places
from envsolve.matrix.labels import cuda_in, torch_in
from envsolve.model.build import Build
from envsolve.model.changes import Change, PinChange, SourceChange
from envsolve.model.spec import Pin, Source, Step
from envsolve.model.stack import Package, Stack
from envsolve.model.versions import major, minor


def step_of(package: Package, stack: Stack) -> int:
    """The pip step that a package is in or, when conda installed it, the one that follows."""
    return package.step + (stack.variant.steps[package.step].installer == "conda")


def wheel(old: Package, new: Package, number: int, stack: Stack, reason: str) -> Iterator[PinChange]:
    """A pin that is already pip's, in that step, changes in place; any other leaves its own step."""
    pin, build = old.pin if old.named else None, new.build
    wanted = Pin(new.name, "pip", f"=={new.full_version}", extras=new.extras, marker=pin.marker if pin else "")
    if pin and pin.ecosystem == "pip" and old.step == number:
        yield PinChange(number, pin, wanted._replace(source=_tie(stack.variant.steps[number], pin, build)), reason)
        return
    if pin:
        origin = places.Place(build.origin, build.local) if build else "PyPI"
        yield PinChange(old.step, pin, None, f"{new.name} now comes from {origin}")
    yield PinChange(number, None, wanted, reason)


def _tie(step: Step, pin: Pin, build: Build | None) -> str:
    """The index for a pin that has one of its own: the new variant's, or the user's own index as before."""
    if pin.source and build and build.origin == places.INDEX:
        return _address(step, pin, build)
    return "" if places.index(pin.source).origin == places.INDEX else pin.source


def sources(old: Package, build: Build, serves: tuple[str, ...], number: int, stack: Stack) -> Iterator[SourceChange]:
    """One PyTorch source, for the new variant; none for PyPI's wheel, over which a local version would win."""
    step, pin = stack.variant.steps[number], old.pin if old.named and not old.from_conda else None
    present = [source for source in step.sources if places.index(source.address).origin == places.INDEX]
    if build.origin != places.INDEX:
        yield from (SourceChange(number, source, None, f"{build.name} now comes from PyPI") for source in present)
        return
    if any(places.index(source.address).holds(build) for source in present):
        return
    address, reason = _address(step, pin, build), f"where the {build.variant} builds are published"
    if not present and not (pin and pin.source):
        yield SourceChange(number, None, Source("extra-index", address), reason, serves)
    elif present and present[0].kind == "find-links" and not present[0].address.endswith(".html"):
        folder = address + "/" * present[0].address.endswith("/")  # A mirror's plain folder of wheels.
        yield SourceChange(number, present[0], Source("find-links", folder), reason, serves)
    elif present:
        kind = "extra-index" if present[0].kind == "find-links" else present[0].kind
        yield SourceChange(number, present[0], Source(kind, address), reason, serves)


def _address(step: Step, pin: Pin | None, build: Build) -> str:
    """The variant's index, on the mirror that the spec already uses."""
    addresses = [pin.source if pin else "", *(source.address for source in step.sources)]
    known = next((address for address in addresses if places.index(address).origin == places.INDEX), "")
    variant = places.index(known).variant
    stem = re.sub(rf"/{re.escape(variant)}(/.*)?$" if variant else r"/[^/]*\.html$|/$", "", known)
    return f"{stem.removesuffix('/lts/1.8') or places.PYTORCH_INDEX}/{build.variant}"


def other_pins(old: Package, new: Package, stack: Stack) -> Iterator[PinChange]:
    """A constraint, or a second pin of the package, that would rule the new release out."""
    for number, step in enumerate(stack.variant.steps):
        for pin in step.pins if "uninstall" not in step.options else ():
            same = pin.ecosystem == "pip" and pin.name in (new.name, old.name)
            if not same or (old.named and old.pin and pin.span == old.pin.span and number == old.step):
                continue
            if pin.name == new.name and pin.allows(new.full_version) and not pin.url:
                continue
            if pin.marker and not (old.pin and pin.marker == old.pin.marker):
                continue
            if pin.only_constrains or number != old.step:
                moved = pin._replace(name=new.name, constraint=f"=={new.version}", url="", build="")
                yield PinChange(number, pin, moved, f"it ruled out {new}")
            else:
                yield PinChange(number, pin, None, f"it ruled out {new}, which is pinned on another line")


def prebuilt_page(extension: Package, base: Package, stack: Stack) -> Iterator[Change]:
    """Pages of prebuilt extensions are named for a torch release and a CUDA; local versions on them are too."""
    reason = f"wheels for {base.project} {base.version} and CUDA {base.cuda}; an extension without one is compiled"
    for number, step in enumerate(stack.variant.steps):
        for source in (own for own in step.sources if own.kind != "channel" and torch_in(own.address)):
            if places.index(source.address).origin != places.INDEX:
                yield SourceChange(number, source, Source(source.kind, _page_for(source.address, base)), reason)
    if extension.pin and "+" in extension.pin.constraint:
        unlabelled = extension.pin._replace(constraint=extension.pin.constraint.partition("+")[0])
        yield PinChange(extension.step, extension.pin, unlabelled, reason)


def _page_for(address: str, base: Package) -> str:
    release = minor(base.version)
    address = re.sub(r"(torch-?)\d\.\d+(\.\d+)?", lambda old: old[1] + release + (".0" if old[2] else ""), address)
    return re.sub(r"((?<![a-z])|(?<=%2B))(cu\d+|cpu)(?![a-z])", "cu" + base.cuda.replace(".", ""), address)


def old_libraries(old: Package, new: Package, wanted: set[str], stack: Stack) -> Iterator[PinChange]:
    """A freeze pins the libraries of the old build. Those that no chosen package is known to ask for go."""
    if not old.build or (minor(old.cuda), old.version) == (minor(new.cuda), new.version):
        return
    listed = {re.split(r"[^\w.-]", text)[0] for text in old.build.requires}
    for library in stack.packages.values():
        if library.kind.role != "provider" or not library.named or library.from_conda or library.name in wanted:
            continue
        # Index wheels do not list their libraries, so the CUDA in a library's name has to tell.
        same_cuda = major(cuda_in(library.name)) in (major(old.cuda), 0)
        brings_own = new.extras or (new.build and new.build.runtime != "system")
        if brings_own and (library.name in listed or (old.build.runtime == "wheels" and same_cuda)):
            reason = f"{new.name} {new.full_version} brings the libraries that it needs"
            yield PinChange(library.step, library.pin, None, reason)
