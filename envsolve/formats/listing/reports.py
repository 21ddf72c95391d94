"""What a report says of the framework that printed it, which is more than a package row shows."""

from __future__ import annotations

from collections.abc import Sequence

from envsolve.formats.listing.fields import cuda_version, field, value_of
from envsolve.formats.present import origin, project
from envsolve.matrix.catalogue import Matrix
from envsolve.model.build import Build
from envsolve.model.spec import Pin
from envsolve.model.text import Document
from envsolve.model.versions import major, minor, numbers, same_release

_RELEASE = r"\d+\.\d[\w.+]{0,80}(?<!\.)"


def with_reported(
    document: Document, text: str, rows: Sequence[Pin], platform: str, matrix: Matrix
) -> tuple[list[Pin], list[Build]]:
    """The rows, with the frameworks that the report names added or put right, and those frameworks' builds."""
    pins, builds = list(rows), []

    if pin := _reported_torch(document, text, matrix):
        builds.append(_torch(text, pin, _settle(pins, pin, matrix), platform))
    cuda = cuda_version(value_of(text, "CUDA Build Version", r"\d+"))
    if cuda and (pin := _stated(document, text, "CuPy version")) and not field(text, "CuPy Platform", "AMD"):
        pin = _settle(pins, pin._replace(name=_cuda_wheel(pin, cuda)), matrix)
        builds.append(_build(pin, platform)._replace(cuda=cuda, source="the pasted cupy.show_config()"))
    others = [_stated(document, text, "NumPy version") if cuda else None]
    if field(text, "(?:vLLM Build Flags|PyTorch version)", ""):
        others.append(_stated(document, text, "vLLM version"))
    listed = {project(pin, matrix) for pin in pins}
    return pins + [pin for pin in others if pin and pin.name not in listed], builds


def _stated(document: Document, text: str, key: str, followed_by: str = "") -> Pin | None:
    """The package whose name starts a field's key."""
    found, name = field(text, key, _RELEASE + followed_by), key.split()[0].lower()
    return Pin(name, "pip", f"=={found['value'].lower()}", span=document.span(*found.span())) if found else None


def _reported_torch(document: Document, text: str, matrix: Matrix) -> Pin | None:
    """Issue templates ask for "PyTorch version:" too; the report's own is the one that the build follows."""
    if not field(text, "CUDA used to build PyTorch", ""):
        return None
    key = "PyTorch version"
    pin = _stated(document, text, key, r"(?=\s{1,200}(?:Is debug|CUDA used))") or _stated(document, text, key)
    return pin._replace(name=project(pin._replace(ecosystem="conda"), matrix)) if pin else None


def _settle(pins: list[Pin], reported: Pin, matrix: Matrix) -> Pin:
    """Make the reported package the one in force, and return its row as it was listed."""
    name = project(reported, matrix)
    rows = [(index, pin) for index, pin in enumerate(pins) if project(pin, matrix) == name]
    wheel = "+" in reported.exact and origin(reported) == "pytorch-index"
    for index, pin in sorted(rows, key=lambda row: row[1].ecosystem != "pip"):
        if pin.ecosystem == "pip":
            same = same_release(pin.exact, reported.exact)
            pins[index] = (
                pin._replace(constraint=reported.constraint, url="") if same else reported._replace(name=pin.name)
            )
            return pin if same else pins[index]
        if same_release(pin.exact, reported.exact) and not wheel:
            return pin
    pins.append(reported)
    return reported


def _torch(text: str, reported: Pin, row: Pin, platform: str) -> Build:
    built_with = value_of(text, "CUDA used to build PyTorch", r"\d+\.\d+|None")
    local = reported.exact.partition("+")[2] if row.ecosystem == "pip" else ""
    if numbers(built_with):
        variant = "cu" + built_with.replace(".", "")
    elif field(text, "ROCM used to build PyTorch"):
        variant = local or "rocm"
    else:
        variant = "cpu" if built_with or local == "cpu" else ""
    build = _build(row, platform)
    return build._replace(variant=variant, local=local, cuda=minor(built_with), source="the pasted collect_env report")


def _build(pin: Pin, platform: str) -> Build:
    return Build(pin.name, pin.exact.partition("+")[0], origin(pin), platform or "linux-64", build=pin.build)


def _cuda_wheel(pin: Pin, cuda: str) -> str:
    """The report leaves out the distribution's name. From CuPy 11 and CUDA 11.2 on, one wheel serves a CUDA major."""
    one_for_major = major(pin.exact) >= 11 and numbers(cuda) >= (11, 2)
    return f"{pin.name}-cuda{major(cuda)}x" if one_for_major else f"{pin.name}-cuda{cuda.replace('.', '')}"
