"""What a project folder shows without being built: its name, and whether it compiles CUDA."""

from __future__ import annotations

import os
import re

from envsolve.model import walking
from envsolve.model.errors import InputError
from envsolve.model.machine import ENVIRONMENT_MARKS
from envsolve.model.spec import Pin
from envsolve.model.text import decode
from envsolve.model.versions import canonical

_BUILD_FILES = ("setup.py", "build.py", "CMakeLists.txt", "meson.build")
_BUILDS_CUDA = r"CUDAExtension|(?i:enable_language\s*\(\s*CUDA|LANGUAGES[ \w]{0,40}\bCUDA\b)|\.cu['\"]"
_NOT_BUILT = frozenset({"build", "dist", "docs", "examples", "test", "tests"})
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
            return pin._replace(name=project_name(folder) or pin.name, compiles=compiles(folder))
    return pin


def _has_cuda_sources(directory: str) -> bool:
    sources = walking.files(
        directory,
        lambda name: name.endswith(".cu"),
        enter=lambda path: walking.is_project_folder(path) and os.path.basename(path) not in _NOT_BUILT,
        boundaries=("setup.py", "pyproject.toml", *ENVIRONMENT_MARKS),
    )
    return any(sources)


def _head(path: str) -> str:
    try:
        with open(path if os.path.isfile(path) else os.devnull, "rb") as file:
            return decode(path, file.read(2**18)).text
    except (OSError, InputError):
        return ""
