"""What a project folder shows without being built: its name, and whether it compiles CUDA."""

from __future__ import annotations

import os
import re
from collections import deque
from dataclasses import replace

from envsolve.model.machine import ENVIRONMENT_MARKS
from envsolve.model.spec import Pin
from envsolve.model.versions import canonical

_BUILD_FILES = ("setup.py", "build.py", "CMakeLists.txt", "meson.build")
_BUILDS_CUDA = r"CUDAExtension|(?i:enable_language\s*\(\s*CUDA|LANGUAGES[ \w]{0,40}\bCUDA\b)|\.cu['\"]"
_NOT_BUILT = frozenset({"build", "dist", "docs", "examples", "node_modules", "site-packages", "test", "tests"})
_MAX_ENTRIES = 20_000
_NAMES = (
    ("pyproject.toml", r"""(?m)^\[(?:project|tool\.poetry)\][^\[]{0,2000}?^name\s*=\s*["']([\w.-]+)["']"""),
    ("setup.cfg", r"(?m)^\[metadata\][^\[]{0,2000}?^name\s*=\s*([\w.-]+)"),
    ("setup.py", r"""\bsetup\s*\([^()]{0,2000}?\bname\s*=\s*["']([\w.-]+)["']"""),
)


def compiles(directory: str) -> bool:
    """Whether building the project in a folder runs nvcc.

    Loose `.cu` files count only beside a build script that makes an extension: many pure projects carry kernels that
    are compiled at run time, and a folder with its own `setup.py` is another project.
    """
    scripts = "\n".join(_head(os.path.join(directory, name)) for name in _BUILD_FILES)
    if re.search(_BUILDS_CUDA, scripts):
        return True
    if _head(os.path.join(directory, "pyproject.toml")) or scripts.strip():
        return bool(re.search(r"ext_modules|Extension|nvcc|(?i:cuda)", scripts)) and _has_cuda_sources(directory)
    return _has_cuda_sources(directory)


def project_name(directory: str) -> str:
    """The name that a project's own files state; empty when they do not."""
    for file, pattern in _NAMES:
        if match := re.search(pattern, _head(os.path.join(directory, file))):
            return canonical(match[1])
    return ""


def located(pin: Pin, *directories: str) -> Pin:
    """Complete a pin that names a local folder, looked for under each directory in turn. Others pass unchanged."""
    path = re.sub(r"^file:(?://)?", "", pin.url.partition("#")[0]).replace("\\", "/")
    if not path or "://" in path:
        return pin
    for directory in directories:
        folder = os.path.normpath(os.path.join(directory, path))
        if os.path.isdir(folder):
            return replace(pin, name=project_name(folder) or pin.name, compiles=compiles(folder))
    return pin


def _has_cuda_sources(directory: str) -> bool:
    folders, seen = deque([directory]), 0
    while folders and seen < _MAX_ENTRIES:
        folder = folders.popleft()
        try:
            with os.scandir(folder) as scan:
                entries = list(scan)
        except OSError:
            continue
        seen += len(entries)
        names = {entry.name for entry in entries}
        if folder != directory and names & {"setup.py", "pyproject.toml", *ENVIRONMENT_MARKS}:
            continue
        if any(name.endswith(".cu") for name in names):
            return True
        folders.extend(
            entry.path
            for entry in entries
            if entry.is_dir(follow_symlinks=False) and entry.name[0] != "." and entry.name not in _NOT_BUILT
        )
    return False


def _head(path: str) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(2**18)
    except OSError:
        return ""
