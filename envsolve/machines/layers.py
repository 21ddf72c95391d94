"""The places that can state a target, in their order of rank."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from envsolve.machines import config
from envsolve.machines.request import TargetRequest, split
from envsolve.model.errors import InputError

_FLAGS = {
    "gpus": "--gpu",
    "drivers": "--driver",
    "platform": "--platform",
    "python": "--python-version",
    "machine_files": "--machine",
    "this_image": "--this-image",
    "glibc": "--glibc",
}
_VARIABLES = {field: "ENVSOLVE" + flag[1:].replace("-", "_").upper() for field, flag in _FLAGS.items()}
_SWITCH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}

PASTE = "the pasted report"


class Layer(NamedTuple):
    """One place's say. A lower `rank` wins."""

    rank: int
    request: TargetRequest
    names: Mapping[str, str]
    """What a report calls the place, for each field of the request."""
    cuda: str = ""
    """A CUDA ceiling that stands in for a driver."""


def layers(
    request: TargetRequest, settings: config.Config, pasted: TargetRequest, environ: Mapping[str, str]
) -> list[Layer]:
    return [
        Layer(0, request, _FLAGS),
        Layer(1, _from_variables(environ), _VARIABLES),
        Layer(2, settings.target, dict.fromkeys(_FLAGS, settings.path)),
        Layer(3, pasted, dict.fromkeys(_FLAGS, PASTE)),
        _from_overrides(4, environ),
    ]


@contextmanager
def blamed_on(place: str) -> Iterator[None]:
    """Name the place that a bad value came from."""
    try:
        yield
    except InputError as error:
        raise (error if error.file else InputError(error.cause, place)) from None


def _from_variables(environ: Mapping[str, str]) -> TargetRequest:
    """Empty means unset, because that is what a Docker build argument without a value gives."""
    said = {field: environ.get(name, "").strip() for field, name in _VARIABLES.items()}
    switch = said["this_image"].lower()
    if switch and switch not in _SWITCH:
        raise InputError(f"must be 1 or 0, not {said['this_image']!r}", _VARIABLES["this_image"])
    return TargetRequest(
        split(said["gpus"]),
        split(said["drivers"]),
        said["platform"],
        said["python"],
        split(said["machine_files"]),
        _SWITCH.get(switch),
        said["glibc"],
    )


def _from_overrides(rank: int, environ: Mapping[str, str]) -> Layer:
    """The variables with which conda and uv are told of a GPU that is not there."""
    driver = split(environ.get("UV_CUDA_DRIVER_VERSION", ""))
    ceiling = "" if driver else _override(environ, "CONDA_OVERRIDE_CUDA")
    glibc = environ.get("CONDA_OVERRIDE_GLIBC", "").strip()
    names = {
        "glibc": "CONDA_OVERRIDE_GLIBC",
        "gpus": "CONDA_OVERRIDE_CUDA_ARCH",
        "drivers": "CONDA_OVERRIDE_CUDA" if ceiling else "UV_CUDA_DRIVER_VERSION",
    }
    return Layer(rank, TargetRequest(split(_override(environ, names["gpus"])), driver, glibc=glibc), names, ceiling)


def _override(environ: Mapping[str, str], name: str) -> str:
    """The version of a conda virtual package. Zero, like empty, says that there is none."""
    version = environ.get(name, "").partition("=")[0].strip()
    return version if version.strip("0.") else ""
