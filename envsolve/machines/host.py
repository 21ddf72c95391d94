"""Plain facts about where envsolve runs, read from files and variables. Nothing here starts a process."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping

from envsolve.model.machine import ENVIRONMENT_MARKS

ROOT = "/"
"""Where the file system's fixed paths start."""

_CONTAINER_FILES = (".dockerenv", "run/.containerenv", ".singularity.d", "kaniko")
_CONTAINER_VARIABLES = ("container", "KUBERNETES_SERVICE_HOST", "APPTAINER_CONTAINER", "NVIDIA_REQUIRE_CUDA")


def at(path: str) -> str:
    return os.path.join(ROOT, path)


def text_of(path: str, limit: int = 2**16) -> str:
    """The start of a file; empty when it cannot be read."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(limit)
    except (OSError, ValueError):
        return ""


def names_in(directory: str, starting: str | tuple[str, ...] = "") -> list[str]:
    try:
        return sorted([name for name in os.listdir(directory) if name.startswith(starting)])
    except (OSError, ValueError):
        return []


def search_path(environ: Mapping[str, str], name: str) -> list[str]:
    return list(dict.fromkeys(filter(None, environ.get(name, "").split(os.pathsep))))


def name() -> str:
    return os.environ.get("COMPUTERNAME", "") if sys.platform == "win32" else os.uname().nodename


def platform() -> str:
    """In conda's spelling."""
    if sys.platform == "win32":
        return "win-arm64" if "ARM64" in sys.version else "win-64"
    processor = os.uname().machine
    return f"{'osx' if sys.platform == 'darwin' else 'linux'}-{'64' if processor == 'x86_64' else processor}"


def glibc() -> str:
    """Empty under musl, and off Linux."""
    try:
        return (os.confstr("CS_GNU_LIBC_VERSION") or "").removeprefix("glibc ")
    except (AttributeError, OSError, ValueError):
        return ""


def under_wsl() -> bool:
    return "microsoft" in text_of(at("proc/sys/kernel/osrelease")).lower()


def in_container(environ: Mapping[str, str]) -> bool:
    """BuildKit leaves no marker file in a build step, but the root is an overlay there too."""
    if any(map(environ.get, _CONTAINER_VARIABLES)) or any(os.path.exists(at(path)) for path in _CONTAINER_FILES):
        return True
    mounts = (line.split() for line in text_of(at("proc/self/mounts")).splitlines())
    return any(mount[1:2] == ["/"] and "overlay" in mount[2] for mount in mounts if len(mount) > 2)


def toolkit_homes(environ: Mapping[str, str]) -> list[str]:
    """Where a system-wide toolkit may lie, likeliest first. One inside a conda environment belongs to that."""
    named = [environ[name] for name in ("CUDA_HOME", "CUDA_PATH") if environ.get(name)]
    local = at("usr/local")
    versioned = [entry for entry in names_in(local) if re.fullmatch(r"cuda-\d+\.\d+", entry)]
    versioned.sort(key=lambda entry: [-int(part) for part in entry[5:].split(".")])
    homes = [*named, os.path.join(local, "cuda"), at("opt/cuda"), *(os.path.join(local, entry) for entry in versioned)]
    return [home for home in homes if os.path.isdir(home) and not is_environment(home)]


def is_environment(prefix: str) -> bool:
    return any(os.path.exists(os.path.join(prefix, mark)) for mark in ENVIRONMENT_MARKS)


def library_directories(environ: Mapping[str, str]) -> Iterator[str]:
    """Those of the toolkit, then the distribution's own."""
    for home in toolkit_homes(environ):
        yield from (os.path.join(home, folder) for folder in ("lib64", "lib"))
    yield from map(at, ("usr/lib/x86_64-linux-gnu", "usr/lib/aarch64-linux-gnu", "usr/lib64"))


def holds_cuda(environ: Mapping[str, str]) -> bool:
    """Whether CUDA is installed for programs to run on.

    The runtime library alone also comes with a compiler-only kit, so it counts only where the image announces it, as
    NVIDIA's `base` images do.
    """
    marks = ("libnvrtc.so.", "libcublas.so.", *(["libcudart.so."] if environ.get("CUDA_VERSION") else []))
    return any(names_in(folder, marks) for folder in library_directories(environ))


def active_python(environ: Mapping[str, str]) -> str:
    """`X.Y` of the activated environment, or else of the `python` on the PATH."""
    for prefix in filter(None, map(environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX"))):
        if version := _python_of(prefix):
            return version
    for folder in search_path(environ, "PATH"):
        if _is_tool_environment(os.path.dirname(folder)):
            continue
        for command in ("python", "python3", "python.exe"):
            if os.path.isfile(path := os.path.join(folder, command)):
                return _python_behind(path, environ)
    return ""


def _is_tool_environment(prefix: str) -> bool:
    """uvx and pipx put envsolve's own environment first on the PATH, and its Python is not the user's."""
    marked = any(os.path.exists(os.path.join(prefix, mark)) for mark in ("uv-receipt.toml", "pipx_metadata.json"))
    return marked or bool(re.search(r"[/\\](archive|environments)-v\d+[/\\]", prefix))


def _python_behind(path: str, environ: Mapping[str, str]) -> str:
    if found := re.fullmatch(r"python(\d\.\d+)\w*", os.path.basename(os.path.realpath(path))):
        return found[1]
    folder = os.path.dirname(path)
    if os.path.basename(folder) == "shims":
        chosen = (
            environ.get("PYENV_VERSION") or text_of(".python-version") or text_of(os.path.join(folder, "..", "version"))
        )
        return found[0] if (found := re.match(r"\d\.\d+", chosen)) else ""
    return _python_of(os.path.dirname(folder)) or _python_of(folder)


def _python_of(prefix: str) -> str:
    records = (
        (r"(?m)^version(?:_info)? *= *(\d)\.(\d+)", text_of(os.path.join(prefix, "pyvenv.cfg"))),
        (r"(?m)^python-(\d)\.(\d+)\.", "\n".join(names_in(os.path.join(prefix, "conda-meta")))),
        (r"(?m)^python(\d)\.(\d+)t?$", "\n".join(names_in(os.path.join(prefix, "lib")))),
        (r"(?m)^python(\d)(\d+)\.dll$", "\n".join(names_in(prefix))),
    )
    for pattern, text in records:
        if len(versions := set(re.findall(pattern, text))) == 1:
            return ".".join(versions.pop())
    return ""
