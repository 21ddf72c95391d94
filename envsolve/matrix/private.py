"""Builds and images that users describe in files of their own; `docs/matrix.md` gives the format."""

from __future__ import annotations

import json
import re
from typing import Any

from envsolve.matrix import rows
from envsolve.model.build import Build, Image
from envsolve.model.errors import InputError
from envsolve.model.findings import Evidence
from envsolve.model.machine import System
from envsolve.model.versions import canonical, minor

FORMAT = 1
_SYSTEM = ("cuda", "nvcc", "cudnn", "gcc", "glibc")
_BUILD_KEYS = (
    "name version local origin platform pythons glibc cuda cudnn runtime sass ptx build variant requires links abi"
)
_DOTTED = (r"\d+(\.\d+)*", "a version such as 12.4")
_FORMS = {
    **dict.fromkeys((*_SYSTEM, "python"), _DOTTED),
    "platform": ("linux-64|linux-aarch64|win-64|any", "linux-64, linux-aarch64, win-64 or any"),
    "runtime": ("bundled|wheels|conda|system", "bundled, wheels, conda or system"),
    "abi": (r"[a-z][\w.<>=!,* -]*", "requirements such as torch>=2.4,<2.5"),
    "pythons": (r"\d\.\d+( \d\.\d+)*", "Python versions such as 3.11 3.12"),
}


def read(path: str) -> tuple[list[Build], list[Image]]:
    """Raises InputError."""
    try:
        with open(path, "rb") as file:
            content = json.load(file)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"not valid JSON: {getattr(error, 'msg', error)}", path, getattr(error, "lineno", None)
        ) from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f'a matrix file is an object with "format": {FORMAT}', path)
    if unknown := set(content) - {"format", "builds", "images"}:
        raise InputError(f"unknown key {min(unknown)!r}; the keys are format, builds and images", path)
    try:
        own = [_build(row, path, "private") for row in _rows(content, "builds", _BUILD_KEYS, "name version")]
        keys = f"reference python packages {' '.join(_SYSTEM)}"
        return own, [_image(row, path) for row in _rows(content, "images", keys, "reference")]
    except ValueError as error:
        raise InputError(str(error), path) from None


def _rows(content: dict[str, Any], name: str, keys: str, required: str) -> list[dict[str, Any]]:
    found = content.get(name, [])
    if not isinstance(found, list) or not all(isinstance(row, dict) for row in found):
        raise ValueError(f"{name} must be a list of objects")
    for number, row in enumerate(found, 1):
        if missing := [key for key in required.split() if not row.get(key)]:
            raise ValueError(f"entry {number} of {name} has no {missing[0]}")
        for key, value in row.items():
            if key not in keys.split():
                raise ValueError(f"entry {number} of {name} has the unknown key {key!r}; the keys are {keys}")
            if key == "requires" and not (isinstance(value, list) and all(isinstance(item, str) for item in value)):
                raise ValueError(f"entry {number} of {name}: requires must be a list of strings")
            if key not in ("requires", "packages") and not isinstance(value, str):
                raise ValueError(f"entry {number} of {name}: {key} must be a string")
            if key in _FORMS and not re.fullmatch(_FORMS[key][0], value):
                raise ValueError(f"entry {number} of {name}: {key} must be {_FORMS[key][1]}, not {value!r}")
    return found


def _build(row: dict[str, Any], path: str, origin: str) -> Build:
    if ("sass" in row or "ptx" in row) and not (row.get("sass", "") + row.get("ptx", "")).strip():
        raise ValueError(f"{row['name']} {row['version']} has empty sass and ptx; leave them out if they are not known")
    version, _, local = row["version"].partition("+")
    defaults = {
        "origin": origin,
        "platform": "linux-64",
        "local": local,
        "runtime": "system" if "links" in row else "bundled",
    }
    variant = {"variant": row.get("variant") or row.get("local") or local}
    return rows.from_row(canonical(row["name"]), {**defaults, **row, **variant, "version": version, "source": path})


def _image(row: dict[str, Any], path: str) -> Image:
    system = System(**{key: row.get(key, "") for key in _SYSTEM})
    held = tuple(_build(build, path, "image") for build in _rows(row, "packages", _BUILD_KEYS, "name version"))
    evidence = Evidence(f"what {row['reference']} holds", "documented", path)
    return Image(
        row["reference"], system, evidence, row.get("python", ""), packages=held, requires_cuda=minor(system.cuda)
    )
