"""What an installed package's own files say of its build. Where to look comes from `data/harvest.toml`."""

from __future__ import annotations

import glob
import os
import re
import sys
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from envsolve.formats.installed.layout import Layout, text_of
from envsolve.formats.installed.records import InstalledRecord
from envsolve.formats.present import origin
from envsolve.matrix.tables import DATA
from envsolve.model.build import Build
from envsolve.model.errors import InputError
from envsolve.model.kernels import Group
from envsolve.model.spec import Pin
from envsolve.model.stack import CUDNN, PackageRole
from envsolve.model.versions import minor, order


def is_described(pin: Pin, role: PackageRole | None) -> bool:
    """Whether data says where the package records its build, so that it is not scanned whole."""
    recipe = _recipe(pin, role) if role else {}
    return (
        bool(recipe)
        and not ("surveyed" in recipe or "dependent" in recipe)
        and role is not None
        and role.role != "extension"
    )


def _recipe(pin: Pin, role: PackageRole) -> dict[str, Any]:
    """A conda package holds the same files as the wheel, unless its own recipe says otherwise."""
    if pin.ecosystem == "pip":
        return _recipes().get(("pip", pin.name), {})
    return _recipes().get(("pip", role.project), {}) | _recipes().get(("conda", pin.name), {})


def build_of(record: InstalledRecord, known: PackageRole, layout: Layout, platform: str) -> Build:
    pin = record.pin
    recipe = _recipe(pin, known)
    version, _, local = pin.exact.partition("+")
    sites = [record.root] if pin.ecosystem == "pip" else [site for site in layout.sites if site.startswith(record.root)]
    stated = _stated(recipe, sites)
    if order(stated.get("version", "")) != order(version) and "version" in stated:
        stated = {}  # Another installer has written over the package's files.
    local = (local or stated.get("local", "")) if pin.ecosystem == "pip" else ""
    cuda = _cuda(stated)
    if local.startswith("rocm") or "hip" in stated:
        variant = local or "rocm"
    else:
        variant = "cpu" if "cpu" in stated else f"cu{cuda.replace('.', '')}" if recipe.get("variants") and cuda else ""
    build = Build(
        pin.name,
        version,
        origin(pin),
        record.platform or platform,
        variant=variant,
        local=local,
        build=pin.build,
        cuda=cuda,
        cudnn=stated.get(CUDNN, ""),
        requires=record.requires,
        basis="measured",
        source=pin.span.file if pin.span else record.root,
    )
    patterns = recipe.get("deciding", ["*.so"] if known.role == "extension" else [])
    if variant[:2] not in ("", "cu") or not (measured := _kernels(record, sites, known.project, patterns)):
        return build
    return build._replace(kernels=measured[0], source=measured[1])


@cache
def _recipes() -> dict[tuple[str, str], dict[str, Any]]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    with open(os.path.join(DATA, "harvest.toml"), "rb") as file:
        recipes = tomllib.load(file)["package"]
    return {("conda" if recipe.get("conda") else "pip", name): recipe for recipe in recipes for name in recipe["names"]}


def _stated(recipe: dict[str, Any], sites: list[str]) -> dict[str, str]:
    """The named groups that the recipe's patterns find in the package's files, which are read as text."""
    own = [r"__version__\W{1,8}(?P<version>\d[\w.]*)(?:\+(?P<local>[\w.]+))?", r"(?m)^hip\b.*= '(?P<hip>\d)"]
    stated: dict[str, str] = {}
    for name, patterns in recipe.get("probes", {}).items():
        paths = [path for site in sites for path in glob.glob(os.path.join(glob.escape(site), name))]
        text = text_of(paths[0]) if paths else ""
        for pattern in (*patterns, *(own if name.endswith("/version.py") else ())):
            if found := re.search(pattern, text):
                stated = {key: value for key, value in found.groupdict().items() if value} | stated
    return stated


def _cuda(stated: dict[str, str]) -> str:
    """Packages write CUDA 11.8 as `11.8`, `118` or `1108`."""
    if code := stated.get("cuda_code"):
        return f"{int(code) // 100}.{int(code) % 100}"
    text = stated.get("cuda", "")
    return f"{text[:-1]}.{text[-1]}" if text.isdigit() and int(text) > 60 else minor(text)


def _kernels(record: InstalledRecord, sites: list[str], project: str, patterns: list[str]) -> tuple[Group, str] | None:
    """The targets of the deciding library, and its path. Only headers are read, and only until one pattern tells."""
    if not patterns:
        return None
    from envsolve.binaries import deciding_group, scan

    paths = [os.path.join(record.root, file) for file in record.files if ".so" in file]
    # conda-forge keeps the libraries in another package, and an egg lists no files.
    paths += [path for site in sites for path in glob.glob(os.path.join(glob.escape(site), project, "lib", "*.so"))]
    if record.pin.ecosystem == "conda":
        paths += [os.path.join(record.root, "lib", pattern) for pattern in patterns if "*" not in pattern]
    for pattern in patterns:
        chosen = {os.path.realpath(path): path for path in paths if fnmatchcase(os.path.basename(path), pattern)}
        libraries = []
        for path in chosen.values():
            with suppress(InputError):
                libraries += scan(path)
        if holders := [library for library in libraries if library.groups]:
            group = deciding_group(holders)
            return (group, holders[0].path) if group else None
    return None
