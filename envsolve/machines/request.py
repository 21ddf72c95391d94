"""A target as the user words it, and the checks on each word."""

import re
from typing import NamedTuple

from envsolve.model.errors import InputError
from envsolve.model.machine import PLATFORMS

WSL = "wsl2"
"""Linux on x86-64, under a driver that is numbered as on Windows."""

_SPELLINGS = {
    "linux-64": ("linux", "linux-x86-64", "linux-amd64", "x86-64", "amd64"),
    "linux-aarch64": ("linux-arm64", "linux-arm64-v8", "aarch64", "arm64"),
    "win-64": ("win", "win64", "windows", "win-amd64", "windows-amd64"),
    WSL: ("wsl",),
}


class TargetRequest(NamedTuple):
    """What one source (flags, variables, a configuration file) says of the target. Empty means unsaid."""

    gpus: tuple[str, ...] = ()
    """Each is a machine; `a100@535` names its own driver."""
    drivers: tuple[str, ...] = ()
    platform: str = ""
    """Several are separated by commas, as for `docker build`. Every machine is judged on each."""
    python: str = ""
    machine_files: tuple[str, ...] = ()
    this_image: bool | None = None
    """Whether the code will run in the image that envsolve runs in; None takes it to be so if that holds CUDA."""
    glibc: str = ""


def split(*values: str) -> tuple[str, ...]:
    """The items of comma-separated lists, without the empty ones."""
    return tuple(item.strip() for value in values for item in value.split(",") if item.strip())


def platform_name(text: str) -> str:
    """conda's name for a platform; Docker's and the wheel tags' spellings are understood too."""
    spelt = re.sub(r"[/_ ]", "-", text.strip().lower())
    for name, spellings in _SPELLINGS.items():
        if spelt == name or spelt in spellings:
            return name
    raise InputError(f"unknown platform {text[:40]!r}; use {', '.join(PLATFORMS)} or {WSL}")


def python_version(text: str) -> str:
    """`3.10.12` is `3.10`."""
    found = re.fullmatch(r"(?:python ?)?([23]\.(?:0|[1-9]\d?))(?:\.(?:\d+|\*))?", text.strip().lower())
    if not found:
        raise InputError(f"{text!r} is not a Python version such as 3.11")
    return found[1]
