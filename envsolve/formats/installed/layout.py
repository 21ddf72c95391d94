"""Where an environment keeps its packages, worked out from its folders as its interpreter would."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from envsolve.model.errors import InputError
from envsolve.model.machine import ENVIRONMENT_MARKS
from envsolve.model.versions import minor, numbers


@dataclass(frozen=True, slots=True)
class Layout:
    prefix: str
    python: str
    """`X.Y`; empty when the folders do not show it."""
    sites: tuple[str, ...]
    """In the order in which `import` searches them."""
    platform: str
    """Only for a Windows layout; the packages tell the others apart."""


def find(prefix_or_python: str) -> Layout:
    prefix, named = _prefix(prefix_or_python)
    if any(name.endswith((".dist-info", ".egg-info")) for name in listed(prefix)) and not _is_prefix(prefix):
        shown = re.search(r"python(\d\.\d+)", prefix)
        return Layout(prefix, shown[1] if shown else "", (prefix,), "")
    settings = _settings(os.path.join(prefix, "pyvenv.cfg"))
    stated = minor(settings.get("version") or settings.get("version_info", ""))
    python = stated or named or _conda_python(prefix) or _default_python(prefix)
    sites = _sites(prefix, python)
    if not sites and not os.path.isdir(os.path.join(prefix, "conda-meta")):
        raise InputError("not an environment: it has no site-packages or conda-meta folder", prefix_or_python)
    if not settings:
        sites = _user_site(python) + sites
    elif settings.get("include-system-site-packages", "").lower() == "true" and (home := settings.get("home")):
        sites += _user_site(python) + _sites(_above_bin(home), python)
    distinct: dict[str, str] = {}
    for folder in (folder for site in sites for folder in (site, *_added_by_pth(site))):
        distinct.setdefault(os.path.realpath(folder), folder)
    windows = "Lib" in listed(prefix) and not os.path.isdir(os.path.join(prefix, "bin"))
    return Layout(prefix, python, tuple(distinct.values()), "win-64" if windows else "")


def listed(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def text_of(path: str, limit: int = 2**16) -> str:
    """The start of a file; empty when there is none to read."""
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, encoding="utf-8-sig", errors="replace", newline="") as file:
            return file.read(limit)
    except OSError:
        return ""


def _prefix(prefix_or_python: str) -> tuple[str, str]:
    """The environment's folder, and the Python version that the interpreter's name shows."""
    path = os.path.expanduser(prefix_or_python)
    if os.path.isdir(path):
        return path, ""
    if not os.path.lexists(path):
        import shutil

        path = shutil.which(path) or ""
    if not path:
        raise InputError("no such environment", prefix_or_python)
    if not re.match(r"(?i)py(?:thon|py)", os.path.basename(path)):
        raise InputError("neither an environment's folder nor a Python interpreter", prefix_or_python)
    # A virtual environment's `python` is a link that leads out of it.
    real = os.path.realpath(path)
    prefix = _above_bin(os.path.dirname(os.path.abspath(path)))
    shown = re.search(r"\d\.\d+", os.path.basename(real))
    return prefix if _is_prefix(prefix) else _above_bin(os.path.dirname(real)), shown[0] if shown else ""


def _is_prefix(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in ENVIRONMENT_MARKS)


def _above_bin(folder: str) -> str:
    parent, name = os.path.split(os.path.normpath(folder))
    return parent if name.lower() in ("bin", "scripts") else folder


def _settings(path: str) -> dict[str, str]:
    pairs = (line.partition("=") for line in text_of(path).splitlines())
    return {key.strip().lower(): value.strip() for key, _, value in pairs if value}


def _conda_python(prefix: str) -> str:
    names = listed(os.path.join(prefix, "conda-meta"))
    return next((minor(name.removeprefix("python-")) for name in names if re.match(r"python-\d+\.", name)), "")


def _default_python(prefix: str) -> str:
    for name in ("python", "python3"):
        real = os.path.realpath(os.path.join(prefix, "bin", name))
        if shown := re.search(r"\d\.\d+", os.path.basename(real)):
            return shown[0]
    folders = (re.fullmatch(r"python(\d\.\d+)t?", name) for name in listed(os.path.join(prefix, "lib")))
    return max((folder[1] for folder in folders if folder), key=numbers, default="")


def _sites(prefix: str, python: str) -> list[str]:
    """Debian keeps pip's packages under `local`, and apt's in a folder for every Python 3."""
    versions = (f"python{python}", f"python{python}t", f"python{python[:1]}")
    folders = [
        os.path.join(prefix, *lib.split("/"), version, name)
        for lib in ("local/lib", "local/lib64", "lib", "lib64")
        for version in versions
        for name in ("site-packages", "dist-packages")
    ]
    return list(filter(os.path.isdir, [*folders, os.path.join(prefix, "Lib", "site-packages")]))


def _user_site(python: str) -> list[str]:
    """Outside a virtual environment, conda's included, `pip install --user` packages come first."""
    base = os.environ.get("PYTHONUSERBASE") or os.path.expanduser("~/.local")
    site = os.path.join(base, "lib", f"python{python}", "site-packages")
    return [site] if os.path.isdir(site) and not os.environ.get("PYTHONNOUSERSITE") else []


def _added_by_pth(site: str) -> list[str]:
    """The folders that `.pth` files name. Their `import` lines are code, and are passed over."""
    files = (text_of(os.path.join(site, name)) for name in listed(site) if name.endswith(".pth"))
    lines = (line.strip() for text in files for line in text.splitlines())
    paths = (
        os.path.normpath(os.path.join(site, line)) for line in lines if line and not line.startswith(("#", "import "))
    )
    return list(filter(os.path.isdir, paths))
