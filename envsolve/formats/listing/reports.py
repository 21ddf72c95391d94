"""What a report says of the framework that printed it, which is more than a package row shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from envsolve.formats.listing.fields import cuda_version, field, value_of
from envsolve.formats.present import origin, project
from envsolve.model.build import Build
from envsolve.model.spec import Pin
from envsolve.model.text import Document
from envsolve.model.versions import major, minor, numbers, same_release

_RELEASE = r"\d+\.\d[\w.+]{0,80}(?<!\.)"


def with_reported(document: Document, text: str, rows: Sequence[Pin], platform: str) -> tuple[list[Pin], list[Build]]:
    """The rows, with the frameworks that the report names added or put right, and those frameworks' builds."""
    pins, builds = list(rows), []

    if pin := _reported_torch(document, text):
        builds.append(_torch(text, pin, _settle(pins, pin), platform))
    cuda = cuda_version(value_of(text, "CUDA Build Version", r"\d+"))
    if cuda and (pin := _stated(document, text, "CuPy")) and not field(text, "CuPy Platform", "AMD"):
        pin = _settle(pins, replace(pin, name=_cupy_wheel(pin.exact, cuda)))
        builds.append(replace(_build(pin, platform), cuda=cuda, source="the pasted cupy.show_config()"))
    others = [_stated(document, text, "NumPy") if cuda else None]
    others.append(_stated(document, text, "vLLM") if field(text, "(?:vLLM Build Flags|PyTorch version)", "") else None)
    listed = {project(pin) for pin in pins}
    return pins + [pin for pin in others if pin and pin.name not in listed], builds


def _stated(document: Document, text: str, name: str, followed_by: str = "") -> Pin | None:
    found = field(text, f"{name} version", _RELEASE + followed_by)
    return Pin(name.lower(), "pip", f"=={found['value'].lower()}", span=document.span(*found.span())) if found else None


def _reported_torch(document: Document, text: str) -> Pin | None:
    """Issue templates ask for "PyTorch version:" too; the report's own is the one that the build follows."""
    if not field(text, "CUDA used to build PyTorch", ""):
        return None
    pin = _stated(document, text, "PyTorch", r"(?=\s{1,200}(?:Is debug|CUDA used))") or _stated(
        document, text, "PyTorch"
    )
    return replace(pin, name="torch") if pin else None


def _settle(pins: list[Pin], reported: Pin) -> Pin:
    """Make the reported package the one in force, and return its row as it was listed."""
    name = project(reported)
    rows = [(index, pin) for index, pin in enumerate(pins) if project(pin) == name]
    wheel = "+" in reported.exact and origin(reported) == "pytorch-index"
    for index, pin in sorted(rows, key=lambda row: row[1].ecosystem != "pip"):
        if pin.ecosystem == "pip":
            same = same_release(pin.exact, reported.exact)
            pins[index] = (
                replace(pin, constraint=reported.constraint, url="") if same else replace(reported, name=pin.name)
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
    return replace(build, variant=variant, local=local, cuda=minor(built_with), source="the pasted collect_env report")


def _build(pin: Pin, platform: str) -> Build:
    return Build(pin.name, pin.exact.partition("+")[0], origin(pin), platform or "linux-64", build=pin.build)


def _cupy_wheel(version: str, cuda: str) -> str:
    """The report leaves out the distribution's name. From CuPy 11 and CUDA 11.2 on, one wheel serves a CUDA major."""
    one_for_major = major(version) >= 11 and numbers(cuda) >= (11, 2)
    return f"cupy-cuda{major(cuda)}x" if one_for_major else f"cupy-cuda{cuda.replace('.', '')}"
